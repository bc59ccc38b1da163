//! Wakes whoever waits for a change: at once in this replica, and through the store's notifications in the others.
//! A signal may be lost, so everything that waits for one also polls.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use casework_core::case::CaseRef;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::case::Case;
use crate::engine::Engine;

/// How long a waiter trusts that no signal means no change.
pub const POLL: Duration = Duration::from_secs(1);

/// After each notification there is a pause, in which further signals gather into the next. It is this long for each
/// signal that was sent, so a quiet replica is heard at once and a busy one costs little.
const GATHER: Duration = Duration::from_micros(200);
const LONGEST_GATHER: Duration = Duration::from_millis(25);

/// At 17 bytes each, this many fit in one notification.
const SIGNALS_PER_NOTE: usize = 400;
const MAX_UNSENT: usize = 100 * SIGNALS_PER_NOTE;

/// A hash of what has changed. Two things with one hash only wake each other's waiters for nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signal(u64);

pub struct Signals {
    /// A signal from this replica carries the case that it committed.
    listeners: Mutex<HashMap<Signal, watch::Sender<Option<Arc<Case>>>>>,
    /// `None` where there are no other replicas.
    unsent: Option<Mutex<BTreeSet<Signal>>>,
    has_unsent: Notify,
    /// Begins this replica's notifications, so that it can pass over them.
    sender: String,
}

pub struct Listener {
    signals: Arc<Signals>,
    signal: Signal,
    receiver: watch::Receiver<Option<Arc<Case>>>,
}

impl Signal {
    pub fn changed(case: &CaseRef) -> Self {
        Self::of(("changed", case))
    }

    pub fn finished(case: &CaseRef) -> Self {
        Self::of(("finished", case))
    }

    pub fn feed(tenant: &str) -> Self {
        Self::of(("feed", tenant))
    }

    pub fn jobs(tenant: &str, job_type: &str) -> Self {
        Self::of(("jobs", tenant, job_type))
    }

    fn of(what: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        what.hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Signals {
    pub fn new(has_replicas: bool) -> Self {
        let sender = format!("{:016x}", rand::random::<u64>());
        Self {
            listeners: Mutex::default(),
            unsent: has_replicas.then(Mutex::default),
            has_unsent: Notify::new(),
            sender,
        }
    }

    /// Listen before looking, so that no change can fall between the two.
    pub fn listen(self: &Arc<Self>, signal: Signal) -> Listener {
        let receiver = self.listeners.lock().entry(signal).or_default().subscribe();
        Listener { signals: self.clone(), signal, receiver }
    }

    pub fn send(&self, signal: Signal, case: Option<&Arc<Case>>) {
        self.wake(signal, case);
        if let Some(mut unsent) = self.unsent.as_ref().map(Mutex::lock).filter(|unsent| unsent.len() < MAX_UNSENT) {
            unsent.insert(signal);
            self.has_unsent.notify_one();
        }
    }

    fn wake(&self, signal: Signal, case: Option<&Arc<Case>>) {
        if let Some(listeners) = self.listeners.lock().get(&signal) {
            listeners.send_replace(case.cloned());
        }
    }
}

impl Listener {
    /// Returns at the next signal, or when it is time to poll.
    pub async fn next(&mut self) -> Option<Arc<Case>> {
        tokio::time::timeout(POLL, self.receiver.changed()).await.ok()?.ok()?;
        self.receiver.borrow_and_update().clone()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut listeners = self.signals.listeners.lock();
        // The receiver goes while the lock is held, so that the last two listeners can't each leave the entry to the other.
        self.receiver = watch::channel(None).1;
        if listeners.get(&self.signal).is_some_and(|sender| sender.receiver_count() == 0) {
            listeners.remove(&self.signal);
        }
    }
}

pub async fn send_to_replicas(engine: Arc<Engine>) {
    let Signals { unsent: Some(unsent), has_unsent, sender, .. } = &*engine.signals else { return };
    loop {
        has_unsent.notified().await;
        let signals: Vec<_> = std::mem::take(&mut *unsent.lock()).into_iter().collect();
        let note =
            |signals: &[Signal]| signals.iter().fold(sender.clone(), |note, signal| note + &format!(" {:x}", signal.0));
        if let Err(error) = engine.store.notify(&signals.chunks(SIGNALS_PER_NOTE).map(note).collect::<Vec<_>>()).await {
            tracing::debug!(%error, "other replicas were not notified");
        }
        tokio::time::sleep((GATHER * signals.len() as u32).min(LONGEST_GATHER)).await;
    }
}

pub async fn hear_replicas(engine: Arc<Engine>) {
    let hear = |note: &str| {
        let words = note.split(' ').skip(1).filter(|_| !note.starts_with(&engine.signals.sender));
        for signal in words.filter_map(|word| u64::from_str_radix(word, 16).ok()).map(Signal) {
            engine.signals.wake(signal, None);
            engine.dispatch.look_again(signal);
        }
    };
    loop {
        if let Err(error) = engine.store.listen(hear).await {
            tracing::warn!(%error, "cannot hear other replicas; polling until the connection is back");
        }
        tokio::time::sleep(POLL).await;
    }
}
