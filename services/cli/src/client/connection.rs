//! The flags that every client command takes, and the connection that they describe.

use std::path::PathBuf;

use anyhow::Context;
use casework_proto as pb;
use casework_service::client::{self, Connection};
use casework_service::trace::TRACEPARENT;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Status};

use super::failure;
use crate::terminal::{self, Text};

#[derive(clap::Args)]
#[command(next_help_heading = "Client options")]
pub struct Flags {
    /// The executor or the gateway
    #[arg(long, global = true, env = "CASEWORK_SERVER", default_value = "http://127.0.0.1:7470", value_name = "URL")]
    server: String,
    /// An API key or an OIDC token
    #[arg(long, global = true, env = "CASEWORK_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Trust this PEM certificate authority, beside the system's
    #[arg(long, global = true, env = "CASEWORK_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// Act as this person. Where the server has authentication, it needs the delegate grant
    #[arg(long = "as", global = true, value_name = "SUBJECT[:GROUP,…]", value_parser = act_as)]
    act_as: Option<String>,
    /// Makes a command safe to send again: a repeat gets the first reply and changes nothing
    #[arg(long, global = true, value_name = "ID")]
    request_id: Option<String>,
    /// Print the response as JSON, or a failure as problem JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Flags {
    /// Runs a command, and reports its failure in the form that the flags ask for.
    pub async fn call(self, command: impl AsyncFnOnce(&Client) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let outcome = async { command(&self.connect()?).await }.await;
        outcome.map_err(|error| failure::report(error, &self.server, self.json))
    }

    fn connect(&self) -> anyhow::Result<Client> {
        let mut headers = Vec::new();
        if let Some(token) = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty()) {
            let mut bearer: AsciiMetadataValue =
                format!("Bearer {token}").parse().ok().context("the token has a character that no token has")?;
            bearer.set_sensitive(true);
            headers.push(("authorization", bearer));
        }
        if let Some(person) = &self.act_as {
            headers.push((pb::ACT_AS_HEADER, person.parse()?));
        }
        let parent = std::env::var("TRACEPARENT").ok().and_then(|parent| parent.parse().ok());
        headers.extend(parent.map(|parent| (TRACEPARENT, parent)));
        Ok(Client {
            channel: InterceptedService::new(client::connect(&self.server, self.tls_ca.as_deref())?, Headers(headers)),
            server: self.server.clone(),
            request_id: self.request_id.clone().unwrap_or_default(),
            json: self.json,
        })
    }
}

fn act_as(text: &str) -> Result<String, &'static str> {
    let (subject, groups) = client::decode_act_as(text).ok_or("write a % in a name as %25")?;
    if subject.is_empty() { Err("it needs a subject") } else { Ok(client::encode_act_as(&subject, &groups)) }
}

/// What is sent with every call.
#[derive(Clone)]
pub struct Headers(Vec<(&'static str, AsciiMetadataValue)>);

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (name, value) in &self.0 {
            request.metadata_mut().insert(*name, value.clone());
        }
        Ok(request)
    }
}

type Channel = InterceptedService<Connection, Headers>;

pub struct Client {
    channel: Channel,
    pub server: String,
    /// Empty where none was given.
    pub request_id: String,
    pub json: bool,
}

macro_rules! stubs {
    ($($name:ident: $module:ident::$stub:ident,)+) => {$(
        pub fn $name(&self) -> pb::$module::$stub<Channel> {
            pb::$module::$stub::new(self.channel.clone()).max_decoding_message_size(pb::MAX_MESSAGE_BYTES)
        }
    )+};
}

impl Client {
    stubs! {
        workflows: workflow_service_client::WorkflowServiceClient,
        cases: case_service_client::CaseServiceClient,
        tasks: task_service_client::TaskServiceClient,
        proposals: proposal_service_client::ProposalServiceClient,
        jobs: job_service_client::JobServiceClient,
        events: event_service_client::EventServiceClient,
        identity: identity_service_client::IdentityServiceClient,
    }

    /// Prints a response, as JSON or for a person.
    pub fn show(&self, response: &impl prost::Name, readable: impl FnOnce() -> Text) {
        if self.json {
            terminal::print_json(&casework_wire::json::to_json(response))
        } else {
            terminal::print(readable())
        }
    }
}
