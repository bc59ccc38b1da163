//! Calls between Casework's own services: finding the replicas, spreading calls over them, and the shared secret.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::batch::Batcher;
use crate::server::Exposure;
use crate::settings::PeerSettings;
use crate::trace::Span;
use crate::{Failure, client, gather};

/// How often host names are looked up again.
const REFRESH: Duration = Duration::from_secs(5);

/// How often a replica that has failed is asked for its health, and how long it has to answer.
const PROBE: Duration = Duration::from_secs(1);

const ATTEMPTS: usize = 3;

/// How long a replica has for work that waits for nothing else.
pub const DEADLINE: Duration = Duration::from_secs(2);

const BATCHES_IN_FLIGHT: usize = 2;

pub type PeerChannel = InterceptedService<Channel, ShowToken>;

/// The replicas of one service. Each address that its host names resolve to is one replica, so a headless Kubernetes
/// Service is followed as its pods come and go.
pub struct Replicas {
    service: &'static str,
    token: ShowToken,
    known: Mutex<BTreeMap<SocketAddr, Replica>>,
}

struct Replica {
    channel: Channel,
    failed_at: Option<Instant>,
}

#[derive(Clone)]
pub struct ShowToken(Option<MetadataValue<Ascii>>);

/// Refuses calls that lack the service token, if one is set.
#[derive(Clone)]
pub struct RequireToken(Option<[u8; 32]>);

