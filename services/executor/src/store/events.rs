//! Stored events, and the two lookups by which events and subscriptions find each other.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use casework_core::digest;
use sea_orm::FromQueryResult;

use super::Store;
use super::sql::{Batch, Result, Sql, sql};
use crate::case::Identity;

static INSERT_EVENTS: Batch = Batch::new(
    "tenant, key, id, event_type, received_at BIGINT, wake_at BIGINT, trace, body",
    "INSERT INTO events SELECT * FROM {rows} AS new WHERE true ON CONFLICT DO NOTHING RETURNING tenant, key",
);
/// An event is filed after every event that its topic has, even one that was received later and committed first.
static APPEND_TO_TOPICS: Batch = Batch::new(
    "tenant, event_key, topic, received_at BIGINT",
    "INSERT INTO event_topics SELECT tenant, event_key, topic, coalesce((
        SELECT max(received_at) + 1 FROM event_topics AS old
        WHERE old.tenant = new.tenant AND old.topic = new.topic AND old.received_at >= new.received_at), received_at)
     FROM {rows} AS new",
);
/// The topics share a few locks, since PostgreSQL has room for only some thousands.
static LOCK_TOPICS: Batch = Batch::new(
    "slot INTEGER",
    "SELECT count(pg_advisory_xact_lock(hashtext(current_schema() || ' topics'), slot)) FROM {rows} AS slots",
);
static INSERT_TOPICS: Batch = Batch::new(
    "tenant, event_key, topic, received_at BIGINT",
    "INSERT INTO event_topics SELECT * FROM {rows} AS new WHERE true ON CONFLICT DO NOTHING",
);
static CLEAR_MARKS: Batch = Batch::new("tenant, key", "UPDATE events SET wake_at = NULL WHERE (tenant, key) IN {rows}");

#[derive(Debug, Clone, FromQueryResult)]
pub struct EventRow {
    pub tenant: String,
    /// A digest of what the event is deduplicated by.
    pub key: String,
    pub id: String,
    pub event_type: String,
    pub received_at: i64,
    pub wake_at: Option<i64>,
    pub trace: String,
    pub body: String,
}

/// A subscription's topic, case key and serial.
pub type SubscriberCursor = (String, i64, i64);

/// An event with the topics that it is filed under.
#[derive(Debug, Clone)]
pub struct NewEvent {
    pub row: EventRow,
    pub topics: Vec<String>,
}

impl NewEvent {
    fn topic_rows(&self) -> impl Iterator<Item = (&str, &str, &str, i64)> {
        self.topics.iter().map(|topic| (&*self.row.tenant, &*self.row.key, &**topic, self.row.received_at))
    }
}

/// Keeps to a range of topics. A range of one is an equality, which lets the index give the order too.
fn within(select: Sql, (from, to): &(String, String)) -> Sql {
    if from == to {
        select.and("AND topic = ?", from)
    } else {
        select.and("AND topic >= ?", from).and("AND topic <= ?", to)
    }
}

impl Store {
    /// Each receiver of a case with the key of an event that it took.
    pub async fn deliveries(&self, of: &Identity) -> Result<Vec<(String, String)>> {
        let select = sql("SELECT receiver, event_key FROM deliveries WHERE tenant = $1 AND case_key = $2");
        select.bind(&*of.case.tenant).bind(of.key).tuples(&self.reader).await
    }

    /// The selectors that published versions use for an event type.
    pub async fn selectors(&self, tenant: &str, event_type: &str) -> Result<Vec<String>> {
        let select =
            sql("SELECT selector FROM selectors WHERE tenant = $1 AND event_type = $2").bind(tenant).bind(event_type);
        Ok(select
            .tuples::<String>(&self.reader)
            .await?
            .iter()
            .filter_map(|text| serde_json::from_str(text).ok())
            .collect())
    }

    /// Stores the events, and says of each whether it is new.
    pub async fn insert_events(&self, events: &[Arc<NewEvent>]) -> Result<Vec<bool>> {
        let mut firsts = HashSet::new();
        let is_first: Vec<bool> =
            events.iter().map(|event| firsts.insert((&event.row.tenant, &event.row.key))).collect();
        let mut batch: Vec<_> =
            events.iter().zip(&is_first).filter(|(_, first)| **first).map(|(event, _)| event).collect();
        batch.sort_by_key(|event| (&event.row.tenant, &event.row.key));

        let transaction = self.writer.begin().await?;
        if !self.is_exclusive() {
            let slots: BTreeSet<_> =
                batch.iter().flat_map(|event| &event.topics).map(|topic| [digest::number(topic) % 64]).collect();
            LOCK_TOPICS.over(slots).run(&transaction).await?;
        }
        let rows = batch.iter().map(|event| &event.row);
        let rows = rows.map(|row| {
            (&row.tenant, &row.key, &row.id, &row.event_type, row.received_at, row.wake_at, &row.trace, &row.body)
        });
        let inserted: Vec<(String, String)> = INSERT_EVENTS.over(rows).tuples(&transaction).await?;
        let inserted: HashSet<_> = inserted.iter().map(|(tenant, key)| (tenant, key)).collect();
        let is_new = |event: &NewEvent| inserted.contains(&(&event.row.tenant, &event.row.key));
        APPEND_TO_TOPICS
            .over(batch.iter().filter(|event| is_new(event)).flat_map(|event| event.topic_rows()))
            .run(&transaction)
            .await?;
        transaction.commit().await?;
        Ok(events.iter().zip(is_first).map(|(event, first)| first && is_new(event)).collect())
    }

