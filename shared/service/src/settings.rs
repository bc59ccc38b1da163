//! Settings that several services share. Each is a flag and an environment variable.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

/// Where and how a service listens.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Listening")]
pub struct ListenSettings {
    /// The address to serve on. Port 0 picks a free one [default: 127.0.0.1 and the service's own port]
    #[arg(long, env = "CASEWORK_LISTEN", value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// A second, plain address for /healthz, /readyz, /metrics and gRPC health. Beyond loopback, /metrics is only there
    #[arg(long, env = "CASEWORK_ADMIN_LISTEN", value_name = "HOST:PORT")]
    pub admin_listen: Option<String>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, env = "CASEWORK_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM private key of --tls-cert
    #[arg(long, env = "CASEWORK_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// How long to go on serving after SIGTERM has failed readiness, so that load balancers can move away first
    #[arg(long, env = "CASEWORK_DRAIN_DELAY", default_value = "0s", value_parser = duration, value_name = "DURATION")]
    pub drain_delay: Duration,
}

/// How services prove themselves to each other.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Between services")]
pub struct PeerSettings {
    /// The secret that the executor shows the projector and the checks. At least 16 characters
    #[arg(long, env = "CASEWORK_SERVICE_TOKEN", hide_env_values = true, value_parser = secret, value_name = "SECRET")]
    pub service_token: Option<String>,
    /// Trust this PEM certificate authority, beside the system's, when calling an https:// address
    #[arg(long, env = "CASEWORK_TLS_CA", value_name = "FILE")]
    pub tls_ca: Option<PathBuf>,
}

/// Reads a duration such as `500ms`, `30s`, `2h 30m`, `90d` or `PT5S`. A day is 24 hours.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parse = || -> Result<Duration, jiff::Error> {
        text.parse::<jiff::Span>()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours())?.try_into()
    };
    parse().map_err(|_| format!("'{text}' is not a duration; write it like 500ms, 30s, 2h or 90d"))
}

fn secret(text: &str) -> Result<String, String> {
    let text = text.trim();
    let usable = text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_graphic());
    usable.then(|| text.to_owned()).ok_or_else(|| "it needs at least 16 characters of ASCII, with no spaces".into())
}

/// Reads a settings file.
pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    toml::from_str(&text).with_context(|| format!("{} is not a valid settings file", path.display()))
}
