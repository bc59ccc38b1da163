//! OIDC access tokens, checked against each issuer's published keys.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use casework_core::view::is_name;
use casework_service::Failure;
use jiff::Timestamp;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use quick_cache::sync::Cache;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Actor, DEFAULT_TENANT, Grant, sha256, unauthenticated};

/// How long an issuer's keys, and the tokens checked with them, are trusted without asking it again.
const KEYS_LAST: Duration = Duration::from_secs(300);

/// An unknown key id makes the keys be fetched again, but no more often than this.
const REFETCH_PAUSE: Duration = Duration::from_secs(5);

/// Allowed difference between the issuer's clock and this one, for a token's `nbf`.
const LEEWAY_SECONDS: u64 = 30;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IssuerSettings {
    issuer: String,
    audience: String,
    /// Found by discovery, if unset.
    jwks_url: Option<String>,
    /// The tenant of all its tokens, unless `tenant_claim` is set.
    tenant: Option<String>,
    /// Each names a claim, or a dotted path to one.
    tenant_claim: Option<String>,
    subject_claim: Option<String>,
    groups_claim: Option<String>,
    /// Unset by default, so that a role that means something else to the issuer grants nothing here.
    grants_claim: Option<String>,
    /// The grants that each group's members get.
    #[serde(default)]
    group_grants: BTreeMap<String, Vec<Grant>>,
}

pub struct Issuers {
    issuers: Vec<Issuer>,
    verified: Cache<String, (Instant, Arc<Actor>)>,
}

struct Issuer {
    settings: IssuerSettings,
    http: reqwest::Client,
    keys: Mutex<Keys>,
}

#[derive(Default)]
struct Keys {
    keys: Vec<Jwk>,
    asked_at: Option<Instant>,
    trouble: Option<String>,
}

impl Issuers {
    pub fn new(settings: Vec<IssuerSettings>) -> anyhow::Result<Self> {
        let names: BTreeSet<_> = settings.iter().map(|settings| &settings.issuer).collect();
        ensure!(names.len() == settings.len(), "an issuer is listed twice, and only its first entry would count");
        let issuer = |settings: IssuerSettings| {
            ensure!(!settings.audience.is_empty(), "the issuer {} needs an `audience`", settings.issuer);
            ensure!(
                settings.tenant.is_none() || settings.tenant_claim.is_none(),
                "give `tenant` or `tenant_claim`, not both"
            );
            let source: reqwest::Url = settings.jwks_url.as_ref().unwrap_or(&settings.issuer).parse()?;
            let local = matches!(source.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
            ensure!(source.scheme() == "https" || local, "{source} must use https, since its keys decide who gets in");
            let http = reqwest::Client::builder().timeout(Duration::from_secs(5)).https_only(!local).build()?;
            Ok(Issuer { settings, http, keys: Mutex::default() })
        };
        Ok(Self {
            issuers: settings.into_iter().map(issuer).collect::<anyhow::Result<_>>()?,
            verified: Cache::new(4096),
        })
    }

    pub async fn verify(&self, token: &str) -> Result<Arc<Actor>, Failure> {
        let hash = sha256(token);
        let actor = match self.verified.get(&hash).filter(|(at, _)| at.elapsed() < KEYS_LAST) {
            Some((_, actor)) => actor,
            None => {
                let unknown = || unauthenticated("the key or token is not known");
                let claims: Value = jsonwebtoken::dangerous::insecure_decode(token).map_err(|_| unknown())?.claims;
                let issuer =
                    self.issuers.iter().find(|issuer| claims["iss"] == issuer.settings.issuer).ok_or_else(unknown)?;
                let actor = Arc::new(issuer.verify(token).await?);
                self.verified.insert(hash, (Instant::now(), actor.clone()));
                actor
            }
        };
        let live = actor.expires.is_some_and(|expires| expires > Timestamp::now().as_second());
        live.then_some(actor).ok_or_else(|| unauthenticated("the token has expired"))
    }
}

impl Issuer {
    async fn verify(&self, token: &str) -> Result<Actor, Failure> {
        let invalid = |error: jsonwebtoken::errors::Error| unauthenticated(format!("the token is not valid: {error}"));
        let header = jsonwebtoken::decode_header(token).map_err(invalid)?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(unauthenticated("the token must be signed with one of the issuer's published keys"));
        }
        let key = DecodingKey::from_jwk(&self.key(header.kid.as_deref()).await?).map_err(invalid)?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        (validation.leeway, validation.validate_nbf) = (LEEWAY_SECONDS, true);
        self.settings.actor(&jsonwebtoken::decode(token, &key, &validation).map_err(invalid)?.claims)
    }

