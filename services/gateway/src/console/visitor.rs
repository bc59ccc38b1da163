//! The person behind a request, and the executor as they reach it. Only here does a cookie become a credential.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Redirect, Response};
use casework_proto::case_service_client::CaseServiceClient;
use casework_proto::identity_service_client::IdentityServiceClient;
use casework_proto::proposal_service_client::ProposalServiceClient;
use casework_proto::task_service_client::TaskServiceClient;
use casework_proto::workflow_service_client::WorkflowServiceClient;
use casework_proto::{self as pb, ACT_AS_HEADER, MAX_MESSAGE_BYTES};
use casework_service::client::Connection;
use casework_service::trace::Span;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode};
use tower::ServiceExt;

use super::cookie::{Cookie, Jar};
use super::trouble::Trouble;
use super::{Console, links};
use crate::rpc::{self, CREDENTIALS};

pub struct Visitor {
    pub console: Arc<Console>,
    pub actor: pb::Actor,
    pub mode: Mode,
    executor: Connection,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    SignedIn,
    /// There is no authentication, so the visitor is an admin.
    Open,
    /// There is no authentication, and the visitor has chosen who to be.
    ViewingAs,
}

impl FromRequestParts<Arc<Console>> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, console: &Arc<Console>) -> Result<Self, Response> {
        let jar = Jar { console, headers: &request.headers };
        let span = request.extensions.get::<Span>().cloned().unwrap_or_default();
        // A proxy in front may have signed the person in already.
        let mut headers = rpc::forwarded(&request.headers, &CREDENTIALS, &span);
        headers.extend(jar.get(Cookie::Token).map(|token| bearer(&token)).unwrap_or_default());
        let visitor = Self::with(console, headers.clone()).await.map_err(|trouble| {
            if trouble.status != StatusCode::UNAUTHORIZED {
                return trouble.into_response();
            }
            let here = request.uri.path_and_query().map_or("", |here| here.as_str());
            Redirect::to(&links::with("/sign-in", &[("next", here)])).into_response()
        })?;
        let Some(chosen) = jar.get(Cookie::ViewAs).filter(|_| visitor.mode == Mode::Open) else { return Ok(visitor) };
        headers.extend(acting_as(&chosen));
        match Self::with(console, headers).await {
            Ok(other) => Ok(Self { mode: Mode::ViewingAs, ..other }),
            Err(trouble) if trouble.status.is_server_error() => Err(trouble.into_response()),
            Err(trouble) => Err(([jar.clear(Cookie::ViewAs)], trouble).into_response()),
        }
    }
}

pub fn bearer(token: &str) -> HeaderMap {
    header(AUTHORIZATION, &format!("Bearer {token}"))
}

pub fn acting_as(named: &str) -> HeaderMap {
    header(HeaderName::from_static(ACT_AS_HEADER), named)
}

/// Text that no header can hold is sent as empty, which the executor refuses.
fn header(name: HeaderName, value: &str) -> HeaderMap {
    HeaderMap::from_iter([(name, value.parse().unwrap_or(HeaderValue::from_static("")))])
}

impl Visitor {
    /// Whoever the executor takes these headers for.
    pub async fn with(console: &Arc<Console>, headers: HeaderMap) -> Result<Self, Trouble> {
        let executor = Connection::new(console.executor.clone().map_request(move |mut request: Request<_>| {
            request.headers_mut().extend(headers.clone());
            request
        }));
        let caller =
            IdentityServiceClient::new(executor.clone()).get_caller(pb::GetCallerRequest {}).await?.into_inner();
        let mode = if caller.authenticated { Mode::SignedIn } else { Mode::Open };
        Ok(Self { console: console.clone(), actor: caller.actor.unwrap_or_default(), mode, executor })
    }

    /// Whether a control that needs one of these grants is worth showing. The executor decides if it is used.
    pub fn holds_any(&self, roles: &[&str]) -> bool {
        let mut held = self.actor.grants.iter().filter_map(|grant| grant.split(':').next());
        held.any(|role| role == "admin" || roles.contains(&role))
    }

    pub fn reads_cases(&self) -> bool {
        self.holds_any(&["viewer", "operator", "agent"])
    }

    pub fn cases(&self) -> CaseServiceClient<Connection> {
        CaseServiceClient::new(self.executor.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn tasks(&self) -> TaskServiceClient<Connection> {
        TaskServiceClient::new(self.executor.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn proposals(&self) -> ProposalServiceClient<Connection> {
        ProposalServiceClient::new(self.executor.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn workflows(&self) -> WorkflowServiceClient<Connection> {
        WorkflowServiceClient::new(self.executor.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}
