//! OIDC tokens, from an issuer that the test runs.

use std::sync::{Arc, Mutex};

use axum::routing::get;
use axum::{Json, Router};
use casework_tests::graph::line;
use casework_tests::{Client, Cluster, Refused, Setup, eventually};
use futures::TryStreamExt;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use super::task_for;
use crate::setup;

struct Issuer {
    url: String,
    published: Arc<Mutex<Vec<Jwk>>>,
}

struct Key {
    id: &'static str,
    algorithm: Algorithm,
    secret: EncodingKey,
}

impl Key {
    fn new(id: &'static str) -> Self {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let secret = EncodingKey::from_ec_der(&pair.serialize_der());
        Self { id, algorithm: Algorithm::ES256, secret }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

impl Issuer {
    /// An issuer that publishes this key, and a cluster that trusts it with these further settings.
    async fn trusted(key: &Key, settings: &str) -> (Self, Cluster) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = Self { url: format!("http://{}", listener.local_addr().unwrap()), published: Arc::default() };
        let (published, discovery) = (issuer.published.clone(), json!({"jwks_uri": format!("{}/keys", issuer.url)}));
        let app = Router::new()
            .route("/.well-known/openid-configuration", get(Json(discovery)))
            .route("/keys", get(async move || Json(json!({"keys": *published.lock().unwrap()}))));
        tokio::spawn(axum::serve(listener, app).into_future());
        issuer.publish_only(key);
        let auth = Some(format!("[[oidc]]\nissuer = '{}'\naudience = 'casework'\n{settings}", issuer.url));
        (issuer, Setup { auth, ..setup() }.start().await)
    }

    fn publish_only(&self, key: &Key) {
        let mut public = Jwk::from_encoding_key(&key.secret, key.algorithm).unwrap();
        public.common.key_id = Some(key.id.into());
        *self.published.lock().unwrap() = vec![public];
    }

    /// A good token for ann, but for these claims. A null one is left out.
    fn token(&self, key: &Key, changes: Value) -> String {
        let mut claims = json!({"iss": self.url, "aud": "casework", "sub": "ann", "exp": now() + 600});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, claim| !claim.is_null());
        let header = Header { kid: Some(key.id.into()), ..Header::new(key.algorithm) };
        jsonwebtoken::encode(&header, &claims, &key.secret).unwrap()
    }
}

async fn actor(client: Client) -> Result<Value, tonic::Status> {
    Ok(client.call("GetCaller", json!({})).await?["actor"].take())
}

#[tokio::test]
async fn a_token_gives_the_tenant_groups_and_grants_that_the_settings_read_from_it() {
    let key = Key::new("a");
    let settings = "tenant_claim = 'org'\ngrants_claim = 'realm.roles'\ngroup_grants = {staff = ['viewer:w']}";
    let (issuer, cluster) = Issuer::trusted(&key, settings).await;
    let with = |claims| cluster.client().with_token(&issuer.token(&key, claims));
    assert_eq!(
        actor(with(json!({"org": "acme", "groups": ["staff"], "realm": {"roles": ["starter", "janitor"]}})))
            .await
            .unwrap(),
        json!({"tenant": "acme", "subject": "ann", "groups": ["staff"], "grants": ["starter", "viewer:w"], "delegate": ""})
    );
    assert_eq!(actor(with(json!({}))).await.why(), "unauthenticated", "it names no tenant");

    let id = with(json!({"org": "acme", "realm": {"roles": "admin"}}))
        .run(&line("w", &[task_for("t", "staff")]), json!({}))
        .await;
    let brief = with(json!({"org": "acme", "groups": ["staff"], "exp": now() + 2}));
    let watched = async { brief.open("WatchCase", json!({"caseId": id})).await?.try_collect::<Vec<_>>().await };
    assert_eq!(watched.await.why(), "unauthenticated", "a stream ends with its token");
    assert_eq!(actor(brief).await.why(), "unauthenticated", "having been checked before doesn't keep it alive");
}

#[tokio::test]
async fn a_token_that_is_expired_wrongly_signed_or_for_someone_else_is_refused() {
    let key = Key::new("a");
    let (issuer, cluster) = Issuer::trusted(&key, "").await;
    let good = issuer.token(&key, json!({"aud": ["other", "casework"], "grants": ["admin"], "scope": "admin"}));
    assert_eq!(actor(cluster.client().with_token(&good)).await.unwrap()["grants"], json!([]));

    let shared_secret =
        Key { id: "a", algorithm: Algorithm::HS256, secret: EncodingKey::from_secret(&[7; 32]).unwrap() };
    let (parts, other) = (good.split('.').collect::<Vec<_>>(), issuer.token(&key, json!({"sub": "bob"})));
    for (fault, token) in [
        ("expired", issuer.token(&key, json!({"exp": now() - 1}))),
        ("without an expiry", issuer.token(&key, json!({"exp": null}))),
        ("not valid yet", issuer.token(&key, json!({"nbf": now() + 300}))),
        ("for another audience", issuer.token(&key, json!({"aud": "other"}))),
        ("without an audience", issuer.token(&key, json!({"aud": null}))),
        ("from another issuer", issuer.token(&key, json!({"iss": format!("{}/other", issuer.url)}))),
        ("without a subject", issuer.token(&key, json!({"sub": null}))),
        ("signed with another key of the same id", issuer.token(&Key::new("a"), json!({}))),
        ("signed with an unpublished key", issuer.token(&Key::new("b"), json!({}))),
        ("signed with a shared secret", issuer.token(&shared_secret, json!({}))),
        ("with other claims than were signed", [parts[0], other.split('.').nth(1).unwrap(), parts[2]].join(".")),
        // The header is {"alg":"none"}.
        ("unsigned", format!("eyJhbGciOiJub25lIn0.{}.", parts[1])),
    ] {
        let verdict = actor(cluster.client().with_token(&token)).await.map_err(|status| status.code());
        assert_eq!(verdict, Err(tonic::Code::Unauthenticated), "a token {fault}");
    }
}

#[tokio::test]
async fn a_rotated_key_is_picked_up_and_the_old_one_dropped() {
    let (old, new) = (Key::new("old"), Key::new("new"));
    let (issuer, cluster) = Issuer::trusted(&old, "").await;
    let signed = |key, subject| actor(cluster.client().with_token(&issuer.token(key, json!({"sub": subject}))));
    signed(&old, "ann").await.unwrap();
    issuer.publish_only(&new);
    eventually("the new key to be fetched", async || signed(&new, "ann").await.ok()).await;
    assert_eq!(signed(&old, "bob").await.why(), "unauthenticated");
}
