//! REST: one handler, which serves every row of the route table from its RPC's descriptor.

mod events;
mod openapi;
mod query;
mod request;
mod routes;

use axum::body::Bytes;
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, on};
use axum::{Json, Router};
use casework_service::trace::Span;
use casework_wire::json::dynamic_to_json;
use casework_wire::refusal::clipped;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, Method, StatusCode, Uri};

use self::routes::{ROUTES, Route};
use crate::console::Trouble;
use crate::problem::Problem;
use crate::rpc::{self, Caller};
use crate::{Gateway, body};

pub fn router(gateway: Gateway, public_url: Option<&str>) -> anyhow::Result<Router> {
    let document = Bytes::from(openapi::document(public_url).to_string());
    let mut router = Router::new().route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], document)));
    for route in ROUTES.iter() {
        let handler = move |State(gateway), request| serve(gateway, route, request);
        router = router.route(route.path, on(route.verb.clone().try_into()?, handler));
    }
    Ok(router.with_state(gateway))
}

/// Answers a request that no surface knows, in the protocol that it came in.
pub async fn no_route(uri: Uri, headers: HeaderMap) -> Response {
    let path = clipped(uri.path());
    if headers.get(CONTENT_TYPE).is_some_and(|declared| declared.as_bytes().starts_with(b"application/grpc")) {
        return tonic::Status::unimplemented(format!("there is no method {path}")).into_http();
    }
    if headers.get(ACCEPT).is_some_and(|wanted| wanted.as_bytes().starts_with(b"text/html")) {
        return Trouble::new(StatusCode::NOT_FOUND, "there is no such page").into_response();
    }
    let detail = format!("there is no route {path}; /openapi.json lists the routes");
    Problem::new(StatusCode::NOT_FOUND, "not_found", &detail).into_response()
}

pub async fn wrong_verb(verb: Method) -> Problem {
    let detail = format!("this route does not take {verb}; the Allow header lists what it takes");
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", &detail)
}

async fn serve(gateway: Gateway, route: &'static Route, request: Request) -> Response {
    let span = rpc::serving(format!("{} {}", route.verb, route.path), request.headers());
    span.set("http.request.method", || route.verb.as_str());
    span.set("http.route", || route.path);
    let response =
        call(gateway, route, request, &span).await.inspect_err(|problem| problem.record(&span)).into_response();
    span.set("http.response.status_code", || i64::from(response.status().as_u16()));
    response
}

async fn call(gateway: Gateway, route: &Route, request: Request, span: &Span) -> Result<Response, Problem> {
    let (mut head, body) = request.into_parts();
    let path = RawPathParams::from_request_parts(&mut head, &()).await;
    let path = path.map_err(|_| Problem::new(StatusCode::NOT_FOUND, "not_found", "an id in the path is not UTF-8"))?;
    let body =
        if route.has_body() { body::read(&head.headers, body, gateway.max_body_bytes).await? } else { String::new() };
    let message = request::assemble(route, &head, &path, &body)?;
    let caller = Caller::new(&gateway.executor, &head.headers, span);
    match route.resume {
        Some(resume) => events::respond(route.rpc.open(caller, message).await?, resume, gateway.stopping).await,
        None => Ok(Json(dynamic_to_json(&route.rpc.call(caller, message).await?)).into_response()),
    }
}
