//! The Casework gRPC API and its generated Rust stubs.
