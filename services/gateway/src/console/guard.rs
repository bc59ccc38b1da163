//! What surrounds every console request: its span, the refusal of other sites' posts, and the security headers.

use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, StatusCode};

use super::Console;
use super::trouble::Trouble;
use crate::rpc;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn around(
    State(console): State<Arc<Console>>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Response {
    let span = rpc::serving(format!("{} {}", request.method(), route.as_str()), request.headers());
    span.set("http.route", || route.as_str().to_owned());
    request.extensions_mut().insert(span.clone());
    let mut response = if request.method().is_safe() || is_from_own_page(&request, console.public_url.as_deref()) {
        as_page(next.run(request).await)
    } else {
        Trouble::new(StatusCode::FORBIDDEN, "the form was sent from another site, so nothing was done").into_response()
    };
    span.set("http.response.status_code", || i64::from(response.status().as_u16()));
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Axum refuses a path or a query that it can't read in plain text, and in a programmer's words.
fn as_page(response: Response) -> Response {
    let is_plain = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if is_plain && response.status() == StatusCode::BAD_REQUEST {
        return Trouble::new(StatusCode::BAD_REQUEST, "part of this address can't be read").into_response();
    }
    response
}

/// A browser says where a post comes from in headers that no page can set or leave out, so forms need no token.
fn is_from_own_page(request: &Request, public_url: Option<&str>) -> bool {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(HOST.as_str()).or(request.uri().authority().map(|authority| authority.as_str()));
    match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin" || site == "none",
        (None, Some(origin)) => {
            Some(origin) == public_url || origin.split_once("://").is_some_and(|(_, named)| Some(named) == host)
        }
        (None, None) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_post_is_taken_only_from_the_consoles_own_origin() {
        for (name, value, taken) in [
            ("sec-fetch-site", "same-origin", true),
            ("sec-fetch-site", "same-site", false),
            ("sec-fetch-site", "cross-site", false),
            ("origin", "http://gateway:7470", true),
            ("origin", "https://cases.example.com", true),
            ("origin", "http://gateway:8000", false),
            ("origin", "https://cases.example.com.example.net", false),
            ("origin", "null", false),
        ] {
            let request = Request::builder().header(HOST, "gateway:7470").header(name, value);
            let request = request.body(Default::default()).unwrap();
            assert_eq!(is_from_own_page(&request, Some("https://cases.example.com")), taken, "{name}: {value}");
        }
    }
}
