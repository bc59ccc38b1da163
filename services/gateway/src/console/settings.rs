//! The console's settings.

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Console")]
pub struct ConsoleSettings {
    /// The OIDC provider that people sign in with. With none, they paste an API key
    #[arg(long, env = "CASEWORK_OIDC_ISSUER", value_name = "URL", requires_all = ["oidc_client_id", "public_url"])]
    pub oidc_issuer: Option<String>,

    /// The console's client id at the provider. Its redirect URI is the public URL and /sign-in/callback
    #[arg(long, env = "CASEWORK_OIDC_CLIENT_ID", value_name = "ID", requires = "oidc_issuer")]
    pub oidc_client_id: Option<String>,

    /// The client's secret, unless it is a public client
    #[arg(long, env = "CASEWORK_OIDC_CLIENT_SECRET", value_name = "SECRET", hide_env_values = true)]
    pub oidc_client_secret: Option<String>,

    /// The scopes to ask for, with spaces between them
    #[arg(long, env = "CASEWORK_OIDC_SCOPES", value_name = "SCOPES", default_value = "openid profile email")]
    pub oidc_scopes: String,

    /// Call the executor with the ID token, for a provider whose access tokens are not JWTs
    #[arg(long, env = "CASEWORK_OIDC_USE_ID_TOKEN")]
    pub oidc_use_id_token: bool,

    /// Where a trace is shown, such as https://jaeger.example.com/trace/{trace_id}. With none, there are no links
    #[arg(long, env = "CASEWORK_TRACE_URL", value_name = "TEMPLATE", value_parser = trace_url)]
    pub trace_url: Option<String>,
}

pub const TRACE_ID: &str = "{trace_id}";

fn trace_url(text: &str) -> Result<String, &'static str> {
    let is_usable = text.contains(TRACE_ID) && (text.starts_with("http://") || text.starts_with("https://"));
    is_usable.then(|| text.into()).ok_or("write an http or https URL with {trace_id} in it")
}
