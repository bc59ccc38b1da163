//! Reading cases.

use std::collections::HashMap;

use casework_core::case::{CaseRef, Outcome};
use casework_core::view::WorkflowView;
use sea_orm::FromQueryResult;

use super::Store;
use super::sql::{Batch, Result};

static LOAD: Batch = Batch::new(
    "place BIGINT, tenant, id, known_key BIGINT, known_revision BIGINT, known_time BIGINT",
    "SELECT place, cases.tenant, key, cases.id, workflow, secret, labels, version, revision, updated_at, status, owner, phase, outcome,
        format, CASE WHEN (key, revision, updated_at) = (known_key, known_revision, known_time) THEN '' ELSE state END AS state
     FROM {rows} AS wanted CROSS JOIN cases WHERE cases.tenant = wanted.tenant AND cases.id = wanted.id",
);

/// A case's key, its revision and that revision's time, which together tell one state from any other.
pub type Stamp = (i64, i64, i64);

#[derive(FromQueryResult)]
struct Found {
    place: i64,
    #[sea_orm(nested)]
    row: CaseRow,
}

#[derive(Debug, Clone, FromQueryResult)]
pub struct CaseRow {
    pub tenant: String,
    pub key: i64,
    pub id: String,
    pub workflow: String,
    pub secret: i64,
    pub labels: String,
    pub version: i64,
    pub revision: i64,
    pub updated_at: i64,
    #[sea_orm(nested)]
    pub summary: Summary,
    pub format: i64,
    pub state: String,
}

/// What a search needs to know of a view.
#[derive(Debug, Clone, PartialEq, FromQueryResult)]
pub struct Summary {
    /// `open`, `completed`, `failed` or `cancelled`.
    pub status: String,
    pub owner: String,
    pub phase: String,
    /// The end node's outcome, or the code of the incident that failed the case.
    pub outcome: Option<String>,
}

impl Summary {
    pub fn of(view: &WorkflowView) -> Self {
        let outcome = match &view.outcome {
            Some(Outcome::Completed { outcome, .. }) => outcome.as_deref().map(column_text),
            Some(Outcome::Failed { code, .. }) => Some(code.to_string()),
            Some(Outcome::Cancelled) | None => None,
        };
        let (status, owner) = (Self::status(view.outcome.as_ref()), <&str>::from(view.phase.owner));
        Self { status: status.into(), owner: owner.into(), phase: view.phase.id.to_string(), outcome }
    }

    pub fn status(outcome: Option<&Outcome>) -> &'static str {
        match outcome {
            None => "open",
            Some(Outcome::Completed { .. }) => "completed",
            Some(Outcome::Failed { .. }) => "failed",
            Some(Outcome::Cancelled) => "cancelled",
        }
    }
}

/// An author's free text, made fit for an indexed column: PostgreSQL takes no NUL, and no long index entry.
pub(super) fn column_text(text: &str) -> String {
    text[..text.floor_char_boundary(500)].replace('\0', "\u{fffd}")
}

impl Store {
    /// One row or none for each case, in order. A row that has the stamp which the caller knows comes without its state.
    pub async fn cases(&self, wanted: &[(CaseRef, Option<Stamp>)]) -> Result<Vec<Option<CaseRow>>> {
        let mut places = HashMap::new();
        let first_places: Vec<usize> =
            wanted.iter().zip(0..).map(|(case, at)| *places.entry(case).or_insert(at)).collect();
        let asked = places.into_iter().map(|((case, known), at)| {
            let (key, revision, time) = known.unwrap_or_default();
            (at, &case.tenant, &case.id, key, revision, time)
        });
        let mut rows = vec![None; wanted.len()];
        for Found { place, row } in LOAD.over(asked).rows(&self.reader).await? {
            rows[place as usize] = Some(row);
        }
        for (at, first) in first_places.into_iter().enumerate().filter(|(at, first)| at != first) {
            rows[at] = rows[first].clone();
        }
        Ok(rows)
    }
}
