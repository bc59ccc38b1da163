//! One thing wrong with a workflow, and the list that the passes add to.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::code::{Code, Pass, Severity};
use super::field::{Place, Step, quoted};
use super::span::Locator;

/// Further problems with the same code are left out, so that the report can't dwarf the workflow.
const MAX_PER_CODE: usize = 10_000;

/// Each suggestion compares a name with every candidate, so only the first problems get one.
const MAX_SUGGESTIONS: usize = 100;
const MAX_SUGGESTED_BYTES: usize = 64;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    pub code: Code,
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edge_id: Option<String>,
    /// A JSON path, such as `$.nodes[2].config.inputs['Loan Amount']`.
    pub path: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip)]
    pub(super) pass: Pass,
    #[serde(skip)]
    pub(super) steps: Arc<[Step<String>]>,
    #[serde(skip)]
    pub(super) focus: Focus,
}

/// Which part of the text a problem points at.
#[derive(Debug, Clone, Copy)]
pub(super) enum Focus {
    /// The whole value at its path.
    Value,
    /// This byte of the string at its path, counted after unescaping.
    InString(usize),
    /// This byte of a text that has no paths.
    InText(usize),
}

impl Problem {
    /// Whether publishing is refused: for an error, an expression that doesn't parse or an unknown `x-casework` key.
    pub fn blocks_publishing(&self) -> bool {
        self.severity == Severity::Error || self.code.blocks_as_a_warning()
    }

    /// The bytes of the validated text that the problem is about: one character inside an expression or at a JSON
    /// syntax error, otherwise the value, or its nearest parent if it is missing. For many problems use
    /// [`spans`](super::spans).
    pub fn span(&self, text: &str) -> Range<usize> {
        Locator::new(text).span(self)
    }

    pub(super) fn hint(&mut self, hint: impl Into<String>) -> &mut Self {
        self.maybe_hint(Some(hint.into()))
    }

    pub(super) fn maybe_hint(&mut self, hint: Option<String>) -> &mut Self {
        self.hint = hint.or(self.hint.take());
        self
    }

    pub(super) fn focus(&mut self, focus: Focus) -> &mut Self {
        self.focus = focus;
        self
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}[{}] {}: {}", self.severity, self.code, self.path, self.message)
    }
}

#[derive(Debug, Default)]
pub(super) struct Problems {
    found: Vec<Problem>,
    counts: HashMap<(Pass, Code), usize>,
    left_out: Option<Problem>,
    suggestions: usize,
}

impl Problems {
    pub fn add(&mut self, code: Code, place: impl Into<Place>, message: impl Into<String>) -> &mut Problem {
        self.push(code, code.pass_and_severity(), place.into(), message.into())
    }

    /// Adds an error of the shape pass, whatever else the code is used for.
    pub fn misshapen(&mut self, code: Code, place: impl Into<Place>, message: impl Into<String>) -> &mut Problem {
        let how = if code.is_ours() { code.pass_and_severity() } else { (Pass::Shape, Severity::Error) };
        self.push(code, how, place.into(), message.into())
    }

    fn push(&mut self, code: Code, (pass, severity): (Pass, Severity), place: Place, message: String) -> &mut Problem {
        let path = place.path();
        let Place { node_id, edge_id, steps } = place;
        let focus = Focus::Value;
        let problem = Problem { code, severity, node_id, edge_id, path, message, hint: None, pass, steps, focus };
        let count = self.counts.entry((pass, code)).or_default();
        *count += 1;
        if *count > MAX_PER_CODE { self.left_out.insert(problem) } else { self.found.push_mut(problem) }
    }

    /// A hint that names the candidate nearest to a misspelt name, if one is near.
    pub fn suggest<'a>(&mut self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
        self.suggestions += 1;
        if self.suggestions > MAX_SUGGESTIONS || name.len() > MAX_SUGGESTED_BYTES {
            return None;
        }
        let (name, tolerance) = (name.to_lowercase(), name.len().div_ceil(3));
        let similar = candidates.into_iter().filter(|it| it.len().abs_diff(name.len()) <= tolerance);
        let (distance, nearest) = similar.map(|it| (strsim::osa_distance(&name, &it.to_lowercase()), it)).min()?;
        (distance <= tolerance).then(|| format!("did you mean {}?", quoted(nearest)))
    }

    pub fn any_in(&self, pass: Pass) -> bool {
        self.found.iter().any(|problem| problem.pass == pass)
    }

    pub fn any_error(&self) -> bool {
        self.found.iter().any(|problem| problem.severity == Severity::Error)
    }

    pub fn drop_after(&mut self, pass: Pass) {
        self.found.retain(|problem| problem.pass <= pass);
    }

    pub fn in_order(mut self) -> Vec<Problem> {
        self.found.sort_by_key(|problem| problem.pass);
        self.found
    }
}
