//! Step 8 of the write path: many cases in one transaction, in a fixed set of statements.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use casework_core::case::{Name, STATE_FORMAT, Serial};
use casework_core::json;
use casework_service::Failure;
use sea_orm::DatabaseTransaction;

use super::sql::{self, Batch};
use super::{Kind, Row, RowChanges, Store, Summary, begin, micros};
use crate::case::Case;

static INSERT_CASES: Batch = Batch::new(
    "tenant, key BIGINT, id, workflow, secret BIGINT, labels, version BIGINT, revision BIGINT, updated_at BIGINT,
     status, owner, phase, outcome, format BIGINT, state",
    "INSERT INTO cases SELECT * FROM {rows} AS new WHERE true ON CONFLICT DO NOTHING RETURNING tenant, key",
);
/// The time is part of the guard because a store that is restored from a backup gives its revision numbers out again.
static UPDATE_CASES: Batch = Batch::new(
    "tenant, key BIGINT, loaded BIGINT, loaded_at BIGINT, version BIGINT, revision BIGINT, updated_at BIGINT, owner, phase,
     format BIGINT, state",
    "UPDATE cases SET version = new.version, revision = new.revision, updated_at = new.updated_at, owner = new.owner,
        phase = new.phase, format = new.format, state = new.state
     FROM {rows} AS new WHERE cases.tenant = new.tenant AND cases.key = new.key
       AND (cases.revision, cases.updated_at) = (new.loaded, new.loaded_at)
     RETURNING cases.tenant, cases.key",
);
/// Apart from [`UPDATE_CASES`], because SQLite rewrites the index entries of every column that a statement sets.
static CLOSE_CASES: Batch = Batch::new(
    "tenant, key BIGINT, status, outcome",
    "UPDATE cases SET status = new.status, outcome = new.outcome
     FROM {rows} AS new WHERE cases.tenant = new.tenant AND cases.key = new.key",
);
static DELETE_ROWS: Batch = Batch::new(
    "tenant, case_key BIGINT, serial BIGINT, kind, topic",
    "DELETE FROM obligations WHERE (tenant, case_key, serial, kind, topic) IN {rows} RETURNING tenant, case_key, serial, lease",
);
static INSERT_ROWS: Batch = Batch::new(
    "tenant, case_key BIGINT, serial BIGINT, kind, topic, stamp BIGINT, case_id, node, place BIGINT, wake_at BIGINT,
     timeout BIGINT, lease BIGINT, leases BIGINT, trace",
    "INSERT INTO obligations SELECT * FROM {rows} AS new",
);
static AMEND_ROWS: Batch = Batch::new(
    "tenant, case_key BIGINT, serial BIGINT, kind, topic, node, timeout BIGINT",
    "UPDATE obligations AS old SET node = new.node, timeout = new.timeout, wake_at = CASE
        WHEN old.lease IS NULL THEN old.wake_at WHEN new.timeout IS NOT NULL THEN coalesce(old.wake_at, $2 + new.timeout) END
     FROM {rows} AS new
     WHERE (old.tenant, old.case_key, old.serial, old.kind, old.topic) = (new.tenant, new.case_key, new.serial, new.kind, new.topic)",
);
static INSERT_HISTORY: Batch = Batch::new(
    "tenant, case_key BIGINT, revision BIGINT, request, lease BIGINT, entry",
    "INSERT INTO history SELECT tenant, case_key, revision, $2 + {transaction id}, request, lease, entry FROM {rows} AS new",
);
static INSERT_LABELS: Batch =
    Batch::new("tenant, name, value, case_key BIGINT", "INSERT INTO labels SELECT * FROM {rows} AS new");
static INSERT_DELIVERIES: Batch =
    Batch::new("tenant, case_key BIGINT, receiver, event_key", "INSERT INTO deliveries SELECT * FROM {rows} AS new");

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

#[derive(Debug, Clone, PartialEq)]
pub enum Committed {
    Yes,
    /// The case is no longer as it was loaded. Nothing was written.
    LostRace,
    /// These jobs are no longer under these leases. Nothing was written.
    Fenced(Vec<(Serial, i64)>),
}

type CaseKey<'a> = (&'a str, i64);

