//! Reading history: a case's revisions, a request that was seen before, and the change feed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use casework_service::Failure;
use futures::TryStreamExt;
use sea_orm::FromQueryResult;
use serde::{Deserialize, Serialize};

use super::sql::{Batch, Result, Sql, sql};
use super::{Entry, Store};
use crate::case::Identity;

/// A page of history ends once it has this many bytes, however few entries that is.
const PAGE_BYTES: i64 = 2 << 20;
const SIZE: &str = "CAST(octet_length(entry) AS BIGINT)";

static REQUESTS: Batch = Batch::new(
    "tenant, request",
    "SELECT history.tenant, history.request, cases.id, history.revision, history.entry
     FROM {rows} AS wanted CROSS JOIN history CROSS JOIN cases
     WHERE history.tenant = wanted.tenant AND history.request = wanted.request
       AND cases.tenant = history.tenant AND cases.key = history.case_key",
);

/// The case id, the revision and the entry that a request made.
pub type FirstRequest = (String, i64, String);

/// A place in a tenant's change feed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, FromQueryResult)]
pub struct FeedCursor {
    #[serde(rename = "p")]
    pub position: i64,
    #[serde(rename = "k")]
    pub case_key: i64,
    #[serde(rename = "r")]
    pub revision: i64,
}

#[derive(FromQueryResult)]
pub struct FeedRow {
    #[sea_orm(nested)]
    pub cursor: FeedCursor,
    pub id: String,
    pub workflow: String,
    pub secret: i64,
    pub entry: String,
}

pub(super) const NEXT_TRANSACTION_ID: &str =
    "SELECT CAST(CAST(pg_snapshot_xmax(pg_current_snapshot()) AS TEXT) AS BIGINT)";

impl Store {
    /// The entries after a revision, in order. There may be fewer than asked for although more exist.
    pub async fn history(&self, of: &Identity, after: u32, limit: u32) -> std::result::Result<Vec<Entry>, Failure> {
        let select = |columns: &str, limit: i64| {
            let select = format!(
                "SELECT {columns} FROM history WHERE tenant = $1 AND case_key = $2 AND revision > $3 ORDER BY revision LIMIT $4"
            );
            sql(select).bind(&*of.case.tenant).bind(of.key).bind(i64::from(after)).bind(limit)
        };
        let fitting = self.fitting(select(SIZE, limit.into())).await?;
        let rows: Vec<(i64, String)> = select("revision, entry", fitting).tuples(&self.reader).await?;
        rows.iter().map(|(revision, text)| Entry::parse(*revision, text)).collect()
    }

