//! Guards a service that has no authentication. Listening on loopback is not enough, since any web page can make a
//! browser send requests there, and can read the replies by pointing its own name at 127.0.0.1.

use std::net::IpAddr;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{HOST, ORIGIN};
use http::{StatusCode, Uri};

pub async fn guard(request: Request, next: Next) -> Response {
    if is_foreign(&request) {
        let why = "With no authentication, Casework answers only requests whose Host and Origin are this machine.\n";
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    next.run(request).await
}

fn is_foreign(request: &Request) -> bool {
    let mut named = [HOST, ORIGIN].into_iter().filter_map(|header| request.headers().get(header));
    named.any(|value| !Uri::try_from(value.as_bytes()).is_ok_and(|uri| is_local(&uri)))
        || (request.uri().host().is_some() && !is_local(request.uri()))
}

fn is_local(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
