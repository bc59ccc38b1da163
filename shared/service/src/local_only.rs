//! Guards a service that has no authentication. Listening on loopback is not enough, since any web page can make a
//! browser send requests there, and can read the replies by pointing its own name at 127.0.0.1.

use std::net::IpAddr;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use casework_core::refusal::Refusal;
use casework_wire::refusal;
use http::header::{CONTENT_TYPE, HOST, ORIGIN};
use http::{StatusCode, Uri};

pub async fn guard(request: Request, next: Next) -> Response {
    if !is_foreign(&request) {
        return next.run(request).await;
    }
    let why = "with no authentication, Casework answers only requests whose Host and Origin are this machine";
    let status = refusal::to_status(&Refusal::Forbidden(why.into()));
    if request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/grpc") {
        return status.into_http();
    }
    let problem = refusal::problem(&status).1.to_string();
    (StatusCode::FORBIDDEN, [(CONTENT_TYPE, refusal::PROBLEM_MEDIA_TYPE)], problem).into_response()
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
