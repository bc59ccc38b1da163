//! Reads the JSON body of a REST or MCP request.

use axum::body::{Body, HttpBody};
use casework_core::refusal::{FieldError, Refusal};
use futures::StreamExt;
use http::header::{CONTENT_TYPE, ORIGIN};
use http::{HeaderMap, StatusCode};

use crate::problem::Problem;

/// The body's text, with no byte order mark. It may be empty.
pub async fn read(headers: &HeaderMap, body: Body, limit: usize) -> Result<String, Problem> {
    // A page on another site can post a form, or nothing at all, without asking first. It can't declare JSON, and it
    // can't leave out `Origin`.
    let is_bare_call = body.is_end_stream() && !headers.contains_key(ORIGIN);
    if !is_bare_call && !declares_json(headers) {
        let detail = "send the body as JSON, with the header Content-Type: application/json";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", detail));
    }

    let (mut bytes, mut chunks) = (Vec::new(), body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| not_json("The body was cut short"))?;
        if bytes.len() + chunk.len() > limit {
            let detail = format!("the body is larger than the limit of {limit} bytes");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", &detail));
        }
        bytes.extend_from_slice(&chunk);
    }
    let text = String::from_utf8(bytes).map_err(|_| not_json("The body must be UTF-8"))?;
    Ok(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text))
}

fn declares_json(headers: &HeaderMap) -> bool {
    let declared = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let essence = declared.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    essence.strip_prefix("application/").is_some_and(|subtype| subtype == "json" || subtype.ends_with("+json"))
}

fn not_json(why: &str) -> Refusal {
    Refusal::ValidationFailed(vec![FieldError::new([""; 0], "invalid_json", why)])
}
