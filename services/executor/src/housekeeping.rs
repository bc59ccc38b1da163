//! Slow background work: the backlog gauges, the clock, the planner's statistics, retention, and erasing cases.

use std::sync::Arc;
use std::time::{Duration, Instant};

use casework_core::case::CaseRef;
use casework_service::{Failure, metrics};

use crate::engine::Engine;
use crate::pipeline::SYSTEM;
use crate::signals::POLL;
use crate::store::PurgeRow;

const GAUGE_INTERVAL: Duration = Duration::from_secs(10);
const RETENTION_INTERVAL: Duration = Duration::from_secs(60);
const ERASED_AT_ONCE: u32 = 100;

pub async fn measure_backlog(engine: Arc<Engine>) {
    loop {
        let began = Instant::now();
        if let Ok(backlog) = engine.store.backlog().await {
            let of = |kind: &str| {
                backlog.iter().find(|row| row.kind == kind).map_or((0, 0), |row| (row.total as u64, row.passed as u64))
            };
            let ((jobs, waiting), (tasks, overdue)) = (of("job"), of("task"));
            let counts = [
                ("waiting_jobs", waiting),
                ("leased_jobs", jobs - waiting),
                ("open_tasks", tasks),
                ("overdue_tasks", overdue),
                ("incidents", of("incident").0),
                ("due_timers", of("timer").1),
            ];
            counts.into_iter().for_each(|(kind, count)| metrics::backlog(kind, count));
            let oldest =
                backlog.iter().find(|row| row.kind == "job").map_or(0, |row| engine.store.clock.micros() - row.oldest);
            metrics::oldest_job_age(Duration::from_micros(oldest.try_into().unwrap_or(0)));
        }
        engine.dispatch.tidy();
        // Counting reads every open obligation, so it is done less often as they grow, and stays under 1% of the time.
        tokio::time::sleep((began.elapsed() * 200).clamp(GAUGE_INTERVAL, GAUGE_INTERVAL * 30)).await;
    }
}

pub async fn keep_clock_set(engine: Arc<Engine>) {
    loop {
        tokio::time::sleep(POLL).await;
        if let Err(error) = engine.store.read_clock().await {
            tracing::debug!(%error, "the store's clock was not read");
        }
    }
}

pub async fn keep_plans_fit(engine: Arc<Engine>) {
    loop {
        tokio::time::sleep(POLL).await;
        if let Err(error) = engine.store.refresh_statistics().await {
            tracing::debug!(%error, "the planner's statistics were not refreshed");
        }
    }
}

pub async fn apply_retention(engine: Arc<Engine>) {
    let periods = [engine.settings.case_retention, Some(engine.settings.event_retention)];
    let interval = periods.into_iter().flatten().fold(RETENTION_INTERVAL, Duration::min).max(Duration::from_secs(1));
    loop {
        tokio::time::sleep(interval).await;
        if let Err(error) = engine.expire().await {
            tracing::warn!(%error, "retention will be tried again");
        }
    }
}

impl Engine {
    /// Erases those of these cases, named by key and id, that are closed.
    pub async fn purge(
        &self,
        tenant: &str,
        cases: &[(i64, String)],
        subject: &str,
        reason: &str,
        by_retention: bool,
    ) -> Result<Vec<PurgeRow>, Failure> {
        // Holding their turns keeps a read from putting them back in memory.
        let mut turns = Vec::new();
        for name in cases.iter().map(|(_, id)| CaseRef::new(tenant, &**id)) {
            turns.push(self.lanes.enter(&name)?.turn().await);
            self.loader.cases.remove(&name);
        }
        Ok(self
            .store
            .purge(tenant, &cases.iter().map(|(key, _)| *key).collect::<Vec<_>>(), subject, reason, by_retention)
            .await?)
    }

    async fn expire(&self) -> Result<(), Failure> {
        let ago = |period: Duration| {
            self.store.clock.micros().saturating_sub(period.as_micros().try_into().unwrap_or(i64::MAX))
        };
        let mut tenant = String::new();
        while let Some(next) = self.store.next_tenant(&tenant).await? {
            tenant = next;
            loop {
                let began = Instant::now();
                let mut erased =
                    self.store.expire_events(&tenant, ago(self.settings.event_retention), ERASED_AT_ONCE).await?;
                if let Some(period) = self.settings.case_retention {
                    let closed = self.store.closed_before(&tenant, ago(period), ERASED_AT_ONCE).await?;
                    erased += self.purge(&tenant, &closed, SYSTEM, "retention", true).await?.len();
                }
                if erased == 0 {
                    break;
                }
                // Commands get at least half of the store's time.
                tokio::time::sleep(began.elapsed()).await;
            }
        }
        Ok(())
    }
}
