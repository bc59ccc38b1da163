//! A call that was refused or failed, as a person is told of it.

use axum::response::{IntoResponse, Response};
use casework_core::refusal::{FieldError, Reason};
use casework_wire::refusal;
use http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;

use super::page::{self, Icon};
use super::parts;

#[derive(Debug)]
pub struct Trouble {
    pub status: StatusCode,
    pub reason: Option<Reason>,
    pub message: String,
    pub errors: Vec<FieldError>,
}

impl Trouble {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, reason: None, message: message.into(), errors: Vec::new() }
    }

    pub fn of_fields(errors: Vec<FieldError>) -> Self {
        Self { errors, ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, "some fields need another look") }
    }

    pub fn heading(&self) -> &'static str {
        match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "You may not do that",
            StatusCode::UNAUTHORIZED => "You are not signed in",
            StatusCode::TOO_MANY_REQUESTS => "Casework is busy",
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT => "Casework can't be reached just now",
            status if status.is_server_error() => "Something went wrong",
            _ => "That was refused",
        }
    }

    /// The message, which comes as a clause, as a sentence.
    pub fn sentence(&self) -> String {
        format!("{}.", parts::capitalised(self.message.trim_end_matches('.')))
    }

    /// What a page shows in place of its content.
    pub fn panel(&self) -> Markup {
        let advice = html! {
            p { (self.sentence()) }
            p.actions {
                @if self.status.is_server_error() { a.button href="" { "Try again" } }
                a.button href="/" { "Go to the inbox" }
            }
        };
        html! { section.card { (parts::empty(Icon::Alert, self.heading(), advice)) } }
    }
}

impl From<tonic::Status> for Trouble {
    fn from(status: tonic::Status) -> Self {
        let (code, problem) = refusal::problem(&status);
        if code >= 500 {
            tracing::warn!(error = status.message(), "a call from the console failed");
        }
        Self {
            status: StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
            reason: problem["reason"].as_str().and_then(|reason| reason.parse().ok()),
            message: status.message().into(),
            errors: Vec::deserialize(&problem["errors"]).unwrap_or_default(),
        }
    }
}

/// For where nobody is known to be signed in.
impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        (self.status, page::bare(self.heading(), self.panel())).into_response()
    }
}
