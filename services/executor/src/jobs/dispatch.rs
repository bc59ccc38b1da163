//! The workers that wait in this replica. One with room gets a job from the very commit that opens it, and the store
//! is asked only when jobs are known to be there, or as a safety net.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::Leased;
use crate::signals::{POLL, Signal};
use crate::store::{Lease, Store, Write};

/// The backlog of a queue that may have any number of jobs in the store.
const UNKNOWN: usize = usize::MAX;

pub struct Dispatch {
    store: Arc<Store>,
    queues: Mutex<HashMap<Signal, Queue>>,
}

struct Queue {
    workers: VecDeque<Arc<Seat>>,
    /// How many jobs are thought to wait in the store.
    backlog: usize,
    /// Whether the type may be held. Only the store can say that it is not.
    maybe_held: bool,
    looked_at: Instant,
}

/// One waiting worker.
pub struct Seat {
    pub tenant: Arc<str>,
    pub job_type: Arc<str>,
    pub lease: Duration,
    /// Rung when the worker should ask [`Dispatch::reserve`] again.
    pub bell: Notify,
    /// How many more jobs the worker takes.
    room: Mutex<usize>,
    jobs: mpsc::WeakUnboundedSender<Vec<Leased>>,
}

/// Jobs on their way from a commit to a worker, each with the place of its write in the batch.
pub struct Handoff {
    seat: Arc<Seat>,
    to: mpsc::UnboundedSender<Vec<Leased>>,
    lease: Lease,
    jobs: Vec<(usize, Leased)>,
}

/// Room that a worker has set aside for jobs from the store.
pub struct Reservation {
    pub count: usize,
    was_unknown: bool,
}

impl Seat {
    /// `jobs` is bounded by `room`. The seat gets no more once the caller drops its sender.
    pub fn new(
        tenant: Arc<str>,
        job_type: Arc<str>,
        lease: Duration,
        room: usize,
        jobs: &mpsc::UnboundedSender<Vec<Leased>>,
    ) -> Self {
        Self { tenant, job_type, lease, bell: Notify::new(), room: Mutex::new(room), jobs: jobs.downgrade() }
    }

    pub fn new_lease(&self, now: i64) -> Lease {
        Lease { number: rand::random(), ends_at: now + self.lease.as_micros() as i64 }
    }

    pub fn add_room(&self, count: usize) {
        *self.room.lock() += count;
        self.bell.notify_one();
    }

    fn take_room(&self, most: usize) -> usize {
        let mut room = self.room.lock();
        let taken = most.min(*room);
        *room -= taken;
        taken
    }

    fn queue(&self) -> Signal {
        Signal::jobs(&self.tenant, &self.job_type)
    }
}

impl Queue {
    /// Wakes the first worker that has room. If jobs are left after its look, it wakes the next.
    fn ring(&self) {
        self.workers.iter().find(|seat| *seat.room.lock() > 0).inspect(|seat| seat.bell.notify_one());
    }
}

