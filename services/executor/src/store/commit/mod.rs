//! Step 8 of the write path: many cases in one transaction, in a fixed set of statements.

mod cell;
mod postgres;
mod sqlite;
mod steps;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use casework_core::case::Serial;
use casework_service::Failure;

use self::cell::Cell;
pub(super) use self::postgres::function as postgres_function;
use self::steps::{Moment, STEPS};
use super::sql::{self, Batch};
use super::writer::Committer;
use super::{Store, Write};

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

/// What one transaction writes.
struct Contents {
    writes: Arc<[Write]>,
    /// Which of them, and in what order.
    places: Vec<usize>,
    moment: Moment,
}

impl Contents {
    /// The rows of every step end to end, and the bounds between which each step's lie.
    fn cells(&self) -> (Vec<Cell<'_>>, Vec<usize>) {
        let (mut cells, mut bounds) = (Vec::with_capacity(48 * self.places.len()), vec![0]);
        for step in &STEPS {
            self.places.iter().for_each(|at| (step.rows)(&self.writes[*at], self.moment, &mut cells));
            bounds.push(cells.len());
        }
        (cells, bounds)
    }
}

impl Store {
    /// Commits the writes, each of a different case. One that loses a race or is turned down fails alone.
    pub async fn commit(&self, writes: &Arc<[Write]>) -> Vec<Result<Committed, Failure>> {
        let mut results = vec![Ok(Committed::LostRace); writes.len()];
        // Every replica locks cases in this order, so that no two batches wait for each other.
        let mut all: Vec<(usize, &Write)> = writes.iter().enumerate().collect();
        all.sort_by_key(|(_, write)| write.key());
        let mut batches = vec![all];
        while let Some(mut batch) = batches.pop() {
            let result = match self.transact(writes.clone(), batch.iter().map(|(at, _)| *at).collect()).await {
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

    async fn transact(&self, writes: Arc<[Write]>, places: Vec<usize>) -> sql::Result<()> {
        let position =
            if self.is_exclusive() { self.feed_base.fetch_add(1, Relaxed) + 1 } else { self.feed_base.load(Relaxed) };
        let contents = Contents { writes, places, moment: Moment { now: self.clock.micros(), position } };
        match &self.writer.committer {
            Committer::Postgres(pool) => postgres::commit(pool, &contents).await,
            Committer::Sqlite(connection) => sqlite::commit(connection, contents).await,
        }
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
