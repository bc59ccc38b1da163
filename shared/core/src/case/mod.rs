//! What a case is made of: its state, the inputs that move it, and the events that record each move.

mod event;
mod evolve;
mod input;
mod state;

use std::sync::Arc;

use casework_expr::Scope;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::event::{Event, Subject};
pub use self::input::{Change, Command, CommandKind, Fact, Input, Resolution, Response};
pub use self::state::*;

/// Names a case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CaseRef {
    pub tenant: Arc<str>,
    pub id: Arc<str>,
}

/// A case's stored state, with the time to judge it by.
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    pub revision: u32,
    pub state: Arc<CaseState>,
    pub reference_time: Timestamp,
}

impl CaseRef {
    pub fn new(tenant: impl Into<Arc<str>>, id: impl Into<Arc<str>>) -> Self {
        Self { tenant: tenant.into(), id: id.into() }
    }
}

impl CaseState {
    /// The variables that an author's expression sees.
    pub fn scope<'a>(&'a self, item: Option<&'a Item>) -> Scope<'a> {
        let scope = Scope::new().with_object("context", &self.context).with_object("completedBy", &self.completed_by);
        item.map_or(scope, |item| scope.with("item", &item.value))
    }
}

/// A time moved by a duration, kept between 1970 and the last instant that RFC 3339 can write.
pub fn shifted(time: Timestamp, by: SignedDuration) -> Timestamp {
    let bound = if by.is_negative() { Timestamp::UNIX_EPOCH } else { Timestamp::MAX };
    time.checked_add(by).unwrap_or(bound).max(Timestamp::UNIX_EPOCH)
}
