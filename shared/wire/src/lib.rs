//! Core types to and from protobuf, and protobuf to and from JSON.