    /// Every entry from the first to this revision.
    pub fn history_until<'a>(
        &'a self,
        of: &'a Identity,
        last: u32,
    ) -> impl futures::Stream<Item = std::result::Result<Entry, Failure>> + 'a {
        let pages = futures::stream::try_unfold(0, move |after: u32| async move {
            let page = self.history(of, after, last.saturating_sub(after).min(500)).await?;
            Ok::<_, Failure>(
                page.last()
                    .map(|entry| entry.revision)
                    .map(|after| (futures::stream::iter(page.into_iter().map(Ok)), after)),
            )
        });
        pages.try_flatten()
    }

    /// For each tenant and request digest, what it made, if it was seen before.
    pub async fn requests(&self, wanted: &[(Arc<str>, String)]) -> Result<Vec<Option<FirstRequest>>> {
        let rows: Vec<(String, String, String, i64, String)> = REQUESTS.over(wanted).tuples(&self.reader).await?;
        let found: HashMap<_, _> = rows
            .iter()
            .map(|(tenant, request, id, revision, entry)| ((&**tenant, request), (id, *revision, entry)))
            .collect();
        let first = |(tenant, request): &(Arc<str>, String)| {
            found.get(&(&**tenant, request)).map(|(id, revision, entry)| (id.to_string(), *revision, entry.to_string()))
        };
        Ok(wanted.iter().map(first).collect())
    }

    /// The entries after a revision that came under a lease. Jobs that were leased together share one.
    pub async fn reported_under(
        &self,
        of: &Identity,
        after: u32,
        lease: i64,
    ) -> std::result::Result<Vec<Entry>, Failure> {
        let select =
            "SELECT revision, entry FROM history WHERE tenant = $1 AND case_key = $2 AND revision > $3 AND lease = $4";
        let rows: Vec<(i64, String)> = sql(select)
            .bind(&*of.case.tenant)
            .bind(of.key)
            .bind(i64::from(after))
            .bind(lease)
            .tuples(&self.reader)
            .await?;
        rows.iter().map(|(revision, text)| Entry::parse(*revision, text)).collect()
    }

    /// The changes after a cursor, up to where no earlier one can still commit.
    pub async fn feed(&self, tenant: &str, after: FeedCursor, limit: u32) -> Result<Vec<FeedRow>> {
        let settled = self.settled_position().await?;
        let select = |columns: &str, limit: i64| {
            let select = format!(
                "SELECT {columns} FROM history CROSS JOIN cases
                 WHERE history.tenant = $1 AND (position, case_key, history.revision) > ($2, $3, $4) AND position <= $5
                   AND cases.tenant = history.tenant AND cases.key = history.case_key
                 ORDER BY position, case_key, history.revision LIMIT $6"
            );
            sql(select)
                .bind(tenant)
                .bind(after.position)
                .bind(after.case_key)
                .bind(after.revision)
                .bind(settled)
                .bind(limit)
        };
        match self.fitting(select(SIZE, limit.into())).await? {
            0 => Ok(Vec::new()),
            fitting => {
                select("position, case_key, history.revision, id, workflow, secret, entry", fitting)
                    .rows(&self.reader)
                    .await
            }
        }
    }

    /// The cursor after which everything is still to come.
    pub async fn feed_head(&self, tenant: &str) -> Result<FeedCursor> {
        let newest = "SELECT coalesce(max(position), 0) FROM history WHERE tenant = $1";
        let newest: i64 = sql(newest).bind(tenant).first(&self.reader).await?.unwrap_or_default();
        let head = FeedCursor { position: newest.min(self.settled_position().await?), case_key: i64::MAX, revision: 0 };
        Ok(head.max(self.feed_horizon(tenant).await?))
    }

    /// Whether the cursor lies past every change that the store can have made, as after a restore from a backup.
    pub async fn is_beyond_feed(&self, cursor: FeedCursor) -> Result<bool> {
        let next_id = if self.is_exclusive() { None } else { sql(NEXT_TRANSACTION_ID).first(&self.reader).await? };
        Ok(cursor.position > self.feed_base.load(Relaxed) + next_id.unwrap_or(0))
    }

    /// The last change that retention has erased. A reader that is behind it has missed something.
    pub async fn feed_horizon(&self, tenant: &str) -> Result<FeedCursor> {
        let select = sql("SELECT position, case_key, revision FROM horizons WHERE tenant = $1").bind(tenant);
        Ok(select.rows(&self.reader).await?.pop().unwrap_or_default())
    }

    /// PostgreSQL's transactions commit out of order, but all those with an id below a snapshot's `xmin` have ended.
    async fn settled_position(&self) -> Result<i64> {
        if self.is_exclusive() {
            return Ok(i64::MAX);
        }
        let oldest = "SELECT CAST(CAST(pg_snapshot_xmin(pg_current_snapshot()) AS TEXT) AS BIGINT)";
        Ok(self.feed_base.load(Relaxed) + sql(oldest).first::<i64>(&self.reader).await?.unwrap_or_default() - 1)
    }

    /// How many of the entries with these sizes make a page. Neither database reads a text to tell its size in bytes.
    async fn fitting(&self, sizes: Sql) -> Result<i64> {
        let mut bytes = 0;
        let fits = |size: &i64| {
            bytes += size;
            bytes == *size || bytes <= PAGE_BYTES
        };
        Ok(sizes.tuples::<i64>(&self.reader).await?.into_iter().take_while(fits).count() as i64)
    }
}