impl Replicas {
    pub async fn follow(service: &'static str, urls: &[String], settings: &PeerSettings) -> anyhow::Result<Arc<Self>> {
        let endpoints = urls
            .iter()
            .map(|url| client::endpoint(url, settings.tls_ca.as_deref()))
            .collect::<anyhow::Result<Vec<_>>>()?;
        let token = settings.service_token.as_ref().map(|token| format!("Bearer {token}").parse()).transpose()?;
        let replicas = Arc::new(Self { service, token: ShowToken(token), known: Mutex::default() });
        replicas.refresh(&endpoints, settings).await;
        let (following, settings) = (Arc::downgrade(&replicas), settings.clone());
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(REFRESH).await;
                let Some(replicas) = Weak::upgrade(&following) else { return };
                replicas.refresh(&endpoints, &settings).await;
            }
        });
        let probing = Arc::downgrade(&replicas);
        tokio::spawn(async move {
            while let Some(replicas) = Weak::upgrade(&probing) {
                tokio::join!(replicas.probe_failed(), tokio::time::sleep(PROBE));
            }
        });
        Ok(replicas)
    }

    /// Makes a call that is safe to repeat. A replica that is down, or slower than the deadline, is left for another.
    pub async fn call<Reply, Called>(
        &self,
        deadline: Duration,
        call: impl Fn(PeerChannel) -> Called,
    ) -> Result<Reply, Failure>
    where
        Called: Future<Output = Result<tonic::Response<Reply>, Status>>,
    {
        let mut trouble = "no replica is known".to_owned();
        for _ in 0..ATTEMPTS {
            let Some((address, channel)) = self.pick() else { break };
            trouble = match tokio::time::timeout(deadline, call(InterceptedService::new(channel, self.token.clone())))
                .await
            {
                Ok(Ok(reply)) => return Ok(reply.into_inner()),
                // The replica is well, and says that the call itself can't succeed.
                Ok(Err(status)) if status.code() == Code::FailedPrecondition => {
                    return Err(Failure::Unavailable(status.message().into()));
                }
                Ok(Err(status)) => status.message().to_owned(),
                Err(_) => format!("no reply within {deadline:?}"),
            };
            tracing::warn!(service = self.service, %address, trouble, "a replica failed");
            self.known.lock().entry(address).and_modify(|replica| replica.failed_at = Some(Instant::now()));
        }
        Err(Failure::Unavailable(format!("the {} is unavailable: {trouble}", self.service)))
    }

    /// Lets concurrent items share a call that gives a result for each.
    pub fn batched<Item, Output, Called>(
        self: &Arc<Self>,
        name: &'static str,
        call: impl Fn(PeerChannel, Request<Vec<Item>>) -> Called + Copy + Send + Sync + 'static,
    ) -> Batcher<(Item, Span), Output>
    where
        Item: Clone + Send + Sync + 'static,
        Output: Send + 'static,
        Called: Future<Output = Result<tonic::Response<Vec<Output>>, Status>> + Send,
    {
        let replicas = self.clone();
        Batcher::spawn(name, BATCHES_IN_FLIGHT, move |batch| {
            let (replicas, (items, spans)): (_, (Vec<Item>, Vec<Span>)) = (replicas.clone(), batch.into_iter().unzip());
            async move {
                let span = Span::batch(name, &spans);
                let results = replicas.call(DEADLINE, |channel| call(channel, span.request(items.clone()))).await?;
                Ok(results.into_iter().map(Ok).collect())
            }
        })
    }

    /// A replica that has failed is passed over until it says that it is well, so no caller's time goes on finding out.
    async fn probe_failed(&self) {
        let probe = async |address: SocketAddr, channel: Channel| {
            let mut health = HealthClient::new(channel);
            let reply = tokio::time::timeout(PROBE, health.check(HealthCheckRequest::default())).await;
            if matches!(reply, Ok(Ok(reply)) if reply.get_ref().status() == ServingStatus::Serving) {
                self.known.lock().entry(address).and_modify(|replica| replica.failed_at = None);
            }
        };
        let probes: Vec<_> = (self.known.lock().iter())
            .filter(|(_, replica)| replica.failed_at.is_some())
            .map(|(address, replica)| probe(*address, replica.channel.clone()))
            .collect();
        futures::future::join_all(probes).await;
    }

    /// Any replica that is well, or else the one that failed longest ago.
    fn pick(&self) -> Option<(SocketAddr, Channel)> {
        let known = self.known.lock();
        let rank = |replica: &Replica| (replica.failed_at, fastrand::u32(..));
        known
            .iter()
            .min_by_key(|(_, replica)| rank(replica))
            .map(|(address, replica)| (*address, replica.channel.clone()))
    }

    async fn refresh(&self, endpoints: &[Endpoint], settings: &PeerSettings) {
        let mut found = BTreeSet::new();
        for endpoint in endpoints {
            match self.look_up(endpoint.uri(), settings).await {
                Ok(addresses) => found.extend(addresses),
                // The replicas that are known may well outlive a failure of DNS.
                Err(error) => {
                    return tracing::warn!(service = self.service, url = %endpoint.uri(), %error, "cannot find replicas");
                }
            }
        }
        self.known.lock().retain(|address, _| found.contains(address));
    }

    async fn look_up(&self, url: &http::Uri, settings: &PeerSettings) -> anyhow::Result<Vec<SocketAddr>> {
        let (scheme, host) = (url.scheme_str().unwrap_or("http"), url.host().unwrap_or_default());
        let port = url.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
        let addresses: Vec<_> = tokio::net::lookup_host(format!("{host}:{port}")).await?.collect();
        for address in &addresses {
            if !self.known.lock().contains_key(address) {
                let endpoint = client::endpoint(&format!("{scheme}://{address}"), None)?.origin(url.clone());
                let channel = gather::channel(&client::with_tls(endpoint, url, settings.tls_ca.as_deref())?, *address);
                self.known.lock().insert(*address, Replica { channel, failed_at: None });
            }
        }
        Ok(addresses)
    }
}

impl Interceptor for ShowToken {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(token) = &self.0 {
            request.metadata_mut().insert("authorization", token.clone());
        }
        Ok(request)
    }
}

impl PeerSettings {
    pub fn require_token(&self) -> RequireToken {
        RequireToken(self.service_token.as_ref().map(|token| Sha256::digest(format!("Bearer {token}")).into()))
    }

    pub fn exposure(&self) -> Exposure {
        let remedy = "Set CASEWORK_SERVICE_TOKEN to one secret here and on the executor";
        self.service_token.as_ref().map_or(Exposure::Open { remedy }, |_| Exposure::Authenticated)
    }
}

impl Interceptor for RequireToken {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        // Digests are compared, so the time that this takes says nothing about the secret.
        let shown =
            || request.metadata().get("authorization").map(|value| <[u8; 32]>::from(Sha256::digest(value.as_bytes())));
        if self.0.is_some() && shown() != self.0 {
            return Err(Status::unauthenticated("the service token is missing or wrong; see CASEWORK_SERVICE_TOKEN"));
        }
        Ok(request)
    }
}
