//! The queues in `obligations`: leasing jobs, paging the inbox, and counting what waits.

use std::collections::BTreeMap;

use sea_orm::FromQueryResult;
use serde::{Deserialize, Serialize};

use super::sql::{Batch, Result, sql};
use super::{Lease, Store};

pub const MAX_LEASE: std::time::Duration = std::time::Duration::from_secs(3600);

/// A job can be leased once its `place` has passed, and a lease moves `place` to its own end. Without
/// `MATERIALIZED`, PostgreSQL may choose the rows again for each one that it updates, and so pass the limit.
const LEASE: &str = "
    WITH chosen AS MATERIALIZED (
        SELECT tenant, case_key, serial, kind, topic FROM obligations
        WHERE tenant = $1 AND kind = 'job' AND topic = $2 AND place <= $3
          AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.tenant = $1 AND job_type = $2)
        ORDER BY place LIMIT $6 {skip locked})
    UPDATE obligations SET lease = $4, leases = leases + 1, place = $5, wake_at = coalesce(wake_at, $3 + timeout)
    WHERE (tenant, case_key, serial, kind, topic) IN (SELECT * FROM chosen)
    RETURNING case_id, case_key, serial, stamp, leases, wake_at, trace";

static RENEW: Batch = Batch::new(
    "case_id, serial BIGINT, lease BIGINT",
    "UPDATE obligations SET place = $3 WHERE (tenant, case_key, serial, kind, topic) IN (
        SELECT job.tenant, job.case_key, job.serial, job.kind, job.topic FROM {rows} AS held CROSS JOIN cases CROSS JOIN obligations AS job
        WHERE cases.tenant = $2 AND cases.id = held.case_id
          AND job.tenant = cases.tenant AND job.case_key = cases.key AND job.serial = held.serial AND job.lease = held.lease)
       AND lease IN (SELECT lease FROM {rows} AS held)
     RETURNING case_id, serial, lease",
);

static GIVE_BACK: Batch = Batch::new(
    "tenant, case_key BIGINT, serial BIGINT, lease BIGINT",
    "UPDATE obligations AS job SET lease = NULL, leases = leases - 1, place = $2, wake_at = CASE WHEN leases > 1 THEN wake_at END
     FROM {rows} AS held
     WHERE job.tenant = held.tenant AND job.case_key = held.case_key AND job.serial = held.serial AND job.lease = held.lease",
);

#[derive(Debug, FromQueryResult)]
pub struct LeasedRow {
    pub case_id: String,
    pub case_key: i64,
    pub serial: i64,
    /// The attempt.
    pub stamp: i64,
    /// How many times this attempt has been leased, now included.
    pub leases: i64,
    pub wake_at: Option<i64>,
    pub trace: String,
}

/// A task's place in the inbox.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InboxCursor(pub i64, pub i64, pub i64);

#[derive(Debug, FromQueryResult)]
pub struct Backlog {
    pub kind: String,
    pub total: i64,
    /// Those whose place has passed: jobs that can be leased, overdue tasks and due timers.
    pub passed: i64,
    pub oldest: i64,
}

impl Store {
    pub async fn lease(&self, tenant: &str, job_type: &str, most: usize, lease: Lease) -> Result<Vec<LeasedRow>> {
        let leasing = sql(LEASE).bind(tenant).bind(job_type).bind(self.clock.micros());
        let mut rows: Vec<LeasedRow> =
            leasing.bind(lease.number).bind(lease.ends_at).bind(most as i64).rows(&self.writer).await?;
        rows.sort_by_key(|row| (row.case_key, row.serial));
        Ok(rows)
    }

    /// Moves the end of each lease that is still held, named by case id, serial and number, and returns those.
    pub async fn renew(
        &self,
        tenant: &str,
        held: &[(&str, u32, i64)],
        ends_at: i64,
    ) -> Result<Vec<(String, i64, i64)>> {
        RENEW.over(held).bind(tenant).bind(ends_at).tuples(&self.writer).await
    }

