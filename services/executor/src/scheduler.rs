//! Takes up whatever is due: timers, job deadlines, and subscriptions and events that have yet to look for each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use casework_core::case::{CaseRef, Fact, Serial, Status};
use casework_service::trace::{Span, SpanKind};
use casework_service::{Failure, metrics};
use tokio::sync::{Notify, Semaphore};

use crate::engine::Engine;
use crate::pipeline::{Report, Source};
use crate::signals::POLL;
use crate::store::{Agenda, Due, Kind, NextWakes};

/// How long a replica has to finish what it takes up before another may.
pub const CLAIM: Duration = Duration::from_secs(5);

/// At most two such batches of each agenda are in flight, so that a flood of timers leaves room in each commit for people's commands.
const BATCH: u32 = 64;

/// How many events' deliveries are resumed at once.
const EVENTS: u32 = 8;

/// How many looks one statement may end without any being made.
const IDLE_LOOKS: u32 = 1024;

/// How much more of each kind of work may be in flight.
struct Room {
    deadlines: Arc<Semaphore>,
    looks: Arc<Semaphore>,
    events: Arc<Semaphore>,
}

/// Wakes the scheduler early for something that this replica has just committed.
#[derive(Default)]
pub struct Alarm {
    set_for: AtomicI64,
    bell: Notify,
}

impl Alarm {
    pub fn ring_by(&self, time: i64) {
        if self.set_for.fetch_min(time, SeqCst) > time {
            self.bell.notify_one();
        }
    }
}

pub async fn run(engine: Arc<Engine>) {
    let [deadlines, looks, events] = [2 * BATCH, 2 * BATCH, EVENTS].map(|most| Arc::new(Semaphore::new(most as usize)));
    let room = Room { deadlines, looks, events };
    let mut clock_read_at = Instant::now();
    loop {
        engine.alarm.set_for.store(i64::MAX, SeqCst);
        let pass = async {
            if clock_read_at.elapsed() >= POLL {
                clock_read_at = Instant::now();
                engine.store.read_clock().await?;
            }
            take_up_due(&engine, &room).await
        };
        let next = pass.await.inspect_err(|error| tracing::warn!(%error, "cannot look for timers")).unwrap_or(i64::MAX);
        let poll_at = engine.store.clock.micros() + POLL.as_micros() as i64;
        engine.alarm.set_for.fetch_min(next.min(poll_at), SeqCst);
        while let Ok(pause @ 1..) = u64::try_from(engine.alarm.set_for.load(SeqCst) - engine.store.clock.micros())
            && tokio::time::timeout(Duration::from_micros(pause).min(POLL), engine.alarm.bell.notified()).await.is_ok()
        {
        }
    }
}

/// Starts one batch of each kind of work that is due, and returns when to come back.
async fn take_up_due(engine: &Arc<Engine>, room: &Room) -> Result<i64, Failure> {
    let NextWakes { deadline, look, event } = engine.store.next_wakes().await?;
    let now = || engine.store.clock.micros();
    let claim_until = || now() + CLAIM.as_micros() as i64;
    // Another replica may hold what is due at this moment, so a claim that finds nothing is not repeated at once.
    let soon = || now() + 20_000;
    let mut come_back = event.unwrap_or(i64::MAX);
    if come_back <= now() {
        for event in engine.store.claim_marked_events(claim_until(), room.events.available_permits() as u32).await? {
            let (slot, resumed) = (room.events.clone().try_acquire_owned(), engine.clone().resume_event(event));
            engine.in_background(async { (resumed.await, slot).0 });
        }
        come_back = soon();
    }
    for (agenda, next, room) in [(Agenda::Deadlines, deadline, &room.deadlines), (Agenda::Looks, look, &room.looks)] {
        let Some(mut next) = next else { continue };
        if next <= now()
            && let Ok(mut slots) = room.clone().acquire_many_owned(BATCH).await
        {
            if agenda == Agenda::Looks {
                engine.store.dismiss_idle_looks(IDLE_LOOKS).await?;
            }
            let claimed = engine.store.claim_due(agenda, claim_until(), BATCH).await?;
            next = if claimed.is_empty() { soon() } else { next };
            for due in claimed {
                let (slot, woken) = (slots.split(1), wake(engine.clone(), due));
                engine.tasks.spawn(async { (woken.await, slot).0 });
            }
        }
        come_back = come_back.min(next);
    }
    Ok(come_back)
}

async fn wake(engine: Arc<Engine>, due: Due) {
    let span = Span::remote(&due.trace).begin(format!("wake {}", due.kind), SpanKind::Consumer);
    // A refusal means that the case has moved on, and its commit has removed the row. Anything else is tried again
    // when the claim ends.
    if let Err(failure) = act_on(&engine, due, &span).await {
        span.fail(&failure);
    }
}

async fn act_on(engine: &Arc<Engine>, due: Due, span: &Span) -> Result<(), Failure> {
    let (name, serial) = (CaseRef::new(&*due.tenant, &*due.case_id), Serial(due.serial as u32));
    let report = |fact| engine.apply(Report { case: name.clone(), fact, source: Source::Executor, span: span.clone() });
    if due.kind.parse() == Ok(Kind::Job) {
        return report(Fact::JobTimedOut { job: serial, attempt: due.stamp as u32 }).await.map(drop);
    }
    let Some(case) = engine.load(&name).await? else { return Ok(()) };
    let waits_for_event = case.state.owed(serial).is_some_and(|owed| matches!(owed.status, Status::Event { .. }));
    // A timeout fires only if no event is eligible.
    if waits_for_event && engine.take_stored_event(&case, serial, span).await? {
        return Ok(());
    }
    if due.kind.parse() == Ok(Kind::Event) {
        return engine.events.subscription_marks.call(due, 0).await;
    }
    metrics::timer_lag(Duration::from_micros((engine.store.clock.micros() - due.stamp).try_into().unwrap_or(0)));
    report(Fact::TimerDue { timer: serial }).await.map(drop)
}
