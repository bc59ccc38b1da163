//! Scenarios: JSON files that drive a definition through answers, job results, events and the passing of time, and
//! say what the view must be. They run on the engine's own rules, with no server and no clock.

mod expect;
mod rehearsal;
mod step;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::expect::{Expect, ExpectedInteraction, ExpectedRefusal};
pub(crate) use self::rehearsal::{Rehearsal, Setback};
pub use self::step::{Action, Person, Step};
use crate::definition::WorkflowDefinition;
use crate::view::WorkflowView;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    pub workflow: WorkflowSource,
    /// What the clock shows at the first step. The default is 2030-01-01T00:00:00Z.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    #[serde(deserialize_with = "step::at_least_one")]
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, try_from = "Value")]
pub enum WorkflowSource {
    /// Relative to the scenario's file.
    Path(String),
    Inline(Value),
}

/// The text is not a scenario.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct ParseError {
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    pub message: String,
}

/// The first step that did not go as the scenario says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("step {step} ({action}): expected {expected}, but found {found}")]
pub struct ScenarioFailure {
    /// From 1.
    pub step: usize,
    /// What the step does, such as `answer approve`.
    pub action: String,
    pub expected: String,
    pub found: String,
}

/// A [`ScenarioFailure`] that doesn't know its step yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Mismatch {
    pub expected: String,
    pub found: String,
}

impl Scenario {
    /// Reads a scenario. A leading byte order mark is skipped, and an unknown key is an error.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let text = text.trim_start_matches('\u{feff}');
        serde_json::from_str(text).map_err(|error| {
            let (line, bytes) = (error.line(), error.column());
            let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
            let column = written.char_indices().take_while(|(at, _)| *at < bytes).count().max(1);
            let message = error.to_string().replace(&format!(" at line {line} column {bytes}"), "");
            ParseError { line, column, message }
        })
    }

    /// Runs the steps, and gives the view after each.
    pub fn run(&self, definition: &WorkflowDefinition) -> Result<Vec<WorkflowView>, ScenarioFailure> {
        let mut rehearsal = Rehearsal::new(definition, self.start_time);
        let run = |(at, step): (usize, &Step)| match step.run(&mut rehearsal) {
            Ok(()) => Ok(rehearsal.view.clone()),
            Err(Mismatch { expected, found }) => {
                Err(ScenarioFailure { step: at + 1, action: step.summary(), expected, found })
            }
        };
        self.steps.iter().enumerate().map(run).collect()
    }
}

impl Step {
    fn run(&self, rehearsal: &mut Rehearsal<'_>) -> Result<(), Mismatch> {
        let taken = self.action.as_ref().map_or(Ok(()), |action| rehearsal.take(action, self.person.as_ref()));
        match (taken, &self.refused) {
            (Err(Setback::Impossible(mismatch)), _) => return Err(mismatch),
            (Err(Setback::Broken(invariant)), _) => return Err(Mismatch::new(invariant, "a view that breaks this")),
            (Err(Setback::Refused(refusal)), Some(expected)) => expected.compare(&refusal)?,
            (Err(Setback::Refused(refusal)), None) => {
                return Err(Mismatch::new("it to be accepted", expect::describe(&refusal)));
            }
            (Ok(()), Some(expected)) => {
                return Err(Mismatch::new(format!("the refusal {}", expected.code), "that it was accepted"));
            }
            (Ok(()), None) => {}
        }
        self.expect.as_ref().map_or(Ok(()), |expect| expect.compare(rehearsal))
    }
}

impl Mismatch {
    fn new(expected: impl ToString, found: impl ToString) -> Self {
        Self { expected: expected.to_string(), found: found.to_string() }
    }
}

impl TryFrom<Value> for WorkflowSource {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(path) => Ok(Self::Path(path)),
            Value::Object(_) => Ok(Self::Inline(value)),
            _ => Err("`workflow` must be a path or a workflow document"),
        }
    }
}
