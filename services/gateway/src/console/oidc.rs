//! The OIDC authorization code flow, with PKCE. The console only fetches a token; the executor is its judge.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::{HeaderMap, StatusCode};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::cookie::{Cookie, Jar};
use super::posted::unguessable;
use super::sign_in::{self, Next};
use super::trouble::Trouble;
use super::{Console, ConsoleSettings, links};

pub const CALLBACK: &str = "/sign-in/callback";

/// How long a person has to sign in at the provider.
const SIGN_IN_SECONDS: u64 = 900;

pub struct Provider {
    issuer: String,
    client_id: String,
    redirect_uri: String,
    settings: ConsoleSettings,
    http: reqwest::Client,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Callback {
    state: String,
    code: String,
    error: String,
}

pub async fn begin(
    State(console): State<Arc<Console>>,
    Query(Next { next }): Query<Next>,
    headers: HeaderMap,
) -> Result<Response, Trouble> {
    let (state, verifier) = (unguessable(), unguessable());
    let url = provider(&console)?.authorization_url(&state, &verifier).await.map_err(failed)?;
    let pending = format!("{state} {verifier} {}", links::local(&next));
    let cookie = Jar { console: &console, headers: &headers }.set(Cookie::SignIn, &pending, Some(SIGN_IN_SECONDS));
    Ok(([cookie], Redirect::to(url.as_str())).into_response())
}

pub async fn finish(
    State(console): State<Arc<Console>>,
    Query(reply): Query<Callback>,
    headers: HeaderMap,
) -> Response {
    let pending = Jar { console: &console, headers: &headers }.get(Cookie::SignIn).unwrap_or_default();
    let mut parts = pending.splitn(3, ' ');
    let [state, verifier, next] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let token = async {
        let refused = |why: &str| Err(Trouble::new(StatusCode::UNAUTHORIZED, why));
        if state.is_empty() || state != reply.state {
            return refused("this sign-in took too long, or began in another browser; try again");
        }
        if !reply.error.is_empty() {
            return refused(&format!("the provider answered '{}'", reply.error));
        }
        provider(&console)?.redeem(&reply.code, verifier).await.map_err(failed)
    };
    sign_in::admit(&console, &headers, token.await, next).await
}

fn provider(console: &Console) -> Result<&Provider, Trouble> {
    console.provider.as_ref().ok_or_else(|| Trouble::new(StatusCode::NOT_FOUND, "single sign-on is not set up"))
}

fn failed(error: anyhow::Error) -> Trouble {
    tracing::warn!(error = format!("{error:#}"), "a sign-in failed");
    Trouble::new(StatusCode::BAD_GATEWAY, error.to_string())
}

impl Provider {
    pub fn new(settings: &ConsoleSettings, public_url: Option<&str>) -> anyhow::Result<Option<Self>> {
        let Some(issuer) = &settings.oidc_issuer else { return Ok(None) };
        let url = Url::parse(issuer).with_context(|| format!("--oidc-issuer '{issuer}' is not a URL"))?;
        let on_this_machine = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        ensure!(url.scheme() == "https" || on_this_machine, "--oidc-issuer must use https, since tokens come from it");
        let http = reqwest::Client::builder().timeout(Duration::from_secs(10)).https_only(!on_this_machine);
        Ok(Some(Self {
            issuer: issuer.trim_end_matches('/').into(),
            client_id: settings.oidc_client_id.clone().context("--oidc-issuer needs --oidc-client-id")?,
            redirect_uri: format!("{}{CALLBACK}", public_url.context("--oidc-issuer needs --public-url")?),
            settings: settings.clone(),
            http: http.redirect(reqwest::redirect::Policy::none()).build()?,
        }))
    }

    /// It is asked at each sign-in, so that the gateway starts while the provider is down.
    async fn discover(&self) -> anyhow::Result<Discovery> {
        let request = self.http.get(format!("{}/.well-known/openid-configuration", self.issuer));
        let found = async { request.send().await?.error_for_status()?.json::<Discovery>().await };
        let found = found.await.context("the sign-in provider can't be reached")?;
        ensure!(found.issuer.trim_end_matches('/') == self.issuer, "the sign-in provider names another issuer");
        Ok(found)
    }

    async fn authorization_url(&self, state: &str, verifier: &str) -> anyhow::Result<Url> {
        let query = [
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", &self.redirect_uri),
            ("scope", &self.settings.oidc_scopes),
            ("state", state),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))),
            ("code_challenge_method", "S256"),
        ];
        Ok(Url::parse_with_params(&self.discover().await?.authorization_endpoint, query)?)
    }

    /// The token that a code stands for, and how many seconds it lasts.
    async fn redeem(&self, code: &str, verifier: &str) -> anyhow::Result<(String, Option<u64>)> {
        let mut request = self.http.post(self.discover().await?.token_endpoint).form(&[
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect_uri),
            ("client_id", &self.client_id),
            ("code_verifier", verifier),
        ]);
        if let Some(secret) = &self.settings.oidc_client_secret {
            request = request.basic_auth(links::encoded(&self.client_id), Some(links::encoded(secret)));
        }
        let reply = async { request.send().await?.json::<Value>().await };
        let reply = reply.await.context("the sign-in provider did not answer with a token")?;
        let kind = if self.settings.oidc_use_id_token { "id_token" } else { "access_token" };
        let why = reply["error"].as_str().unwrap_or("no reason given");
        let token = reply[kind].as_str().with_context(|| format!("the sign-in provider gave no {kind}: {why}"))?;
        Ok((token.into(), reply["expires_in"].as_u64()))
    }
}