    async fn key(&self, id: Option<&str>) -> Result<Jwk, Failure> {
        let mut known = self.keys.lock().await;
        let find = |keys: &[Jwk]| {
            keys.iter().find(|key| key.common.key_id.as_deref() == id || (id.is_none() && keys.len() == 1)).cloned()
        };
        let wait = if find(&known.keys).is_some() { KEYS_LAST } else { REFETCH_PAUSE };
        if known.asked_at.is_none_or(|at| at.elapsed() > wait) {
            // The keys at hand stay in use while the issuer is down.
            match self.fetch().await {
                Ok(keys) => (known.keys, known.trouble) = (keys, None),
                Err(error) => {
                    known.trouble = Some(format!("cannot fetch the keys of {}: {error}", self.settings.issuer))
                }
            }
            known.asked_at = Some(Instant::now());
        }
        find(&known.keys).ok_or_else(|| {
            known.trouble.clone().map_or_else(|| unauthenticated("the issuer has no such key"), Failure::Unavailable)
        })
    }

    async fn fetch(&self) -> reqwest::Result<Vec<Jwk>> {
        let get = async |url: &str| self.http.get(url).send().await?.error_for_status()?.json::<Value>().await;
        let url = match &self.settings.jwks_url {
            Some(url) => url.clone(),
            None => {
                let discovery =
                    format!("{}/.well-known/openid-configuration", self.settings.issuer.trim_end_matches('/'));
                get(&discovery).await?["jwks_uri"].as_str().unwrap_or_default().to_owned()
            }
        };
        // A key of a kind that is not known here must not spoil the others.
        let set = get(&url).await?;
        Ok(set["keys"].as_array().into_iter().flatten().filter_map(|key| Jwk::deserialize(key).ok()).collect())
    }
}

impl IssuerSettings {
    fn actor(&self, claims: &Value) -> Result<Actor, Failure> {
        let claim =
            |name: &str| claims.get(name).or_else(|| name.split('.').try_fold(claims, |value, key| value.get(key)));
        let one = |name: &str| {
            let text = claim(name).and_then(Value::as_str).filter(|text| is_name(text));
            text.ok_or_else(|| unauthenticated(format!("the token has no usable '{name}' claim")))
        };
        let many = |name: &str| -> Vec<&str> {
            match claim(name) {
                Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
                one => one.and_then(Value::as_str).into_iter().collect(),
            }
        };
        let tenant =
            self.tenant_claim.as_deref().map(one).transpose()?.or(self.tenant.as_deref()).unwrap_or(DEFAULT_TENANT);
        let groups = many(self.groups_claim.as_deref().unwrap_or("groups")).into_iter().filter(|group| is_name(group));
        let groups: Vec<String> = groups.map(str::to_owned).collect();
        let claimed = self
            .grants_claim
            .iter()
            .flat_map(|name| many(name))
            .flat_map(str::split_whitespace)
            .filter_map(|grant| grant.parse().ok());
        let grants =
            claimed.chain(groups.iter().filter_map(|group| self.group_grants.get(group)).flatten().cloned()).collect();
        let mut actor = Actor::new(tenant, one(self.subject_claim.as_deref().unwrap_or("sub"))?, groups, grants);
        actor.expires = claims["exp"].as_f64().map(|seconds| seconds as i64);
        Ok(actor)
    }
}
