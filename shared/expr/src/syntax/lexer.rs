//! Source text to tokens.

use super::hints::error;
use super::{Binary, Literal, Order, Span, Unary};
use crate::SyntaxError;
use crate::number::{Arithmetic, Number};

#[derive(Clone, PartialEq)]
pub(super) enum Token<'s> {
    Literal(Literal),
    Name(&'s str),
    Unary(Unary),
    Binary(Binary),
    Arrow,
    Mark(char),
    /// Reserved, but never valid.
    Instanceof,
    End,
}

const fn arithmetic(operator: Arithmetic) -> Token<'static> {
    Token::Binary(Binary::Arithmetic(operator))
}

const fn order(operator: Order) -> Token<'static> {
    Token::Binary(Binary::Order(operator))
}

/// Each operator as a symbol and as a word. A symbol comes before those that it starts with.
const OPERATORS: &[(&str, Option<&str>, Token)] = &[
    ("->", None, Token::Arrow),
    ("+=", None, Token::Binary(Binary::Join)),
    ("||", Some("or"), Token::Binary(Binary::Or)),
    ("&&", Some("and"), Token::Binary(Binary::And)),
    ("==", Some("eq"), Token::Binary(Binary::Equal)),
    ("!=", Some("ne"), Token::Binary(Binary::NotEqual)),
    ("<=", Some("le"), order(Order::AtMost)),
    (">=", Some("ge"), order(Order::AtLeast)),
    ("<", Some("lt"), order(Order::Less)),
    (">", Some("gt"), order(Order::Greater)),
    ("!", Some("not"), Token::Unary(Unary::Not)),
    ("+", None, arithmetic(Arithmetic::Add)),
    ("-", None, arithmetic(Arithmetic::Subtract)),
    ("*", None, arithmetic(Arithmetic::Multiply)),
    ("/", Some("div"), arithmetic(Arithmetic::Divide)),
    ("%", Some("mod"), arithmetic(Arithmetic::Remainder)),
];

/// The last token is always `End`.
pub(super) fn tokens(source: &str) -> Result<Vec<(Token<'_>, Span)>, SyntaxError> {
    let mut tokens = Vec::new();
    let mut end = 0;
    loop {
        let rest = source[end..].trim_start_matches([' ', '\t', '\n', '\r']);
        let start = source.len() - rest.len();
        let Some(first) = rest.chars().next() else {
            tokens.push((Token::End, start..start));
            return Ok(tokens);
        };
        let (token, length) = match first {
            '\'' | '"' => string(source, start, first)?,
            _ if digits(rest.strip_prefix('.').unwrap_or(rest)) > 0 => number(rest),
            _ if starts_name(first) => name(rest),
            _ => symbol(rest, first).ok_or_else(|| error(source, start, format!("unexpected character {first:?}")))?,
        };
        end = start + length;
        tokens.push((token, start..end));
    }
}

pub(super) fn reserved(word: &str) -> Option<Token<'static>> {
    match word {
        "null" => Some(Token::Literal(Literal::Null)),
        "true" | "false" => Some(Token::Literal(Literal::Bool(word == "true"))),
        "empty" => Some(Token::Unary(Unary::Empty)),
        "instanceof" => Some(Token::Instanceof),
        _ => OPERATORS.iter().find(|(_, spelt, _)| *spelt == Some(word)).map(|(_, _, token)| token.clone()),
    }
}

/// The range is the reference grammar's; it adds the combining marks that many scripts need.
fn starts_name(c: char) -> bool {
    c.is_alphabetic() || matches!(c, '_' | '$' | '\u{100}'..='\u{1fff}')
}

fn name(text: &str) -> (Token<'_>, usize) {
    let word = text.split(|c: char| !starts_name(c) && !c.is_numeric()).next().unwrap_or(text);
    (reserved(word).unwrap_or(Token::Name(word)), word.len())
}

fn symbol(text: &str, first: char) -> Option<(Token<'static>, usize)> {
    let operator = OPERATORS.iter().find(|(symbol, ..)| text.starts_with(symbol));
    let mark = "()[]{}.,:;?=".contains(first).then_some((Token::Mark(first), 1));
    operator.map(|(symbol, _, token)| (token.clone(), symbol.len())).or(mark)
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn number(text: &str) -> (Token<'static>, usize) {
    let whole = digits(text);
    let mut length = whole + text[whole..].strip_prefix('.').map_or(0, |fraction| 1 + digits(fraction));
    // An `e` without digits starts the next token, as in `1eq 1`.
    if let Some(exponent) = text[length..].strip_prefix(['e', 'E']) {
        let unsigned = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if digits(unsigned) > 0 {
            length = text.len() - unsigned.len() + digits(unsigned);
        }
    }
    let number = if length == whole {
        text[..length].parse().ok().and_then(|value| Number::integer(value).ok())
    } else {
        text[..length].parse().ok().map(Number::Float)
    };
    (Token::Literal(number.map_or(Literal::Overflow, Literal::Number)), length)
}

fn string(source: &str, start: usize, quote: char) -> Result<(Token<'static>, usize), SyntaxError> {
    let mut text = String::new();
    let mut chars = source[start..].char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            _ if c == quote => return Ok((Token::Literal(Literal::Text(text.into())), at + 1)),
            '\\' => match chars.next() {
                Some((_, escaped)) if escaped == quote || escaped == '\\' => text.push(escaped),
                Some((_, escaped)) => return Err(error(source, start + at, format!("unknown escape `\\{escaped}`"))),
                None => break,
            },
            _ => text.push(c),
        }
    }
    Err(error(source, start, "the string is not closed"))
}
