//! The gateway's settings.

use http::Uri;

use crate::console::ConsoleSettings;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Gateway")]
pub struct GatewaySettings {
    /// An origin whose pages may call the API, such as https://app.example.com, or * for any. None by default
    #[arg(long = "cors-origin", env = "CASEWORK_CORS_ORIGINS", value_name = "ORIGIN")]
    #[arg(value_delimiter = ',', value_parser = cors_origin)]
    pub cors_origins: Vec<String>,

    /// Where users reach the gateway, such as https://cases.example.com
    #[arg(long, env = "CASEWORK_PUBLIC_URL", value_name = "URL", value_parser = origin)]
    pub public_url: Option<String>,

    /// The largest body of a REST or MCP request. The executor has its own limits on what is inside
    #[arg(long, env = "CASEWORK_MAX_BODY_BYTES", value_name = "BYTES", default_value_t = 16 << 20)]
    pub max_body_bytes: usize,

    #[command(flatten)]
    pub console: ConsoleSettings,
}

fn cors_origin(text: &str) -> Result<String, &'static str> {
    if text == "*" { Ok(text.into()) } else { origin(text) }
}

/// The form in which a browser sends an origin: lower case, with no path.
fn origin(text: &str) -> Result<String, &'static str> {
    let origin = text.trim().trim_end_matches('/').to_ascii_lowercase();
    let is_bare = |uri: Uri| {
        matches!(uri.scheme_str(), Some("http" | "https")) && uri.path_and_query().is_some_and(|rest| rest == "/")
    };
    if origin.parse().is_ok_and(is_bare) { Ok(origin) } else { Err("write it like https://example.com, with no path") }
}
