//! Step 2 for a command: what it is decided on.
//!
//! The first try asks the store nothing if memory has an answer. A commit's guards find out whether that guess was right,
//! and whatever else would rest on it, a refusal or a call to a hook, first waits for a look at the store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use casework_core::case::CaseRef;
use casework_service::Failure;
use parking_lot::Mutex;

use super::draft::Draft;
use super::{Order, Start};
use crate::auth::policy;
use crate::case::{Case, Identity};
use crate::engine::Engine;

/// A wrong guess can make a whole batch commit twice. Where they are common, as when other replicas write to the same
/// cases or callers repeat their starts, this pause after each keeps them to a few a minute.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Basis<'a> {
    Stored(Arc<Case>),
    /// No case has the id, and this is the workflow's current version.
    Unstarted(&'a Start, u32),
}

/// When a guess last went wrong.
#[derive(Default)]
pub struct Guesses(Mutex<Option<Instant>>);

impl Guesses {
    pub(super) fn went_wrong(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    fn are_paused(&self) -> bool {
        self.0.lock().is_some_and(|at| at.elapsed() < PAUSE)
    }
}

impl<'a> Basis<'a> {
    pub fn guess(engine: &Engine, Order { case, start, options, .. }: &'a Order) -> Option<Self> {
        if options.validate_only || engine.guesses.are_paused() {
            return None;
        }
        if let Some(cached) = engine.loader.cases.get(case) {
            return Some(Self::Stored(cached));
        }
        let start = start.as_ref()?;
        Some(Self::Unstarted(start, engine.loader.last_versions.get(&(case.tenant.clone(), start.workflow.clone()))?))
    }

    pub async fn load(engine: &Engine, Order { case, start, .. }: &'a Order) -> Result<Self, Failure> {
        let Some(start) = start else {
            return Ok(Self::Stored(engine.load_in_turn(case).await?.ok_or_else(policy::no_case)?));
        };
        // An id that was made a moment ago is free, and the commit would find out if it were not.
        let stored = async { if start.id_generated { Ok(None) } else { engine.load_in_turn(case).await } };
        let (stored, version) = tokio::try_join!(stored, engine.current_version(&case.tenant, &start.workflow))?;
        Ok(stored.map_or(Self::Unstarted(start, version), Self::Stored))
    }

    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Stored(one), Self::Stored(other)) => Arc::ptr_eq(one, other),
            (Self::Unstarted(_, one), Self::Unstarted(_, other)) => one == other,
            _ => false,
        }
    }

    pub async fn draft(self, engine: &Engine, case: &CaseRef) -> Result<Draft, Failure> {
        let (Start { workflow, labels, .. }, version) = match self {
            Self::Stored(stored) => return Ok(Draft::of(stored, engine)),
            Self::Unstarted(start, version) => (start, version),
        };
        let definition = engine.definition(&case.tenant, workflow, version).await?;
        let (key, secret) = (engine.store.clock.tick(), rand::random());
        let identity = Identity { case: case.clone(), key, workflow: workflow.clone(), secret, labels: labels.clone() };
        Ok(Draft::new(identity, version, definition, engine))
    }
}
