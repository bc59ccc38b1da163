//! Steps 2 to 6 for a command.

use std::sync::Arc;
use std::time::Duration;

use casework_checks::{Candidate, Passed};
use casework_core::case::{CaseRef, Change, Command, CommandKind, Input};
use casework_core::digest;
use casework_core::json::Object;
use casework_core::refusal::{Reason, Refusal};
use casework_core::view::WorkflowView;
use casework_proto as pb;
use casework_service::Failure;
use casework_service::trace::Span;
use casework_wire::{json_of, view};

use super::basis::Basis;
use super::draft::{Author, Draft};
use super::lanes::Turn;
use super::{Order, Outcome, after_lost_race};
use crate::auth::{Role, Sight, policy};
use crate::engine::Engine;

/// A command lets others reach its case while its hooks think. After losing this many races that way, it stops doing so.
const PATIENT_TRIES: u32 = 3;

/// A command that has waited this long behind others for its case is refused, since its caller has likely given up.
const MAX_QUEUED: Duration = Duration::from_secs(10);

/// One command's way through the write path.
pub struct Attempt<'a> {
    engine: &'a Engine,
    order: &'a Order,
    turn: Turn,
    tries: u32,
    /// What this try took from memory, while the store has not confirmed it.
    guess: Option<Basis<'a>>,
    /// With a request id: its digest, which is unique in the tenant, and a digest of what is asked.
    request: Option<(String, String)>,
}

impl<'a> Attempt<'a> {
    pub async fn first(engine: &'a Engine, order: &'a Order) -> Result<Self, Failure> {
        if let Some(start) = &order.start {
            // Before any load, so that a stranger doesn't learn which workflows exist.
            order.actor.require(Role::Starter, &start.workflow)?;
        }
        let id = Some(&order.options.request_id).filter(|id| !id.is_empty());
        let request = id.map(|id| (digest::hex(&(&order.actor.subject, id)), fingerprint(order)));
        let turn = tokio::time::timeout(MAX_QUEUED, engine.lanes.enter(&order.case)?.turn()).await;
        Ok(Self { engine, order, turn: turn.map_err(|_| Failure::OVERLOADED)?, tries: 0, guess: None, request })
    }

    pub async fn again(&mut self) -> Result<(), Failure> {
        if self.guess.take().is_some() {
            self.engine.guesses.went_wrong();
        }
        after_lost_race(&mut self.tries).await
    }

    pub async fn load(&mut self) -> Result<Draft, Failure> {
        let (engine, order) = (self.engine, self.order);
        self.guess = (self.tries == 0).then(|| Basis::guess(engine, order)).flatten();
        let basis = match self.guess.clone() {
            Some(guess) => guess,
            None => Basis::load(engine, order).await?,
        };
        basis.draft(engine, &order.case).await
    }

    /// Whether what was loaded is what the store holds. Only a guess needs a look.
    pub async fn is_true_of_store(&mut self) -> Result<bool, Failure> {
        if let Some(guess) = &self.guess
            && Basis::load(self.engine, self.order).await?.is(guess)
        {
            self.guess = None;
        }
        Ok(self.guess.is_none())
    }

    pub fn authorize(&self, draft: &Draft) -> Result<(), Refusal> {
        let Order { actor, command, handle, start, span, .. } = self.order;
        span.set("casework.workflow.id", || draft.identity.workflow.clone());
        if handle.as_ref().is_some_and(|handle| !draft.identity.issued(handle)) {
            return Err(policy::no_case());
        }
        draft.before.as_ref().filter(|_| start.is_none()).map_or(Ok(()), |case| policy::authorize(actor, case, command))
    }

    pub async fn find_repeat(&self) -> Result<Option<Outcome>, Failure> {
        let (Some((request, fingerprint)), tenant) = (&self.request, &self.order.case.tenant) else { return Ok(None) };
        let Some((case_id, entry)) = self.engine.earlier_request(tenant, request).await? else { return Ok(None) };
        if entry.fingerprint != *fingerprint {
            return Err(Refusal::AlreadyExists("this request id was used for another request".into()).into());
        }
        let case = self.engine.load(&CaseRef::new(tenant.clone(), case_id)).await?.ok_or_else(policy::no_case)?;
        Ok(Some(Outcome { case, before: None, entry, repeated: true }))
    }

    /// Returns the view. A case that has not started offers nothing but the start, so it needs none.
    pub async fn require_offered(&self, draft: &Draft) -> Result<Option<Arc<WorkflowView>>, Failure> {
        let Order { actor, command, options, span, .. } = self.order;
        let Some(case) = &draft.before else { return Ok(None) };
        let view = self.engine.view(case, draft.reference_time, span).await?;
        view.require_offered(command)?;
        if ![0, case.revision].contains(&options.expected_revision) {
            return Err(Refusal::VersionConflict { expected: options.expected_revision, current: case.revision }.into());
        }
        let wrapped = case.state.wrapped_by(command).filter(|_| command.kind() == CommandKind::RespondToProposal);
        if options.reason.trim().is_empty() && policy::needs_reason(actor, case, wrapped.as_ref().unwrap_or(command)) {
            return Err(
                Refusal::field("reason", "missing", "Give a reason for changing what an approval rests on").into()
            );
        }
        Ok(Some(view))
    }