enum Setback {
    /// Nothing was written, and these writes must be left out of the next try.
    Fenced(Vec<(usize, Vec<(Serial, i64)>)>),
    Failed(sql::StoreError),
    Unknown(sql::StoreError),
}

impl From<sql::StoreError> for Setback {
    fn from(error: sql::StoreError) -> Self {
        Self::Failed(error)
    }
}

impl Write {
    /// The jobs that the write opens and that no worker is getting from it.
    pub fn unleased_jobs(&self) -> impl Iterator<Item = &Row> {
        self.rows.added.iter().filter(|row| row.kind == Kind::Job && !self.leases.contains_key(&row.serial))
    }

    fn key(&self) -> CaseKey<'_> {
        (&self.case.identity.case.tenant, self.case.identity.key)
    }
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
            let failure = match self.transact(&batch).await {
                Ok(winners) => {
                    winners.into_iter().for_each(|at| results[at] = Ok(Committed::Yes));
                    continue;
                }
                Err(Setback::Fenced(fenced)) => {
                    batch.retain(|(at, _)| fenced.iter().all(|(other, _)| other != at));
                    fenced.into_iter().for_each(|(at, jobs)| results[at] = Ok(Committed::Fenced(jobs)));
                    batches.extend((!batch.is_empty()).then_some(batch));
                    continue;
                }
                Err(Setback::Failed(error)) if error.is_rejection() && batch.len() > 1 => {
                    let half = batch.split_off(batch.len() / 2);
                    batches.extend([half, batch]);
                    continue;
                }
                Err(Setback::Failed(error)) if error.is_lost_race() => continue,
                Err(Setback::Failed(error)) => error.into(),
                Err(Setback::Unknown(error)) => Failure::OutcomeUnknown(error.to_string()),
            };
            batch.iter().for_each(|(at, _)| results[*at] = Err(failure.clone()));
        }
        results
    }

    /// Returns the places of the writes that went in.
    async fn transact(&self, batch: &[(usize, &Write)]) -> Result<Vec<usize>, Setback> {
        let transaction = begin(&self.writer).await?;
        let winners = write_cases(&transaction, batch).await?;
        remove_rows(&transaction, &winners).await?;
        let writes: Vec<&Write> = winners.iter().map(|(_, write)| *write).collect();
        add_rows(&transaction, &writes, self.clock.micros()).await?;
        let position =
            if self.is_exclusive() { self.feed_base.fetch_add(1, Relaxed) + 1 } else { self.feed_base.load(Relaxed) };
        append_history(&transaction, &writes, position).await?;
        sql::in_time(transaction.commit()).await.map_err(Setback::Unknown)?;
        Ok(winners.into_iter().map(|(at, _)| at).collect())
    }
}

