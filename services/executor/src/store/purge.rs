//! Erasing closed cases and old events.

use std::collections::BTreeMap;

use sea_orm::FromQueryResult;

use super::sql::{Batch, Result, sql};
use super::writer::Transaction;
use super::{FeedCursor, Store};

/// Each takes case keys or event keys, and the tenant as `$2`.
static DELETE_CASES: Batch = Batch::new(
    "key BIGINT",
    "DELETE FROM cases WHERE tenant = $2 AND key IN {rows} AND status || '' <> 'open' RETURNING key, id, workflow, labels",
);
static DELETE_HISTORY: Batch = Batch::new(
    "key BIGINT",
    "DELETE FROM history WHERE tenant = $2 AND case_key IN {rows} RETURNING position, case_key, revision",
);
static DELETE_DELIVERIES: Batch =
    Batch::new("key BIGINT", "DELETE FROM deliveries WHERE tenant = $2 AND case_key IN {rows} RETURNING event_key");
static DELETE_LABELS: Batch = Batch::new(
    "tenant, name, value, case_key BIGINT",
    "DELETE FROM labels WHERE (tenant, name, value, case_key) IN {rows}",
);
static DELETE_UNTAKEN_EVENTS: Batch = Batch::new(
    "key",
    "DELETE FROM events WHERE tenant = $2 AND key IN {rows}
       AND NOT EXISTS (SELECT 1 FROM deliveries WHERE deliveries.tenant = $2 AND event_key = events.key) RETURNING key",
);
static DELETE_TOPICS: Batch = Batch::new("key", "DELETE FROM event_topics WHERE tenant = $2 AND event_key IN {rows}");
static DELETE_TAKINGS: Batch = Batch::new("key", "DELETE FROM deliveries WHERE tenant = $2 AND event_key IN {rows}");
static INSERT_PURGES: Batch = Batch::new(
    "case_key BIGINT, case_id, workflow",
    "INSERT INTO purges SELECT $2, case_key, case_id, workflow, $3, $4, $5 FROM {rows} AS new",
);

#[derive(Debug, Clone, FromQueryResult)]
pub struct PurgeRow {
    pub case_key: i64,
    pub case_id: String,
    pub workflow: String,
    pub subject: String,
    pub reason: String,
    pub purged_at: i64,
}

impl Store {
    /// Erases those of these cases that are closed, with the events that no other case took, and returns their audit
    /// records. Retention leaves events to their own period, and tells feed readers that are behind.
    pub async fn purge(
        &self,
        tenant: &str,
        keys: &[i64],
        subject: &str,
        reason: &str,
        by_retention: bool,
    ) -> Result<Vec<PurgeRow>> {
        let transaction = self.begin_erasing(tenant).await?;
        let cases: Vec<(i64, String, String, String)> =
            DELETE_CASES.over(keys.iter().map(|key| [key])).bind(tenant).tuples(&transaction).await?;
        let keys = || cases.iter().map(|(key, ..)| [key]);
        let erased: Vec<FeedCursor> = DELETE_HISTORY.over(keys()).bind(tenant).rows(&transaction).await?;
        let labels = cases.iter().flat_map(|(key, _, _, labels)| {
            let labels: BTreeMap<String, String> = serde_json::from_str(labels).unwrap_or_default();
            labels.into_iter().map(move |(name, value)| (tenant, name, value, key))
        });
        DELETE_LABELS.over(labels).run(&transaction).await?;
        let taken: Vec<String> = DELETE_DELIVERIES.over(keys()).bind(tenant).tuples(&transaction).await?;
        if !by_retention {
            let events: Vec<String> =
                DELETE_UNTAKEN_EVENTS.over(taken.iter().map(|key| [key])).bind(tenant).tuples(&transaction).await?;
            DELETE_TOPICS.over(events.iter().map(|key| [key])).bind(tenant).run(&transaction).await?;
        } else if let Some(last) = erased.into_iter().max() {
            let advance = "INSERT INTO horizons VALUES ($1, $2, $3, $4) ON CONFLICT (tenant) DO UPDATE SET position = $2, case_key = $3, revision = $4
                           WHERE (horizons.position, horizons.case_key, horizons.revision) < ($2, $3, $4)";
            sql(advance)
                .bind(tenant)
                .bind(last.position)
                .bind(last.case_key)
                .bind(last.revision)
                .run(&transaction)
                .await?;
        }
        let purged_at = self.clock.micros();
        let audit = INSERT_PURGES.over(cases.iter().map(|(key, id, workflow, _)| (key, id, workflow)));
        audit.bind(tenant).bind(subject).bind(reason).bind(purged_at).run(&transaction).await?;
        transaction.commit().await?;
        let record = |(case_key, case_id, workflow, _)| PurgeRow {
            case_key,
            case_id,
            workflow,
            subject: subject.into(),
            reason: reason.into(),
            purged_at,
        };
        Ok(cases.into_iter().map(record).collect())
    }

