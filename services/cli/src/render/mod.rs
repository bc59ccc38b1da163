//! Responses as text for a person.

pub mod form;
pub mod history;
pub mod time;
pub mod view;

use std::collections::BTreeMap;

use casework_proto as pb;
use serde_json::Value;

use crate::terminal::{Text, text};

/// More of a value or more keys than this would bury the rest of a view. `--json` has everything.
const VALUE_CHARACTERS: usize = 100;
const KEYS_SHOWN: usize = 100;

/// Labelled lines. One with no value is left out.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Text)>) -> Text {
    let given = facts.into_iter().filter(|(_, value)| !value.is_empty());
    Text::columns(given.map(|(label, value)| [Text::from(label).dim(), value]))
}

pub fn parsed(json: Option<&pb::Json>) -> Value {
    casework_wire::parsed(json, "JSON").unwrap_or_default()
}

/// An object, one key a line. Values stay JSON, so that `"1"` and `1` differ.
pub fn data(json: Option<&pb::Json>) -> Text {
    let Value::Object(object) = parsed(json) else { return Text::default() };
    let row = |(key, value): (&String, &Value)| {
        [clipped(key, VALUE_CHARACTERS / 2).into(), clipped(&value.to_string(), VALUE_CHARACTERS).into()]
    };
    let hidden = object.len().saturating_sub(KEYS_SHOWN);
    let rest = (hidden > 0).then(|| text!("… and {hidden} more; --json has them all").dim());
    Text::lines([Text::columns(object.iter().take(KEYS_SHOWN).map(row))].into_iter().chain(rest))
}

pub fn pairs(pairs: &BTreeMap<String, String>) -> String {
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

pub fn clipped(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Such as "1 case" or "2 cases".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The text as one word of a shell command, so that a suggested command is safe to paste.
pub fn word(text: &str) -> String {
    let plain = |symbol: char| symbol.is_ascii_alphanumeric() || "-_.:/@".contains(symbol);
    if !text.is_empty() && text.chars().all(plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_in_a_suggested_command_stays_one_word() {
        assert_eq!(word("loan-1"), "loan-1");
        assert_eq!(word("it's $(odd)"), r"'it'\''s $(odd)'");
    }

    #[test]
    fn long_values_are_cut_between_characters() {
        let json = format!(r#"{{"n":"1","long":"{}"}}"#, "ж".repeat(500)).into();
        assert_eq!(data(Some(&json)).plain(), format!("n     \"1\"\nlong  \"{}…", "ж".repeat(99)));
    }
}