/// Writes each state whose case is still at the revision that was loaded, and returns those writes.
async fn write_cases<'a>(
    transaction: &DatabaseTransaction,
    batch: &[(usize, &'a Write)],
) -> sql::Result<Vec<(usize, &'a Write)>> {
    let writes = || batch.iter().map(|(_, write)| (&*write.case, *write, &write.summary));
    let changed = writes().filter(|(_, write, _)| write.loaded > 0).map(|(case, write, summary)| {
        let (tenant, key) = write.key();
        let at = micros(case.updated_at);
        (
            tenant,
            key,
            write.loaded,
            write.loaded_at,
            case.version,
            case.revision,
            at,
            &summary.owner,
            &summary.phase,
            STATE_FORMAT,
            &write.state,
        )
    });
    let mut won: Vec<(String, i64)> = UPDATE_CASES.over(changed).tuples(transaction).await?;
    let new = writes().filter(|(_, write, _)| write.loaded == 0).map(
        |(case, write, Summary { status, owner, phase, outcome })| {
            let ((tenant, key), of, at) = (write.key(), &case.identity, micros(case.updated_at));
            let (id, labels) = (&of.case.id, json::text(&of.labels));
            (
                tenant,
                key,
                id,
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
                &write.state,
            )
        },
    );
    won.extend(INSERT_CASES.over(new).tuples(transaction).await?);

    let won: HashSet<CaseKey<'_>> = won.iter().map(|(tenant, key)| (tenant.as_str(), *key)).collect();
    let winners: Vec<_> = batch.iter().copied().filter(|(_, write)| won.contains(&write.key())).collect();
    let closed =
        winners.iter().map(|(_, write)| write).filter(|write| write.loaded > 0 && write.case.state.outcome.is_some());
    CLOSE_CASES
        .over(closed.map(|write| (write.key().0, write.key().1, &write.summary.status, &write.summary.outcome)))
        .run(transaction)
        .await?;
    Ok(winners)
}

/// A job's result always removes the job's row, so the lease that the row held then is the fence.
async fn remove_rows(transaction: &DatabaseTransaction, winners: &[(usize, &Write)]) -> Result<(), Setback> {
    let rows = winners.iter().flat_map(|(_, write)| {
        write
            .rows
            .removed
            .iter()
            .map(|row| (write.key().0, write.key().1, row.serial, <&str>::from(row.kind), &row.topic))
    });
    let removed: Vec<(String, i64, i64, Option<i64>)> = DELETE_ROWS.over(rows).tuples(transaction).await?;
    let held: HashMap<_, _> = removed
        .iter()
        .filter_map(|(tenant, key, serial, lease)| Some((((&**tenant, *key), *serial), (*lease)?)))
        .collect();
    let fenced_out = |(at, write): &(usize, &Write)| {
        let fences = write.entries.iter().filter_map(|entry| entry.fence);
        let lost: Vec<_> =
            fences.filter(|(job, lease)| held.get(&(write.key(), job.0.into())) != Some(lease)).collect();
        (!lost.is_empty()).then_some((*at, lost))
    };
    match winners.iter().filter_map(fenced_out).collect::<Vec<_>>() {
        fenced if fenced.is_empty() => Ok(()),
        fenced => Err(Setback::Fenced(fenced)),
    }
}

async fn add_rows(transaction: &DatabaseTransaction, writes: &[&Write], now: i64) -> sql::Result<()> {
    let added =
        writes.iter().flat_map(|write| write.rows.added.iter().map(move |row| (write, row))).map(|(write, row)| {
            let ((tenant, key), Row { serial, kind, topic, stamp, node, timeout }) = (write.key(), row);
            let lease = write.leases.get(serial).filter(|_| *kind == Kind::Job);
            let (place, wake_at) = lease.map_or((row.place(now), row.wake_at(now)), |lease| {
                (lease.ends_at, timeout.map(|timeout| now + timeout))
            });
            let (id, trace) = (&write.case.identity.case.id, write.traces.get(serial).map_or("", String::as_str));
            let (number, leases) = (lease.map(|lease| lease.number), u8::from(lease.is_some()));
            (
                tenant,
                key,
                serial,
                <&str>::from(kind),
                topic,
                stamp,
                id,
                node,
                place,
                wake_at,
                timeout,
                number,
                leases,
                trace,
            )
        });
    INSERT_ROWS.over(added).run(transaction).await?;
    let amended = writes.iter().flat_map(|write| {
        let (tenant, key) = write.key();
        write
            .rows
            .amended
            .iter()
            .map(move |row| (tenant, key, row.serial, <&str>::from(row.kind), &row.topic, &row.node, row.timeout))
    });
    AMEND_ROWS.over(amended).bind(now).run(transaction).await?;
    let labels = writes.iter().filter(|write| write.loaded == 0).flat_map(|write| {
        write.case.identity.labels.iter().map(|(name, value)| (write.key().0, name, value, write.key().1))
    });
    INSERT_LABELS.over(labels).run(transaction).await.map(drop)
}

async fn append_history(transaction: &DatabaseTransaction, writes: &[&Write], position: i64) -> sql::Result<()> {
    let entries = || {
        writes.iter().flat_map(|write| {
            (write.loaded + 1..).zip(&write.entries).map(|(revision, entry)| (write.key(), revision, entry))
        })
    };
    let history = entries().map(|((tenant, key), revision, entry)| {
        (tenant, key, revision, &entry.request, entry.fence.map(|(_, lease)| lease), &entry.text)
    });
    INSERT_HISTORY.over(history).bind(position).run(transaction).await?;
    let deliveries = entries().filter_map(|((tenant, key), _, entry)| {
        entry.delivery.as_ref().map(|(receiver, event)| (tenant, key, receiver, event))
    });
    INSERT_DELIVERIES.over(deliveries).run(transaction).await.map(drop)
}
