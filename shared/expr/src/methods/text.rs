//! Methods of strings. Lengths and indexes count UTF-16 units, as in Java.

use super::Call;
use crate::error::{Cause, Result};
use crate::eval::value::{Items, Val};
use crate::limits::{Budget, Limit};

const STRING: &str = "a string";

pub(super) fn method<'a>(text: &str, call: &Call<'a, '_>, budget: &mut Budget) -> Result<Val<'a>> {
    budget.scan(text.len())?;
    match (call.name, call.arguments) {
        ("length", []) => Ok(Val::count(units(text))),
        ("isEmpty", []) => Ok(Val::Bool(text.is_empty())),
        ("isBlank", []) => Ok(Val::Bool(text.chars().all(is_space))),
        ("contains", [part]) => Ok(Val::Bool(text.contains(&*part.to_text(budget)?))),
        ("startsWith", [part]) => Ok(Val::Bool(text.starts_with(&*part.to_text(budget)?))),
        ("endsWith", [part]) => Ok(Val::Bool(text.ends_with(&*part.to_text(budget)?))),
        ("equalsIgnoreCase", [Val::Null]) => Ok(Val::Bool(false)),
        ("equalsIgnoreCase", [other]) => Ok(Val::Bool(folded(text).eq(folded(&other.to_text(budget)?)))),
        ("indexOf", [part]) => Ok(position(text, text.find(&*part.to_text(budget)?))),
        ("indexOf", [part, from]) => {
            let from = usize::try_from(from.to_number_as(false, budget)?.truncated().max(0)).unwrap_or(usize::MAX);
            let start = boundaries(text).find(|(unit, _)| *unit >= from).map_or(text.len(), |(_, byte)| byte);
            Ok(position(text, text[start..].find(&*part.to_text(budget)?).map(|at| start + at)))
        }
        ("lastIndexOf", [part]) => Ok(position(text, text.rfind(&*part.to_text(budget)?))),
        ("charAt", [index]) => {
            let c = text[offset(text, index, budget)?..].chars().next().ok_or(Cause::OutOfRange(STRING))?;
            Val::text(&c.to_string(), budget)
        }
        ("substring", [start]) => Val::text(&text[offset(text, start, budget)?..], budget),
        ("substring", [start, end]) => {
            let range = offset(text, start, budget)?..offset(text, end, budget)?;
            Val::text(text.get(range).ok_or(Cause::OutOfRange(STRING))?, budget)
        }
        ("toLowerCase", []) => Val::text(&text.to_lowercase(), budget),
        ("toUpperCase", []) => Val::text(&text.to_uppercase(), budget),
        ("trim", []) => Val::text(text.trim_matches(|c| c <= ' '), budget),
        ("strip", []) => Val::text(text.trim_matches(is_space), budget),
        ("stripLeading", []) => Val::text(text.trim_start_matches(is_space), budget),
        ("stripTrailing", []) => Val::text(text.trim_end_matches(is_space), budget),
        ("concat", [more]) => Val::text(&[text, &more.to_text(budget)?].concat(), budget),
        ("repeat", [count]) => {
            let count = count.to_index(usize::MAX, STRING, budget)?;
            Limit::ValueBytes.check(text.len().saturating_mul(count))?;
            Val::text(&text.repeat(count), budget)
        }
        ("replace", [old, new]) => replace(text, &old.to_text(budget)?, &new.to_text(budget)?, budget),
        ("split", [pattern]) => split(text, &separator(&pattern.to_text(budget)?)?, budget),
        _ => Err(call.unknown()),
    }
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

fn position<'a>(text: &str, byte: Option<usize>) -> Val<'a> {
    Val::position(byte.map(|byte| units(&text[..byte])))
}

/// Each place between characters, both ends included, in UTF-16 units and in bytes.
fn boundaries(text: &str) -> impl Iterator<Item = (usize, usize)> {
    let mut chars = text.chars();
    std::iter::successors(Some((0, 0)), move |(unit, byte)| {
        chars.next().map(|c| (unit + c.len_utf16(), byte + c.len_utf8()))
    })
}

/// An index between the halves of a surrogate pair is out of range, since JSON text can't hold one half.
fn offset(text: &str, index: &Val, budget: &mut Budget) -> Result<usize> {
    let index = index.to_index(text.len(), STRING, budget)?;
    Ok(boundaries(text).find(|(unit, _)| *unit == index).ok_or(Cause::OutOfRange(STRING))?.1)
}

/// Java's `Character.isWhitespace`.
fn is_space(c: char) -> bool {
    matches!(c, '\u{1c}'..='\u{1f}')
        || (c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}'))
}

/// Folds one character to one, so `ß` stays apart from `ss`.
fn folded(text: &str) -> impl Iterator<Item = char> {
    text.chars().map(|c| {
        let mut upper = c.to_uppercase();
        let upper = if upper.len() == 1 { upper.next().unwrap_or(c) } else { c };
        upper.to_lowercase().next().unwrap_or(upper)
    })
}

fn replace<'a>(text: &str, old: &str, new: &str, budget: &mut Budget) -> Result<Val<'a>> {
    let mut replaced = String::new();
    for (index, piece) in text.split(old).enumerate() {
        budget.spend(1)?;
        budget.append(&mut replaced, if index == 0 { "" } else { new })?;
        budget.append(&mut replaced, piece)?;
    }
    Val::text(&replaced, budget)
}

/// The one string that a regular expression matches. Any other pattern is refused, so that none changes its meaning.
fn separator(pattern: &str) -> Result<String> {
    let mut literal = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        literal.push(match c {
            '\\' => match chars.next() {
                Some('n') => '\n',
                Some('t') => '\t',
                escaped => escaped.filter(|c| !c.is_alphanumeric()).ok_or(Cause::Pattern)?,
            },
            _ if ".$|()[{^?*+".contains(c) => return Err(Cause::Pattern.into()),
            _ => c,
        });
    }
    Ok(literal)
}

/// As in Java, empty pieces at the end are dropped and an empty separator splits between characters.
fn split<'a>(text: &str, separator: &str, budget: &mut Budget) -> Result<Val<'a>> {
    let mut pieces = Vec::new();
    for piece in text.split(separator).skip(usize::from(separator.is_empty())) {
        budget.spend(1)?;
        Limit::Items.check(pieces.len())?;
        pieces.push(Val::text(piece, budget)?);
    }
    while !text.is_empty() && pieces.last().is_some_and(Val::is_empty) {
        pieces.pop();
    }
    Items::new(pieces, budget).map(Val::List)
}
