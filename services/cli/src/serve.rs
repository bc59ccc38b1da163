//! The commands that serve: everything in one process, or one service.

mod demo;
mod key;

use std::path::PathBuf;
use std::time::Duration;

use casework_checks::{HookSettings, Hooks};
use casework_executor::{Executor, ExecutorSettings};
use casework_gateway::GatewaySettings;
use casework_proto::GetCallerRequest;
use casework_proto::identity_service_client::IdentityServiceClient;
use casework_service::client::{self, Connection};
use casework_service::peers::Replicas;
use casework_service::server::{Exposure, Server, without_fallback};
use casework_service::settings::{ListenSettings, PeerSettings};
use casework_service::telemetry::Telemetry;

pub use self::key::Key;
use crate::terminal::{self, Text};

/// Clients look for a server on the first of these, which `dev` and the executor share.
const EXECUTOR_PORT: u16 = 7470;
const PROJECTOR_PORT: u16 = 7471;
const CHECKS_PORT: u16 = 7472;
const GATEWAY_PORT: u16 = 7480;

#[derive(clap::Args)]
pub struct Dev {
    /// Publish the example workflows, start cases of them, and work their jobs
    #[arg(long, conflicts_with = "auth")]
    demo: bool,
    /// Trust this PEM certificate authority, beside the system's, when calling a hook
    #[arg(long, env = "CASEWORK_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    #[command(flatten)]
    listen: ListenSettings,
    #[command(flatten)]
    executor: Box<ExecutorSettings>,
    #[command(flatten)]
    hooks: HookSettings,
    #[command(flatten)]
    gateway: Box<GatewaySettings>,
}

#[derive(clap::Subcommand)]
pub enum Serve {
    /// Says where cases are and what they owe. Stateless; port 7471
    Projector {
        #[command(flatten)]
        listen: ListenSettings,
        #[command(flatten)]
        peers: PeerSettings,
    },
    /// Refuses bad commands, and calls the application's hooks. Stateless; port 7472
    Checks {
        #[command(flatten)]
        listen: ListenSettings,
        #[command(flatten)]
        peers: PeerSettings,
        #[command(flatten)]
        hooks: HookSettings,
    },
    /// Serves the public gRPC API, and owns the store; port 7470
    Executor {
        /// The projector's URLs. Each address that a host name has is one replica
        #[arg(
            long,
            env = "CASEWORK_PROJECTOR",
            default_value = "http://127.0.0.1:7471",
            value_delimiter = ',',
            value_name = "URL"
        )]
        projector: Vec<String>,
        /// The checks service's URLs, likewise
        #[arg(
            long,
            env = "CASEWORK_CHECKS",
            default_value = "http://127.0.0.1:7472",
            value_delimiter = ',',
            value_name = "URL"
        )]
        checks: Vec<String>,
        #[command(flatten)]
        listen: ListenSettings,
        #[command(flatten)]
        peers: PeerSettings,
        #[command(flatten)]
        executor: Box<ExecutorSettings>,
    },
    /// Serves REST, MCP, gRPC-Web and the console, as a client of the executor; port 7480
    Gateway {
        /// The executor's URL
        #[arg(long, env = "CASEWORK_EXECUTOR", default_value = "http://127.0.0.1:7470", value_name = "URL")]
        executor: String,
        /// Trust this PEM certificate authority, beside the system's, when calling the executor
        #[arg(long, env = "CASEWORK_TLS_CA", value_name = "FILE")]
        tls_ca: Option<PathBuf>,
        #[command(flatten)]
        listen: ListenSettings,
        #[command(flatten)]
        gateway: Box<GatewaySettings>,
    },
}

impl Dev {
    /// SQLite commits on a thread of its own, for which a core is left free.
    pub fn threads(&self) -> Option<usize> {
        let cores = std::thread::available_parallelism().ok()?.get();
        self.executor.database.as_ref().is_none_or(|url| url.starts_with("sqlite")).then(|| (cores - 1).max(1))
    }

    pub async fn run(self) -> anyhow::Result<()> {
        with_telemetry("casework", self.serve()).await
    }

