//! Writes to one case take turns within a replica. That only saves them from racing: the revision guard is what
//! keeps them right.

use std::collections::HashMap;
use std::sync::Arc;

use casework_core::case::CaseRef;
use casework_service::Failure;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::facts::Waiting;

/// The most writes that a replica holds, over all cases and for one. More are refused as `overloaded`.
const MAX_WRITES: usize = 16_384;
const MAX_WRITES_PER_CASE: usize = 4096;

#[derive(Default)]
pub struct Lanes(Mutex<Occupied>);

#[derive(Default)]
struct Occupied {
    /// Each lane, with how many writes are in it.
    lanes: HashMap<CaseRef, (Arc<Lane>, usize)>,
    writes: usize,
}

#[derive(Default)]
struct Lane {
    turn: Arc<tokio::sync::Mutex<()>>,
    facts: Mutex<Vec<Waiting>>,
}

/// A place in a case's lane.
pub struct Place {
    lanes: Arc<Lanes>,
    case: CaseRef,
    lane: Arc<Lane>,
}

/// The right to write to a case. The fields are dropped in this order, so the lane outlives the guard.
pub struct Turn {
    guard: Option<OwnedMutexGuard<()>>,
    place: Place,
}

impl Lanes {
    pub fn enter(self: &Arc<Self>, case: &CaseRef) -> Result<Place, Failure> {
        let mut occupied = self.0.lock();
        if occupied.writes >= MAX_WRITES
            || occupied.lanes.get(case).is_some_and(|(_, writes)| *writes >= MAX_WRITES_PER_CASE)
        {
            return Err(Failure::OVERLOADED);
        }
        occupied.writes += 1;
        let (lane, writes) = occupied.lanes.entry(case.clone()).or_default();
        *writes += 1;
        Ok(Place { lanes: self.clone(), case: case.clone(), lane: lane.clone() })
    }

    /// The case's turn, if nobody has it.
    pub fn try_turn(self: &Arc<Self>, case: &CaseRef) -> Option<Turn> {
        let place = self.enter(case).ok()?;
        Some(Turn { guard: Some(place.lane.turn.clone().try_lock_owned().ok()?), place })
    }
}

impl Place {
    pub async fn turn(self) -> Turn {
        Turn { guard: Some(self.lane.turn.clone().lock_owned().await), place: self }
    }

    /// Leaves a fact for whoever next has the turn to write facts.
    pub(super) fn leave(&self, fact: Waiting) {
        self.lane.facts.lock().push(fact);
    }
}

impl Turn {
    pub(super) fn take_facts(&self, most: usize) -> Vec<Waiting> {
        let mut facts = self.place.lane.facts.lock();
        let count = facts.len().min(most);
        facts.drain(..count).collect()
    }

    /// Lets other writes go ahead while this work is done, and then queues for the turn again.
    pub(super) async fn yielding_during<T>(
        &mut self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.guard = None;
        let done = work.await?;
        self.guard = Some(self.place.lane.turn.clone().lock_owned().await);
        Ok(done)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut occupied = self.lanes.0.lock();
        occupied.writes -= 1;
        if let Some((_, writes)) = occupied.lanes.get_mut(&self.case) {
            *writes -= 1;
            if *writes == 0 {
                occupied.lanes.remove(&self.case);
            }
        }
    }
}
