//! A form as a browser sent it, and what became of it.

use std::collections::BTreeMap;

use axum::Form;
use axum::extract::{FromRequest, Request};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::StatusCode;
use maud::{Markup, html};

use super::trouble::Trouble;

#[derive(Default)]
pub struct Posted(pub BTreeMap<String, String>);

/// A form that is shown again, with what was typed.
pub struct Attempt {
    pub posted: Posted,
    pub trouble: Option<Trouble>,
}

impl<S: Send + Sync> FromRequest<S> for Posted {
    type Rejection = Trouble;

    async fn from_request(request: Request, state: &S) -> Result<Self, Trouble> {
        let form = Form::<BTreeMap<String, String>>::from_request(request, state).await;
        let Form(mut fields) = form.map_err(|rejection| Trouble::new(rejection.status(), rejection.body_text()))?;
        fields.values_mut().for_each(|text| *text = text.replace("\r\n", "\n"));
        Ok(Self(fields))
    }
}

impl Posted {
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Which of the form's buttons was pressed.
    pub fn button<Button: std::str::FromStr>(&self) -> Result<Button, Trouble> {
        self.text("do").parse().map_err(|_| Trouble::new(StatusCode::BAD_REQUEST, "the form does not say what to do"))
    }

    pub fn request_id(&self) -> String {
        self.text("request").into()
    }
}

impl Attempt {
    pub fn status(attempt: Option<&Self>) -> StatusCode {
        attempt.and_then(|attempt| attempt.trouble.as_ref()).map_or(StatusCode::OK, |trouble| trouble.status)
    }
}

/// Makes a form safe to send twice. After a failure, whose outcome is unknown, the id stays the same.
pub fn request_id(attempt: Option<&Attempt>) -> Markup {
    let unsettled = attempt.filter(|_| Attempt::status(attempt).is_server_error());
    let id = unsettled.map_or_else(unguessable, |attempt| attempt.posted.request_id());
    html! { input type="hidden" name="request" value=(id); }
}

pub fn unguessable() -> String {
    URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}
