//! Searches the states that a definition can reach, and reports what can go wrong.
//!
//! The search takes the steps of a scenario on the engine's own rules, so there is no model to drift. `usage` lists
//! what each node reads, `relevance` works out which data and which orders of steps can matter, `hints` and `samples`
//! find values worth trying, `forms` and `moves` make steps of them, `search` walks, and `report` draws conclusions.

mod forms;
mod hints;
mod moves;
mod pattern;
mod relevance;
mod report;
mod samples;
mod search;
#[cfg(test)]
mod tests;
mod usage;
mod witness;

use serde::Serialize;

use crate::definition::WorkflowDefinition;
use crate::scenario::Scenario;
use crate::validate::Severity;

#[derive(Debug, Clone, Copy)]
pub struct ExploreLimits {
    pub max_states: usize,
    /// Bounds the time. One unit is about one step tried on a small case.
    pub max_work: usize,
    /// How many combinations of values are tried on one form in one state.
    pub max_combinations: usize,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exploration {
    /// Errors first.
    pub findings: Vec<Finding>,
    pub states: usize,
    /// Which bound cut the search short. What was found is then real, but there may be more.
    pub cut_off: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub code: FindingCode,
    /// A warning where the finding may be due to the values that the search chose.
    pub severity: Severity,
    pub node_id: Option<String>,
    pub message: String,
    /// A shortest way there, which ends by expecting the defect. `None` where no case gets near it.
    pub scenario: Option<Scenario>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingCode {
    /// The engine made a view that breaks its own rules. Its scenario fails, where all others pass.
    BrokenInvariant,
    Incident,
    FormUnsatisfiable,
    EventNeverMatches,
    KeyNeverSupplied,
    NoWayOut,
    EndNeverReached,
}

impl Default for ExploreLimits {
    fn default() -> Self {
        Self { max_states: 100_000, max_work: 1_000_000, max_combinations: 4096 }
    }
}

pub fn explore(definition: &WorkflowDefinition, limits: &ExploreLimits) -> Exploration {
    let usage = usage::Usage::of(definition);
    let relevance = relevance::Relevance::of(&usage);
    let forms = forms::Forms::new(&usage, &relevance, limits.max_combinations);
    let mut search = search::Search::run(forms, limits);
    Exploration { findings: search.findings(), states: search.states.len(), cut_off: search.cut_off }
}
