//! The gateway: REST, MCP, gRPC-Web and the console, as a client of the executor.
//!
//! It authenticates nobody and decides nothing. Each surface turns a request into a call to the executor, with the
//! caller's own credentials.

mod body;
mod console;
mod cors;
pub mod graph;
mod grpc;
mod mcp;
mod problem;
mod rest;
mod rpc;
mod schema;
mod settings;
#[cfg(test)]
mod tests;

use axum::Router;
use casework_proto as pb;
use casework_service::client::Connection;
use tokio_util::sync::CancellationToken;

pub use self::settings::GatewaySettings;

/// The gRPC services that the gateway passes through.
pub const SERVICES: &[&str] = &[
    pb::workflow_service_server::SERVICE_NAME,
    pb::case_service_server::SERVICE_NAME,
    pb::task_service_server::SERVICE_NAME,
    pb::proposal_service_server::SERVICE_NAME,
    pb::job_service_server::SERVICE_NAME,
    pb::event_service_server::SERVICE_NAME,
    pb::identity_service_server::SERVICE_NAME,
];

/// What REST and MCP need to serve a request.
#[derive(Clone)]
struct Gateway {
    executor: Connection,
    max_body_bytes: usize,
    stopping: CancellationToken,
}

/// Everything that the gateway serves. Its event streams end when `stopping` is cancelled.
pub async fn router(
    executor: Connection,
    settings: &GatewaySettings,
    stopping: CancellationToken,
) -> anyhow::Result<Router> {
    let console = console::router(executor.clone(), settings, stopping.clone())?;
    let gateway = Gateway { executor: executor.clone(), max_body_bytes: settings.max_body_bytes, stopping };
    let mut api = rest::router(gateway.clone(), settings.public_url.as_deref())?
        .merge(mcp::router(gateway))
        .method_not_allowed_fallback(rest::wrong_verb)
        .merge(grpc::router(&executor))
        .fallback(rest::no_route);
    if !settings.cors_origins.is_empty() {
        api = api.layer(cors::layer(&settings.cors_origins)?);
    }
    // The console stays outside the CORS layer, since no other origin may read its pages.
    Ok(api.merge(console))
}
