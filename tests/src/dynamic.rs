//! Calls any RPC over gRPC by its name, with its messages as JSON, for tests that are tables.

use casework_wire::json::{DESCRIPTORS, dynamic_to_json, from_json};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use prost::Message;
use prost::bytes::{Buf, BufMut, Bytes};
use prost_reflect::{DynamicMessage, MethodDescriptor};
use serde_json::Value;
use tonic::client::Grpc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::{Request, Status};

use crate::Client;

/// Every RPC of the API, the internal ones too.
pub fn rpcs() -> Vec<MethodDescriptor> {
    DESCRIPTORS.services().flat_map(|service| service.methods().collect::<Vec<_>>()).collect()
}

impl Client {
    /// The reply of an RPC such as `ClaimTask`, or the first message of its stream.
    pub async fn call(&self, rpc: &str, request: Value) -> Result<Value, Status> {
        Ok(self.open(rpc, request).await?.try_next().await?.unwrap_or_default())
    }

    /// Sends one request, and gives the replies as they come.
    pub async fn open(&self, rpc: &str, request: Value) -> Result<BoxStream<'static, Result<Value, Status>>, Status> {
        let method = rpcs().into_iter().find(|method| method.name() == rpc).unwrap_or_else(|| panic!("no RPC {rpc}"));
        let request = from_json(&method.input(), &request.to_string()).unwrap().encode_to_vec();
        let path = format!("/{}/{rpc}", method.parent_service().full_name()).parse().unwrap();
        let mut grpc = Grpc::new(self.channel());
        grpc.ready().await?;
        let replies = grpc.streaming(Request::new(stream::iter([request])), path, Unparsed).await?.into_inner();
        Ok(replies
            .map_ok(move |bytes| dynamic_to_json(&DynamicMessage::decode(method.output(), bytes).unwrap()))
            .boxed())
    }
}

struct Unparsed;

impl Codec for Unparsed {
    type Encode = Vec<u8>;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Unparsed {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, bytes: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&bytes);
        Ok(())
    }
}

impl Decoder for Unparsed {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
