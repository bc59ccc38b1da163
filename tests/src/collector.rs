//! Receives OTLP over gRPC, as a collector would.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::{Setup, eventually};

#[derive(Clone)]
pub struct Collector {
    url: String,
    received: Arc<Mutex<Received>>,
}

#[derive(Default)]
struct Received {
    spans: Vec<Span>,
    metrics: BTreeSet<String>,
    everything: String,
}

/// Ids are in hex, as in a `traceparent`.
#[derive(Debug, Clone)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub links: Vec<String>,
    /// Those that are text.
    pub attributes: BTreeMap<String, String>,
    pub is_error: bool,
    /// In nanoseconds since 1970.
    pub time: std::ops::Range<u64>,
}

/// Serves on a free port for as long as the test's runtime lasts, and returns the URL.
pub(crate) fn serve(routes: Routes) -> String {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    tokio::spawn(Server::builder().add_routes(routes).serve_with_incoming(incoming));
    url
}

impl Collector {
    pub fn start() -> Self {
        let collector = Self { url: String::new(), received: Arc::default() };
        let routes = Routes::new(TraceServiceServer::new(collector.clone()));
        Self { url: serve(routes.add_service(MetricsServiceServer::new(collector.clone()))), ..collector }
    }

    /// Has every process export here, at this interval.
    pub fn hear(&self, setup: Setup, milliseconds: u32) -> Setup {
        setup
            .with("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url)
            .with("OTEL_BSP_SCHEDULE_DELAY", milliseconds)
            .with("OTEL_METRIC_EXPORT_INTERVAL", milliseconds)
    }

    pub fn spans(&self) -> Vec<Span> {
        self.received.lock().unwrap().spans.clone()
    }

    /// Waits for a span.
    pub async fn span(&self, what: &str, is_it: impl Fn(&Span) -> bool) -> Span {
        eventually(&format!("the span {what}"), async || self.spans().into_iter().find(&is_it)).await
    }

    pub fn has_metric(&self, name: &str) -> bool {
        self.received.lock().unwrap().metrics.contains(name)
    }

    /// Whether the text is in any field of anything that has arrived.
    pub fn mentions(&self, text: &str) -> bool {
        self.received.lock().unwrap().everything.contains(text)
    }
}

fn texts(attributes: Vec<KeyValue>) -> BTreeMap<String, String> {
    let text = |attribute: KeyValue| match attribute.value?.value? {
        any_value::Value::StringValue(text) => Some((attribute.key, text)),
        _ => None,
    };
    attributes.into_iter().filter_map(text).collect()
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let mut received = self.received.lock().unwrap();
        received.everything += &format!("{request:?}");
        for from in request.into_inner().resource_spans {
            let service =
                texts(from.resource.unwrap_or_default().attributes).remove("service.name").unwrap_or_default();
            received.spans.extend(from.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
                service: service.clone(),
                name: span.name,
                trace: hex::encode(span.trace_id),
                id: hex::encode(span.span_id),
                parent: hex::encode(span.parent_span_id),
                links: span.links.into_iter().map(|link| hex::encode(link.span_id)).collect(),
                attributes: texts(span.attributes),
                is_error: span.status.is_some_and(|status| status.code() == StatusCode::Error),
                time: span.start_time_unix_nano..span.end_time_unix_nano,
            }));
        }
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        let mut received = self.received.lock().unwrap();
        received.everything += &format!("{request:?}");
        let scopes = request.into_inner().resource_metrics.into_iter().flat_map(|from| from.scope_metrics);
        received.metrics.extend(scopes.flat_map(|scope| scope.metrics).map(|metric| metric.name));
        Ok(Response::new(Default::default()))
    }
}
