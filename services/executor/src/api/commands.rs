//! The calls that give a command. Each becomes an [`Order`] for the one write path.

use std::collections::BTreeSet;

use casework_core::case::{CaseRef, Change, Command, Event, Name, Reassignment, Resolution, Response, Serial};
use casework_core::json::Object;
use casework_core::refusal::Refusal;
use casework_proto as pb;
use casework_service::Failure;
use casework_wire::view;

use super::Call;
use super::request::Fields;
use crate::auth::{Sight, policy};
use crate::ids::Handle;
use crate::pipeline::{Options, Order, Outcome, Start};
use crate::signals::Signal;

/// How a request names its case.
enum Target {
    Case(String),
    Handle(Handle),
}

/// The four fields that most commands share.
macro_rules! options {
    ($fields:ident, $request:ident) => {
        $fields.options($request.request_id, $request.validate_only, $request.expected_revision, $request.reason)
    };
}

/// A reply with the three fields that all commands share.
macro_rules! reply {
    ($call:ident, $outcome:expr, $response:ident { $($more:tt)* }) => {{
        let (revision, events, view) = $call.reply(&$outcome).await;
        Ok(pb::$response { revision, events, view, $($more)* })
    }};
}

pub async fn start(call: Call, request: pb::StartCaseRequest) -> Result<pb::StartCaseResponse, Failure> {
    let mut fields = Fields::default();
    let (workflow, id) =
        (fields.id("workflowId", request.workflow_id).into(), fields.optional_id("caseId", request.case_id));
    if matches!(id.as_deref(), Some("." | "..")) {
        fields.refuse("caseId", "invalid", "A URL can't name a case with this id");
    }
    let start = Some(Start { workflow, labels: fields.labels(request.labels), id_generated: id.is_none() });
    let (command, wait) =
        (Command::Start { data: call.object(&mut fields, "input", request.input) }, fields.wait(request.wait));
    let options = fields.options(request.request_id, request.validate_only, 0, String::new());
    fields.finish()?;

    let case = CaseRef::new(call.actor.tenant.clone(), id.unwrap_or_else(|| uuid::Uuid::now_v7().to_string()));
    let waits = !wait.is_zero() && !options.validate_only;
    let listener = waits.then(|| call.engine.signals.listen(Signal::finished(&case)));
    let order =
        Order { actor: call.actor.clone(), case, command, start, handle: None, options, span: call.span.clone() };
    let mut outcome = call.engine.execute(order).await?;
    let version = outcome.entry.version;
    if let Some(listener) = listener {
        // A repeat may be about a case with another id.
        let listener =
            if outcome.repeated { call.engine.signals.listen(Signal::finished(outcome.case.name())) } else { listener };
        outcome.case = call.until_finished(outcome.case, listener, wait).await;
    }
    let (case, case_id) = (&outcome.case, outcome.case.name().id.to_string());
    let context = waits.then(|| Sight::of(&call.actor, case).context(case)).flatten();
    let (revision, events, mut view) = call.reply(&outcome).await;
    // Whoever starts a case and waits for it learns how it ended, even if they may read nothing else of it.
    if let Some(view) = view.as_mut().filter(|_| waits) {
        view.outcome = case.state.outcome.as_ref().map(view::outcome);
    }
    Ok(pb::StartCaseResponse { revision, events, view, case_id, version, context })
}

pub async fn patch(call: Call, request: pb::PatchCaseRequest) -> Result<pb::PatchCaseResponse, Failure> {
    let mut fields = Fields::default();
    let (data, options) = (call.changes(&mut fields, request.data), options!(fields, request));
    reply!(
        call,
        call.give(Target::Case(request.case_id), Command::Patch { data }, options, fields).await?,
        PatchCaseResponse {}
    )
}

pub async fn cancel(call: Call, request: pb::CancelCaseRequest) -> Result<pb::CancelCaseResponse, Failure> {
    let mut fields = Fields::default();
    let options = options!(fields, request);
    reply!(
        call,
        call.give(Target::Case(request.case_id), Command::Cancel, options, fields).await?,
        CancelCaseResponse {}
    )
}

