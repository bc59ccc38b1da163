//! Finds the bytes of the original text that a problem is about.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::value::RawValue;

use super::field::Step;
use super::problem::{Focus, Problem};
use super::text::without_mark;

/// The [span](Problem::span) of each problem, in time about linear in the text and the number of problems.
pub fn spans(text: &str, problems: &[Problem]) -> Vec<Range<usize>> {
    let mut locator = Locator::new(text);
    problems.iter().map(|problem| locator.span(problem)).collect()
}

/// Follows paths through JSON text, splitting each array or object on the way only once.
pub(super) struct Locator<'a> {
    text: &'a str,
    root: &'a str,
    /// Both by where the array or the object starts.
    items: HashMap<usize, Vec<&'a RawValue>>,
    entries: HashMap<usize, HashMap<String, &'a RawValue>>,
}

impl<'a> Locator<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, root: without_mark(text).trim(), items: HashMap::new(), entries: HashMap::new() }
    }

    pub fn span(&mut self, problem: &Problem) -> Range<usize> {
        let mut value = self.root;
        for step in problem.steps.iter() {
            match self.child(value, step) {
                Some(child) => value = child,
                None => return self.range_of(value),
            }
        }
        match problem.focus {
            Focus::Value => self.range_of(value),
            Focus::InText(offset) => self.character_at(offset),
            Focus::InString(offset) => {
                let (inside, start) = (written_character(value, offset), self.range_of(value).start);
                start + inside.start..start + inside.end
            }
        }
    }

    fn child(&mut self, parent: &'a str, step: &Step<String>) -> Option<&'a str> {
        fn split<'a, Parts: serde::Deserialize<'a> + Default>(json: &'a str) -> Parts {
            serde_json::from_str(json).unwrap_or_default()
        }
        let start = self.range_of(parent).start;
        let child = match step {
            Step::Index(index) => self.items.entry(start).or_insert_with(|| split(parent)).get(*index),
            Step::Key(key) => self.entries.entry(start).or_insert_with(|| split(parent)).get(key),
        };
        child.map(|child| child.get())
    }

    fn range_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    fn character_at(&self, offset: usize) -> Range<usize> {
        let start = self.text.floor_char_boundary(offset);
        start..self.text.ceil_char_boundary(start + 1)
    }
}

/// Where a JSON string literal spells the byte at `offset` of its value. Past the value's end it is the closing quote.
fn written_character(literal: &str, offset: usize) -> Range<usize> {
    let (mut start, mut decoded) = (1, 0);
    while let Some(rest) = literal.get(start..).filter(|rest| rest.len() > 1) {
        let unit = rest.strip_prefix("\\u").and_then(|hex| u32::from_str_radix(hex.get(..4)?, 16).ok());
        let (written, bytes) = match unit.map(char::from_u32) {
            Some(Some(symbol)) => (6, symbol.len_utf8()),
            // Half of a surrogate pair.
            Some(None) => (12, 4),
            None if rest.starts_with('\\') => (2, 1),
            None => (rest.ceil_char_boundary(1), rest.ceil_char_boundary(1)),
        };
        decoded += bytes;
        if decoded > offset {
            return start..literal.ceil_char_boundary(start + written);
        }
        start += written;
    }
    literal.floor_char_boundary(literal.len().saturating_sub(1))..literal.len()
}
