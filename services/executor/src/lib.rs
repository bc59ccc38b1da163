//! The executor: the one write path, and the store behind it.
//!
//! Begin with [`pipeline`], which every command and fact goes through. `api` turns calls into those, `jobs`, `events`
//! and `scheduler` produce the facts, and `store` holds all the SQL.

mod api;
mod auth;
mod case;
mod engine;
mod events;
mod housekeeping;
mod ids;
mod jobs;
mod load;
mod pipeline;
mod replay;
mod scheduler;
mod settings;
mod signals;
mod store;

use std::sync::Arc;

use casework_checks::Checks;
use casework_projector::Projector;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

pub use self::api::SERVICES;
pub use self::auth::{Grant, new_api_key};
use self::engine::Engine;
pub use self::settings::ExecutorSettings;

/// A running executor.
pub struct Executor(Arc<Engine>);

impl Executor {
    /// Opens the store and starts the background work, which goes on until `stopping` is cancelled.
    pub async fn start(
        settings: &ExecutorSettings,
        projector: Box<dyn Projector>,
        checks: Box<dyn Checks>,
        stopping: CancellationToken,
    ) -> anyhow::Result<Self> {
        let engine = Arc::new(Engine::open(settings, projector, checks, stopping).await?);
        for agenda in store::Agenda::ALL {
            engine.in_background(scheduler::run(engine.clone(), agenda));
        }
        engine.in_background(housekeeping::measure_backlog(engine.clone()));
        engine.in_background(housekeeping::apply_retention(engine.clone()));
        if !engine.store.is_exclusive() {
            engine.in_background(housekeeping::keep_clock_set(engine.clone()));
            engine.in_background(housekeeping::keep_plans_fit(engine.clone()));
            engine.in_background(signals::send_to_replicas(engine.clone()));
            engine.in_background(signals::hear_replicas(engine.clone()));
        }
        Ok(Self(engine))
    }

    /// The public gRPC services.
    pub fn routes(&self) -> Routes {
        api::routes(&self.0)
    }

    /// Gives the writes whose callers have left a moment to finish, and closes the store.
    pub async fn finish(self) {
        self.0.stopping.cancel();
        self.0.tasks.close();
        if tokio::time::timeout(std::time::Duration::from_secs(4), self.0.tasks.wait()).await.is_err() {
            tracing::warn!("stopping with writes unfinished, none of which was acknowledged");
        }
        self.0.store.close().await;
    }
}
