//! A case at one revision, as the executor holds it.

use std::collections::BTreeMap;
use std::sync::Arc;

use casework_core::case::{CaseRef, CaseState, STATE_FORMAT, Snapshot};
use casework_core::definition::WorkflowDefinition;
use casework_core::view::{ObligationKind, WorkflowView};
use casework_service::Failure;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::store::{self, CaseRow};

/// What never changes about a case.
#[derive(Debug)]
pub struct Identity {
    pub case: CaseRef,
    /// When it started, in microseconds. It is unique in the tenant.
    pub key: i64,
    pub workflow: Arc<str>,
    /// Random, so that the ids made from it can't be guessed, and differ from those of an earlier case with this id.
    pub secret: i64,
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Case {
    pub identity: Arc<Identity>,
    pub version: u32,
    pub definition: Arc<WorkflowDefinition>,
    pub revision: u32,
    pub state: Arc<CaseState>,
    /// The reference time of this revision.
    pub updated_at: Timestamp,
    /// The length of the state as JSON.
    pub bytes: usize,
    /// The last view that was projected, and its reference time.
    pub view: Mutex<Option<(Timestamp, Arc<WorkflowView>)>>,
}

impl Identity {
    pub fn of(row: &CaseRow) -> Self {
        let (case, labels) =
            (CaseRef::new(&*row.tenant, &*row.id), serde_json::from_str(&row.labels).unwrap_or_default());
        Self { case, key: row.key, workflow: row.workflow.as_str().into(), secret: row.secret, labels }
    }
}

impl Case {
    pub fn from_row(row: &CaseRow, definition: Arc<WorkflowDefinition>) -> Result<Self, Failure> {
        if row.format != i64::from(STATE_FORMAT) {
            return Err(Failure::Unavailable(format!(
                "the case has state format {}, which this build doesn't know; upgrade it",
                row.format
            )));
        }
        let unreadable = |error: serde_json::Error| {
            Failure::Internal(format!("the stored state can't be read, at column {}", error.column()))
        };
        Ok(Self {
            identity: Arc::new(Identity::of(row)),
            version: row.version as u32,
            definition,
            revision: row.revision as u32,
            state: serde_json::from_str(&row.state).map_err(unreadable)?,
            updated_at: store::time(row.updated_at),
            bytes: row.state.len(),
            view: Mutex::default(),
        })
    }

    pub fn name(&self) -> &CaseRef {
        &self.identity.case
    }

    /// The state with a reference time, which never runs backwards for a case.
    pub fn snapshot(&self, now: Timestamp) -> Snapshot {
        Snapshot { revision: self.revision, state: self.state.clone(), reference_time: now.max(self.updated_at) }
    }

    /// The view that was projected last, if it is the view at this time too. Time changes only whether tasks are overdue.
    pub fn view_at(&self, time: Timestamp) -> Option<Arc<WorkflowView>> {
        let (projected_at, view) = self.view.lock().clone()?;
        let unchanged = |kind: &ObligationKind| match kind {
            ObligationKind::Task { due_at: Some(due_at), .. } => (*due_at <= projected_at) == (*due_at <= time),
            _ => true,
        };
        view.obligations.iter().all(|obligation| unchanged(&obligation.kind)).then_some(view)
    }
}
