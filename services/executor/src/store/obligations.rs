//! The rows that a view's obligations call for. A commit writes only the difference between two views' rows, so the
//! inbox, the queues and the timers are the projection itself, with no lag.

use std::collections::BTreeSet;
use std::sync::Arc;

use casework_core::case::{Name, Serial};
use casework_core::digest;
use casework_core::subscription::Key;
use casework_core::view::{Audience, Obligation, ObligationKind, WorkflowView};

use super::sql::{Result, sql};
use super::{MAX_LEASE, Store, micros};

/// Puts the tasks that have no deadline after all that have one.
const NO_DEADLINE: i64 = 1 << 62;

/// The length of the part of an event's topic that stands for its type and its selector.
const PREFIX: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Task,
    Job,
    Event,
    Timer,
    Incident,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub serial: Serial,
    pub kind: Kind,
    /// The queue that the row is in. Each task and incident also has a row under the empty topic, which lists them all.
    pub topic: Name,
    /// A row with another stamp is another row. It is a job's attempt, a timer's time, a task's place in the inbox, or
    /// a subscription's stamp.
    pub stamp: i64,
    pub node: Name,
    /// For a job, how long an attempt may take from its lease, in microseconds.
    pub timeout: Option<i64>,
}

#[derive(Debug, Default)]
pub struct RowChanges {
    pub removed: Vec<Row>,
    pub added: Vec<Row>,
    /// Rows whose node or timeout a migration has changed. A job among them keeps its lease.
    pub amended: Vec<Row>,
}

/// Names the queues.
pub struct Topic;

impl Topic {
    pub fn of_audience(audience: Audience<'_>) -> String {
        match audience {
            Audience::Subject(subject) => format!("subject:{subject}"),
            Audience::Group(group) => format!("group:{group}"),
            Audience::Reviewers => "reviewers".into(),
        }
    }

    /// Where an event or a subscription with this key is filed. `None` where it can match nothing.
    pub fn of_key(event_type: &str, selector: &str, key: &Key) -> Option<String> {
        let prefix = &digest::hex(&(event_type, selector))[..PREFIX];
        match key {
            Key::Exact(key) => Some(format!("{prefix}/{}", &digest::hex(key)[..20])),
            Key::Any => Some(format!("{prefix}/*")),
            Key::None => None,
        }
    }

    /// SQL for the topic that has the type and the selector of the one in this column, and any key.
    pub(super) fn any_key_sql(column: &str) -> String {
        format!("substr({column}, 1, {PREFIX}) || '/*'")
    }

    /// The ranges of topics, both ends included, that hold whatever may match something filed under this one.
    pub fn matching(topic: &str) -> Vec<(String, String)> {
        match topic.split_once('/') {
            Some((prefix, "*")) => vec![(format!("{prefix}/"), format!("{prefix}/~"))],
            Some((prefix, _)) => [topic.to_owned(), format!("{prefix}/*")].map(|topic| (topic.clone(), topic)).into(),
            None => Vec::new(),
        }
    }
}

impl Row {
    pub fn all_of(view: &WorkflowView) -> BTreeSet<Self> {
        view.obligations.iter().flat_map(Self::of).collect()
    }

