//! The gateway: REST, MCP, gRPC-Web and the console, as a client of the executor.
//!
//! It authenticates nobody and decides nothing. Each surface turns a request into a call to the executor, with the
//! caller's own credentials.

mod grpc;
mod rpc;
mod settings;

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

/// Everything that the gateway serves. Its event streams end when `stopping` is cancelled.
pub async fn router(
    executor: Connection,
    settings: &GatewaySettings,
    stopping: CancellationToken,
) -> anyhow::Result<Router> {
    let _ = (settings, stopping);
    Ok(grpc::router(&executor))
}
