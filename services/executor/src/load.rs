//! Step 2 of the write path, and every read: cases and definitions, from the store or from memory.

use std::sync::Arc;

use casework_core::case::CaseRef;
use casework_core::definition::WorkflowDefinition;
use casework_core::refusal::Refusal;
use casework_core::view::WorkflowView;
use casework_service::Failure;
use casework_service::batch::Batcher;
use casework_service::definitions::{self, DefinitionCache};
use casework_service::trace::Span;
use jiff::Timestamp;
use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};

use crate::case::Case;
use crate::engine::{Engine, coalesced};
use crate::store::{self, CaseRow, Entry, FirstRequest, Stamp, Store};

/// On an exclusive store, a case that is here is exactly what the store holds: it is taken out before a commit, and
/// put in only by whoever has its turn. On a shared store it may be old, so it is only a guess that the revision guard
/// has yet to confirm.
pub type CaseCache = Cache<CaseRef, Arc<Case>, ByMemory>;

#[derive(Clone)]
pub struct ByMemory;

pub struct Loader {
    pub cases: Arc<CaseCache>,
    definitions: DefinitionCache<(Arc<str>, Arc<str>, u32)>,
    rows: Batcher<(CaseRef, Option<Stamp>), Option<CaseRow>>,
    current_versions: Batcher<(Arc<str>, Arc<str>), Option<u32>>,
    /// Each workflow's current version when it was last read, which is only a guess at what it is now.
    pub last_versions: Cache<(Arc<str>, Arc<str>), u32>,
    requests: Batcher<(Arc<str>, String), Option<FirstRequest>>,
}

impl Weighter<CaseRef, Arc<Case>> for ByMemory {
    /// Parsed JSON with its view takes a few times the room of its text. A closed case is seldom read after its first
    /// moments, so it is counted as large and few are kept.
    fn weight(&self, _: &CaseRef, case: &Arc<Case>) -> u64 {
        3 * case.bytes as u64 + if case.state.outcome.is_some() { 16 << 10 } else { 2 << 10 }
    }
}

impl Loader {
    pub fn new(store: &Arc<Store>, cache_mib: u32) -> Self {
        // One shard leaves the most room for a large case. Each commit puts its case in as a newcomer, and by default
        // those get so little room that a case would be gone before its next step.
        let options =
            OptionsBuilder::new().shards(1).hot_allocation(0.5).weight_capacity(u64::from(cache_mib) << 20).build();
        let options = options.expect("the capacity is given");
        Self {
            cases: Arc::new(Cache::with_options(options, ByMemory, Default::default(), Default::default())),
            definitions: definitions::cache(),
            rows: coalesced("load", store, |store, wanted| async move { store.cases(&wanted).await }),
            current_versions: coalesced("version", store, |store, wanted| async move {
                store.current_versions(&wanted).await
            }),
            last_versions: Cache::new(4096),
            requests: coalesced("request", store, |store, wanted| async move { store.requests(&wanted).await }),
        }
    }
}

impl Engine {
    /// The case as the store holds it now.
    pub async fn load(&self, name: &CaseRef) -> Result<Option<Arc<Case>>, Failure> {
        if !self.store.is_exclusive() {
            return self.load_in_turn(name).await;
        }
        if let Some(cached) = self.loader.cases.get(name) {
            return Ok(Some(cached));
        }
        // A read never waits for its turn. If a write has it, what is read may be old by the time that it could be kept.
        match self.lanes.try_turn(name) {
            Some(_turn) => self.load_in_turn(name).await,
            None => self.read(name, None).await,
        }
    }

    /// Like [`Self::load`], for whoever has the case's turn.
    pub async fn load_in_turn(&self, name: &CaseRef) -> Result<Option<Arc<Case>>, Failure> {
        let cached = self.loader.cases.get(name);
        if cached.is_some() && self.store.is_exclusive() {
            return Ok(cached);
        }
        let case = self.read(name, cached).await?;
        match &case {
            Some(case) => self.loader.cases.insert(name.clone(), case.clone()),
            None => drop(self.loader.cases.remove(name)),
        }
        Ok(case)
    }

