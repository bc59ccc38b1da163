//! What the clients asked and what they were told, kept apart from anything that the store says.

use std::collections::BTreeMap;
use std::time::Instant;

use casework_proto as pb;

/// What a run must show.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    /// An acknowledged command or result is in the history, at the revision of its reply, and in the case's data.
    NothingLost,
    NothingTwice,
    /// Nothing that was refused is in the history, and nothing is refused that had to succeed.
    RefusalsHold,
    LatestLeaseOnly,
    JoinsOnce,
    EventsArrive,
    VerifyClean,
    InboxIsProjection,
    Finished,
    /// The feed's reader saw each case's history, whole and in order.
    FeedComplete,
    /// Commands succeed, and every replica commits again after each fault.
    Progress,
    /// Every planned kind of fault, and every kind of race, took place.
    FaultsHappened,
    NoPanic,
}

/// What the load does to itself all through a run. Each is counted only on evidence that it took place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Race {
    WorkerVanished,
    /// It reported after another worker had been given its job.
    WorkerAnsweredLate,
    /// The event was stored with no receiver to take it at once.
    EventFirst,
    ReceiverFirst,
    /// A cancel withdrew jobs of the fan-out.
    CancelDuringFanOut,
    TimerFired,
    /// A patch that was sent with others lost to one of them.
    PatchOvertaken,
    FeedReaderKilled,
}

/// The revision that was acknowledged, or the refusal.
pub type Verdict = Result<u32, pb::Refusal>;

#[derive(Default)]
pub struct Ledger {
    pub cases: BTreeMap<String, Record>,
    pub acknowledged: usize,
    pub refused: usize,
    /// Calls that were sent again, by the gRPC code that they ended with.
    pub retried: BTreeMap<String, usize>,
    pub races: BTreeMap<Race, usize>,
    pub broken: BTreeMap<Rule, Vec<String>>,
    /// Cases whose task is left open for the check of the inbox.
    pub parked: Vec<String>,
    serial: u64,
}

/// Everything about one case.
#[derive(Default)]
pub struct Record {
    /// By request id, or for a job's result, by the tag of its lease.
    pub verdicts: Vec<(String, Verdict)>,
    /// The keys that acknowledged patches wrote.
    pub patched: Vec<String>,
    pub leases: Vec<Lease>,
    /// For each acknowledged send of the case's one event, whether it was said to be new.
    pub event_sends: Vec<bool>,
    pub feed: Vec<pb::HistoryEntry>,
}

#[derive(Debug, Clone)]
pub struct Lease {
    /// Goes into the result, so that the history shows whose was applied.
    pub tag: String,
    pub obligation: String,
    pub attempt: u32,
    /// The lease was granted at some time between these two.
    pub asked: Instant,
    pub received: Instant,
}

impl Lease {
    pub fn is_for_same_attempt(&self, other: &Self) -> bool {
        self.tag != other.tag && (&self.obligation, self.attempt) == (&other.obligation, other.attempt)
    }
}

impl Record {
    /// Whether the job was certainly leased again after this lease. It relies on no clock but the suite's own.
    pub fn is_superseded(&self, lease: &Lease) -> bool {
        self.leases.iter().any(|other| other.is_for_same_attempt(lease) && other.asked > lease.received)
    }
}

impl Ledger {
    pub fn case(&mut self, id: &str) -> &mut Record {
        self.cases.entry(id.to_owned()).or_default()
    }

    pub fn new_id(&mut self, kind: &str) -> String {
        self.serial += 1;
        format!("{kind}{}", self.serial)
    }

    pub fn told(&mut self, case: &str, id: &str, verdict: &Verdict) {
        *(if verdict.is_ok() { &mut self.acknowledged } else { &mut self.refused }) += 1;
        self.case(case).verdicts.push((id.to_owned(), verdict.clone()));
    }

    pub fn saw(&mut self, race: Race) {
        *self.races.entry(race).or_default() += 1;
    }

    pub fn broke(&mut self, rule: Rule, how: String) {
        self.broken.entry(rule).or_default().push(how);
    }
}