    fn of(obligation: &Obligation) -> Vec<Self> {
        let row = |kind, topic: &str, stamp| Self {
            serial: obligation.serial,
            kind,
            topic: topic.into(),
            stamp,
            node: obligation.node.clone(),
            timeout: None,
        };
        let mut rows = match &obligation.kind {
            ObligationKind::Task { assignment, due_at, .. } => {
                let place = due_at.map_or(NO_DEADLINE + micros(obligation.opened_at), micros);
                let audiences: Vec<_> = match &assignment.claimed_by {
                    Some(holder) => vec![Audience::Subject(holder)],
                    None => assignment.candidates().collect(),
                };
                let topics = audiences.into_iter().map(Topic::of_audience).chain([String::new()]);
                topics.map(|topic| row(Kind::Task, &topic, place)).collect()
            }
            ObligationKind::Job { action_type, attempt, retry_at: None, timeout } => {
                let timeout = timeout.map(|timeout| timeout.as_micros().min(NO_DEADLINE.into()) as i64);
                vec![Self { timeout, ..row(Kind::Job, action_type, (*attempt).into()) }]
            }
            ObligationKind::Event { subscription, .. } => {
                let topic = Topic::of_key(&subscription.event_type, &subscription.selector, &subscription.key);
                let stamp = subscription.since.as_microsecond() ^ i64::from(subscription.stamp);
                vec![row(Kind::Event, &topic.unwrap_or_default(), stamp)]
            }
            ObligationKind::Incident { code, .. } => {
                vec![row(Kind::Incident, code.into(), 0), row(Kind::Incident, "", 0)]
            }
            ObligationKind::Job { .. } | ObligationKind::Timer { .. } => Vec::new(),
        };
        rows.extend(obligation.wakes_at().map(|at| row(Kind::Timer, "", micros(at))));
        rows
    }

    /// The row's place in its queue, when it is added at this time.
    pub fn place(&self, now: i64) -> i64 {
        match self.kind {
            Kind::Task | Kind::Timer => self.stamp,
            Kind::Job => now,
            Kind::Event | Kind::Incident => 0,
        }
    }

    /// When the scheduler first takes the row up. A new subscription is due at once, to look for stored events.
    pub fn wake_at(&self, now: i64) -> Option<i64> {
        match self.kind {
            Kind::Timer => Some(self.stamp),
            Kind::Event => Some(now),
            Kind::Task | Kind::Job | Kind::Incident => None,
        }
    }

    /// When an attempt at a job that is leased at this time runs out.
    pub fn deadline(&self, now: i64) -> Option<i64> {
        self.timeout.map(|timeout| now + timeout)
    }

    fn identity(&self) -> (Serial, Kind, &str, i64) {
        (self.serial, self.kind, &self.topic, self.stamp)
    }
}

impl RowChanges {
    pub fn between(before: Option<&WorkflowView>, after: &WorkflowView) -> Self {
        let (before, after) = (before.map(Row::all_of).unwrap_or_default(), Row::all_of(after));
        let mut changes = Self { removed: before.difference(&after).cloned().collect(), ..Self::default() };
        for row in after.difference(&before) {
            match changes.removed.binary_search_by(|old| old.identity().cmp(&row.identity())) {
                Ok(at) => {
                    changes.removed.remove(at);
                    changes.amended.push(row.clone());
                }
                Err(_) => changes.added.push(row.clone()),
            }
        }
        changes
    }
}

impl Store {
    /// A case's rows as they are stored. One that this build could not have written, or that would never be taken up
    /// as it should be, is `None`.
    pub async fn rows_of(&self, tenant: &str, case_key: i64, case_id: &str) -> Result<Vec<Option<Row>>> {
        type Stored = (i64, String, String, i64, String, Option<i64>, String, i64, Option<i64>);
        let select = "SELECT serial, kind, topic, stamp, node, timeout, case_id, place, wake_at FROM obligations WHERE tenant = $1 AND case_key = $2";
        // No lease or claim lasts this long.
        let latest = self.clock.micros() + 2 * MAX_LEASE.as_micros() as i64;
        let row = |(serial, kind, topic, stamp, node, timeout, id, place, wake_at): Stored| {
            let (serial, kind) = (Serial(serial.try_into().ok()?), kind.parse().ok()?);
            let row = Row { serial, kind, topic: Arc::from(topic), stamp, node: node.into(), timeout };
            let comes_up = match kind {
                Kind::Timer => wake_at.is_some_and(|at| at <= stamp.max(latest)),
                Kind::Job => place <= latest,
                _ => true,
            };
            (id == case_id && place == row.place(place) && comes_up).then_some(row)
        };
        Ok(sql(select).bind(tenant).bind(case_key).tuples(&self.reader).await?.into_iter().map(row).collect())
    }
}
