//! gRPC and gRPC-Web. Bodies stream through in both directions and are never decoded.

use std::convert::{Infallible, identity};

use axum::Router;
use casework_service::client::Connection;
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderName, Request, Response};
use http_body_util::BodyExt;
use tonic::Status;
use tonic::body::Body;
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt, service_fn};

use crate::rpc::{self, CREDENTIALS, Rpc};

/// The headers that belong to gRPC itself.
static PROTOCOL: [HeaderName; 5] = [
    CONTENT_TYPE,
    TE,
    HeaderName::from_static("grpc-timeout"),
    HeaderName::from_static("grpc-encoding"),
    HeaderName::from_static("grpc-accept-encoding"),
];

pub fn router(executor: &Connection) -> Router {
    rpc::PUBLIC.iter().fold(Router::new(), |router, rpc| {
        let executor = executor.clone();
        let service = service_fn(move |request| pass(executor.clone(), rpc, request));
        router.route_service(rpc.path.as_str(), GrpcWebLayer::new().layer(service))
    })
}

async fn pass(executor: Connection, rpc: &'static Rpc, request: Request<Body>) -> Result<Response<Body>, Infallible> {
    let (head, body) = request.into_parts();
    let method = rpc.path.as_str().trim_start_matches('/');
    let span = rpc::serving(method, &head.headers);
    span.set("rpc.system.name", || "grpc");
    span.set("rpc.method", || method);

    // This drops the body's size hint. For gRPC-Web text it is the size before decoding, and would be sent on as a
    // wrong `content-length`.
    let mut request = Request::new(Body::new(body.map_frame(identity)));
    *request.method_mut() = head.method;
    *request.version_mut() = http::Version::HTTP_2;
    *request.uri_mut() = rpc.path.clone().into();
    *request.headers_mut() = rpc::forwarded(&head.headers, PROTOCOL.iter().chain(&CREDENTIALS), &span);
    Ok(executor.oneshot(request).await.unwrap_or_else(Status::into_http))
}
