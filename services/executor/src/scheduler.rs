//! Takes up whatever is due: timers, job deadlines, and subscriptions and events that have yet to look for each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use casework_core::case::{CaseRef, Fact, Serial, Status};
use casework_service::trace::{Span, SpanKind};
use casework_service::{Failure, metrics};
use tokio::sync::{Notify, Semaphore};

use crate::engine::Engine;
use crate::pipeline::{Report, Source};
use crate::signals::POLL;
use crate::store::{Agenda, Due, Kind};

/// How long a replica has to finish what it takes up before another may.
pub const CLAIM: Duration = Duration::from_secs(5);

/// At most two such batches of each agenda are in flight, so that a flood of timers leaves room in each commit for people's commands.
const BATCH: u32 = 64;

/// The batch of events whose deliveries are resumed. Each may reach any number of cases.
const EVENTS: u32 = 4;

/// How many looks one statement may end without any being made.
const IDLE_LOOKS: u32 = 1024;

/// For each agenda, what wakes its scheduler early for something that this replica has just committed.
#[derive(Default)]
pub struct Alarms([Alarm; Agenda::ALL.len()]);

#[derive(Default)]
struct Alarm {
    set_for: AtomicI64,
    bell: Notify,
}

impl Alarms {
    pub fn ring_by(&self, agenda: Agenda, time: i64) {
        let alarm = &self.0[agenda as usize];
        if alarm.set_for.fetch_min(time, SeqCst) > time {
            alarm.bell.notify_one();
        }
    }
}

pub async fn run(engine: Arc<Engine>, agenda: Agenda) {
    let (alarm, clock) = (&engine.alarms.0[agenda as usize], &engine.store.clock);
    let batch = if agenda == Agenda::Events { EVENTS } else { BATCH };
    let room = Arc::new(Semaphore::new(2 * batch as usize));
    loop {
        alarm.set_for.store(i64::MAX, SeqCst);
        let next = take_up_due(&engine, agenda, &room, batch).await;
        let next = next.inspect_err(|error| tracing::warn!(%error, ?agenda, "cannot look for what is due"));
        alarm.set_for.fetch_min(next.unwrap_or(i64::MAX).min(clock.micros() + POLL.as_micros() as i64), SeqCst);
        while let Ok(pause @ 1..) = u64::try_from(alarm.set_for.load(SeqCst) - clock.micros())
            && tokio::time::timeout(Duration::from_micros(pause).min(POLL), alarm.bell.notified()).await.is_ok()
        {
        }
    }
}

/// Starts one batch of what is due, and returns when to come back.
async fn take_up_due(engine: &Arc<Engine>, agenda: Agenda, room: &Arc<Semaphore>, batch: u32) -> Result<i64, Failure> {
    let (store, next) = (&engine.store, engine.store.next_wake(agenda).await?.unwrap_or(i64::MAX));
    if next > store.clock.micros() {
        return Ok(next);
    }
    let Ok(mut slots) = room.clone().acquire_many_owned(batch).await else { return Ok(next) };
    if agenda == Agenda::Looks {
        store.dismiss_idle_looks(IDLE_LOOKS).await?;
    }
    let until = store.clock.micros() + CLAIM.as_micros() as i64;
    if agenda == Agenda::Events {
        for event in store.claim_due(agenda, until, batch).await? {
            let (slot, resumed) = (slots.split(1), engine.clone().resume_event(event));
            engine.in_background(async { (resumed.await, slot).0 });
        }
    } else {
        for due in store.claim_due(agenda, until, batch).await? {
            let (slot, woken) = (slots.split(1), wake(engine.clone(), due));
            engine.tasks.spawn(async { (woken.await, slot).0 });
        }
    }
    // Another replica may hold what is due at this moment, so a claim that finds nothing is not repeated at once.
    Ok(if slots.num_permits() == batch as usize { store.clock.micros() + 20_000 } else { next })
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