impl Dispatch {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, queues: Mutex::default() }
    }

    pub fn sit(&self, seat: &Arc<Seat>) {
        let new = || Queue { workers: VecDeque::new(), backlog: UNKNOWN, maybe_held: true, looked_at: Instant::now() };
        self.queues.lock().entry(seat.queue()).or_insert_with(new).workers.push_back(seat.clone());
    }

    pub fn leave(&self, seat: &Arc<Seat>) {
        self.with_queue(seat.queue(), |queue| {
            queue.workers.retain(|other| !Arc::ptr_eq(other, seat));
            if queue.backlog > 0 {
                queue.ring();
            }
        });
    }

    /// Drops the queues that nobody has waited on for a while.
    pub fn tidy(&self) {
        self.queues.lock().retain(|_, queue| !queue.workers.is_empty() || queue.looked_at.elapsed() < POLL);
    }

    /// A commit here has left a job in the store.
    pub fn one_more(&self, queue: Signal) {
        self.with_queue(queue, |queue| {
            queue.backlog = queue.backlog.saturating_add(1);
            queue.ring();
        });
    }

    /// Something that this replica didn't see has changed the queue: jobs, or a hold.
    pub fn look_again(&self, queue: Signal) {
        self.with_queue(queue, |queue| {
            (queue.backlog, queue.maybe_held) = (UNKNOWN, true);
            queue.ring();
        });
    }

    /// Sets room aside if the store is worth asking, or in any case if the worker insists.
    pub fn reserve(&self, seat: &Seat, insist: bool) -> Option<Reservation> {
        self.with_queue(seat.queue(), |queue| {
            let was_unknown = insist || queue.backlog == UNKNOWN || queue.looked_at.elapsed() >= POLL;
            let count = seat.take_room(if was_unknown { UNKNOWN } else { queue.backlog });
            match (count, was_unknown) {
                (0, _) => return None,
                (_, true) => (queue.backlog, queue.looked_at) = (0, Instant::now()),
                (_, false) => queue.backlog -= count,
            }
            Some(Reservation { count, was_unknown })
        })?
    }

    /// Ends a reservation: the store gave `found` rows, of which the worker gets `kept`. `held` is what it said of a hold.
    pub fn settle(&self, seat: &Seat, reservation: &Reservation, found: usize, kept: usize, held: Option<bool>) {
        *seat.room.lock() += reservation.count - kept;
        self.with_queue(seat.queue(), |queue| {
            // A hold may have been set while the store was being asked.
            queue.maybe_held = held.filter(|_| queue.backlog != UNKNOWN).unwrap_or(queue.maybe_held);
            if reservation.was_unknown && found == reservation.count {
                queue.backlog = UNKNOWN;
            }
            if queue.backlog > 0 {
                queue.ring();
            }
        });
    }

    /// Marks the batch's new jobs as leased, as far as waiting workers have room for them.
    pub fn lease_to_waiting_workers(&self, writes: &mut [Write]) -> Vec<Handoff> {
        let (mut queues, now, mut handoffs) = (self.queues.lock(), self.store.clock.micros(), Vec::<Handoff>::new());
        for (at, write) in writes.iter_mut().enumerate() {
            let tenant = &write.case.name().tenant;
            for row in write.unleased_jobs().cloned().collect::<Vec<_>>() {
                let Some(queue) = queues.get_mut(&Signal::jobs(tenant, &row.topic)).filter(|queue| !queue.maybe_held)
                else {
                    continue;
                };
                let takes_it =
                    |seat: &Arc<Seat>| seat.tenant == *tenant && seat.job_type == row.topic && seat.take_room(1) == 1;
                let Some(seat) = queue.workers.iter().find(|seat| takes_it(seat)) else { continue };
                if !handoffs.iter().any(|handoff| Arc::ptr_eq(&handoff.seat, seat)) {
                    handoffs.extend(seat.jobs.upgrade().map(|to| Handoff {
                        seat: seat.clone(),
                        to,
                        lease: seat.new_lease(now),
                        jobs: Vec::new(),
                    }));
                }
                let Some(handoff) = handoffs.iter_mut().find(|handoff| Arc::ptr_eq(&handoff.seat, seat)) else {
                    continue;
                };
                let trace = write.traces.get(&row.serial).cloned().unwrap_or_default();
                handoff
                    .jobs
                    .push((at, Leased { case: write.case.clone(), job: row.serial, lease: handoff.lease, trace }));
                write.leases.insert(row.serial, handoff.lease);
            }
        }
        // Whoever got jobs goes to the back, so that workers with room share the work.
        for Handoff { seat, .. } in &handoffs {
            if let Some(workers) = queues.get_mut(&seat.queue()).map(|queue| &mut queue.workers)
                && let Some(served) =
                    workers.iter().position(|other| Arc::ptr_eq(other, seat)).and_then(|at| workers.remove(at))
            {
                workers.push_back(served);
            }
        }
        handoffs
    }

    /// Gives each worker those of its jobs whose writes went in.
    pub fn hand_over(self: &Arc<Self>, handoffs: Vec<Handoff>, committed: impl Fn(usize) -> bool) {
        for Handoff { seat, to, jobs, .. } in handoffs {
            let promised = jobs.len();
            let jobs: Vec<_> = jobs.into_iter().filter(|(at, _)| committed(*at)).map(|(_, job)| job).collect();
            if jobs.len() < promised {
                seat.add_room(promised - jobs.len());
            }
            if !jobs.is_empty()
                && let Err(mpsc::error::SendError(jobs)) = to.send(jobs)
            {
                self.give_back(&seat, jobs);
            }
        }
    }

    /// Frees jobs whose worker left before it got them. If that fails, their leases run out as any other's would.
    pub fn give_back(self: &Arc<Self>, seat: &Seat, jobs: Vec<Leased>) {
        let (dispatch, queue) = (self.clone(), seat.queue());
        tokio::spawn(async move {
            let held: Vec<_> = jobs
                .iter()
                .map(|job| (&*job.case.name().tenant, job.case.identity.key, job.job.0, job.lease.number))
                .collect();
            if dispatch.store.give_back(&held).await.is_ok() {
                dispatch.look_again(queue);
            }
        });
    }

    fn with_queue<T>(&self, queue: Signal, work: impl FnOnce(&mut Queue) -> T) -> Option<T> {
        self.queues.lock().get_mut(&queue).map(work)
    }
}
