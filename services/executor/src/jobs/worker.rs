//! One worker's wait for jobs, whether it is a long poll or a stream.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use casework_core::case::{CaseRef, Fact, Serial};
use casework_proto as pb;
use casework_service::Failure;
use casework_service::trace::Span;
use futures::future::join_all;
use prost::Message;
use tokio::sync::mpsc;

use super::dispatch::{Reservation, Seat};
use super::{Leased, is_open};
use crate::case::Case;
use crate::engine::Engine;
use crate::pipeline::{Report, Source};
use crate::signals::POLL;
use crate::store::{Agenda, Lease, LeasedRow};

/// gRPC clients refuse a message of more than 4 MiB by default, and its jobs would then never be worked.
const MESSAGE_BYTES: usize = 3 << 20;

/// What a worker asks for.
pub struct Demand {
    pub tenant: Arc<str>,
    pub job_type: Arc<str>,
    pub most: usize,
    pub lease: Duration,
}

/// Dropping it, at any moment, frees the jobs that were on their way to it.
pub struct Worker {
    engine: Arc<Engine>,
    seat: Arc<Seat>,
    /// Jobs can arrive for as long as this, or a clone that a commit or a look holds, is alive.
    sender: Option<mpsc::UnboundedSender<Vec<Leased>>>,
    arrivals: mpsc::UnboundedReceiver<Vec<Leased>>,
    /// Jobs that have arrived and did not fit in the last message.
    ready: VecDeque<Leased>,
    /// How many jobs the worker has been sent and has not reported on.
    out: usize,
}

impl Worker {
    pub fn new(engine: &Arc<Engine>, demand: Demand) -> Self {
        let (sender, arrivals) = mpsc::unbounded_channel();
        let seat = Arc::new(Seat::new(demand.tenant, demand.job_type, demand.lease, demand.most, &sender));
        engine.dispatch.sit(&seat);
        Self { engine: engine.clone(), seat, sender: Some(sender), arrivals, ready: VecDeque::new(), out: 0 }
    }

    /// Waits until there are jobs, the time is up or the service stops. With no time at all, it asks the store once.
    pub async fn poll(mut self, wait: Duration) -> Result<Vec<pb::Job>, Failure> {
        if let Some(look) = self.look(wait.is_zero()) {
            look.await.unwrap_or(Ok(()))?;
        }
        if self.arrivals.is_empty() && !wait.is_zero() {
            self.engine.stopping.clone().run_until_cancelled(tokio::time::timeout(wait, self.wait())).await;
        }
        self.engine.dispatch.leave(&self.seat);
        self.sender = None;
        while let Some(more) = self.arrivals.recv().await {
            self.ready.extend(more);
        }
        Ok(self.message())
    }

    /// The next jobs. Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Vec<pb::Job> {
        self.wait().await;
        self.message()
    }

    /// The worker has reported on this many jobs.
    pub fn make_room(&mut self, reported: usize) {
        let freed = reported.min(self.out);
        if freed > 0 {
            self.out -= freed;
            self.seat.add_room(freed);
        }
    }

    async fn wait(&mut self) {
        while self.ready.is_empty() {
            self.look(false);
            tokio::select! {
                biased;
                Some(jobs) = self.arrivals.recv() => self.ready.extend(jobs),
                () = self.seat.bell.notified() => {}
                () = tokio::time::sleep(POLL) => {}
            }
        }
    }

    /// As many of the ready jobs as fit in one message, and at least one.
    fn message(&mut self) -> Vec<pb::Job> {
        let (mut jobs, mut bytes) = (Vec::new(), 0);
        while let Some(job) = self.ready.front().map(Leased::to_wire) {
            bytes += job.as_ref().map_or(0, Message::encoded_len);
            if bytes > MESSAGE_BYTES && !jobs.is_empty() {
                break;
            }
            jobs.extend(job);
            self.ready.pop_front();
        }
        self.out += jobs.len();
        jobs
    }

    /// Asks the store, apart from the caller, if that is worth doing. What it finds arrives like any other job.
    fn look(&self, insist: bool) -> Option<tokio::task::JoinHandle<Result<(), Failure>>> {
        let (engine, seat, to) = (self.engine.clone(), self.seat.clone(), self.sender.clone()?);
        let reservation = engine.dispatch.reserve(&seat, insist)?;
        Some(self.engine.tasks.spawn(async move {
            let jobs = engine.lease_stored(&seat, &reservation).await.inspect_err(|error| {
                tracing::warn!(%error, "cannot lease jobs");
                engine.dispatch.settle(&seat, &reservation, 0, 0, None);
            })?;
            if !jobs.is_empty()
                && let Err(mpsc::error::SendError(jobs)) = to.send(jobs)
            {
                engine.dispatch.give_back(&seat, jobs);
            }
            Ok(())
        }))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.engine.dispatch.leave(&self.seat);
        self.arrivals.close();
        self.ready.extend(std::iter::from_fn(|| self.arrivals.try_recv().ok()).flatten());
        if !self.ready.is_empty() {
            self.engine.dispatch.give_back(&self.seat, self.ready.drain(..).collect());
        }
    }
}

impl Engine {
    async fn lease_stored(self: &Arc<Self>, seat: &Seat, reservation: &Reservation) -> Result<Vec<Leased>, Failure> {
        let lease = seat.new_lease(self.store.clock.micros());
        let rows = self.store.lease(&seat.tenant, &seat.job_type, reservation.count, lease).await?;
        let held = rows.is_empty() && self.store.is_held(&seat.tenant, &seat.job_type).await?;
        rows.iter()
            .filter_map(|row| row.wake_at)
            .min()
            .into_iter()
            .for_each(|at| self.alarms.ring_by(Agenda::Deadlines, at));
        // The jobs of one case are next to each other, and share one load.
        let by_case =
            rows.chunk_by(|one, other| one.case_key == other.case_key).map(|rows| self.jobs_of_case(seat, rows, lease));
        let jobs: Vec<_> = join_all(by_case).await.into_iter().flatten().collect();
        self.dispatch.settle(seat, reservation, rows.len(), jobs.len(), Some(held));
        Ok(jobs)
    }

    /// A case that can't be loaded keeps no other from being leased. Its own leases run out.
    async fn jobs_of_case(self: &Arc<Self>, seat: &Seat, rows: &[LeasedRow], lease: Lease) -> Vec<Leased> {
        let name = CaseRef::new(seat.tenant.clone(), &*rows[0].case_id);
        let attempt_of = |row: &LeasedRow| (Serial(row.serial as u32), row.stamp as u32);
        let has_all = |case: &Case| {
            case.identity.key == rows[0].case_key
                && rows.iter().map(attempt_of).all(|(job, attempt)| is_open(case, job, attempt))
        };
        let loaded = self
            .load_if_stale(&name, has_all)
            .await
            .inspect_err(|error| tracing::warn!(%error, "cannot load a leased job's case"));
        let Ok(Some(case)) = loaded else { return Vec::new() };
        let mut jobs = Vec::new();
        for row in rows {
            let ((job, attempt), leases) = (attempt_of(row), row.leases as u32 - 1);
            if leases >= self.settings.max_leases {
                let (fact, source) =
                    (Fact::WorkerLost { job, attempt, leases }, Source::Lease { number: lease.number, worker: None });
                // If this fails, the next worker to ask finds the job again.
                self.apply(Report { case: name.clone(), fact, source, span: Span::remote(&row.trace) }).await.ok();
            } else if is_open(&case, job, attempt) {
                jobs.push(Leased { case: case.clone(), job, lease, trace: row.trace.clone() });
            }
        }
        jobs
    }
}
