//! What is costly to work out about a definition, done off the async threads and kept by its digest.

use std::sync::Arc;

use casework_core::definition::WorkflowDefinition;
use casework_core::explore::{Exploration, ExploreLimits, explore};
use casework_core::validate::{DefinitionLimits, Problem, validate};
use casework_proto as pb;
use http::StatusCode;
use maud::Markup;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use super::trouble::Trouble;
use crate::graph::{self, Layout, Marks};

const DEFINITIONS_KEPT: usize = 32;

pub struct Picture {
    pub definition: WorkflowDefinition,
    pub problems: Vec<Problem>,
    layout: Layout,
}

#[derive(Default)]
pub struct Pictures {
    laid_out: Memo<Picture>,
    explored: Memo<Exploration>,
}

/// It works on one definition at a time, so that pages can't take every core.
struct Memo<T> {
    known: Arc<Cache<String, Arc<T>>>,
    turn: Arc<Semaphore>,
}

impl Picture {
    pub fn draw(&self, marks: &Marks) -> Markup {
        graph::draw(&self.definition, &self.layout, marks, None)
    }
}

impl Pictures {
    pub async fn of(&self, workflow: &pb::GetWorkflowResponse) -> Result<Arc<Picture>, Trouble> {
        let digest = workflow.workflow.as_ref().map_or("", |version| &version.digest);
        let text = workflow.definition.clone().unwrap_or_default().text;
        let lay_out = move || {
            let validation = validate(&text, &DefinitionLimits::UNLIMITED);
            let definition = validation.definition?;
            Some(Picture { layout: Layout::of(&definition), definition, problems: validation.problems })
        };
        let unreadable = || Trouble::new(StatusCode::INTERNAL_SERVER_ERROR, "this gateway can't read the definition");
        self.laid_out.get(digest, lay_out).await.ok_or_else(unreadable)
    }

    pub async fn exploration(&self, picture: &Arc<Picture>) -> Option<Arc<Exploration>> {
        let subject = picture.clone();
        let search = move || {
            let mut exploration = explore(&subject.definition, &ExploreLimits::default());
            // Each scenario holds the whole workflow, and none is shown.
            exploration.findings.iter_mut().for_each(|finding| finding.scenario = None);
            Some(exploration)
        };
        self.explored.get(picture.definition.digest(), search).await
    }
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { known: Arc::new(Cache::new(DEFINITIONS_KEPT)), turn: Arc::new(Semaphore::new(1)) }
    }
}

impl<T: Send + Sync + 'static> Memo<T> {
    /// Work that has begun is finished and kept even if the caller stops waiting.
    async fn get(&self, digest: &str, work: impl FnOnce() -> Option<T> + Send + 'static) -> Option<Arc<T>> {
        if let Some(known) = self.known.get(digest) {
            return Some(known);
        }
        let (turn, known, digest) =
            (self.turn.clone().acquire_owned().await.ok()?, self.known.clone(), digest.to_owned());
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            known.get_or_insert_with(&digest, || work().map(Arc::new).ok_or(())).ok()
        });
        working.await.ok()?
    }
}
