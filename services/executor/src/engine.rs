//! The parts that every call and every background task shares. Nothing here matters after a restart.

use std::sync::Arc;

use casework_checks::Checks;
use casework_core::decide::CaseLimits;
use casework_projector::Projector;
use casework_service::Failure;
use casework_service::batch::Batcher;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::auth::Authenticator;
use crate::events::Events;
use crate::jobs::Dispatch;
use crate::load::Loader;
use crate::pipeline::{Committer, Guesses, Lanes};
use crate::scheduler::Alarms;
use crate::settings::ExecutorSettings;
use crate::signals::Signals;
use crate::store::{Store, StoreError};

pub struct Engine {
    pub settings: ExecutorSettings,
    pub limits: CaseLimits,
    pub store: Arc<Store>,
    pub auth: Authenticator,
    pub projector: Box<dyn Projector>,
    pub checks: Box<dyn Checks>,
    pub loader: Loader,
    pub guesses: Guesses,
    pub lanes: Arc<Lanes>,
    pub committer: Committer,
    pub events: Events,
    pub dispatch: Arc<Dispatch>,
    pub signals: Arc<Signals>,
    pub alarms: Arc<Alarms>,
    /// Writes run here, apart from their callers, so that a caller who hangs up never leaves one half done.
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}

impl Engine {
    pub async fn open(
        settings: &ExecutorSettings,
        projector: Box<dyn Projector>,
        checks: Box<dyn Checks>,
        stopping: CancellationToken,
    ) -> anyhow::Result<Self> {
        let store = Arc::new(Store::open(&settings.location()?, settings.database_connections).await?);
        let loader = Loader::new(&store, settings.cache_mib);
        let (dispatch, alarms) = (Arc::new(Dispatch::new(store.clone())), Arc::<Alarms>::default());
        let signals = Arc::new(Signals::new(!store.is_exclusive()));
        Ok(Self {
            settings: settings.clone(),
            limits: settings.case_limits(),
            auth: Authenticator::load(settings.auth.as_deref(), &store.signing_key)?,
            projector,
            checks,
            committer: Committer::new(
                store.clone(),
                loader.cases.clone(),
                dispatch.clone(),
                signals.clone(),
                alarms.clone(),
            ),
            loader,
            guesses: Guesses::default(),
            lanes: Arc::default(),
            events: Events::new(&store),
            dispatch,
            signals,
            alarms,
            store,
            tasks: TaskTracker::new(),
            stopping,
        })
    }

    /// Runs work that may be dropped at any point when the service stops.
    pub fn in_background(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Runs a write to its end even if its caller goes away.
    pub async fn to_the_end<T: Send + 'static>(
        &self,
        write: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        self.tasks.spawn(write).await.unwrap_or_else(|_| Err(Failure::OutcomeUnknown("the write was cut off".into())))
    }
}

/// Coalesces concurrent uses of a store method that takes many items and gives a result for each.
pub fn coalesced<Item, Output, Done>(
    name: &'static str,
    store: &Arc<Store>,
    method: impl Fn(Arc<Store>, Vec<Item>) -> Done + Send + 'static,
) -> Batcher<Item, Output>
where
    Item: Send + 'static,
    Output: Send + 'static,
    Done: Future<Output = Result<Vec<Output>, StoreError>> + Send + 'static,
{
    let store = store.clone();
    Batcher::spawn(name, 2, move |items| {
        let done = method(store.clone(), items);
        async { Ok(done.await?.into_iter().map(Ok).collect()) }
    })
}
