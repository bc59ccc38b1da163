//! The statements of a commit, in order, each with the rows that a write gives it.

use std::borrow::Cow;

use casework_core::case::STATE_FORMAT;
use casework_core::json;
use sea_orm::DbBackend;

use super::cell::{Cell, row};
use crate::store::sql::dialect;
use crate::store::{Kind, Row, Summary, Write, micros};

/// A statement for one row, whose values it names as `given.COLUMN`. SQLite runs it for each row. PostgreSQL runs it
/// once, with all the rows where it says `{from}` or `{using}`.
pub struct Step {
    /// A guard undoes the whole transaction unless it changes one row for each that it is given.
    pub is_guard: bool,
    /// Such as `tenant, key BIGINT`. A column with no type is text.
    columns: &'static str,
    statement: &'static str,
    /// Appends a write's rows.
    pub rows: for<'a> fn(&'a Write, Moment, &mut Vec<Cell<'a>>),
}

/// What all the writes of a transaction share.
#[derive(Clone, Copy)]
pub struct Moment {
    pub now: i64,
    /// The place in the feed. PostgreSQL adds the transaction's id to it.
    pub position: i64,
}

pub static STEPS: [Step; 9] =
    [CHANGE_CASE, START_CASE, FENCE_JOBS, REMOVE_ROWS, ADD_ROWS, AMEND_ROWS, APPEND_HISTORY, LABEL, NOTE_DELIVERIES];

/// The revision guard. The time is part of it because a restored store gives its revision numbers out again.
const CHANGE_CASE: Step = Step {
    is_guard: true,
    columns: "loaded BIGINT, loaded_at BIGINT, tenant, key BIGINT, version BIGINT, revision BIGINT, updated_at BIGINT,
              status, owner, phase, outcome, format BIGINT, state",
    statement: "
        UPDATE cases SET version = given.version, revision = given.revision, updated_at = given.updated_at, status = given.status,
            owner = given.owner, phase = given.phase, outcome = given.outcome, format = given.format, state = given.state {from}
        WHERE cases.tenant = given.tenant AND cases.key = given.key
            AND (cases.revision, cases.updated_at) = (given.loaded, given.loaded_at)",
    rows: |write, _, cells| {
        if write.loaded > 0 {
            cells.extend(row![write.loaded, write.loaded_at].into_iter().chain(revised(write)));
        }
    },
};

/// A case starts only if its id is free, and only on the current version.
const START_CASE: Step = Step {
    is_guard: true,
    columns: "id, workflow, secret BIGINT, labels, tenant, key BIGINT, version BIGINT, revision BIGINT, updated_at BIGINT,
              status, owner, phase, outcome, format BIGINT, state",
    statement: "
        INSERT INTO cases (id, workflow, secret, labels, tenant, key, version, revision, updated_at, status, owner, phase, outcome, format, state)
        SELECT given.* {from}
        WHERE given.version = (SELECT current_version FROM workflows WHERE (workflows.tenant, workflows.id) = (given.tenant, given.workflow))
        ON CONFLICT DO NOTHING",
    rows: |write, _, cells| {
        if write.loaded == 0 {
            let of = &write.case.identity;
            let labels = Cell::Text(Cow::Owned(json::text(&of.labels)));
            cells.extend(row![&*of.case.id, &*of.workflow, of.secret, labels].into_iter().chain(revised(write)));
        }
    },
};

/// The fence. A job's result always removes the job's row, which must still hold the result's lease.
const FENCE_JOBS: Step = Step {
    is_guard: true,
    columns: "tenant, case_key BIGINT, serial BIGINT, kind, topic, lease BIGINT",
    statement: "DELETE FROM obligations AS old {using} WHERE {same key} AND old.lease = given.lease",
    rows: |write, _, cells| {
        for (job, lease) in write.fences() {
            let topic = write.rows.removed.iter().find(|row| (row.serial, row.kind) == (job, Kind::Job));
            cells.extend(row![write.key().0, write.key().1, job.0, Kind::Job, topic.map(|row| &*row.topic), lease]);
        }
    },
};

const REMOVE_ROWS: Step = Step {
    is_guard: false,
    columns: "tenant, case_key BIGINT, serial BIGINT, kind, topic",
    statement: "DELETE FROM obligations AS old {using} WHERE {same key}",
    rows: |write, _, cells| {
        let is_fenced = |row: &Row| row.kind == Kind::Job && write.fences().any(|(job, _)| job == row.serial);
        cells.extend(write.rows.removed.iter().filter(|row| !is_fenced(row)).flat_map(|row| named(write, row)));
    },
};

