//! Reaching a Casework service as a client.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use tonic::body::Body;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

/// A way to call gRPC services, over the network or inside this process. Any generated client takes one.
pub type Connection = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, tonic::Status>;

/// What a subject or a group is percent-encoded against, beside everything outside ASCII.
const SEPARATORS: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b':').add(b',');

/// The settings for calling this URL. With no scheme, it is taken as `http://`.
pub fn endpoint(url: &str, tls_ca: Option<&Path>) -> anyhow::Result<Endpoint> {
    let full = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
    let endpoint = Endpoint::from_shared(full).ok().filter(|endpoint| endpoint.uri().host().is_some());
    let endpoint = endpoint.with_context(|| format!("'{url}' is not a URL; write it like http://127.0.0.1:7470"))?;
    ensure!(
        matches!(endpoint.uri().scheme_str(), Some("http" | "https")),
        "'{url}' must begin with http:// or https://"
    );
    let endpoint = endpoint.connect_timeout(Duration::from_secs(3)).http2_keep_alive_interval(Duration::from_secs(20));
    with_tls(endpoint.clone(), endpoint.uri(), tls_ca)
}

/// Adds TLS for an `https` URL, whose host the certificate must name even where the endpoint is a bare address.
pub(crate) fn with_tls(endpoint: Endpoint, url: &http::Uri, tls_ca: Option<&Path>) -> anyhow::Result<Endpoint> {
    if url.scheme_str() != Some("https") {
        return Ok(endpoint);
    }
    let mut tls =
        ClientTlsConfig::new().with_native_roots().domain_name(url.host().unwrap_or_default().trim_matches(['[', ']']));
    if let Some(path) = tls_ca {
        let pem =
            std::fs::read(path).with_context(|| format!("cannot read the certificate authority {}", path.display()))?;
        tls = tls.ca_certificate(Certificate::from_pem(pem));
    }
    Ok(endpoint.tls_config(tls)?)
}

/// A connection that is made at its first call, and made again after it breaks.
pub fn connect(url: &str, tls_ca: Option<&Path>) -> anyhow::Result<Connection> {
    let channel = endpoint(url, tls_ca)?.connect_lazy();
    Ok(Connection::new(channel.map_err(|error| tonic::Status::from_error(BoxError::from(error)))))
}

/// A connection to services in this process.
pub fn in_process(routes: tonic::service::Routes) -> Connection {
    Connection::new(ServiceExt::<http::Request<Body>>::map_err(routes.prepare(), |never| match never {}))
}

/// The value of [`casework_proto::ACT_AS_HEADER`].
pub fn encode_act_as(subject: &str, groups: &[impl AsRef<str>]) -> String {
    let encoded = |name: &str| utf8_percent_encode(name, SEPARATORS).to_string();
    match groups.iter().map(|group| encoded(group.as_ref())).collect::<Vec<_>>().join(",") {
        groups if groups.is_empty() => encoded(subject),
        groups => format!("{}:{groups}", encoded(subject)),
    }
}

/// The subject and the groups in `SUBJECT[:GROUP,…]`. `None` where a name is not percent-encoded UTF-8.
pub fn decode_act_as(value: &str) -> Option<(String, Vec<String>)> {
    let decoded = |name: &str| percent_decode_str(name.trim()).decode_utf8().ok().map(String::from);
    let (subject, groups) = value.split_once(':').unwrap_or((value, ""));
    Some((
        decoded(subject)?,
        groups.split(',').filter(|group| !group.trim().is_empty()).map(decoded).collect::<Option<_>>()?,
    ))
}
