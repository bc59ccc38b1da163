//! Serves gRPC and HTTP on one port, with health, reflection and an orderly shutdown.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use axum::Router;
use axum::routing::get;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use http::StatusCode;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::ServingStatus;

use crate::gather::Gathering;
use crate::settings::ListenSettings;
use crate::{local_only, metrics};

/// How long calls in flight get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(20);

/// Calls in flight on one connection. Long polls and waits each hold one.
const MAX_STREAMS: u32 = 4096;

/// Whether a service asks its callers who they are.
#[derive(Debug, Clone, Copy)]
pub enum Exposure {
    Authenticated,
    /// It may listen on loopback only. The text says how to set authentication up.
    Open {
        remedy: &'static str,
    },
}

/// A bound port that is not yet serving.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    settings: ListenSettings,
    exposure: Exposure,
    stopping: CancellationToken,
}

impl Server {
    pub fn bind(settings: &ListenSettings, default_port: u16, exposure: Exposure) -> anyhow::Result<Self> {
        let listen = settings.listen.clone().unwrap_or_else(|| format!("127.0.0.1:{default_port}"));
        let addresses = resolve(&listen, "--listen")?;
        if let Exposure::Open { remedy } = exposure
            && !addresses.iter().all(|address| address.ip().is_loopback())
        {
            bail!("refusing to listen on {listen} with no authentication. {remedy}, or listen on 127.0.0.1");
        }
        let listener = bind(&addresses, "--listen")?;
        let address = listener.local_addr()?;
        Ok(Self { listener, address, settings: settings.clone(), exposure, stopping: CancellationToken::new() })
    }

    /// Where a client on this machine reaches the server.
    pub fn url(&self) -> String {
        let scheme = if self.settings.tls_cert.is_some() { "https" } else { "http" };
        match self.address {
            any if any.ip().is_unspecified() => format!("{scheme}://localhost:{}", any.port()),
            address => format!("{scheme}://{address}"),
        }
    }

    /// Cancelled once the service is stopping: long polls and streams should return, and background work should end.
    pub fn stopping(&self) -> CancellationToken {
        self.stopping.clone()
    }

    /// Serves until SIGTERM or Ctrl-C. `services` names the gRPC services in `app`, for health and reflection.
    pub async fn run(self, app: Router, services: &[&'static str]) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (reporter, health) = tonic_health::server::health_reporter();
        let report = async |status| {
            for service in services.iter().chain([&""]) {
                reporter.set_service_status(service, status).await;
            }
        };
        report(ServingStatus::Serving).await;
        let ready = Arc::new(AtomicBool::new(true));
        let probes = probes(ready.clone()).merge(without_fallback(Routes::new(health)));
        let scrape = Router::new().route("/metrics", get(async || metrics::prometheus_text()));

        if let Some(listen) = &self.settings.admin_listen {
            let admin = axum_server::from_tcp(bind(&resolve(listen, "--admin-listen")?, "--admin-listen")?)?;
            tokio::spawn(admin.serve(probes.clone().merge(scrape.clone()).into_make_service()));
        }
        let mut app = app.merge(probes).merge(reflection(services)?);
        if self.address.ip().is_loopback() {
            app = app.merge(scrape);
        }
        if let Exposure::Open { .. } = self.exposure {
            app = Router::new().fallback_service(app).layer(axum::middleware::from_fn(local_only::guard));
        }

        let handle = axum_server::Handle::new();
        let shut_down = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            tracing::info!("stopping");
            ready.store(false, Ordering::Relaxed);
            report(ServingStatus::NotServing).await;
            tokio::time::sleep(self.settings.drain_delay).await;
            self.stopping.cancel();
            handle.graceful_shutdown(Some(GRACE));
            std::future::pending().await
        };
        tracing::info!(url = self.url(), "listening");
        let server = axum_server::from_tcp(self.listener.try_clone()?)?.handle(handle.clone());
        tokio::select! {
            served = serve(server, app, &self.settings) => served,
            never = shut_down => never,
        }
    }
}

/// gRPC services as a router that can be merged with others.
pub fn without_fallback(routes: Routes) -> Router {
    routes.into_axum_router().reset_fallback()
}

async fn serve(
    mut server: axum_server::Server<SocketAddr>,
    app: Router,
    settings: &ListenSettings,
) -> anyhow::Result<()> {
    // Pings find the workers that vanished without closing their connections, so that no job is leased to one for long.
    let mut http2 = server.http_builder().http2();
    http2.timer(hyper_util::rt::TokioTimer::new()).keep_alive_interval(Duration::from_secs(20));
    http2.max_concurrent_streams(MAX_STREAMS).max_header_list_size(64 << 10);
    let (app, gathering) = (app.into_make_service(), Gathering::default());
    match settings.tls_cert.as_ref().zip(settings.tls_key.as_ref()) {
        None => server.acceptor(gathering.clone()).serve(app).await?,
        Some((cert, key)) => {
            let unreadable =
                || format!("cannot load the certificate {} with the key {}", cert.display(), key.display());
            let tls = RustlsConfig::from_pem_file(cert, key).await.with_context(unreadable)?;
            server.acceptor(RustlsAcceptor::new(tls).acceptor(gathering.clone())).serve(app).await?;
        }
    }
    // The last replies may still be on their way out.
    gathering.0.close();
    tokio::time::timeout(Duration::from_secs(2), gathering.0.wait()).await.ok();
    Ok(())
}

fn resolve(address: &str, flag: &str) -> anyhow::Result<Vec<SocketAddr>> {
    Ok(address
        .to_socket_addrs()
        .with_context(|| format!("cannot listen on {address}; give {flag} a HOST:PORT"))?
        .collect())
}

fn bind(addresses: &[SocketAddr], flag: &str) -> anyhow::Result<TcpListener> {
    let named = || addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
    let listener = TcpListener::bind(addresses)
        .with_context(|| format!("cannot listen on {}; choose another address with {flag}", named()))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Readiness says only that the service is up and not stopping. If it followed the database too, an outage would take
/// every replica out of its Service, and callers would get refused connections in place of a clear error.
fn probes(ready: Arc<AtomicBool>) -> Router {
    let readiness = async move || match ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
    };
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness))
}

fn reflection(services: &[&'static str]) -> anyhow::Result<Router> {
    let builder = || {
        let described = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(casework_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        services
            .iter()
            .chain([&"grpc.health.v1.Health"])
            .fold(described, |builder, name| builder.with_service_name(*name))
    };
    Ok(without_fallback(Routes::new(builder().build_v1()?).add_service(builder().build_v1alpha()?)))
}