const ADD_ROWS: Step = Step {
    is_guard: false,
    columns:
        "tenant, case_key BIGINT, serial BIGINT, kind, topic, stamp BIGINT, case_id, node, place BIGINT, wake_at BIGINT,
              timeout BIGINT, lease BIGINT, leases BIGINT, trace",
    statement: "INSERT INTO obligations SELECT given.* {from}",
    rows: |write, Moment { now, .. }, cells| {
        for row in &write.rows.added {
            let lease = write.leases.get(&row.serial).filter(|_| row.kind == Kind::Job);
            let (place, wake_at) =
                lease.map_or((row.place(now), row.wake_at(now)), |lease| (lease.ends_at, row.deadline(now)));
            let (id, trace) = (&*write.case.name().id, write.traces.get(&row.serial).map_or("", String::as_str));
            let (number, leases) = (lease.map(|lease| lease.number), i64::from(lease.is_some()));
            cells.extend(named(write, row));
            cells.extend(row![row.stamp, id, &*row.node, place, wake_at, row.timeout, number, leases, trace]);
        }
    },
};

const AMEND_ROWS: Step = Step {
    is_guard: false,
    columns: "tenant, case_key BIGINT, serial BIGINT, kind, topic, node, timeout BIGINT, deadline BIGINT",
    statement: "
        UPDATE obligations AS old SET node = given.node, timeout = given.timeout, wake_at = CASE
            WHEN lease IS NULL THEN wake_at WHEN given.deadline IS NOT NULL THEN coalesce(wake_at, given.deadline) END {from}
        WHERE {same key}",
    rows: |write, Moment { now, .. }, cells| {
        for row in &write.rows.amended {
            cells.extend(named(write, row).into_iter().chain(row![&*row.node, row.timeout, row.deadline(now)]));
        }
    },
};

const APPEND_HISTORY: Step = Step {
    is_guard: false,
    columns: "tenant, case_key BIGINT, revision BIGINT, position BIGINT, request, lease BIGINT, entry",
    statement: "
        INSERT INTO history
        SELECT given.tenant, given.case_key, given.revision, given.position + {transaction id}, given.request, given.lease, given.entry {from}",
    rows: |write, Moment { position, .. }, cells| {
        for (revision, entry) in (write.loaded + 1..).zip(&write.entries) {
            let ((tenant, key), lease) = (write.key(), entry.fence.map(|(_, lease)| lease));
            cells.extend(row![tenant, key, revision, position, entry.request.as_deref(), lease, &*entry.text]);
        }
    },
};

const LABEL: Step = Step {
    is_guard: false,
    columns: "tenant, name, value, case_key BIGINT",
    statement: "INSERT INTO labels SELECT given.* {from}",
    rows: |write, _, cells| {
        for (name, value) in write.case.identity.labels.iter().filter(|_| write.loaded == 0) {
            cells.extend(row![write.key().0, &**name, &**value, write.key().1]);
        }
    },
};

const NOTE_DELIVERIES: Step = Step {
    is_guard: false,
    columns: "tenant, case_key BIGINT, receiver, event_key",
    statement: "INSERT INTO deliveries SELECT given.* {from}",
    rows: |write, _, cells| {
        for (receiver, event) in write.entries.iter().filter_map(|entry| entry.delivery.as_ref()) {
            cells.extend(row![write.key().0, write.key().1, &**receiver, &**event]);
        }
    },
};

/// A case's key, and the columns that each revision sets.
fn revised(write: &Write) -> [Cell<'_>; 11] {
    let ((tenant, key), case, Summary { status, owner, phase, outcome }) = (write.key(), &write.case, &write.summary);
    let (at, outcome, state) = (micros(case.updated_at), outcome.as_deref(), &*write.state);
    row![tenant, key, case.version, case.revision, at, &**status, &**owner, &**phase, outcome, STATE_FORMAT, state]
}

/// The key of an obligation's row.
fn named<'a>(write: &'a Write, row: &'a Row) -> [Cell<'a>; 5] {
    row![write.key().0, write.key().1, row.serial.0, row.kind, &*row.topic]
}

impl Step {
    pub fn width(&self) -> usize {
        self.columns.split(',').count()
    }

    /// The statement, with each column of `given` as `value` spells it from its place and whether it is a number.
    pub fn statement(&self, backend: DbBackend, value: impl Fn(usize, bool) -> String) -> String {
        let column = |(at, column): (usize, &'static str)| {
            let name = column.trim().trim_end_matches(" BIGINT");
            (name, value(at, name != column.trim()))
        };
        let mut columns: Vec<_> = self.columns.split(',').enumerate().map(column).collect();
        let all = columns.iter().map(|(_, value)| &**value).collect::<Vec<_>>().join(", ");
        // One name may begin another, as `lease` does `leases`.
        columns.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let fill = |text: String, (name, value): &(&str, String)| text.replace(&format!("given.{name}"), value);
        let text = dialect(self.statement, backend).replace("{same key}", &same_key(backend));
        columns.iter().fold(text.replace("given.*", &all), fill)
    }
}

/// The test that an obligation's row is the given one. If the queue was empty when PostgreSQL last analyzed it, a plain
/// `=` for the tenant would let the planner walk all of it. With `ANY`, the only way in is by the key.
fn same_key(backend: DbBackend) -> String {
    let tenant = if backend == DbBackend::Postgres { "ANY (ARRAY[given.tenant])" } else { "given.tenant" };
    format!(
        "old.tenant = {tenant}
         AND (old.case_key, old.serial, old.kind, old.topic) = (given.case_key, given.serial, given.kind, given.topic)"
    )
}