pub async fn resolve(call: Call, request: pb::ResolveIncidentRequest) -> Result<pb::ResolveIncidentResponse, Failure> {
    let mut fields = Fields::default();
    let resolution = match (request.resolution(), request.outputs) {
        (pb::Resolution::Supply, outputs) => Resolution::Supply(call.object(&mut fields, "outputs", outputs)),
        (pb::Resolution::Retry, None) => Resolution::Retry,
        (pb::Resolution::Fail, None) => Resolution::Fail,
        _ => {
            return Err(
                Refusal::field("resolution", "invalid", "Choose retry, fail, or supply with the outputs").into()
            );
        }
    };
    let (command, options) =
        (Command::Resolve { incident: request.incident_id.into(), resolution }, options!(fields, request));
    reply!(call, call.give(Target::Case(request.case_id), command, options, fields).await?, ResolveIncidentResponse {})
}

pub async fn migrate(call: Call, request: pb::MigrateCaseRequest) -> Result<pb::MigrateCaseResponse, Failure> {
    let mut fields = Fields::default();
    let (command, options) = (migration(&mut fields, request.migration), options!(fields, request));
    let outcome = call.give(Target::Case(request.case_id), command, options, fields).await?;
    let (mut previous_view, [mut kept, mut added, mut withdrawn]) = (None, Default::default());
    if let Some(before) = &outcome.before {
        let [old, new] = [before, &outcome.case]
            .map(|case| case.state.owed.iter().map(|owed| owed.id().to_string()).collect::<BTreeSet<_>>());
        [kept, added, withdrawn] = [&old & &new, &new - &old, &old - &new].map(Vec::from_iter);
        previous_view = call.view(before, &Sight::Whole).await.unwrap_or(None);
    }
    reply!(call, outcome, MigrateCaseResponse { previous_view, kept, added, withdrawn })
}

pub fn migration(fields: &mut Fields, migration: Option<pb::Migration>) -> Command {
    let pb::Migration { version, nodes } = migration.unwrap_or_default();
    if version == 0 {
        fields.refuse("migration", "missing", "Name the version to move to");
    }
    let mut name = |id| Name::from(fields.id("migration", id));
    Command::Migrate { version, nodes: nodes.into_iter().map(|(old, new)| (name(old), name(new))).collect() }
}

pub async fn answer(call: Call, request: pb::AnswerTaskRequest) -> Result<pb::AnswerTaskResponse, Failure> {
    let (mut fields, (target, task)) = (Fields::default(), held(&request.task_id)?);
    let command = call.answer(&mut fields, task, request.etag, request.values).into();
    let options = options!(fields, request);
    reply!(call, call.give(target, command, options, fields).await?, AnswerTaskResponse {})
}

pub async fn claim(call: Call, request: pb::ClaimTaskRequest) -> Result<pb::ClaimTaskResponse, Failure> {
    let (mut fields, (target, task)) = (Fields::default(), held(&request.task_id)?);
    let options = options!(fields, request);
    reply!(call, call.give(target, Command::Claim { task }, options, fields).await?, ClaimTaskResponse {})
}

pub async fn release(call: Call, request: pb::ReleaseTaskRequest) -> Result<pb::ReleaseTaskResponse, Failure> {
    let (mut fields, (target, task)) = (Fields::default(), held(&request.task_id)?);
    let options = options!(fields, request);
    reply!(call, call.give(target, Command::Release { task }, options, fields).await?, ReleaseTaskResponse {})
}

pub async fn assign(call: Call, request: pb::AssignTaskRequest) -> Result<pb::AssignTaskResponse, Failure> {
    let (mut fields, (target, task)) = (Fields::default(), held(&request.task_id)?);
    let to = Reassignment {
        assignee: Some(request.assignee).filter(|name| !name.is_empty()),
        groups: request.candidate_groups,
    };
    let options = options!(fields, request);
    reply!(call, call.give(target, Command::Assign { task, to }, options, fields).await?, AssignTaskResponse {})
}

pub async fn propose_answer(
    call: Call,
    request: pb::ProposeAnswerRequest,
) -> Result<pb::ProposeAnswerResponse, Failure> {
    let (mut fields, (target, task)) = (Fields::default(), held(&request.task_id)?);
    let command = Command::Propose {
        change: call.answer(&mut fields, task, request.etag, request.values),
        note: fields.prose("note", request.note),
    };
    let options = fields.options(request.request_id, request.validate_only, 0, String::new());
    let outcome = call.give(target, command, options, fields).await?;
    reply!(call, outcome, ProposeAnswerResponse { proposal_id: proposal_id(&outcome) })
}

