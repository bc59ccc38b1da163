//! The application's check hooks: gRPC servers that the operator's settings name.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use casework_core::case::CommandKind;
use casework_core::refusal::FieldError;
use casework_proto::CheckCommandRequest;
use casework_proto::check_command_response::Verdict;
use casework_proto::check_hook_service_client::CheckHookServiceClient;
use casework_service::Failure;
use casework_service::client::{Connection, connect};
use casework_service::settings::{self, PeerSettings};
use casework_service::trace::{Span, SpanKind};
use casework_wire::refusal::field_from_wire;
use casework_wire::view::command_from_wire;
use serde::Deserialize;
use tokio::sync::Semaphore;
use tonic::metadata::{Ascii, MetadataValue};

/// The longest that a hook's settings may let it take.
pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(30);

/// Calls that one hook may have in flight. More fail at once, so a stuck hook holds a bounded share.
const MAX_IN_FLIGHT: usize = 256;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Checks")]
pub struct HookSettings {
    /// A TOML file that names the application's check hooks
    #[arg(long, env = "CASEWORK_HOOKS", value_name = "FILE")]
    pub hooks: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HookFile {
    #[serde(default)]
    hook: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    url: String,
    commands: Vec<CommandKind>,
    /// Every tenant, if unset.
    tenant: Option<String>,
    /// Every workflow, if unset.
    workflows: Option<Vec<String>>,
    /// 2 seconds, if unset.
    timeout: Option<String>,
    /// The environment variable that holds a bearer token to show the hook.
    token_env: Option<String>,
    /// Whether a hook for `answer` or `patch` also hears the acceptance of such a proposal. It does, if unset.
    accepted_proposals: Option<bool>,
}

#[derive(Default)]
pub struct Hooks(Vec<Hook>);

pub(crate) struct Hook {
    entry: Entry,
    timeout: Duration,
    token: Option<MetadataValue<Ascii>>,
    client: CheckHookServiceClient<Connection>,
    slots: Semaphore,
}

impl Hooks {
    pub fn load(settings: &HookSettings, peers: &PeerSettings) -> anyhow::Result<Self> {
        let Some(path) = &settings.hooks else { return Ok(Self::default()) };
        let hook = |entry: Entry| {
            let which = format!("the hook '{}' in {}", entry.name, path.display());
            Hook::new(entry, peers).context(which)
        };
        settings::read_toml::<HookFile>(path)?.hook.into_iter().map(hook).collect::<anyhow::Result<_>>().map(Self)
    }

    /// The hooks for a command. `wrapped` is the type of the command inside a proposal that is made or accepted.
    pub(crate) fn hearing(
        &self,
        tenant: &str,
        workflow: &str,
        kind: CommandKind,
        wrapped: Option<CommandKind>,
    ) -> impl Iterator<Item = &Hook> {
        let accepted = wrapped.filter(|_| kind == CommandKind::RespondToProposal);
        self.0.iter().filter(move |Hook { entry, .. }| {
            let by_acceptance =
                accepted.is_some_and(|kind| entry.commands.contains(&kind)) && entry.accepted_proposals != Some(false);
            (entry.commands.contains(&kind) || by_acceptance)
                && entry.tenant.as_ref().is_none_or(|only| only == tenant)
                && entry.workflows.as_ref().is_none_or(|only| only.iter().any(|id| id == workflow))
        })
    }

    /// Asks every hook for the command at once, and gathers what they have against it.
    pub(crate) async fn ask(&self, call: &CheckCommandRequest, span: &Span) -> Result<Vec<FieldError>, Failure> {
        let kinds = call
            .command
            .as_ref()
            .and_then(|command| Some((command_from_wire(command.r#type)?, command_from_wire(command.wrapped_type))));
        let ((kind, wrapped), actor) =
            kinds.zip(call.actor.as_ref()).ok_or_else(|| Failure::Internal("a hook's call is incomplete".into()))?;
        let asked = self.hearing(&actor.tenant, &call.workflow_id, kind, wrapped).map(|hook| hook.ask(call, span));
        Ok(futures::future::try_join_all(asked).await?.concat())
    }
}

impl Hook {
    fn new(entry: Entry, peers: &PeerSettings) -> anyhow::Result<Self> {
        ensure!(!entry.commands.is_empty(), "`commands` is empty, so it would hear nothing");
        let rescue = entry.commands.iter().find(|kind| matches!(kind, CommandKind::Cancel | CommandKind::Resolve));
        ensure!(rescue.is_none(), "cancel and resolve take no hooks, so that they work when everything else is broken");
        let timeout = settings::duration(entry.timeout.as_deref().unwrap_or("2s")).map_err(anyhow::Error::msg)?;
        ensure!(
            !timeout.is_zero() && timeout <= MAX_TIMEOUT,
            "`timeout` must be above zero and at most {MAX_TIMEOUT:?}"
        );
        let token = |name: &String| {
            anyhow::Ok(format!("Bearer {}", std::env::var(name).with_context(|| format!("${name}"))?.trim()).parse()?)
        };
        let token = entry.token_env.as_ref().map(token).transpose()?;
        let client = CheckHookServiceClient::new(connect(&entry.url, peers.tls_ca.as_deref())?);
        Ok(Self { entry, timeout, token, client, slots: Semaphore::new(MAX_IN_FLIGHT) })
    }

    async fn ask(&self, call: &CheckCommandRequest, span: &Span) -> Result<Vec<FieldError>, Failure> {
        let failed = |trouble| Failure::Unavailable(format!("the check hook '{}' failed: {trouble}", self.entry.name));
        let _slot = self.slots.try_acquire().map_err(|_| failed(format!("it has {MAX_IN_FLIGHT} calls in flight")))?;
        let span = span.child("casework.v1.CheckHookService/CheckCommand", SpanKind::Client);
        span.set("casework.hook", || self.entry.name.clone());
        let mut request = span.request(call.clone());
        request.set_timeout(self.timeout);
        if let Some(token) = &self.token {
            request.metadata_mut().insert("authorization", token.clone());
        }
        let reply = tokio::time::timeout(self.timeout, self.client.clone().check_command(request)).await;
        // The hook's own error text is not passed on, since it may hold what the caller must not see.
        let trouble = match reply.map(|reply| reply.map(|reply| reply.into_inner().verdict)) {
            Ok(Ok(Some(Verdict::Accept(_)))) => return Ok(Vec::new()),
            Ok(Ok(Some(Verdict::Reject(reject)))) if !reject.errors.is_empty() => {
                return Ok(reject.errors.into_iter().map(field_from_wire).collect());
            }
            Ok(Ok(_)) => "it neither accepted nor named an error".to_owned(),
            Ok(Err(status)) => format!("its call ended with the status {:?}", status.code()),
            Err(_) => format!("it did not reply within {:?}", self.timeout),
        };
        let failure = failed(trouble);
        span.fail(&failure);
        Err(failure)
    }
}