    /// Undoes leases that never reached a worker, each named by tenant, case key, serial and number.
    pub async fn give_back(&self, held: &[(&str, i64, u32, i64)]) -> Result<()> {
        GIVE_BACK.over(held).bind(self.clock.micros()).run(&self.writer).await.map(drop)
    }

    pub async fn is_held(&self, tenant: &str, job_type: &str) -> Result<bool> {
        let select = sql("SELECT job_type FROM holds WHERE tenant = $1 AND job_type = $2").bind(tenant).bind(job_type);
        Ok(select.first::<String>(&self.reader).await?.is_some())
    }

    /// Sets a hold by a subject for a reason, or with none, releases it.
    pub async fn hold(&self, tenant: &str, job_type: &str, by: Option<(&str, &str)>) -> Result<()> {
        let hold = "INSERT INTO holds VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, job_type) DO UPDATE SET subject = $3, reason = $4";
        let change = match by {
            Some((subject, reason)) => sql(hold).bind(tenant).bind(job_type).bind(subject).bind(reason),
            None => sql("DELETE FROM holds WHERE tenant = $1 AND job_type = $2").bind(tenant).bind(job_type),
        };
        change.run(&self.writer).await.map(drop)
    }

    /// Each held job type, with who holds it and why.
    pub async fn holds(&self, tenant: &str) -> Result<Vec<(String, String, String)>> {
        sql("SELECT job_type, subject, reason FROM holds WHERE tenant = $1").bind(tenant).tuples(&self.reader).await
    }

    /// Each job type, with how many of its jobs wait and how many are leased.
    pub async fn job_counts(&self, tenant: &str) -> Result<Vec<(String, i64, i64)>> {
        let select = "SELECT topic, count(*) FILTER (WHERE place <= $2), count(*) FILTER (WHERE place > $2)
                      FROM obligations WHERE tenant = $1 AND kind = 'job' AND place >= 0 GROUP BY topic";
        sql(select).bind(tenant).bind(self.clock.micros()).tuples(&self.reader).await
    }

    /// The first tasks after a cursor in any of these queues, each with its case's id.
    pub async fn inbox(
        &self,
        tenant: &str,
        topics: &[String],
        after: InboxCursor,
        limit: usize,
    ) -> Result<Vec<(InboxCursor, String)>> {
        let select = "SELECT place, case_key, serial, case_id FROM obligations
                      WHERE tenant = $1 AND kind = 'task' AND topic = $2 AND place <= 9223372036854775807 AND (place, case_key, serial) > ($3, $4, $5)
                      ORDER BY place, case_key, serial LIMIT $6";
        let mut merged = BTreeMap::new();
        for topic in topics {
            let page =
                sql(select).bind(tenant).bind(topic).bind(after.0).bind(after.1).bind(after.2).bind(limit as i64);
            let rows: Vec<(i64, i64, i64, String)> = page.tuples(&self.reader).await?;
            merged.extend(rows.into_iter().map(|(place, key, serial, id)| (InboxCursor(place, key, serial), id)));
        }
        Ok(merged.into_iter().take(limit).collect())
    }

    /// How many open cases of a version wait at each node.
    pub async fn waiting_by_node(&self, tenant: &str, workflow: &str, version: u32) -> Result<Vec<(String, i64)>> {
        let select = "SELECT node, count(DISTINCT case_key) FROM obligations CROSS JOIN cases
                      WHERE obligations.tenant = $1 AND cases.tenant = $1 AND cases.key = case_key AND workflow || '' = $2 AND version = $3
                      GROUP BY node";
        sql(select).bind(tenant).bind(workflow).bind(i64::from(version)).tuples(&self.reader).await
    }

    /// What all tenants owe, by kind.
    pub async fn backlog(&self) -> Result<Vec<Backlog>> {
        let select =
            "SELECT kind, count(*) AS total, count(*) FILTER (WHERE place <= $1) AS passed, min(place) AS oldest
                      FROM obligations WHERE kind = 'job' OR topic = '' GROUP BY kind";
        sql(select).bind(self.clock.micros()).rows(&self.reader).await
    }
}