pub async fn propose_patch(call: Call, request: pb::ProposePatchRequest) -> Result<pb::ProposePatchResponse, Failure> {
    let mut fields = Fields::default();
    let command = Command::Propose {
        change: Change::Patch { data: call.changes(&mut fields, request.data) },
        note: fields.prose("note", request.note),
    };
    let options = fields.options(request.request_id, request.validate_only, 0, String::new());
    let outcome = call.give(Target::Case(request.case_id), command, options, fields).await?;
    reply!(call, outcome, ProposePatchResponse { proposal_id: proposal_id(&outcome) })
}

pub async fn accept(call: Call, request: pb::AcceptProposalRequest) -> Result<pb::AcceptProposalResponse, Failure> {
    let mut fields = Fields::default();
    let (response, options) =
        (Response::Accept { edits: call.object(&mut fields, "edits", request.edits) }, options!(fields, request));
    reply!(call, call.respond(&request.proposal_id, response, options, fields).await?, AcceptProposalResponse {})
}

pub async fn decline(call: Call, request: pb::DeclineProposalRequest) -> Result<pb::DeclineProposalResponse, Failure> {
    let mut fields = Fields::default();
    let options = options!(fields, request);
    reply!(
        call,
        call.respond(&request.proposal_id, Response::Decline, options, fields).await?,
        DeclineProposalResponse {}
    )
}

pub async fn withdraw(
    call: Call,
    request: pb::WithdrawProposalRequest,
) -> Result<pb::WithdrawProposalResponse, Failure> {
    let mut fields = Fields::default();
    let options = options!(fields, request);
    reply!(
        call,
        call.respond(&request.proposal_id, Response::Withdraw, options, fields).await?,
        WithdrawProposalResponse {}
    )
}

fn held(id: &str) -> Result<(Target, Serial), Refusal> {
    id.parse().map(|handle: Handle| (Target::Handle(handle.clone()), handle.serial)).map_err(|()| policy::no_case())
}

fn proposal_id(outcome: &Outcome) -> String {
    let made = outcome
        .entry
        .events
        .iter()
        .find_map(|event| if let Event::ProposalMade(made) = event { Some(made.serial) } else { None });
    made.map(|serial| outcome.case.identity.handle(serial)).unwrap_or_default()
}

impl Call {
    pub(super) fn object(&self, fields: &mut Fields, field: &str, json: Option<pb::Json>) -> Object {
        fields.object(field, json, &self.engine.limits)
    }

    fn changes(&self, fields: &mut Fields, data: Option<pb::Json>) -> Object {
        if data.is_none() {
            fields.refuse("data", "missing", "This field is required");
        }
        self.object(fields, "data", data)
    }

    fn answer(&self, fields: &mut Fields, task: Serial, etag: String, values: Option<pb::Json>) -> Change {
        Change::Answer {
            task,
            etag: fields.optional_id("etag", etag).unwrap_or_default(),
            values: self.object(fields, "values", values),
        }
    }

    async fn respond(
        &self,
        id: &str,
        response: Response,
        options: Options,
        fields: Fields,
    ) -> Result<Outcome, Failure> {
        let (target, proposal) = held(id)?;
        self.give(target, Command::RespondToProposal { proposal, response }, options, fields).await
    }

    async fn give(
        &self,
        target: Target,
        command: Command,
        options: Options,
        fields: Fields,
    ) -> Result<Outcome, Failure> {
        fields.finish()?;
        let (case, handle) = match target {
            Target::Case(id) => (self.case_ref(&id)?, None),
            Target::Handle(handle) => (self.case_ref(&handle.case_id)?, Some(handle)),
        };
        self.engine
            .execute(Order {
                actor: self.actor.clone(),
                case,
                command,
                start: None,
                handle,
                options,
                span: self.span.clone(),
            })
            .await
    }

    async fn reply(&self, outcome: &Outcome) -> (u32, Vec<pb::CaseEvent>, Option<pb::View>) {
        let Outcome { case, entry, .. } = outcome;
        let sight = Sight::of(&self.actor, case);
        // The command is on disk, so a projector that is down must not make it look as if it had failed.
        let view = self.view(case, &sight).await.unwrap_or(None);
        let own_task =
            entry.events.iter().find(|event| matches!(event, Event::TaskAnswered { .. })).and_then(Event::closed);
        (
            entry.revision,
            sight.and(own_task.map(|task| task.serial)).events(&entry.events, &|serial| case.identity.handle(serial)),
            view,
        )
    }
}
