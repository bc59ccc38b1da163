//! Finding cases. One index drives a search, newest case first, and the other conditions are tested on what it gives.

use std::collections::BTreeMap;

use casework_core::view::Owner;
use sea_orm::FromQueryResult;

use super::cases::column_text;
use super::sql::{Result, Sql, sql};
use super::{Store, Summary};
use crate::case::Identity;

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub workflow: Option<String>,
    pub version: Option<u32>,
    pub not_version: Option<u32>,
    /// As in [`Summary::status`].
    pub status: Option<&'static str>,
    pub owner: Option<Owner>,
    pub node: Option<String>,
    /// As in [`Summary::outcome`].
    pub outcome: Option<String>,
    /// The code of an open incident. Empty for any incident.
    pub incident: Option<String>,
    /// Case keys from the first and before the second.
    pub started: (i64, i64),
    pub labels: BTreeMap<String, String>,
    /// The workflows that the caller may see, each an id or a prefix before `*`. `None` for all.
    pub scopes: Option<Vec<String>>,
}

#[derive(Debug, FromQueryResult)]
pub struct FoundCase {
    pub key: i64,
    pub id: String,
    pub workflow: String,
    pub labels: String,
    pub version: i64,
    pub revision: i64,
    pub updated_at: i64,
    #[sea_orm(nested)]
    pub summary: Summary,
}

/// A table with a `case_key`, and the conditions that its rows must meet.
type Lookup<'a> = (&'static str, Vec<(&'static str, &'a str)>);

impl Store {
    pub async fn search(&self, tenant: &str, filter: &Filter, limit: u32) -> Result<Vec<FoundCase>> {
        let (select, key) = filter.select(
            tenant,
            "DISTINCT {key} AS key, id, workflow, labels, version, revision, updated_at, status, owner, phase, outcome",
        );
        select.and(&format!("ORDER BY {key} DESC LIMIT ?"), i64::from(limit)).rows(&self.reader).await
    }

    /// Whether a search by each of the case's labels finds it.
    pub async fn is_labelled(&self, of: &Identity) -> Result<bool> {
        let filter = Filter { labels: of.labels.clone(), started: (of.key, of.key + 1), ..Filter::default() };
        Ok(of.labels.is_empty() || self.count(&of.case.tenant, &filter).await? == 1)
    }

    pub async fn count(&self, tenant: &str, filter: &Filter) -> Result<i64> {
        Ok(filter.select(tenant, "count(DISTINCT {key})").0.first(&self.reader).await?.unwrap_or_default())
    }
}

impl Filter {
    /// The query, and the column that orders it.
    fn select(&self, tenant: &str, columns: &str) -> (Sql, &'static str) {
        let mut lookups = self.lookups().into_iter();
        let driver = lookups.next();
        let key = if driver.is_some() { "driver.case_key" } else { "cases.key" };
        let columns = columns.replace("{key}", key);
        // Without the `+ 0`, SQLite may carry the range of keys over to `cases`, and walk it for each row of the driver.
        let mut select = match &driver {
            Some((table, _)) => sql(format!(
                "SELECT {columns} FROM {table} AS driver CROSS JOIN cases WHERE driver.tenant = $1 AND cases.key = {key} + 0 AND"
            )),
            None => sql(format!("SELECT {columns} FROM cases WHERE")),
        };
        select = select
            .and("cases.tenant = ?", tenant)
            .and(&format!("AND {key} >= ?"), self.started.0)
            .and(&format!("AND {key} < ?"), self.started.1);
        let meeting = |select, (_, conditions): &Lookup<'_>, alias: &str| {
            conditions.iter().fold(select, |select: Sql, (condition, value)| {
                select.and(&format!("AND {}", condition.replace('@', alias)), *value)
            })
        };
        select = driver.iter().fold(select, |select, driver| meeting(select, driver, "driver"));
        for lookup in lookups {
            let exists = format!(
                "AND EXISTS (SELECT 1 FROM {} AS also WHERE also.tenant = $1 AND also.case_key = cases.key",
                lookup.0
            );
            select = meeting(select.push(&exists), &lookup, "also").push(")");
        }
        (self.on_columns(select), key)
    }

    /// The narrowest comes first. An open case always owes something, so `obligations` is also the index of those.
    fn lookups(&self) -> Vec<Lookup<'_>> {
        let mut lookups: Vec<Lookup<'_>> = self
            .labels
            .iter()
            .map(|(name, value)| ("labels", vec![("@.name = ?", &**name), ("@.value = ?", &**value)]))
            .collect();
        let incident = self.incident.as_deref().or((self.owner == Some(Owner::Operator)).then_some(""));
        lookups.extend(
            incident.map(|code| ("obligations", vec![("@.kind = 'incident' AND @.place = 0 AND @.topic = ?", code)])),
        );
        lookups.extend(self.node.as_deref().map(|node| ("obligations", vec![("@.node = ?", node)])));
        if lookups.is_empty()
            && (self.status == Some("open") || self.owner.is_some_and(|owner| owner != Owner::Terminal))
        {
            lookups.push(("obligations", Vec::new()));
        }
        lookups
    }

    fn on_columns(&self, mut select: Sql) -> Sql {
        let outcome = self.outcome.as_deref().map(column_text);
        let status = if self.status == Some("open") { "AND status = ?" } else { "AND status <> 'open' AND status = ?" };
        let texts = [
            ("AND workflow = ?", self.workflow.as_deref()),
            (status, self.status),
            ("AND owner = ?", self.owner.map(Into::into)),
            ("AND outcome = ?", outcome.as_deref()),
        ];
        for (condition, value) in texts {
            select = value.into_iter().fold(select, |select, value| select.and(condition, value));
        }
        for (condition, value) in [("AND version = ?", self.version), ("AND version <> ?", self.not_version)] {
            select = value.into_iter().fold(select, |select, value| select.and(condition, i64::from(value)));
        }
        let Some(scopes) = &self.scopes else { return select };
        let within = |select: Sql, scope: &String| match scope.strip_suffix('*') {
            Some(prefix) => select.and("OR substr(workflow, 1, length(?)) = ?", prefix),
            None => select.and("OR workflow || '' = ?", scope),
        };
        scopes.iter().fold(select.push("AND (false"), within).push(")")
    }
}
