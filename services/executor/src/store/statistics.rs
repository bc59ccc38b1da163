//! PostgreSQL keeps a prepared statement's plan until it next analyzes the table, which it does once a minute at most.
//! A plan for a table of a few rows reads them all, so a burst on a young table would be slow for that minute.

use super::Store;
use super::sql::{Result, sql};

const OUTGROWN: &str = "
    SELECT CAST(relname AS TEXT) FROM pg_class
    WHERE oid = ANY (CAST('{cases, history, obligations, labels, events, event_topics, deliveries}' AS regclass[]))
      AND reltuples < 5000 AND pg_stat_get_live_tuples(oid) > 4 * reltuples + 10";

impl Store {
    /// Analyzes the small tables that have outgrown what the planner knows of them.
    pub async fn refresh_statistics(&self) -> Result<()> {
        for table in sql(OUTGROWN).tuples::<String>(&self.reader).await? {
            sql(format!("ANALYZE (SKIP_LOCKED) {table}")).run(&self.writer).await?;
        }
        Ok(())
    }
}
