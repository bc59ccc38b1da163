//! Reading cases.

use std::collections::HashMap;

use casework_core::case::{CaseRef, Outcome};
use casework_core::view::WorkflowView;
use sea_orm::FromQueryResult;

use super::Store;
use super::sql::{Batch, Result};

static LOAD: Batch = Batch::new(
    "tenant, id",
    "SELECT cases.* FROM {rows} AS wanted CROSS JOIN cases WHERE cases.tenant = wanted.tenant AND cases.id = wanted.id",
);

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
    /// One row or none for each case, in order.
    pub async fn cases(&self, wanted: &[CaseRef]) -> Result<Vec<Option<CaseRow>>> {
        let mut times_wanted: HashMap<&CaseRef, usize> = HashMap::new();
        wanted.iter().for_each(|case| *times_wanted.entry(case).or_default() += 1);
        let rows =
            LOAD.over(times_wanted.keys().map(|case| (&case.tenant, &case.id))).rows::<CaseRow>(&self.reader).await?;
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (CaseRef::new(&*row.tenant, &*row.id), row)).collect();
        let row_for = |case| if times_wanted[case] > 1 { rows.get(case).cloned() } else { rows.remove(case) };
        Ok(wanted.iter().map(row_for).collect())
    }
}
