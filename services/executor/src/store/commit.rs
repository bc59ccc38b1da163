//! Step 8 of the write path: many cases in one transaction, in a fixed set of statements.

use std::sync::atomic::Ordering::Relaxed;

use casework_core::case::{STATE_FORMAT, Serial};
use casework_core::json;
use casework_service::Failure;
use serde::Serialize;

use super::procedure::Step::{Guard, Plain};
use super::procedure::{Procedure, Texts};
use super::sql::{self, Batch, Rows};
use super::{Kind, Row, Store, Summary, Write, micros};

pub(super) static COMMIT: Procedure<9> = Procedure {
    name: "commit_cases",
    steps: [
        // The revision guard. The time is part of it because a restored store gives its revision numbers out again.
        Guard(Batch::new(
            "tenant, key BIGINT, loaded BIGINT, loaded_at BIGINT, version BIGINT, revision BIGINT, updated_at BIGINT,
             status, owner, phase, outcome, format BIGINT, state_at INTEGER, state_length INTEGER",
            "UPDATE cases SET version = given.version, revision = given.revision, updated_at = given.updated_at, status = given.status,
                owner = given.owner, phase = given.phase, outcome = given.outcome, format = given.format, state = {text state}
             FROM {rows} AS given WHERE cases.tenant = given.tenant AND cases.key = given.key
                AND (cases.revision, cases.updated_at) = (given.loaded, given.loaded_at)",
        )),
        // A case starts only if its id is free, and only on the current version.
        Guard(Batch::new(
            "tenant, key BIGINT, id, workflow, secret BIGINT, labels, version BIGINT, revision BIGINT, updated_at BIGINT,
             status, owner, phase, outcome, format BIGINT, state_at INTEGER, state_length INTEGER",
            "INSERT INTO cases SELECT tenant, key, id, workflow, secret, labels, version, revision, updated_at, status, owner, phase,
                outcome, format, {text state} FROM {rows} AS given
             WHERE version = (SELECT current_version FROM workflows WHERE (workflows.tenant, workflows.id) = (given.tenant, given.workflow))
             ON CONFLICT DO NOTHING",
        )),
        // The fence. A job's result always removes the job's row, which must still hold the result's lease.
        Guard(Batch::new(
            "tenant, case_key BIGINT, serial BIGINT, kind, topic, lease BIGINT",
            "DELETE FROM obligations WHERE (tenant, case_key, serial, kind, topic, lease) IN {rows}",
        )),
        Plain(Batch::new(
            "tenant, case_key BIGINT, serial BIGINT, kind, topic",
            "DELETE FROM obligations WHERE (tenant, case_key, serial, kind, topic) IN {rows}",
        )),
        Plain(Batch::new(
            "tenant, case_key BIGINT, serial BIGINT, kind, topic, stamp BIGINT, case_id, node, place BIGINT, wake_at BIGINT,
             timeout BIGINT, lease BIGINT, leases BIGINT, trace",
            "INSERT INTO obligations SELECT * FROM {rows} AS given",
        )),
        Plain(Batch::new(
            "tenant, case_key BIGINT, serial BIGINT, kind, topic, node, timeout BIGINT",
            "UPDATE obligations SET node = given.node, timeout = given.timeout, wake_at = CASE
                WHEN lease IS NULL THEN wake_at WHEN given.timeout IS NOT NULL THEN coalesce(wake_at, {now} + given.timeout) END
             FROM {rows} AS given
             WHERE (obligations.tenant, obligations.case_key, obligations.serial, obligations.kind, obligations.topic)
                 = (given.tenant, given.case_key, given.serial, given.kind, given.topic)",
        )),
        Plain(Batch::new(
            "tenant, case_key BIGINT, revision BIGINT, request, lease BIGINT, entry_at INTEGER, entry_length INTEGER",
            "INSERT INTO history SELECT tenant, case_key, revision, {position} + {transaction id}, request, lease, {text entry}
             FROM {rows} AS given",
        )),
        Plain(Batch::new("tenant, name, value, case_key BIGINT", "INSERT INTO labels SELECT * FROM {rows} AS given")),
        Plain(Batch::new(
            "tenant, case_key BIGINT, receiver, event_key",
            "INSERT INTO deliveries SELECT * FROM {rows} AS given",
        )),
    ],
};

