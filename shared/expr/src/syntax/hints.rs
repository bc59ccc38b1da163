//! Advice for the mistakes of people who are used to other languages.

use crate::SyntaxError;

/// A hint applies if the text before the error ends with the first entry and the text from it starts with the second.
const HINTS: &[(&str, &str, &str)] = &[
    ("$", "{", "write the expression bare, without `${` and `}` around it"),
    ("", "#{", "write the expression bare, without `#{` and `}` around it"),
    ("==", "=", "write `==`; there is no `===`"),
    ("!=", "=", "write `!=`; there is no `!==`"),
    ("=", ">", "write `->` for a lambda, or `>=` to compare"),
    ("=", "<", "write `<=`"),
    ("<", ">", "write `!=`"),
    ("?", ".", "write a plain `.`; access on null already gives null"),
    ("?", "?", "there is no `??`; write `a == null ? b : a`"),
    ("?", ":", "there is no `?:`; write `a == null ? b : a`"),
    ("/", "/", "there are no comments"),
    ("/", "*", "there are no comments"),
    ("*", "*", "write `Math.pow(a, b)`"),
    ("", "&", "write `&&` or `and`"),
    ("", "|", "write `||` or `or`"),
    ("", "AND ", "write `and` in lower case"),
    ("", "OR ", "write `or` in lower case"),
    ("", "in ", "write `list.contains(item)`"),
    ("", "\\", r"the only escapes are `\\` and a backslash before the enclosing quote; write a line break as itself"),
    ("", "`", "strings take `'` or `\"`, and `+=` joins them"),
    ("", "“", "use a straight quote, `\"`"),
    ("", "‘", "use a straight quote, `'`"),
    (",", "]", "remove the trailing comma"),
    (",", "}", "remove the trailing comma"),
    (",", ")", "remove the trailing comma"),
];

/// An error at `offset`, with the hint that the text around it suggests.
pub(super) fn error(source: &str, offset: usize, message: impl ToString) -> SyntaxError {
    let (before, after) = source.split_at(offset);
    SyntaxError { offset, message: message.to_string(), hint: hint(before.trim_end(), after) }
}

fn hint(before: &str, after: &str) -> Option<String> {
    let word = after.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    if before.ends_with('.') && super::lexer::reserved(word).is_some() {
        return Some(format!("`{word}` is a reserved word; write `['{word}']` in place of `.{word}`"));
    }
    if after.strip_prefix('.').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        return Some("index a list with brackets, as in `items[0]`".to_owned());
    }
    if after.starts_with('+') && !after.starts_with("+=") {
        return Some("there is no unary `+`".to_owned());
    }
    let found = HINTS.iter().find(|(end, start, _)| before.ends_with(end) && after.starts_with(start));
    found.map(|(_, _, hint)| (*hint).to_owned())
}
