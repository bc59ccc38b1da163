//! Step 8, for all the writes that are waiting at once, and telling everyone who waits for what they wrote.

use std::sync::Arc;

use casework_service::batch::Batcher;
use casework_service::trace::Span;
use casework_service::{Failure, metrics};

use crate::jobs::Dispatch;
use crate::load::CaseCache;
use crate::scheduler::Alarms;
use crate::signals::{Signal, Signals};
use crate::store::{Agenda, Committed, Store, Summary, Write};

pub struct Committer(Batcher<(Write, Span), Committed>);

struct Parts {
    store: Arc<Store>,
    cache: Arc<CaseCache>,
    dispatch: Arc<Dispatch>,
    signals: Arc<Signals>,
    alarms: Arc<Alarms>,
}

impl Committer {
    pub fn new(
        store: Arc<Store>,
        cache: Arc<CaseCache>,
        dispatch: Arc<Dispatch>,
        signals: Arc<Signals>,
        alarms: Arc<Alarms>,
    ) -> Self {
        let committers = store.committers();
        let parts = Arc::new(Parts { store, cache, dispatch, signals, alarms });
        Self(Batcher::spawn("commit", committers, move |batch| parts.clone().commit(batch)))
    }

    /// The caller has the case's turn, so no batch has two writes of one case.
    pub async fn commit(&self, write: Write, span: Span) -> Result<Committed, Failure> {
        let bytes = write.state.len() + write.entries.iter().map(|entry| entry.text.len()).sum::<usize>();
        self.0.call((write, span), bytes).await
    }
}

impl Parts {
    async fn commit(self: Arc<Self>, batch: Vec<(Write, Span)>) -> Result<Vec<Result<Committed, Failure>>, Failure> {
        let (mut writes, spans): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let span = Span::batch("commit", &spans);
        span.set("db.operation.batch.size", || writes.len() as i64);
        // Until the outcome is known, reads of these cases must go to the store.
        writes.iter().for_each(|write| drop(self.cache.remove(write.case.name())));
        let handoffs = self.dispatch.lease_to_waiting_workers(&mut writes);

        let writes = Arc::from(writes);
        let results = self.store.commit(&writes).await;

        let committed = |at: usize| matches!(results[at], Ok(Committed::Yes));
        let written = || writes.iter().enumerate().filter(|(at, _)| committed(*at)).map(|(_, write)| write);
        written().for_each(|write| self.cache.insert(write.case.name().clone(), write.case.clone()));
        self.dispatch.hand_over(handoffs, committed);
        written().for_each(|write| self.announce(write));
        Ok(results)
    }

    fn announce(&self, write: &Write) {
        let (case, now) = (&write.case, self.store.clock.micros());
        self.signals.send(Signal::changed(case.name()), Some(case));
        self.signals.send(Signal::feed(&case.name().tenant), None);
        if case.state.outcome.is_some() {
            self.signals.send(Signal::finished(case.name()), Some(case));
            metrics::case_finished(Summary::status(case.state.outcome.as_ref()));
        }
        for job in write.unleased_jobs() {
            let queue = Signal::jobs(&case.name().tenant, &job.topic);
            self.dispatch.one_more(queue);
            self.signals.send(queue, None);
        }
        for row in &write.rows.added {
            if let Some(at) = row.wake_at(now).or(row.deadline(now)) {
                self.alarms.ring_by(Agenda::of(row.kind), at);
            }
        }
    }
}
