//! What a commit is given for one case.

use std::collections::BTreeMap;
use std::sync::Arc;

use casework_core::case::{Name, Serial};

use super::{Kind, Row, RowChanges, Summary};
use crate::case::Case;

/// Everything that one or more revisions of a case write.
pub struct Write {
    /// The case as it will be.
    pub case: Arc<Case>,
    /// The revision that it was loaded at. Zero for a new case.
    pub loaded: u32,
    /// That revision's time.
    pub loaded_at: i64,
    pub summary: Summary,
    pub state: String,
    pub entries: Vec<WrittenEntry>,
    pub rows: RowChanges,
    /// For each added obligation, the trace context of the input that opened it.
    pub traces: BTreeMap<Serial, String>,
    /// Added jobs that a waiting worker gets from this very commit.
    pub leases: BTreeMap<Serial, Lease>,
}

pub struct WrittenEntry {
    pub text: String,
    pub request: Option<String>,
    /// The job whose row must still hold this lease.
    pub fence: Option<(Serial, i64)>,
    /// The receiver that takes the event with this key.
    pub delivery: Option<(Name, Name)>,
}

#[derive(Debug, Clone, Copy)]
pub struct Lease {
    /// A random number, which fences out every earlier holder.
    pub number: i64,
    pub ends_at: i64,
}

impl Write {
    /// The jobs that the write opens and that no worker is getting from it.
    pub fn unleased_jobs(&self) -> impl Iterator<Item = &Row> {
        self.rows.added.iter().filter(|row| row.kind == Kind::Job && !self.leases.contains_key(&row.serial))
    }

    pub(super) fn key(&self) -> (&str, i64) {
        (&self.case.identity.case.tenant, self.case.identity.key)
    }

    pub(super) fn fences(&self) -> impl Iterator<Item = (Serial, i64)> {
        self.entries.iter().filter_map(|entry| entry.fence)
    }
}
