//! The obligations that the scheduler takes up at their `wake_at`.

use sea_orm::FromQueryResult;

use super::sql::{Batch, Result, sql};
use super::{Store, Topic};

static CLEAR_MARKS: Batch = Batch::new(
    "tenant, case_key BIGINT, serial BIGINT, topic, wake_at BIGINT",
    "UPDATE obligations AS old SET wake_at = NULL FROM {rows} AS seen
     WHERE (old.tenant, old.case_key, old.serial, old.kind, old.topic) = (seen.tenant, seen.case_key, seen.serial, 'event', seen.topic)
       AND old.wake_at + 0 = seen.wake_at",
);

/// Each has an index and a share of the scheduler to itself, so that a flood of one never holds up the other.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agenda {
    /// Timers, and the deadlines of jobs.
    Deadlines,
    /// Subscriptions that have yet to look through the stored events.
    Looks,
}

/// When there is next something of each kind to take up.
#[derive(Debug, Default, FromQueryResult)]
pub struct NextWakes {
    pub deadline: Option<i64>,
    pub look: Option<i64>,
    pub event: Option<i64>,
}

/// A row whose time has come.
#[derive(Debug, Clone, FromQueryResult)]
pub struct Due {
    pub tenant: String,
    pub case_key: i64,
    pub case_id: String,
    pub serial: i64,
    pub kind: String,
    pub topic: String,
    pub stamp: i64,
    pub wake_at: i64,
    pub trace: String,
}

impl Agenda {
    fn test(self) -> &'static str {
        match self {
            Self::Deadlines => "kind <> 'event'",
            Self::Looks => "kind = 'event'",
        }
    }

    /// Updates the first `$2` rows that are due at `$1`. The text may go on with `AND`.
    fn update_due(self, change: &str) -> String {
        format!(
            "WITH chosen AS MATERIALIZED (
                SELECT tenant, case_key, serial, kind, topic FROM obligations
                WHERE wake_at <= $1 AND {} ORDER BY wake_at LIMIT $2 {{skip locked}})
             UPDATE obligations SET {change} WHERE (tenant, case_key, serial, kind, topic) IN (SELECT * FROM chosen)",
            self.test()
        )
    }
}

impl Store {
    pub async fn next_wakes(&self) -> Result<NextWakes> {
        let [deadlines, looks] = [Agenda::Deadlines, Agenda::Looks].map(Agenda::test);
        let select = format!(
            "SELECT (SELECT min(wake_at) FROM obligations WHERE wake_at IS NOT NULL AND {deadlines}) AS deadline,
                    (SELECT min(wake_at) FROM obligations WHERE wake_at IS NOT NULL AND {looks}) AS look,
                    (SELECT min(wake_at) FROM events WHERE wake_at IS NOT NULL) AS event"
        );
        Ok(sql(select).rows(&self.reader).await?.pop().unwrap_or_default())
    }

    /// Taking a row up moves its `wake_at` on, so that another replica leaves it alone and a crash only delays it.
    pub async fn claim_due(&self, agenda: Agenda, until: i64, limit: u32) -> Result<Vec<Due>> {
        let claim = sql(agenda.update_due("wake_at = $3")).bind(self.clock.micros()).bind(i64::from(limit)).bind(until);
        claim
            .push("RETURNING tenant, case_key, case_id, serial, kind, topic, stamp, wake_at, trace")
            .rows(&self.writer)
            .await
    }

    /// Of the next looks, ends those that could find nothing, which is most of them: no event is filed under their
    /// key, or under any key. An event that commits after this has begun finds the subscription by its own look.
    pub async fn dismiss_idle_looks(&self, limit: u32) -> Result<()> {
        let none_under = |topic: &str| {
            format!(
                "AND (SELECT 1 FROM event_topics AS filed WHERE (filed.tenant, filed.topic) = (obligations.tenant, {topic}) LIMIT 1) IS NULL"
            )
        };
        let any_key = Topic::any_key_sql("obligations.topic");
        let dismiss = sql(Agenda::Looks.update_due("wake_at = NULL")).bind(self.clock.micros()).bind(i64::from(limit));
        let dismiss = dismiss.push(&format!("AND topic <> {any_key}")).push(&none_under("obligations.topic"));
        dismiss.push(&none_under(&any_key)).run(&self.writer).await.map(drop)
    }

    /// Notes that these subscriptions have looked through the stored events, unless they have changed since.
    pub async fn clear_marks(&self, seen: &[Due]) -> Result<()> {
        let rows = seen.iter().map(|due| (&due.tenant, due.case_key, due.serial, &due.topic, due.wake_at));
        CLEAR_MARKS.over(rows).run(&self.writer).await.map(drop)
    }
}
