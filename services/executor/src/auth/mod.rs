//! Step 1 of the write path: who is calling. `policy` then says what they may do, and `sight` what they may see.

mod actor;
mod exclusion;
mod oidc;
pub mod policy;
mod sight;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use casework_core::refusal::Refusal;
use casework_core::view::is_name;
use casework_proto::ACT_AS_HEADER;
use casework_service::{Failure, client, settings};
use jiff::Timestamp;
use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tonic::metadata::MetadataMap;

pub use self::actor::{Actor, Grant, Role};
use self::oidc::{IssuerSettings, Issuers};
pub use self::sight::Sight;

const DEFAULT_TENANT: &str = "default";
const API_KEY_PREFIX: &str = "cwk_";
const READ_TOKEN_PREFIX: &str = "cwr_";
const READ_TOKEN_SECONDS: i64 = 60;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AuthFile {
    #[serde(default)]
    key: Vec<KeyEntry>,
    #[serde(default)]
    oidc: Vec<IssuerSettings>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyEntry {
    sha256: String,
    subject: String,
    tenant: Option<String>,
    #[serde(default)]
    groups: Vec<String>,
    #[serde(default)]
    grants: Vec<Grant>,
}

pub struct Authenticator {
    /// `None` where there is no authentication.
    credentials: Option<(HashMap<String, Arc<Actor>>, Issuers)>,
    anonymous: Arc<Actor>,
    read_tokens: (EncodingKey, DecodingKey),
}

/// A new API key, and the hash of it that goes in the settings.
pub fn new_api_key() -> (String, String) {
    let key = format!("{API_KEY_PREFIX}{}", URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()));
    let hash = sha256(&key);
    (key, hash)
}

fn sha256(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Authenticator {
    pub fn load(path: Option<&Path>, signing_key: &str) -> anyhow::Result<Self> {
        let credentials =
            path.map(|path| credentials(settings::read_toml(path)?).with_context(|| format!("in {}", path.display())));
        Ok(Self {
            credentials: credentials.transpose()?,
            anonymous: Arc::new(Actor::new(DEFAULT_TENANT, "admin", Vec::new(), vec![Role::Admin.into()])),
            read_tokens: (
                EncodingKey::from_secret(signing_key.as_bytes())?,
                DecodingKey::from_secret(signing_key.as_bytes())?,
            ),
        })
    }

    pub fn is_required(&self) -> bool {
        self.credentials.is_some()
    }

    pub async fn authenticate(&self, metadata: &MetadataMap) -> Result<Arc<Actor>, Failure> {
        let header = metadata.get("authorization").and_then(|value| value.to_str().ok()?.split_once(' '));
        let token = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let caller = match (token, &self.credentials) {
            (Some(token), _) if token.starts_with(READ_TOKEN_PREFIX) => {
                self.reader(&token[READ_TOKEN_PREFIX.len()..])?
            }
            (_, None) => self.anonymous.clone(),
            (None, _) => return Err(unauthenticated("send an API key or an OIDC token as `authorization: Bearer …`")),
            (Some(token), Some((keys, issuers))) => match keys.get(&sha256(token)) {
                Some(actor) => actor.clone(),
                None => Box::pin(issuers.verify(token)).await?,
            },
        };
        let Some(named) = metadata.get(ACT_AS_HEADER) else { return Ok(caller) };
        let named = str::from_utf8(named.as_bytes()).ok().and_then(client::decode_act_as);
        let Some((subject, groups)) =
            named.filter(|(subject, groups)| is_name(subject) && groups.iter().all(|group| is_name(group)))
        else {
            return Err(Refusal::field(ACT_AS_HEADER, "invalid", "Write it as SUBJECT or SUBJECT:GROUP,GROUP").into());
        };
        if Arc::ptr_eq(&caller, &self.anonymous) {
            return Ok(Arc::new(Actor::new(DEFAULT_TENANT, &subject, groups, Vec::new())));
        }
        Ok(Arc::new(caller.acting_for(&subject, groups)?))
    }

    /// A token with which a hook reads as this actor for a short while.
    pub fn read_token(&self, actor: &Actor) -> Result<String, Failure> {
        let reader = Actor {
            read_only: true,
            expires: Some(Timestamp::now().as_second() + READ_TOKEN_SECONDS),
            ..actor.clone()
        };
        let token = jsonwebtoken::encode(&Header::default(), &reader, &self.read_tokens.0);
        Ok(format!("{READ_TOKEN_PREFIX}{}", token.map_err(|error| Failure::Internal(error.to_string()))?))
    }

    fn reader(&self, token: &str) -> Result<Arc<Actor>, Failure> {
        let validation = Validation { leeway: 0, ..Validation::default() };
        let decoded = jsonwebtoken::decode::<Actor>(token, &self.read_tokens.1, &validation);
        Ok(Arc::new(decoded.map_err(|_| unauthenticated("the read token has expired or is not valid"))?.claims))
    }
}

fn credentials(file: AuthFile) -> anyhow::Result<(HashMap<String, Arc<Actor>>, Issuers)> {
    ensure!(
        !file.key.is_empty() || !file.oidc.is_empty(),
        "there is no [[key]] and no [[oidc]], so nobody could sign in"
    );
    let mut keys = HashMap::new();
    for KeyEntry { sha256, subject, tenant, groups, grants } in file.key {
        let tenant = tenant.as_deref().unwrap_or(DEFAULT_TENANT);
        let is_hash = sha256.len() == 64 && sha256.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(
            is_hash,
            "the `sha256` of '{subject}' must be 64 hex digits: the hash of the key, and not the key itself"
        );
        let names = groups.iter().map(String::as_str).chain([tenant, &subject]);
        ensure!(names.into_iter().all(is_name), "the tenant, subject and groups of '{subject}' must be printable text");
        let repeated = keys.insert(sha256.to_lowercase(), Arc::new(Actor::new(tenant, &subject, groups, grants)));
        ensure!(repeated.is_none(), "the key of '{subject}' is listed twice");
    }
    Ok((keys, Issuers::new(file.oidc)?))
}

fn unauthenticated(why: impl Into<String>) -> Failure {
    Refusal::Unauthenticated(why.into()).into()
}