    /// The case from memory if it passes this test there, and otherwise as the store holds it.
    pub async fn load_if_stale(
        &self,
        name: &CaseRef,
        is_recent: impl Fn(&Case) -> bool,
    ) -> Result<Option<Arc<Case>>, Failure> {
        match self.loader.cases.get(name).filter(|cached| is_recent(cached)) {
            Some(cached) => Ok(Some(cached)),
            None => self.load(name).await,
        }
    }

    pub async fn row(&self, name: &CaseRef) -> Result<Option<CaseRow>, Failure> {
        self.loader.rows.call((name.clone(), None), 0).await
    }

    async fn read(&self, name: &CaseRef, cached: Option<Arc<Case>>) -> Result<Option<Arc<Case>>, Failure> {
        let known = cached.as_ref().map(|it| (it.identity.key, it.revision.into(), store::micros(it.updated_at)));
        let Some(row) = self.loader.rows.call((name.clone(), known), 0).await? else { return Ok(None) };
        if known == Some((row.key, row.revision, row.updated_at)) {
            return Ok(cached);
        }
        let definition = self.definition(&name.tenant, &row.workflow.as_str().into(), row.version as u32).await?;
        Ok(Some(Arc::new(Case::from_row(&row, definition)?)))
    }

    /// The view of a case at a reference time, from the projector unless the last one still holds.
    pub async fn view(&self, case: &Case, now: Timestamp, span: &Span) -> Result<Arc<WorkflowView>, Failure> {
        let snapshot = case.snapshot(now);
        if let Some(view) = case.view_at(snapshot.reference_time) {
            return Ok(view);
        }
        let view = Arc::new(self.projector.project(&case.definition, case.name(), Some(&snapshot), span).await?);
        *case.view.lock() = Some((snapshot.reference_time, view.clone()));
        Ok(view)
    }

    pub async fn definition(
        &self,
        tenant: &Arc<str>,
        workflow: &Arc<str>,
        version: u32,
    ) -> Result<Arc<WorkflowDefinition>, Failure> {
        let compile = async {
            let missing = || Refusal::NotFound(format!("the workflow '{workflow}' has no version {version}"));
            let (text, semantics) = self.store.definition(tenant, workflow, version).await?.ok_or_else(missing)?;
            let compiled = tokio::task::spawn_blocking(move || definitions::compile(&text, semantics as u32)).await;
            Ok(compiled.map_err(|error| Failure::Internal(error.to_string()))??)
        };
        let key = (tenant.clone(), workflow.clone(), version);
        match self.loader.definitions.get(&key) {
            Some(known) => Ok(known),
            None => Box::pin(self.loader.definitions.get_or_insert_async(&key, compile)).await,
        }
    }

    pub async fn current_version(&self, tenant: &Arc<str>, workflow: &Arc<str>) -> Result<u32, Failure> {
        let name = (tenant.clone(), workflow.clone());
        let version = self.loader.current_versions.call(name.clone(), 0).await?.ok_or_else(|| no_workflow(workflow))?;
        self.loader.last_versions.insert(name, version);
        Ok(version)
    }

    /// The case id and the entry that a request with this digest made, if there was one.
    pub async fn earlier_request(&self, tenant: &Arc<str>, request: &str) -> Result<Option<(String, Entry)>, Failure> {
        let found = self.loader.requests.call((tenant.clone(), request.to_owned()), 0).await?;
        found.map(|(case_id, revision, text)| Ok((case_id, Entry::parse(revision, &text)?))).transpose()
    }
}

pub fn no_workflow(workflow: &str) -> Refusal {
    Refusal::NotFound(format!("there is no workflow '{workflow}'; publish it first"))
}