/// After a guard has failed, these two say for which writes.
static OVERTAKEN: Batch = Batch::new(
    "place BIGINT, tenant, key BIGINT, id, workflow, version BIGINT, loaded BIGINT, loaded_at BIGINT",
    "SELECT place FROM {rows} AS given WHERE CASE
        WHEN loaded > 0 THEN NOT EXISTS (SELECT 1 FROM cases
            WHERE (cases.tenant, cases.key, revision, updated_at) = (given.tenant, given.key, loaded, loaded_at))
        ELSE EXISTS (SELECT 1 FROM cases WHERE (cases.tenant, cases.key) = (given.tenant, given.key))
          OR EXISTS (SELECT 1 FROM cases WHERE (cases.tenant, cases.id) = (given.tenant, given.id))
          OR NOT EXISTS (SELECT 1 FROM workflows
            WHERE (workflows.tenant, workflows.id, current_version) = (given.tenant, given.workflow, given.version)) END",
);
static FENCED_OUT: Batch = Batch::new(
    "place BIGINT, tenant, case_key BIGINT, serial BIGINT, lease BIGINT",
    "SELECT place, serial, lease FROM {rows} AS given WHERE NOT EXISTS (SELECT 1 FROM obligations AS job
        WHERE (job.tenant, job.case_key, job.serial, job.lease) = (given.tenant, given.case_key, given.serial, given.lease))",
);

#[derive(Debug, Clone, PartialEq)]
pub enum Committed {
    Yes,
    /// The case is no longer as it was loaded. Nothing was written.
    LostRace,
    /// These jobs are no longer under these leases. Nothing was written.
    Fenced(Vec<(Serial, i64)>),
}

impl Store {
    /// Commits the writes, each of a different case. One that loses a race or is turned down fails alone.
    pub async fn commit(&self, writes: &[Write]) -> Vec<Result<Committed, Failure>> {
        let mut results = vec![Ok(Committed::LostRace); writes.len()];
        // Every replica locks cases in this order, so that no two batches wait for each other.
        let mut all: Vec<(usize, &Write)> = writes.iter().enumerate().collect();
        all.sort_by_key(|(_, write)| write.key());
        let mut batches = vec![all];
        while let Some(mut batch) = batches.pop() {
            let result = match self.transact(batch.iter().map(|(_, write)| *write)).await {
                Ok(()) => Ok(Committed::Yes),
                Err(error) if error.is_rejection() => {
                    let losers = self.losers(&batch).await.unwrap_or_default();
                    if !losers.is_empty() {
                        batch.retain(|(at, _)| losers.iter().all(|(loser, _)| loser != at));
                        losers.into_iter().for_each(|(at, loss)| results[at] = Ok(loss));
                        batches.extend((!batch.is_empty()).then_some(batch));
                        continue;
                    }
                    // No guard is known to be the cause, so halving finds the write that is.
                    if batch.len() > 1 {
                        let half = batch.split_off(batch.len() / 2);
                        batches.extend([half, batch]);
                        continue;
                    }
                    if error.is_lost_race() { Ok(Committed::LostRace) } else { Err(error.into()) }
                }
                Err(error) if error.wrote_nothing() => Err(error.into()),
                Err(error) => Err(Failure::OutcomeUnknown(error.to_string())),
            };
            batch.iter().for_each(|(at, _)| results[*at] = result.clone());
        }
        results
    }

    async fn transact<'a>(&self, writes: impl Iterator<Item = &'a Write> + Clone) -> sql::Result<()> {
        let (now, mut texts) = (self.clock.micros(), Texts::default());
        let each = || writes.clone();
        let (new, changed) = (each().filter(|write| write.loaded == 0), each().filter(|write| write.loaded > 0));
        let rows = [
            Rows::of(changed.map(|write| changed_case(write, &mut texts))),
            Rows::of(new.clone().map(|write| new_case(write, &mut texts))),
            Rows::of(each().flat_map(reported_jobs)),
            Rows::of(each().flat_map(removed_rows)),
            Rows::of(each().flat_map(|write| added_rows(write, now))),
            Rows::of(each().flat_map(amended_rows)),
            Rows::of(each().flat_map(|write| history(write, &mut texts))),
            Rows::of(new.flat_map(labels)),
            Rows::of(each().flat_map(deliveries)),
        ];
        let position =
            if self.is_exclusive() { self.feed_base.fetch_add(1, Relaxed) + 1 } else { self.feed_base.load(Relaxed) };
        COMMIT.call(&self.committer, (now, position), texts, rows).await
    }

    /// The places of the writes that a guard would stop, each with why.
    async fn losers(&self, batch: &[(usize, &Write)]) -> sql::Result<Vec<(usize, Committed)>> {
        // Leases are read first. A rival's commit takes a job's row away too, and must count as a lost race.
        let fences = batch.iter().flat_map(|(at, write)| {
            write.fences().map(move |(job, lease)| (at, write.key().0, write.key().1, job, lease))
        });
        let fenced: Vec<(i64, i64, i64)> = FENCED_OUT.over(fences).tuples(&self.reader).await?;
        let loads = batch.iter().map(|(at, Write { case, loaded, loaded_at, .. })| {
            let of = &case.identity;
            (at, &of.case.tenant, of.key, &of.case.id, &of.workflow, case.version, loaded, loaded_at)
        });
        let overtaken: Vec<i64> = OVERTAKEN.over(loads).tuples(&self.reader).await?;
        let loss = |at: usize| {
            let lost = fenced.iter().filter(|(place, ..)| *place == at as i64);
            match lost.map(|(_, job, lease)| (Serial(*job as u32), *lease)).collect::<Vec<_>>() {
                _ if overtaken.contains(&(at as i64)) => Some((at, Committed::LostRace)),
                leases => (!leases.is_empty()).then_some((at, Committed::Fenced(leases))),
            }
        };
        Ok(batch.iter().filter_map(|(at, _)| loss(*at)).collect())
    }
}

