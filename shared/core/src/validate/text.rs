//! From text to a JSON value: the limits, syntax errors, and keys that are written twice.

use std::collections::HashSet;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::field::Field;
use super::problem::{Focus, Problems};
use super::{Code, DefinitionLimits};
use crate::json::{self, JsonError};

/// The JSON parser goes no deeper, whatever the limits say.
const PARSER_MAX_DEPTH: usize = 127;

const MAX_DUPLICATES_SHOWN: usize = 20;

pub(super) fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

pub(super) fn parse(text: &str, limits: &DefinitionLimits, problems: &mut Problems) -> Option<Value> {
    let max_depth = limits.max_depth.min(PARSER_MAX_DEPTH);
    let excess = if text.len() > limits.max_bytes {
        format!("{} bytes long, over the limit of {} bytes", text.len(), limits.max_bytes)
    } else {
        match json::parse(without_mark(text), max_depth) {
            Ok(document) => return inspect(text, document, limits, problems),
            Err(JsonError::Syntax(error)) if !error.to_string().starts_with("recursion limit") => {
                report_syntax(text, &error, problems);
                return None;
            }
            Err(JsonError::Syntax(_)) => JsonError::TooDeep(max_depth).to_string(),
            Err(JsonError::IntegerTooLarge(digits)) => {
                let message = format!("the integer {digits} is over the limit of 64 bits");
                let focus = Focus::InText(text.find(&digits).unwrap_or(0));
                problems.add(Code::LimitExceeded, Field::ROOT, message).focus(focus).hint("write it as a string");
                return None;
            }
            Err(error) => error.to_string(),
        }
    };
    problems.add(Code::LimitExceeded, Field::ROOT, format!("the workflow is {excess}")).focus(Focus::InText(0));
    None
}

fn inspect(text: &str, document: Value, limits: &DefinitionLimits, problems: &mut Problems) -> Option<Value> {
    let nodes = document.get("nodes").and_then(Value::as_array).map_or(0, Vec::len);
    if nodes > limits.max_nodes {
        let message = format!("the workflow has {nodes} nodes, over the limit of {} nodes", limits.max_nodes);
        problems.add(Code::LimitExceeded, Field::ROOT.get("nodes"), message);
        return None;
    }
    let search = Duplicates { place: Field::ROOT, problems, found: &mut 0 };
    if let Err(error) = search.deserialize(&mut serde_json::Deserializer::from_str(without_mark(text))) {
        report_syntax(text, &error, problems);
    }
    Some(document)
}

fn report_syntax(text: &str, error: &serde_json::Error, problems: &mut Problems) {
    // The parser counts a column in bytes, and people count characters.
    let json = without_mark(text);
    let line_start: usize = json.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = json.floor_char_boundary((line_start + error.column()).saturating_sub(1));
    let line = json[..offset].matches('\n').count() + 1;
    let column = json[..offset].chars().rev().take_while(|&symbol| symbol != '\n').count() + 1;

    let described = error.to_string();
    let reason = described.rsplit_once(" at line ").map_or(described.as_str(), |(reason, _)| reason);
    let hint = match json[offset..].chars().next() {
        _ if error.is_eof() => None,
        Some('/' | '#') => Some("JSON has no comments"),
        Some('\'' | '“' | '”') => Some("JSON strings and keys take straight double quotes"),
        Some(']' | '}') if reason == "trailing comma" => Some("remove the comma before this bracket"),
        Some('"' | '{') if reason.starts_with("expected `,`") => Some("a comma is probably missing before this"),
        _ => None,
    };
    problems
        .add(Code::InvalidJson, Field::ROOT, format!("not valid JSON at line {line}, column {column}: {reason}"))
        .focus(Focus::InText(text.len() - json.len() + offset))
        .maybe_hint(hint.map(str::to_owned));
}

/// Reports keys that an object has twice, of which a parsed value keeps only the last.
struct Duplicates<'a> {
    place: Field<'a>,
    problems: &'a mut Problems,
    found: &'a mut usize,
}

impl<'de> DeserializeSeed<'de> for Duplicates<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

macro_rules! ignore_scalars {
    ($($visit:ident($($scalar:ty)?))+) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<(), E> {
            Ok(())
        })+
    };
}

impl<'de> Visitor<'de> for Duplicates<'_> {
    type Value = ();

    ignore_scalars!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("any JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { place, problems, found } = self;
        let mut index = 0;
        while items.next_element_seed(Duplicates { place: place.at(index), problems, found })?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Self { place, problems, found } = self;
        let mut seen = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            let entry = place.get(&key);
            if seen.contains(&key) && *found < MAX_DUPLICATES_SHOWN {
                *found += 1;
                let message = format!("{} is written twice in one object", entry.name());
                problems.add(Code::DuplicateKey, entry, message).hint("one value would be lost; merge the two");
            }
            entries.next_value_seed(Duplicates { place: entry, problems, found })?;
            seen.insert(key);
        }
        Ok(())
    }
}
