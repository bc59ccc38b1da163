//! The Casework gRPC API and its generated Rust stubs. The `.proto` files are the manual.

// The generator decides the shape of these types.
#![allow(clippy::large_enum_variant)]

tonic::include_proto!("casework.v1");

/// Every file of the API with its comments, for reflection, the JSON mapping and the OpenAPI document.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The largest message that a service sends or takes. It leaves room for a batch of the largest cases.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// The metadata key that names the end user for whom a call is made, as `SUBJECT[:GROUP,…]`, percent-encoded.
pub const ACT_AS_HEADER: &str = "casework-as";

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self { text }
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}