    pub async fn event(&self, tenant: &str, key: &str) -> Result<Option<EventRow>> {
        Ok(sql("SELECT * FROM events WHERE tenant = $1 AND key = $2")
            .bind(tenant)
            .bind(key)
            .rows(&self.reader)
            .await?
            .pop())
    }

    /// The next page of subscriptions, up to a last topic, each with its case's id. The order is the index's own, which
    /// leaves a planner no reason to walk all obligations in place of it.
    pub async fn subscribers(
        &self,
        tenant: &str,
        (topic, case_key, serial): &SubscriberCursor,
        last_topic: &str,
        limit: u32,
    ) -> Result<Vec<(SubscriberCursor, String)>> {
        let select = "SELECT topic, case_key, serial, case_id FROM obligations
                      WHERE tenant = $1 AND kind = 'event' AND place <= 0 AND (topic, place, case_key, serial) > ($2, 0, $3, $4) AND topic <= $5
                      ORDER BY topic, place, case_key, serial LIMIT $6";
        let select =
            sql(select).bind(tenant).bind(topic).bind(*case_key).bind(*serial).bind(last_topic).bind(i64::from(limit));
        let rows: Vec<(String, i64, i64, String)> = select.tuples(&self.reader).await?;
        Ok(rows.into_iter().map(|(topic, case_key, serial, id)| ((topic, case_key, serial), id)).collect())
    }

    /// The oldest events in a range of topics, after a time and key, that this receiver has not taken.
    pub async fn untaken(
        &self,
        of: &Identity,
        receiver: &str,
        topics: &(String, String),
        after: (i64, &str),
        limit: u32,
    ) -> Result<Vec<EventRow>> {
        let select = sql(
            "SELECT events.tenant, key, id, event_type, filed.received_at, wake_at, trace, body
             FROM event_topics AS filed CROSS JOIN events
             WHERE filed.tenant = $1 AND (filed.received_at, filed.event_key) > ($2, $3) AND events.tenant = $1 AND events.key = filed.event_key
               AND NOT EXISTS (SELECT 1 FROM deliveries AS taken
                   WHERE taken.tenant = $1 AND taken.case_key = $4 AND taken.receiver = $5 AND taken.event_key = filed.event_key)",
        );
        let select =
            within(select.bind(&*of.case.tenant).bind(after.0).bind(after.1).bind(of.key).bind(receiver), topics);
        select.and("ORDER BY filed.received_at, filed.event_key LIMIT ?", i64::from(limit)).rows(&self.reader).await
    }

    /// Keeps others from an event whose delivery is still going on.
    pub async fn extend_event_mark(&self, event: &EventRow, until: i64) -> Result<()> {
        let extend = sql("UPDATE events SET wake_at = $3 WHERE tenant = $1 AND key = $2 AND wake_at IS NOT NULL");
        extend.bind(&event.tenant).bind(&event.key).bind(until).run(&self.writer).await.map(drop)
    }

    pub async fn clear_event_marks(&self, events: &[(String, String)]) -> Result<()> {
        CLEAR_MARKS.over(events).run(&self.writer).await.map(drop)
    }

    /// Files the events from before a selector was published under it, unless that has been done. `topic_of` gives an
    /// event's topic.
    pub async fn complete_selector(
        &self,
        tenant: &str,
        event_type: &str,
        selector: &str,
        topic_of: impl Fn(&EventRow) -> Option<String>,
    ) -> Result<()> {
        let of_selector = |text: &str| {
            sql(format!("{text} tenant = $1 AND event_type = $2 AND digest = $3"))
                .bind(tenant)
                .bind(event_type)
                .bind(digest::hex(&selector))
        };
        if of_selector("SELECT complete FROM selectors WHERE").first::<i64>(&self.reader).await? != Some(0) {
            return Ok(());
        }
        let mut after = (self.oldest_open_case(tenant).await?.unwrap_or(i64::MAX), String::new());
        loop {
            let select = "SELECT * FROM events WHERE tenant = $1 AND received_at >= $2 AND (received_at, key) > ($2, $3) AND event_type = $4 ORDER BY received_at, key LIMIT 64";
            let page: Vec<EventRow> =
                sql(select).bind(tenant).bind(after.0).bind(&after.1).bind(event_type).rows(&self.reader).await?;
            let Some(last) = page.last() else { break };
            after = (last.received_at, last.key.clone());
            INSERT_TOPICS
                .over(page.iter().filter_map(|row| Some((tenant, &row.key, topic_of(row)?, row.received_at))))
                .run(&self.writer)
                .await?;
        }
        of_selector("UPDATE selectors SET complete = 1 WHERE").run(&self.writer).await.map(drop)
    }

    /// When the tenant's oldest open case started. No case can look back further.
    pub(super) async fn oldest_open_case(&self, tenant: &str) -> Result<Option<i64>> {
        Ok(sql("SELECT min(case_key) FROM obligations WHERE tenant = $1")
            .bind(tenant)
            .first::<Option<i64>>(&self.reader)
            .await?
            .flatten())
    }
}
