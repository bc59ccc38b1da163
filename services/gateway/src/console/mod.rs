//! The web console. Each page calls the executor as the person who is signed in, and shows what comes back.

mod case;
mod cases;
mod cookie;
mod form;
mod guard;
mod inbox;
mod links;
mod markdown;
mod oidc;
mod page;
mod parts;
mod pictures;
mod posted;
mod settings;
mod sign_in;
mod task;
mod trouble;
mod visitor;
mod workflow;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use axum::{Router, middleware};
use casework_service::client::Connection;
use tokio_util::sync::CancellationToken;

pub use self::settings::ConsoleSettings;
pub use self::trouble::Trouble;
use crate::GatewaySettings;

struct Console {
    executor: Connection,
    public_url: Option<String>,
    trace_url: Option<String>,
    provider: Option<oidc::Provider>,
    pictures: pictures::Pictures,
    stopping: CancellationToken,
}

/// A form posts to the address of its own page, so that a refusal can show that page again.
pub fn router(executor: Connection, settings: &GatewaySettings, stopping: CancellationToken) -> anyhow::Result<Router> {
    let console = Arc::new(Console {
        executor,
        public_url: settings.public_url.clone(),
        trace_url: settings.console.trace_url.clone(),
        provider: oidc::Provider::new(&settings.console, settings.public_url.as_deref())?,
        pictures: pictures::Pictures::default(),
        stopping,
    });
    let pages = Router::new()
        .route("/", get(inbox::show))
        .route("/tasks/{id}", get(task::show).post(task::act))
        .route("/cases", get(cases::search))
        .route("/cases/{id}", get(case::show).post(case::act))
        .route("/cases/{id}/revisions", get(case::follow))
        .route("/workflows", get(workflow::list))
        .route("/workflows/{id}", get(workflow::show))
        .route("/workflows/{id}/start", get(workflow::start_form).post(workflow::start))
        .route("/sign-in", get(sign_in::show).post(sign_in::with_key))
        .route("/sign-in/oidc", get(oidc::begin))
        .route(oidc::CALLBACK, get(oidc::finish))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/view-as", post(sign_in::view_as))
        .route("/assets/{name}", get(page::asset));
    let guarded = pages.route_layer(middleware::from_fn_with_state(console.clone(), guard::around));
    Ok(guarded.layer(DefaultBodyLimit::max(settings.max_body_bytes)).with_state(console))
}
