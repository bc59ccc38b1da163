//! Spans. They are passed by hand, because one command's work crosses queues, batches and restarts, where an ambient
//! context would be someone else's. No span holds case data.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

pub use opentelemetry::trace::SpanKind;
use opentelemetry::trace::{
    Link, SpanBuilder, SpanContext, SpanId, Status, TraceContextExt, TraceFlags, TraceId, TraceState, Tracer,
};
use opentelemetry::{Context, KeyValue, Value};
use opentelemetry_sdk::trace::SdkTracer;
use tonic::metadata::MetadataMap;

use crate::Failure;

/// The header and metadata key of the W3C trace context.
pub const TRACEPARENT: &str = "traceparent";

/// Set when traces are exported.
pub(crate) static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// A place in a trace. It ends when its last clone is dropped.
///
/// Where traces are not exported, or this one is not sampled, it records nothing and only hands its context on.
#[derive(Clone, Default)]
pub struct Span(Option<Arc<Context>>);

impl Span {
    /// The span that a W3C `traceparent` stands for. Nothing is recorded on it, but it can be a parent.
    pub fn remote(traceparent: &str) -> Self {
        let parse = || {
            let ["00", trace, span, flags] = traceparent.split('-').collect::<Vec<_>>()[..] else { return None };
            let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?) & TraceFlags::SAMPLED;
            Some(SpanContext::new(
                TraceId::from_hex(trace).ok()?,
                SpanId::from_hex(span).ok()?,
                flags,
                true,
                TraceState::NONE,
            ))
        };
        let context = (traceparent.len() == 55).then(parse).flatten().filter(SpanContext::is_valid);
        Self(context.map(|context| Arc::new(Context::new().with_remote_span_context(context))))
    }

    /// The span of a gRPC call that has come in. `method` is like `casework.v1.CaseService/StartCase`.
    pub fn serving(method: &'static str, metadata: &MetadataMap) -> Self {
        let caller = metadata.get(TRACEPARENT).and_then(|value| value.to_str().ok());
        let span = caller.map(Self::remote).unwrap_or_default().begin(method, SpanKind::Server);
        span.set("rpc.system.name", || "grpc");
        span.set("rpc.method", || method);
        span
    }

    /// Begins a span where work enters the service: under this one, or as the root of a new trace if this is empty.
    pub fn begin(&self, name: impl Into<Cow<'static, str>>, kind: SpanKind) -> Self {
        let Some(tracer) = TRACER.get() else { return self.clone() };
        let parent = self.0.as_deref().cloned().unwrap_or_default();
        let span = tracer.build_with_context(SpanBuilder::from_name(name).with_kind(kind), &parent);
        Self(Some(Arc::new(Context::new().with_span(span))))
    }

    /// Begins a step of this span's work.
    pub fn child(&self, name: &'static str, kind: SpanKind) -> Self {
        if self.sampled().is_some() { self.begin(name, kind) } else { self.clone() }
    }

    /// Begins the span of a batch, in a trace of its own that links to each sampled item.
    pub fn batch<'a>(name: &'static str, items: impl IntoIterator<Item = &'a Self>) -> Self {
        let Some(tracer) = TRACER.get() else { return Self::default() };
        let links: Vec<_> = items.into_iter().filter_map(Self::sampled).map(Link::with_context).collect();
        if links.is_empty() {
            return Self::default();
        }
        let span = SpanBuilder::from_name(format!("{name} batch")).with_start_time(SystemTime::now()).with_links(links);
        Self(Some(Arc::new(Context::new().with_span(tracer.build_with_context(span, &Context::new())))))
    }

    /// Sets an attribute. The value is only worked out if the span is recording.
    pub fn set<V: Into<Value>>(&self, key: &'static str, value: impl FnOnce() -> V) {
        if let Some(span) = self.0.as_ref().map(|context| context.span()).filter(|span| span.is_recording()) {
            span.set_attribute(KeyValue::new(key, value()));
        }
    }

    /// Records how the work failed. A refusal is an answer and not an error, so it only sets an attribute.
    pub fn fail(&self, failure: &Failure) {
        if let Failure::Refused(refusal) = failure {
            return self.set("casework.refusal", || refusal.code());
        }
        tracing::error!(trace_id = self.trace_id(), error = %failure, "a call failed");
        self.set("error.type", || failure.code());
        self.0.iter().for_each(|context| context.span().set_status(Status::error(failure.code())));
    }

    /// The W3C `traceparent` that makes other work a child of this span. Empty where there is no trace.
    pub fn traceparent(&self) -> String {
        let text = |of: SpanContext| format!("00-{}-{}-{:02x}", of.trace_id(), of.span_id(), of.trace_flags());
        self.context().map(text).unwrap_or_default()
    }

    pub fn trace_id(&self) -> Option<String> {
        self.context().map(|context| context.trace_id().to_string())
    }

    /// A gRPC request that carries this span's context.
    pub fn request<Message>(&self, message: Message) -> tonic::Request<Message> {
        let mut request = tonic::Request::new(message);
        if let Some(value) = self.0.as_ref().and_then(|_| self.traceparent().parse().ok()) {
            request.metadata_mut().insert(TRACEPARENT, value);
        }
        request
    }

    fn context(&self) -> Option<SpanContext> {
        self.0.as_ref().map(|context| context.span().span_context().clone())
    }

    fn sampled(&self) -> Option<SpanContext> {
        self.context().filter(SpanContext::is_sampled)
    }
}
