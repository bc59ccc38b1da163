//! The gateway in front of a scripted executor, which shows what each request became.

mod grpc;
mod mcp;
mod rest;

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody, to_bytes};
use casework_service::client::Connection;
use clap::{Args, Command, FromArgMatches};
use futures::{StreamExt, stream};
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use prost::Message;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tower::{ServiceExt, service_fn};

use crate::GatewaySettings;

const JSON: (&str, &str) = ("content-type", "application/json");

#[derive(Clone)]
enum Script {
    Reply(Bytes),
    /// Sends these messages and keeps the stream open.
    Stream(Bytes),
    Fail(Status),
}

struct Rig {
    router: Router,
    stopping: CancellationToken,
    calls: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
}

impl Rig {
    /// Every call gets an empty reply.
    async fn new() -> Self {
        Self::with(Script::Reply(framed(&())), &[]).await
    }

    async fn with(script: Script, flags: &[&str]) -> Self {
        let calls = Arc::new(Mutex::new(Vec::new()));
        let heard = calls.clone();
        let executor = service_fn(move |request: Request<tonic::body::Body>| {
            let (script, heard) = (script.clone(), heard.clone());
            async move {
                let (head, body) = request.into_parts();
                let declared = body.size_hint().exact();
                let frames = to_bytes(Body::new(body), usize::MAX).await.unwrap();
                assert!(declared.is_none_or(|size| size == frames.len() as u64), "HTTP/2 would reset this call");
                heard.lock().await.push((head.headers, frames));
                let body = match script {
                    Script::Reply(frames) => {
                        let trailers = Status::ok("").into_http::<()>().headers().clone();
                        Body::new(Body::from(frames).with_trailers(async { Some(Ok(trailers)) }))
                    }
                    Script::Stream(frames) => {
                        Body::from_stream(stream::iter([Ok::<_, Status>(frames)]).chain(stream::pending()))
                    }
                    Script::Fail(status) => return Ok(status.into_http()),
                };
                let mut response = Response::new(tonic::body::Body::new(body));
                response.headers_mut().insert("content-type", "application/grpc".parse().unwrap());
                Ok(response)
            }
        });
        let command = GatewaySettings::augment_args(Command::new("gateway").no_binary_name(true));
        let settings = GatewaySettings::from_arg_matches(&command.get_matches_from(flags)).unwrap();
        let stopping = CancellationToken::new();
        let router = crate::router(Connection::new(executor), &settings, stopping.clone()).await.unwrap();
        Self { router, stopping, calls }
    }

    /// `line` is like `GET /v1/cases`.
    async fn send(&self, line: &str, headers: &[(&str, &str)], body: impl Into<Body>) -> Response<Body> {
        let (verb, uri) = line.split_once(' ').unwrap();
        let request = Request::builder().method(verb).uri(uri).header("host", "cases.example.com");
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        self.router.clone().oneshot(request.body(body.into()).unwrap()).await.unwrap()
    }

    /// The last call that reached the executor.
    async fn heard<M: Message + Default>(&self) -> (HeaderMap, M) {
        let (headers, frame) = self.calls.lock().await.pop().expect("the executor was called");
        (headers, M::decode(&frame[5..]).unwrap())
    }
}

fn framed(message: &impl Message) -> Bytes {
    let length = u32::try_from(message.encoded_len()).unwrap();
    [&[0][..], &length.to_be_bytes(), &message.encode_to_vec()].concat().into()
}

async fn bytes(response: Response<Body>) -> Bytes {
    to_bytes(response.into_body(), usize::MAX).await.unwrap()
}

async fn json(response: Response<Body>) -> Value {
    serde_json::from_slice(&bytes(response).await).unwrap()
}
