//! MCP over streamable HTTP. It keeps no sessions, so any replica serves any request.

mod tools;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::routing::post;
use http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::value::RawValue;

use self::tools::{INSTRUCTIONS, TOOLS, Tool};
use crate::problem::Problem;
use crate::rpc::{self, Caller};
use crate::{Gateway, body};

pub fn router(gateway: Gateway) -> Router {
    let limit = gateway.max_body_bytes;
    // rmcp takes only loopback hosts by default, against DNS rebinding. With no authentication the server guards every
    // route in that way already, and with it a rebound page has no credentials to send.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(limit);
    let service =
        StreamableHttpService::new(move || Ok(gateway.clone()), Arc::new(NeverSessionManager::default()), config);
    let serve = async move |request: Request| {
        let (mut head, body) = request.into_parts();
        let text = body::read(&head.headers, body, limit).await?;
        if let Ok(Call { params }) = serde_json::from_str(&text) {
            head.extensions.insert(params);
        }
        Ok::<_, Problem>(service.handle(Request::from_parts(head, Body::from(text))).await)
    };
    Router::new().route("/mcp", post(serve))
}

#[derive(Deserialize)]
struct Call {
    params: AsSent,
}

/// A tool's arguments as the caller wrote them. rmcp's parsed copy rounds the integers that the executor would refuse.
#[derive(Clone, Deserialize)]
struct AsSent {
    arguments: Box<RawValue>,
}

impl ServerHandler for Gateway {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("casework", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(Tool::describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = TOOLS.iter().find(|tool| tool.name == request.name);
        let tool =
            tool.ok_or_else(|| ErrorData::invalid_params(format!("there is no tool '{}'", request.name), None))?;
        let head = context.extensions.get::<Parts>();
        let head = head.ok_or_else(|| ErrorData::internal_error("the call came with no HTTP request", None))?;
        let arguments = head.extensions.get::<AsSent>().map_or("{}", |sent| sent.arguments.get());

        let span = rpc::serving(format!("tools/call {}", tool.name), &head.headers);
        span.set("mcp.method.name", || "tools/call");
        span.set("gen_ai.tool.name", || tool.name);
        let result = match tool.call(Caller::new(&self.executor, &head.headers, &span), arguments).await {
            Ok(reply) => CallToolResult::structured(reply),
            Err(problem) => {
                problem.record(&span);
                CallToolResult::structured_error(problem.json)
            }
        };
        Ok(result.into())
    }
}
