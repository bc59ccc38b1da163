//! Whatever goes wrong with an HTTP request, as RFC 9457 problem JSON.

use std::error::Error;

use axum::response::{IntoResponse, Response};
use casework_core::refusal::Refusal;
use casework_service::Failure;
use casework_service::trace::Span;
use casework_wire::refusal;
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde_json::Value;
use tonic::Status;

#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    pub json: Value,
}

impl Problem {
    /// A fault in the HTTP request itself, which the executor never hears of.
    pub fn new(status: StatusCode, code: &str, detail: &str) -> Self {
        Self { status, json: refusal::plain_problem(status.as_u16(), code, detail) }
    }

    pub fn record(&self, span: &Span) {
        let text = |key: &str| self.json[key].as_str().unwrap_or_default().to_owned();
        match self.status {
            StatusCode::SERVICE_UNAVAILABLE => span.fail(&Failure::Unavailable(text("detail"))),
            status if status.is_server_error() => span.fail(&Failure::Internal(text("detail"))),
            _ => span.set("casework.refusal", || text("code")),
        }
    }
}

impl From<Status> for Problem {
    fn from(status: Status) -> Self {
        // Only a status that was made here, from a transport's error, has a source.
        let status = match status.source() {
            Some(_) => {
                Status::new(status.code(), format!("the connection to the executor failed: {}", status.message()))
            }
            None => status,
        };
        let (status, json) = refusal::problem(&status);
        Self { status: StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), json }
    }
}

impl From<Refusal> for Problem {
    fn from(refused: Refusal) -> Self {
        refusal::to_status(&refused).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response =
            (self.status, [(CONTENT_TYPE, refusal::PROBLEM_MEDIA_TYPE)], self.json.to_string()).into_response();
        let seconds = self.json["retryAfterMs"].as_u64().map_or(1, |pause| pause.div_ceil(1000));
        response.headers_mut().extend(match self.status {
            StatusCode::UNAUTHORIZED => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer realm="casework""#)))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, seconds.into())),
            _ => None,
        });
        response
    }
}
