//! End-to-end tests and benchmarks against the casework binary.
