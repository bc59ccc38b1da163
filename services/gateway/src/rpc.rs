//! The executor's public RPCs, called by their descriptors, and what of a caller's request goes along with them.

use std::borrow::Cow;
use std::sync::LazyLock;

use casework_proto::{ACT_AS_HEADER, MAX_MESSAGE_BYTES};
use casework_service::client::Connection;
use casework_service::trace::{Span, SpanKind, TRACEPARENT};
use casework_wire::json::DESCRIPTORS;
use http::header::AUTHORIZATION;
use http::uri::PathAndQuery;
use http::{Extensions, HeaderMap, HeaderName};
use prost::Message;
use prost_reflect::prost_types::method_options::IdempotencyLevel;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor};
use tonic::client::Grpc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::metadata::MetadataMap;
use tonic::{Status, Streaming};

use crate::SERVICES;

/// The headers that say who is calling. The executor judges them; the gateway only hands them on.
pub static CREDENTIALS: [HeaderName; 2] = [AUTHORIZATION, HeaderName::from_static(ACT_AS_HEADER)];

pub static PUBLIC: LazyLock<Vec<Rpc>> = LazyLock::new(|| {
    let services = DESCRIPTORS.services().filter(|service| SERVICES.contains(&service.full_name()));
    services.flat_map(|service| service.methods().map(Rpc::new).collect::<Vec<_>>()).collect()
});

pub struct Rpc {
    pub method: MethodDescriptor,
    /// Such as `/casework.v1.CaseService/StartCase`.
    pub path: PathAndQuery,
}

impl Rpc {
    fn new(method: MethodDescriptor) -> Self {
        let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
        Self { path: path.parse().expect("proto names are valid in a path"), method }
    }

    /// Looks up a name from one of the gateway's own tables, such as `StartCase`.
    pub fn named(name: &str) -> &'static Self {
        PUBLIC.iter().find(|rpc| rpc.method.name() == name).expect("the tables name only public RPCs")
    }

    pub fn only_reads(&self) -> bool {
        let options = self.method.method_descriptor_proto().options.as_ref();
        options.is_some_and(|options| options.idempotency_level() == IdempotencyLevel::NoSideEffects)
    }

    pub async fn call(&self, caller: Caller, request: DynamicMessage) -> Result<DynamicMessage, Status> {
        let (mut client, request) = caller.prepare(request).await?;
        Ok(client.unary(request, self.path.clone(), Dynamic(self.method.output())).await?.into_inner())
    }

    pub async fn open(&self, caller: Caller, request: DynamicMessage) -> Result<Streaming<DynamicMessage>, Status> {
        let (mut client, request) = caller.prepare(request).await?;
        Ok(client.server_streaming(request, self.path.clone(), Dynamic(self.method.output())).await?.into_inner())
    }
}

/// The executor, as one caller reaches it.
pub struct Caller {
    executor: Connection,
    headers: HeaderMap,
}

impl Caller {
    pub fn new(executor: &Connection, incoming: &HeaderMap, span: &Span) -> Self {
        Self { executor: executor.clone(), headers: forwarded(incoming, &CREDENTIALS, span) }
    }

    async fn prepare<M>(self, message: M) -> Result<(Grpc<Connection>, tonic::Request<M>), Status> {
        let mut client = Grpc::new(self.executor).max_decoding_message_size(MAX_MESSAGE_BYTES);
        client.ready().await?;
        Ok((client, tonic::Request::from_parts(MetadataMap::from_headers(self.headers), Extensions::new(), message)))
    }
}

/// The gateway's own span for a request, under the caller's if there is one.
pub fn serving(name: impl Into<Cow<'static, str>>, incoming: &HeaderMap) -> Span {
    let caller = incoming.get(TRACEPARENT).and_then(|value| value.to_str().ok());
    caller.map(Span::remote).unwrap_or_default().begin(name, SpanKind::Server)
}

/// The named headers and the span's context. Nothing else reaches the executor, a browser's cookies least of all.
pub fn forwarded<'a>(incoming: &HeaderMap, names: impl IntoIterator<Item = &'a HeaderName>, span: &Span) -> HeaderMap {
    let mut headers = span.request(()).into_parts().0.into_headers();
    for name in names {
        for value in incoming.get_all(name) {
            headers.append(name, value.clone());
        }
    }
    headers
}

/// A codec whose replies are of the type that it holds.
#[derive(Clone)]
struct Dynamic(MessageDescriptor);

impl Codec for Dynamic {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode(buffer).map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        DynamicMessage::decode(self.0.clone(), buffer).map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
