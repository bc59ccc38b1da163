//! Sets up logs, traces and metrics from the standard `OTEL_*` variables and `RUST_LOG`.

use std::io::IsTerminal;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::EnvFilter;

use crate::{metrics, trace};

/// Keeps the exporters running. Call [`Telemetry::flush`] before the process ends.
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: SdkMeterProvider,
}

impl Telemetry {
    /// Logs go to standard error: as text on a terminal, and otherwise as JSON lines.
    pub fn start(service: &'static str) -> anyhow::Result<Self> {
        let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,casework=info".into());
        // A line that can't be written, as on a full disk, is dropped. Complaining of it on the same stream would panic.
        let logs =
            tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
        if std::io::stderr().is_terminal() {
            logs.with_target(false).init()
        } else {
            logs.json().flatten_event(true).init()
        }

        let mut resource =
            Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        let named = variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
        if variable("OTEL_SERVICE_NAME").is_none() && !named {
            resource = resource.with_service_name(service);
        }
        let resource = resource.build();

        let traces = match protocol("TRACES") {
            None => None,
            Some(Protocol::Grpc) => Some(SpanExporter::builder().with_tonic().build()?),
            Some(Protocol::Http) => Some(SpanExporter::builder().with_http().build()?),
        };
        let traces = traces.map(|exporter| {
            SdkTracerProvider::builder().with_resource(resource.clone()).with_batch_exporter(exporter).build()
        });
        if let Some(provider) = &traces {
            trace::TRACER.get_or_init(|| provider.tracer("casework"));
        }

        let scraped = opentelemetry_prometheus::exporter().with_registry(metrics::REGISTRY.clone()).build()?;
        let meters = SdkMeterProvider::builder().with_resource(resource).with_reader(scraped);
        let metrics = match protocol("METRICS") {
            None => meters.build(),
            Some(Protocol::Grpc) => {
                meters.with_periodic_exporter(MetricExporter::builder().with_tonic().build()?).build()
            }
            Some(Protocol::Http) => {
                meters.with_periodic_exporter(MetricExporter::builder().with_http().build()?).build()
            }
        };
        global::set_meter_provider(metrics.clone());
        Ok(Self { traces, metrics })
    }

    pub async fn flush(self) {
        // Shutting down blocks on exports that need the runtime.
        let flushed = tokio::task::spawn_blocking(move || {
            self.traces.map_or(Ok(()), |traces| traces.shutdown()).and(self.metrics.shutdown())
        });
        if let Ok(Err(error)) = flushed.await {
            tracing::warn!(%error, "some telemetry was not exported");
        }
    }
}

enum Protocol {
    Grpc,
    Http,
}

/// How a signal is exported. It is not, unless an endpoint is set.
fn protocol(signal: &str) -> Option<Protocol> {
    let setting = |name: &str| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
        || variable(&format!("OTEL_{signal}_EXPORTER")).is_some_and(|exporter| exporter == "none");
    setting("ENDPOINT").filter(|_| !disabled)?;
    Some(if setting("PROTOCOL").is_some_and(|protocol| protocol.starts_with("http")) {
        Protocol::Http
    } else {
        Protocol::Grpc
    })
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