    /// Erases some events from before a time that no open case could look back to, and returns how many.
    pub async fn expire_events(&self, tenant: &str, before: i64, limit: u32) -> Result<usize> {
        let before = self.oldest_open_case(tenant).await?.map_or(before, |oldest| oldest.min(before));
        let delete = "DELETE FROM events WHERE tenant = $1 AND key IN (
                        SELECT key FROM events WHERE tenant = $1 AND received_at < $2 AND wake_at IS NULL ORDER BY received_at LIMIT $3) RETURNING key";
        let transaction = self.begin_erasing(tenant).await?;
        let events: Vec<String> =
            sql(delete).bind(tenant).bind(before).bind(i64::from(limit)).tuples(&transaction).await?;
        for references in [&DELETE_TOPICS, &DELETE_TAKINGS] {
            references.over(events.iter().map(|key| [key])).bind(tenant).run(&transaction).await?;
        }
        transaction.commit().await?;
        Ok(events.len())
    }

    /// Some cases that closed before a time, as key and id.
    pub async fn closed_before(&self, tenant: &str, time: i64, limit: u32) -> Result<Vec<(i64, String)>> {
        let select = "SELECT key, id FROM cases WHERE tenant = $1 AND status <> 'open' AND status IN ('cancelled', 'completed', 'failed')
                        AND key < $2 AND updated_at < $2 LIMIT $3";
        sql(select).bind(tenant).bind(time).bind(i64::from(limit)).tuples(&self.reader).await
    }

    /// The first tenant after this one that has any workflows or events.
    pub async fn next_tenant(&self, after: &str) -> Result<Option<String>> {
        let select = "SELECT min(tenant) FROM (SELECT min(tenant) AS tenant FROM workflows WHERE tenant > $1
                                     UNION ALL SELECT min(tenant) FROM events WHERE tenant > $1) AS firsts";
        Ok(sql(select).bind(after).first::<Option<String>>(&self.reader).await?.flatten())
    }

    pub async fn purges(&self, tenant: &str, before: i64, limit: u32) -> Result<Vec<PurgeRow>> {
        let select = sql("SELECT * FROM purges WHERE tenant = $1 AND case_key < $2 ORDER BY case_key DESC LIMIT $3");
        select.bind(tenant).bind(before).bind(i64::from(limit)).rows(&self.reader).await
    }

    /// A tenant's erasures take turns. Two at once would each see the other's case holding an event that they share.
    async fn begin_erasing(&self, tenant: &str) -> Result<Transaction> {
        let transaction = self.writer.begin().await?;
        if !self.is_exclusive() {
            sql("SELECT pg_advisory_xact_lock(hashtext(current_schema() || ' erasure'), hashtext($1))")
                .bind(tenant)
                .run(&transaction)
                .await?;
        }
        Ok(transaction)
    }
}
