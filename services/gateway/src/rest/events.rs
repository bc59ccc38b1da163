//! A server stream as server-sent events.

use std::convert::Infallible;
use std::pin::Pin;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use casework_wire::json::dynamic_to_json;
use futures::StreamExt;
use http::StatusCode;
use prost_reflect::DynamicMessage;
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use super::routes::Resume;
use crate::problem::Problem;

/// How long the status line is held back for the first message. A quiet stream may have none for hours.
const FIRST_MESSAGE: Duration = Duration::from_millis(250);

pub async fn respond(
    messages: Streaming<DynamicMessage>,
    resume: Resume,
    stopping: CancellationToken,
) -> Result<Response, Problem> {
    let mut messages = messages.peekable();
    match tokio::time::timeout(FIRST_MESSAGE, Pin::new(&mut messages).peek()).await {
        Ok(Some(Err(status))) => return Err(status.clone().into()),
        // The stream is over for good, and only this status stops an `EventSource` from reconnecting.
        Ok(None) if !stopping.is_cancelled() => return Ok(StatusCode::NO_CONTENT.into_response()),
        _ => {}
    }
    let events = messages.map(move |message| Ok::<_, Infallible>(event(message, resume)));
    let events = Sse::new(events.take_until(stopping.cancelled_owned())).keep_alive(KeepAlive::new());
    // The header keeps nginx from holding events back.
    Ok(([("x-accel-buffering", "no")], events).into_response())
}

fn event(message: Result<DynamicMessage, Status>, resume: Resume) -> Event {
    let json = match message {
        Ok(message) => dynamic_to_json(&message),
        Err(status) => return Event::default().event("problem").data(Problem::from(status).json.to_string()),
    };
    let id = json.pointer(resume.id).map(|id| id.as_str().map_or_else(|| id.to_string(), String::from));
    let id = id.filter(|id| !id.is_empty() && !id.contains(char::is_control));
    id.into_iter().fold(Event::default(), Event::id).data(json.to_string())
}