    async fn serve(self) -> anyhow::Result<()> {
        let server = Server::bind(&self.listen, EXECUTOR_PORT, self.executor.exposure())?;
        let hooks = Hooks::load(&self.hooks, &PeerSettings { service_token: None, tls_ca: self.tls_ca })?;
        let (projector, checks) = (Box::new(casework_projector::Direct), Box::new(casework_checks::Direct { hooks }));
        let executor = Executor::start(&self.executor, projector, checks, server.stopping()).await?;
        let connection = client::in_process(executor.routes());
        let app = casework_gateway::router(connection.clone(), &self.gateway, server.stopping()).await?;
        let next_steps =
            if self.demo { demo::run(&connection, &server.url(), server.stopping()).await? } else { Text::lines([]) };
        let serving =
            Text::from(format!("Casework is serving gRPC, REST, MCP and the console at {}", server.url())).bold();
        terminal::print(Text::blocks([
            Text::lines([serving, Text::from(format!("Store: {}", self.executor.store_name()?)).dim()]),
            next_steps,
        ]));
        let served = server.run(app, casework_gateway::SERVICES).await;
        executor.finish().await;
        served
    }
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        let name = match self {
            Self::Projector { .. } => "casework-projector",
            Self::Checks { .. } => "casework-checks",
            Self::Executor { .. } => "casework-executor",
            Self::Gateway { .. } => "casework-gateway",
        };
        with_telemetry(name, self.serve()).await
    }

    async fn serve(self) -> anyhow::Result<()> {
        match self {
            Self::Projector { listen, peers } => {
                let app = without_fallback(casework_projector::routes(peers.require_token()));
                Server::bind(&listen, PROJECTOR_PORT, peers.exposure())?.run(app, casework_projector::SERVICES).await
            }
            Self::Checks { listen, peers, hooks } => {
                let checks = casework_checks::Direct { hooks: Hooks::load(&hooks, &peers)? };
                let app = without_fallback(casework_checks::routes(checks, peers.require_token()));
                Server::bind(&listen, CHECKS_PORT, peers.exposure())?.run(app, casework_checks::SERVICES).await
            }
            Self::Executor { projector, checks, listen, peers, executor } => {
                let server = Server::bind(&listen, EXECUTOR_PORT, executor.exposure())?;
                let projector =
                    casework_projector::Remote::new(Replicas::follow("projector", &projector, &peers).await?);
                let checks = casework_checks::Remote::new(Replicas::follow("checks service", &checks, &peers).await?);
                let executor =
                    Executor::start(&executor, Box::new(projector), Box::new(checks), server.stopping()).await?;
                let served = server.run(without_fallback(executor.routes()), casework_executor::SERVICES).await;
                executor.finish().await;
                served
            }
            Self::Gateway { executor, tls_ca, listen, gateway } => {
                let connection = client::connect(&executor, tls_ca.as_deref())?;
                let server = Server::bind(&listen, GATEWAY_PORT, exposure_through(&connection).await?)?;
                let app = casework_gateway::router(connection, &gateway, server.stopping()).await?;
                server.run(app, casework_gateway::SERVICES).await
            }
        }
    }
}

async fn with_telemetry(service: &'static str, serve: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let telemetry = Telemetry::start(service)?;
    let served = serve.await;
    telemetry.flush().await;
    served
}

/// The gateway authenticates nobody, so it is exactly as open as its executor. It waits for the executor to say which.
async fn exposure_through(executor: &Connection) -> anyhow::Result<Exposure> {
    const PATIENCE: Duration = Duration::from_secs(120);
    let asked = async {
        loop {
            match IdentityServiceClient::new(executor.clone()).get_caller(GetCallerRequest {}).await {
                Ok(_) => return Exposure::Open { remedy: "Give the executor an --auth file" },
                Err(status) if status.code() == tonic::Code::Unauthenticated => return Exposure::Authenticated,
                Err(status) => tracing::warn!(error = status.message(), "waiting for the executor"),
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    tokio::time::timeout(PATIENCE, asked)
        .await
        .map_err(|_| anyhow::anyhow!("the executor did not answer within {PATIENCE:?}; check --executor"))
}
