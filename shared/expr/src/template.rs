//! Task bodies: text with `${…}` placeholders.

use std::sync::Arc;

use crate::limits::{Budget, STEPS, VALUE_BYTES};
use crate::{Expr, Read, Scope, SyntaxError};

/// Each placeholder has a budget of its own; this stops a template from multiplying it without end.
const RENDER_STEPS: usize = 2 * STEPS;

/// A parsed template, cheap to clone.
#[derive(Debug, Clone)]
pub struct Template {
    parts: Arc<[Part]>,
}

#[derive(Debug)]
enum Part {
    Text(String),
    Placeholder { offset: usize, expr: Expr },
    Broken(SyntaxError),
}

impl Template {
    /// Fails only on a placeholder that is unclosed or empty; see [`Template::syntax_errors`] for the rest.
    pub fn parse(source: &str) -> Result<Template, SyntaxError> {
        let mut parts = Vec::new();
        let mut at = 0;
        while let Some(found) = source[at..].find("${") {
            let (before, open) = (&source[at..at + found], at + found);
            at = open + 2;
            if let Some(before) = before.strip_suffix('\\') {
                parts.push(Part::Text(format!("{before}${{")));
                continue;
            }
            let inside = enclosed(&source[at..]).ok_or_else(|| unparsable(open, "the placeholder is not closed"))?;
            if inside.trim().is_empty() {
                return Err(unparsable(open, "the placeholder is empty"));
            }
            parts.push(Part::Text(before.to_owned()));
            parts.push(match Expr::parse(inside) {
                Ok(expr) => Part::Placeholder { offset: at, expr },
                Err(error) => Part::Broken(SyntaxError { offset: at + error.offset, ..error }),
            });
            at += inside.len() + 1;
        }
        parts.push(Part::Text(source[at..].to_owned()));
        Ok(Self { parts: parts.into() })
    }

    /// The placeholders that insert nothing because they don't parse, with offsets into the template.
    pub fn syntax_errors(&self) -> Vec<SyntaxError> {
        let errors = self.parts.iter().filter_map(|part| match part {
            Part::Broken(error) => Some(error.clone()),
            Part::Text(_) | Part::Placeholder { .. } => None,
        });
        errors.collect()
    }

    /// A placeholder inserts nothing if it fails, gives null, or would take the inserted text past the size limit.
    pub fn render(&self, scope: &Scope) -> String {
        let mut rendered = String::new();
        let (mut spent, mut room) = (0, VALUE_BYTES);
        for part in self.parts.iter() {
            match part {
                Part::Text(text) => rendered.push_str(text),
                Part::Placeholder { expr, .. } if spent < RENDER_STEPS => {
                    let mut budget = Budget::default();
                    if let Ok(Some(text)) = expr.text_within(scope, &mut budget)
                        && text.len() <= room
                    {
                        room -= text.len();
                        rendered.push_str(&text);
                    }
                    spent += budget.spent();
                }
                Part::Placeholder { .. } | Part::Broken(_) => {}
            }
        }
        rendered
    }

    /// The reads of all placeholders, with offsets into the template.
    pub fn reads(&self) -> Vec<Read> {
        let mut reads = Vec::new();
        for part in self.parts.iter() {
            if let Part::Placeholder { offset, expr } = part {
                reads.extend(expr.reads().into_iter().map(|read| Read { offset: offset + read.offset, ..read }));
            }
        }
        reads
    }
}

/// The text up to the `}` that closes a placeholder, past nested braces and quoted strings.
fn enclosed(text: &str) -> Option<&str> {
    let mut depth = 0_usize;
    let mut quote = None;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (Some(_), '\\') => _ = chars.next(),
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') if depth == 0 => return Some(&text[..at]),
            (None, '}') => depth -= 1,
            _ => {}
        }
    }
    None
}

fn unparsable(offset: usize, message: &str) -> SyntaxError {
    SyntaxError { offset, message: message.to_owned(), hint: Some(r"for a literal `${`, write `\${`".to_owned()) }
}