// Each of these gives the rows of one step, in the order of its columns.

fn changed_case<'a>(write: &'a Write, texts: &mut Texts) -> impl Serialize + use<'a> {
    let (Write { case, loaded, loaded_at, .. }, Summary { status, owner, phase, outcome }) = (write, &write.summary);
    let ((tenant, key), at, state) = (write.key(), micros(case.updated_at), texts.add(&write.state));
    (
        tenant,
        key,
        loaded,
        loaded_at,
        case.version,
        case.revision,
        at,
        status,
        owner,
        phase,
        outcome,
        STATE_FORMAT,
        state.0,
        state.1,
    )
}

fn new_case<'a>(write: &'a Write, texts: &mut Texts) -> impl Serialize + use<'a> {
    let (case, of, Summary { status, owner, phase, outcome }) = (&write.case, &write.case.identity, &write.summary);
    let (labels, at, state) = (json::text(&of.labels), micros(case.updated_at), texts.add(&write.state));
    (
        &of.case.tenant,
        of.key,
        &of.case.id,
        &of.workflow,
        of.secret,
        labels,
        case.version,
        case.revision,
        at,
        status,
        owner,
        phase,
        outcome,
        STATE_FORMAT,
        state.0,
        state.1,
    )
}

fn reported_jobs(write: &Write) -> impl Iterator<Item = impl Serialize> {
    write.fences().map(|(job, lease)| {
        let row = write.rows.removed.iter().find(|row| (row.serial, row.kind) == (job, Kind::Job));
        (write.key().0, write.key().1, job, <&str>::from(Kind::Job), row.map(|row| &row.topic), lease)
    })
}

fn removed_rows(write: &Write) -> impl Iterator<Item = impl Serialize> {
    let is_reported = |row: &Row| row.kind == Kind::Job && write.fences().any(|(job, _)| job == row.serial);
    let rows = write.rows.removed.iter().filter(move |row| !is_reported(row));
    rows.map(|row| (write.key().0, write.key().1, row.serial, <&str>::from(row.kind), &row.topic))
}

fn added_rows(write: &Write, now: i64) -> impl Iterator<Item = impl Serialize> {
    write.rows.added.iter().map(move |row| {
        let ((tenant, key), Row { serial, kind, topic, stamp, node, timeout }) = (write.key(), row);
        let lease = write.leases.get(serial).filter(|_| *kind == Kind::Job);
        let (place, wake_at) = lease
            .map_or((row.place(now), row.wake_at(now)), |lease| (lease.ends_at, timeout.map(|timeout| now + timeout)));
        let (id, trace) = (&write.case.name().id, write.traces.get(serial).map_or("", String::as_str));
        let (kind, number, leases) = (<&str>::from(kind), lease.map(|lease| lease.number), u8::from(lease.is_some()));
        (tenant, key, serial, kind, topic, stamp, id, node, place, wake_at, timeout, number, leases, trace)
    })
}

fn amended_rows(write: &Write) -> impl Iterator<Item = impl Serialize> {
    let (tenant, key) = write.key();
    write
        .rows
        .amended
        .iter()
        .map(move |row| (tenant, key, row.serial, <&str>::from(row.kind), &row.topic, &row.node, row.timeout))
}

fn history<'a>(write: &'a Write, texts: &mut Texts) -> Vec<impl Serialize + use<'a>> {
    let entries = (write.loaded + 1..).zip(&write.entries).map(|(revision, entry)| {
        let ((tenant, key), text) = (write.key(), texts.add(&entry.text));
        (tenant, key, revision, &entry.request, entry.fence.map(|(_, lease)| lease), text.0, text.1)
    });
    entries.collect()
}

fn labels(write: &Write) -> impl Iterator<Item = impl Serialize> {
    write.case.identity.labels.iter().map(|(name, value)| (write.key().0, name, value, write.key().1))
}

fn deliveries(write: &Write) -> impl Iterator<Item = impl Serialize> {
    let taken = write.entries.iter().filter_map(|entry| entry.delivery.as_ref());
    taken.map(|(receiver, event)| (write.key().0, write.key().1, receiver, event))
}
