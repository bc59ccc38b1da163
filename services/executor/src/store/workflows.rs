//! Workflows and their immutable versions.

use std::collections::HashMap;
use std::sync::Arc;

use casework_core::case::SEMANTICS;
use casework_core::definition::WorkflowDefinition;
use casework_core::digest;
use sea_orm::FromQueryResult;

use super::Store;
use super::cases::column_text;
use super::sql::{Batch, Result, Sql, sql};

static CURRENT: Batch = Batch::new(
    "tenant, id",
    "SELECT workflows.* FROM {rows} AS wanted CROSS JOIN workflows WHERE workflows.tenant = wanted.tenant AND workflows.id = wanted.id",
);
static INSERT_SELECTORS: Batch = Batch::new(
    "event_type, digest, selector",
    "INSERT INTO selectors SELECT $2, event_type, digest, selector, 0 FROM {rows} AS new WHERE true ON CONFLICT DO NOTHING",
);

#[derive(Debug, FromQueryResult)]
pub struct VersionRow {
    pub workflow: String,
    pub version: i64,
    pub current_version: i64,
    pub digest: String,
    pub semantics: i64,
    pub name: String,
    pub published_at: i64,
    pub published_by: String,
}

fn versions(tenant: &str) -> Sql {
    let select = "SELECT workflow, version, current_version, digest, semantics, name, published_at, published_by
                  FROM workflows CROSS JOIN versions WHERE workflows.tenant = $1 AND versions.tenant = $1 AND workflow = workflows.id";
    sql(select).bind(tenant)
}

impl Store {
    /// Makes the definition the current version, and returns its number and whether it is new. `selectors` are its
    /// event types, each with a selector.
    pub async fn publish(
        &self,
        tenant: &str,
        definition: &WorkflowDefinition,
        selectors: &[(&str, String)],
        by: &str,
    ) -> Result<(u32, bool)> {
        let of_workflow = |text: &str| sql(text).bind(tenant).bind(&definition.id);
        let transaction = self.writer.begin().await?;
        // Writing the workflow's row first makes concurrent publishers take turns.
        let lock = "INSERT INTO workflows VALUES ($1, $2, 0) ON CONFLICT (tenant, id) DO UPDATE SET current_version = workflows.current_version";
        of_workflow(lock).run(&transaction).await?;
        let insert = "INSERT INTO versions SELECT $1, $2, coalesce(max(version), 0) + 1, $3, $4, $5, $6, $7, $8
                      FROM versions WHERE tenant = $1 AND workflow = $2 ON CONFLICT DO NOTHING";
        let insert = of_workflow(insert)
            .bind(definition.digest())
            .bind(i64::from(SEMANTICS))
            .bind(column_text(&definition.name));
        let created = insert.bind(self.clock.micros()).bind(by).bind(&**definition.text()).run(&transaction).await? > 0;
        let make_current = "UPDATE workflows SET current_version = (SELECT version FROM versions WHERE tenant = $1 AND workflow = $2 AND digest = $3)
                            WHERE tenant = $1 AND id = $2 RETURNING current_version";
        let version: i64 =
            of_workflow(make_current).bind(definition.digest()).first(&transaction).await?.unwrap_or_default();
        // A selector is kept as a JSON string, since an expression's text may hold a NUL.
        let selectors = selectors
            .iter()
            .map(|(event_type, selector)| (event_type, digest::hex(selector), casework_core::json::text(selector)));
        INSERT_SELECTORS.over(selectors).bind(tenant).run(&transaction).await?;
        transaction.commit().await?;
        Ok((version as u32, created))
    }

    /// For each tenant and workflow, its current version.
    pub async fn current_versions(&self, wanted: &[(Arc<str>, Arc<str>)]) -> Result<Vec<Option<u32>>> {
        let distinct: std::collections::BTreeSet<_> = wanted.iter().collect();
        let rows: Vec<(String, String, i64)> = CURRENT.over(distinct).tuples(&self.reader).await?;
        let found: HashMap<_, _> =
            rows.iter().map(|(tenant, id, version)| ((&**tenant, &**id), *version as u32)).collect();
        Ok(wanted.iter().map(|(tenant, id)| found.get(&(&**tenant, &**id)).copied()).collect())
    }

    /// A version's text and its semantics.
    pub async fn definition(&self, tenant: &str, workflow: &str, version: u32) -> Result<Option<(String, i64)>> {
        let select =
            sql("SELECT definition, semantics FROM versions WHERE tenant = $1 AND workflow = $2 AND version = $3");
        select.bind(tenant).bind(workflow).bind(i64::from(version)).first(&self.reader).await
    }

    /// One version, or with zero, the current one.
    pub async fn version(&self, tenant: &str, workflow: &str, version: u32) -> Result<Option<VersionRow>> {
        let select = versions(tenant)
            .and("AND id = ?", workflow)
            .and("AND version = coalesce(nullif(?, 0), current_version)", i64::from(version));
        Ok(select.rows(&self.reader).await?.pop())
    }

    pub async fn current_workflows(&self, tenant: &str, after: &str, limit: u32) -> Result<Vec<VersionRow>> {
        let select = versions(tenant).and("AND version = current_version AND id > ?", after);
        select.and("ORDER BY id LIMIT ?", i64::from(limit)).rows(&self.reader).await
    }

    pub async fn versions_of(&self, tenant: &str, workflow: &str, before: i64, limit: u32) -> Result<Vec<VersionRow>> {
        let select = versions(tenant).and("AND id = ?", workflow).and("AND version < ?", before);
        select.and("ORDER BY version DESC LIMIT ?", i64::from(limit)).rows(&self.reader).await
    }
}
