//! Signing in and out, and choosing who to be where there is no authentication.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use casework_service::client::encode_act_as;
use http::{HeaderMap, StatusCode};
use maud::{Markup, html};
use serde::Deserialize;

use super::cookie::{Cookie, Jar, MAX_VALUE_BYTES};
use super::posted::Posted;
use super::trouble::Trouble;
use super::visitor::{self, Visitor};
use super::{Console, links, page, parts};

#[derive(Deserialize)]
pub struct Next {
    #[serde(default)]
    pub next: String,
}

pub async fn show(State(console): State<Arc<Console>>, Query(Next { next }): Query<Next>) -> Markup {
    sign_in_page(&console, &next, None)
}

pub async fn with_key(State(console): State<Arc<Console>>, headers: HeaderMap, posted: Posted) -> Response {
    admit(&console, &headers, Ok((posted.text("key").trim().into(), None)), posted.text("next")).await
}

/// Keeps a token, for the seconds that come with it, if the executor knows it. Otherwise asks again.
pub async fn admit(
    console: &Arc<Console>,
    headers: &HeaderMap,
    token: Result<(String, Option<u64>), Trouble>,
    next: &str,
) -> Response {
    let jar = Jar { console, headers };
    let cookie = async {
        let (token, seconds) = token?;
        if token.len() > MAX_VALUE_BYTES {
            return Err(Trouble::new(StatusCode::UNAUTHORIZED, "the token is too large for a cookie"));
        }
        Visitor::with(console, visitor::bearer(&token)).await?;
        Ok(jar.set(Cookie::Token, &token, seconds))
    };
    match cookie.await {
        Ok(cookie) => {
            (AppendHeaders([cookie, jar.clear(Cookie::SignIn)]), Redirect::to(links::local(next))).into_response()
        }
        Err(trouble) => (trouble.status, sign_in_page(console, next, Some(&trouble))).into_response(),
    }
}

pub async fn sign_out(State(console): State<Arc<Console>>, headers: HeaderMap) -> impl IntoResponse {
    ([Jar { console: &console, headers: &headers }.clear(Cookie::Token)], Redirect::to("/sign-in"))
}

pub async fn view_as(State(console): State<Arc<Console>>, headers: HeaderMap, posted: Posted) -> impl IntoResponse {
    let groups: Vec<_> = posted.text("groups").split(',').map(str::trim).filter(|group| !group.is_empty()).collect();
    let jar = Jar { console: &console, headers: &headers };
    let cookie = match posted.text("subject").trim() {
        "" => jar.clear(Cookie::ViewAs),
        subject => jar.set(Cookie::ViewAs, &encode_act_as(subject, &groups), None),
    };
    ([cookie], Redirect::to("/"))
}

fn sign_in_page(console: &Console, next: &str, trouble: Option<&Trouble>) -> Markup {
    let content = html! {
        section.card.padded.stack {
            h1 { "Sign in" }
            @if let Some(trouble) = trouble {
                (parts::banner("bad", "You were not signed in", html! { (trouble.sentence()) }))
            }
            @if console.provider.is_some() {
                p.muted { "Use your organisation's account to see your tasks and cases." }
                a.button.primary href=(links::with("/sign-in/oidc", &[("next", next)])) {
                    "Continue with single sign-on"
                }
            } @else {
                form.stack method="post" action="/sign-in" {
                    input type="hidden" name="next" value=(next);
                    .field {
                        label for="key" { "API key" }
                        input #key name="key" type="password" autocomplete="off" required autofocus;
                        p.hint { "Whoever runs this Casework can make one for you." }
                    }
                    button.primary { "Sign in" }
                }
            }
        }
    };
    page::bare("Sign in", content)
}
