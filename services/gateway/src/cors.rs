//! Lets the pages of the origins in the settings call the API.

use std::time::Duration;

use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Method};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

/// Cookies are never allowed, so a page acts only with a token that it holds.
pub fn layer(origins: &[String]) -> anyhow::Result<CorsLayer> {
    let allowed = match origins.iter().any(|origin| origin == "*") {
        true => AllowOrigin::any(),
        false => origins.iter().map(|origin| origin.parse()).collect::<Result<Vec<HeaderValue>, _>>()?.into(),
    };
    let grpc_status = ["grpc-status", "grpc-message", "grpc-status-details-bin"].map(HeaderName::from_static);
    Ok(CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods([Method::GET, Method::POST, Method::PATCH])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([&grpc_status[..], &[RETRY_AFTER, WWW_AUTHENTICATE]].concat())
        .max_age(Duration::from_secs(7200)))
}