    /// Says whether the checks were completed. They are not if the case turns out to have changed.
    pub async fn check(&mut self, draft: &Draft, view: Option<Arc<WorkflowView>>, span: Span) -> Result<bool, Failure> {
        let (checks, Order { case, command, .. }) = (&self.engine.checks, self.order);
        let snapshot = draft.before.as_ref().map(|case| case.snapshot(draft.reference_time));
        let candidate = Candidate { definition: &draft.definition, case, snapshot: snapshot.as_ref(), command };
        if matches!(command, Command::Cancel | Command::Resolve { .. }) {
            // These must work when the checks service or a hook is broken.
            draft.definition.check(case, draft.state(), command)?;
            return Ok(true);
        }
        if checks.check(candidate, &span).await? == Passed::Finally {
            return Ok(true);
        }
        // A hook is shown nothing that is only a guess.
        if !self.is_true_of_store().await? {
            return Ok(false);
        }
        let asked = checks.ask_hooks(self.hook_call(draft, view)?, &span);
        if self.tries < PATIENT_TRIES { self.turn.yielding_during(asked).await } else { asked.await }.map(|()| true)
    }

    pub async fn decide(&self, draft: &mut Draft) -> Result<(), Failure> {
        let Order { actor, case, command, options, span, .. } = self.order;
        if let Command::Migrate { version, .. } = command {
            if *version == draft.version {
                return Err(
                    Refusal::state(Reason::NotOffered, format!("the case is already on version {version}")).into()
                );
            }
            (draft.version, draft.definition) =
                (*version, self.engine.definition(&case.tenant, &draft.identity.workflow, *version).await?);
            if !options.validate_only {
                Box::pin(self.engine.file_earlier_events(&case.tenant, &draft.definition)).await?;
            }
        }
        let (request, fingerprint) = self.request.clone().unzip();
        let author = Author {
            request,
            request_id: options.request_id.clone(),
            fingerprint: fingerprint.unwrap_or_default(),
            reason: options.reason.clone(),
            ..Author::new(Some(actor), span)
        };
        draft.decide(author, Input::Command(command.clone()))?;
        if let (Command::Migrate { nodes, .. }, Some(before), Some(after)) = (command, &draft.before, draft.state()) {
            before.definition.require_sound_move(&before.state, nodes, (&draft.definition, after))?;
        }
        Ok(())
    }

    fn hook_call(&self, draft: &Draft, view: Option<Arc<WorkflowView>>) -> Result<pb::CheckCommandRequest, Failure> {
        let Order { actor, case, command, options, .. } = self.order;
        let wrapped = draft.state().and_then(|state| state.wrapped_by(command));
        let effective = wrapped.as_ref().unwrap_or(command);
        let task = effective.task().and_then(|task| draft.state()?.owed(task));
        let node = task
            .map_or(Some(&draft.definition.nodes[draft.definition.start]), |task| draft.definition.node(&task.node));
        let form = node.and_then(|node| node.config.form());
        let values = match effective {
            Command::Start { data: values } | Command::Answer { values, .. } => {
                json_of(&form.map(|form| form.with_defaults(values.clone())))
            }
            Command::Patch { data } => json_of(data),
            Command::Assign { to, .. } => json_of(to),
            Command::Migrate { version, nodes } => json_of(&serde_json::json!({"version": version, "nodes": nodes})),
            _ => json_of(&Object::new()),
        };
        let view = match draft.before.as_ref().zip(view) {
            Some((before, view)) => Sight::of(actor, before).view(before, &view),
            None => view::to_wire(&draft.definition.project(case, None), view::NO_IDS),
        };
        let command = pb::Command {
            r#type: view::command_to_wire(command.kind()).into(),
            wrapped_type: wrapped
                .as_ref()
                .map(|wrapped| view::command_to_wire(wrapped.kind()))
                .unwrap_or_default()
                .into(),
            case_id: case.id.to_string(),
            task_id: task.map(|task| draft.identity.handle(task.serial)).unwrap_or_default(),
            node_id: task.map(|task| task.node.to_string()).unwrap_or_default(),
            values,
        };
        Ok(pb::CheckCommandRequest {
            command: Some(command),
            actor: Some(actor.to_wire()),
            workflow_id: draft.identity.workflow.to_string(),
            version: draft.version,
            view: Some(view),
            read_token: self.engine.auth.read_token(actor)?,
            validate_only: options.validate_only,
        })
    }
}

/// A digest of what an order asks. An etag is left out, since a client that reads it afresh is still asking the same.
fn fingerprint(order: &Order) -> String {
    let mut command = order.command.clone();
    if let Command::Answer { etag, .. } | Command::Propose { change: Change::Answer { etag, .. }, .. } = &mut command {
        etag.clear();
    }
    let case_id = Some(&order.case.id).filter(|_| order.start.as_ref().is_none_or(|start| !start.id_generated));
    let start = order.start.as_ref().map(|start| (&start.workflow, &start.labels));
    let mut asked = serde_json::json!([case_id, start, command]);
    asked.sort_all_objects();
    digest::hex(&asked)
}
