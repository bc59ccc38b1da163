//! What every Casework service needs: serving, reaching other services, batching, telemetry and shutdown.

pub mod batch;
pub mod client;
pub mod definitions;
mod failure;
mod gather;
mod local_only;
pub mod metrics;
pub mod peers;
pub mod server;
pub mod settings;
pub mod telemetry;
pub mod trace;

pub use self::failure::Failure;
