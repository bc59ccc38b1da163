//! The rows that the scheduler takes up at their `wake_at`.

use sea_orm::FromQueryResult;

use super::sql::{Batch, Result, Sql, sql};
use super::{Kind, Store, Topic};

static CLEAR_MARKS: Batch = Batch::new(
    "tenant, case_key BIGINT, serial BIGINT, topic, wake_at BIGINT",
    "UPDATE obligations AS old SET wake_at = NULL FROM {rows} AS seen
     WHERE (old.tenant, old.case_key, old.serial, old.kind, old.topic) = (seen.tenant, seen.case_key, seen.serial, 'event', seen.topic)
       AND old.wake_at + 0 = seen.wake_at",
);

/// Each has an index and a scheduler to itself, so that a flood of one never holds up another.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agenda {
    /// Timers, and the deadlines of jobs.
    Deadlines,
    /// Subscriptions that have yet to look through the stored events.
    Looks,
    /// Events whose delivery was cut off.
    Events,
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
    pub const ALL: [Self; 3] = [Self::Deadlines, Self::Looks, Self::Events];

    pub fn of(kind: Kind) -> Self {
        if kind == Kind::Event { Self::Looks } else { Self::Deadlines }
    }

    /// Its table, that table's key, and the test for its rows that its index has.
    fn rows(self) -> [&'static str; 3] {
        let obligations = |test| ["obligations", "tenant, case_key, serial, kind, topic", test];
        match self {
            Self::Deadlines => obligations("wake_at IS NOT NULL AND kind <> 'event'"),
            Self::Looks => obligations("wake_at IS NOT NULL AND kind = 'event'"),
            Self::Events => ["events", "tenant, key", "wake_at IS NOT NULL"],
        }
    }
}

impl Store {
    pub async fn next_wake(&self, agenda: Agenda) -> Result<Option<i64>> {
        let [table, _, test] = agenda.rows();
        sql(format!("SELECT wake_at FROM {table} WHERE {test} ORDER BY wake_at LIMIT 1")).first(&self.reader).await
    }

    /// Taking a row up moves its `wake_at` on, so that another replica leaves it alone and a crash only delays it.
    pub async fn claim_due<Row: FromQueryResult>(&self, agenda: Agenda, until: i64, limit: u32) -> Result<Vec<Row>> {
        self.move_due(agenda, Some(until), limit).push("RETURNING *").rows(&self.writer).await
    }

    /// Of the next looks, ends those that could find nothing, which is most of them: no event is filed under their
    /// key, or under any key. An event that commits after this has begun finds the subscription by its own look.
    pub async fn dismiss_idle_looks(&self, limit: u32) -> Result<()> {
        let none_under = |topic: &str| {
            format!(
                "AND (SELECT 1 FROM event_topics AS filed WHERE (filed.tenant, filed.topic) = (obligations.tenant, {topic})
                      ORDER BY filed.received_at LIMIT 1) IS NULL"
            )
        };
        let any_key = Topic::any_key_sql("obligations.topic");
        let dismiss = self.move_due(Agenda::Looks, None, limit);
        let dismiss = dismiss.push(&format!("AND topic <> {any_key}")).push(&none_under("obligations.topic"));
        dismiss.push(&none_under(&any_key)).run(&self.writer).await.map(drop)
    }

    /// Notes that these subscriptions have looked through the stored events, unless they have changed since.
    pub async fn clear_marks(&self, seen: &[Due]) -> Result<()> {
        let rows = seen.iter().map(|due| (&due.tenant, due.case_key, due.serial, &due.topic, due.wake_at));
        CLEAR_MARKS.over(rows).run(&self.writer).await.map(drop)
    }

    /// Sets `wake_at` in the first rows that are due. The statement may go on with `AND`.
    fn move_due(&self, agenda: Agenda, to: Option<i64>, limit: u32) -> Sql {
        let [table, key, test] = agenda.rows();
        let update = format!(
            "WITH chosen AS MATERIALIZED (
                SELECT {key} FROM {table} WHERE {test} AND wake_at <= $1 ORDER BY wake_at LIMIT $2 {{skip locked}})
             UPDATE {table} SET wake_at = $3 WHERE ({key}) IN (SELECT * FROM chosen)"
        );
        sql(update).bind(self.clock.micros()).bind(i64::from(limit)).bind(to)
    }
}
