//! `WorkflowService`.

use casework_core::case::{CaseRef, SEMANTICS};
use casework_core::refusal::{FieldError, Refusal};
use casework_core::validate::{Problem, validate};
use casework_proto as pb;
use casework_service::Failure;
use casework_wire::{time, view};

use super::request::{Fields, is_id};
use super::{Call, paging};
use crate::auth::{Actor, Role};
use crate::events::selectors_of;
use crate::load::no_workflow;
use crate::store::{self, VersionRow};

/// Warnings past this many would only make the reply too large to read.
const MAX_PROBLEMS: usize = 1000;

pub async fn publish(call: Call, request: pb::PublishWorkflowRequest) -> Result<pb::PublishWorkflowResponse, Failure> {
    let Call { engine, actor, .. } = &call;
    actor.require_some(Role::Designer)?;
    let text =
        request.definition.ok_or_else(|| Refusal::field("definition", "missing", "This field is required"))?.text;
    let limits = engine.settings.definition_limits();
    let validated = tokio::task::spawn_blocking(move || {
        let (definition, problems) = validate(&text, &limits).publishable().map_err(refusal)?;
        Ok::<_, Refusal>((definition.content_revision(), definition, problems))
    });
    let (content_revision, definition, problems) =
        validated.await.map_err(|error| Failure::Internal(error.to_string()))??;
    actor.require(Role::Designer, &definition.id)?;

    let problems = problems.into_iter().take(MAX_PROBLEMS).map(problem_to_wire).collect();
    if request.validate_only {
        let (workflow_id, name, digest) = (definition.id.clone(), definition.name.clone(), definition.digest().into());
        let workflow =
            Some(pb::WorkflowVersion { workflow_id, name, digest, semantics: SEMANTICS, ..Default::default() });
        return Ok(pb::PublishWorkflowResponse { workflow, created: false, problems, content_revision });
    }
    let (version, created) =
        engine.store.publish(&actor.tenant, &definition, &selectors_of(&definition), &actor.subject).await?;
    engine.loader.last_versions.insert((actor.tenant.clone(), definition.id.as_str().into()), version);
    let workflow = engine.store.version(&actor.tenant, &definition.id, version).await?.map(version_to_wire);
    Ok(pb::PublishWorkflowResponse { workflow, created, problems, content_revision })
}

pub async fn get(call: Call, request: pb::GetWorkflowRequest) -> Result<pb::GetWorkflowResponse, Failure> {
    let (Call { engine, actor, span }, id) = (&call, request.workflow_id);
    if !is_id(&id) || !may_read(actor, &id) {
        return Err(no_workflow(&id[..id.floor_char_boundary(200)]).into());
    }
    let version = if request.version == 0 {
        engine.current_version(&actor.tenant, &id.as_str().into()).await?
    } else {
        request.version
    };
    let definition = engine.definition(&actor.tenant, &id.as_str().into(), version).await?;
    let unstarted = engine.projector.project(&definition, &CaseRef::new(actor.tenant.clone(), ""), None, span).await?;
    let mut waiting = Vec::new();
    if request.count_cases {
        actor.require(Role::Viewer, &id)?;
        waiting = engine.store.waiting_by_node(&actor.tenant, &id, version).await?;
    }
    Ok(pb::GetWorkflowResponse {
        workflow: engine.store.version(&actor.tenant, &id, version).await?.map(version_to_wire),
        definition: Some((**definition.text()).into()),
        view: Some(view::to_wire(&unstarted, view::NO_IDS)),
        waiting_cases: waiting.into_iter().map(|(node, count)| (node, count as u32)).collect(),
    })
}

pub async fn list(call: Call, request: pb::ListWorkflowsRequest) -> Result<pb::ListWorkflowsResponse, Failure> {
    let (Call { engine, actor, .. }, size) = (&call, paging::size(request.page_size));
    let mut fields = Fields::default();
    let only = fields.optional_id("workflowId", request.workflow_id);
    fields.finish()?;
    if !READERS.iter().any(|role| actor.holds_some(*role)) {
        return Err(Refusal::Forbidden("this needs the 'viewer', 'designer' or 'starter' grant".into()).into());
    }
    let (mut id, mut version) = paging::place("pageToken", &request.page_token)?.unwrap_or((String::new(), i64::MAX));
    // Rows out of the caller's scope are passed over here, so that no token names one.
    let mut rows = Vec::new();
    while rows.len() <= size as usize {
        let read = match &only {
            Some(only) => engine.store.versions_of(&actor.tenant, only, version, size + 1).await?,
            None => engine.store.current_workflows(&actor.tenant, &id, size + 1).await?,
        };
        let Some(last) = read.last() else { break };
        (id, version) = (last.workflow.clone(), last.version);
        rows.extend(read.into_iter().filter(|row| may_read(actor, &row.workflow)));
    }
    if let Some(only) = only.filter(|_| rows.is_empty() && request.page_token.is_empty()) {
        return Err(no_workflow(&only).into());
    }
    let next_page_token = paging::cut(&mut rows, size, |row| (row.workflow.clone(), row.version));
    Ok(pb::ListWorkflowsResponse { workflows: rows.into_iter().map(version_to_wire).collect(), next_page_token })
}

const READERS: [Role; 3] = [Role::Viewer, Role::Designer, Role::Starter];

fn may_read(actor: &Actor, workflow: &str) -> bool {
    READERS.iter().any(|role| actor.holds(*role, workflow))
}

fn refusal(problems: Vec<Problem>) -> Refusal {
    let blocking = problems.into_iter().filter(Problem::blocks_publishing).take(MAX_PROBLEMS);
    Refusal::ValidationFailed(
        blocking.map(|problem| FieldError::new([problem.path], problem.code.as_str(), problem.message)).collect(),
    )
}

fn problem_to_wire(problem: Problem) -> pb::Problem {
    pb::Problem {
        code: problem.code.to_string(),
        severity: problem.severity.to_string(),
        node_id: problem.node_id.unwrap_or_default(),
        edge_id: problem.edge_id.unwrap_or_default(),
        path: problem.path,
        message: problem.message,
        hint: problem.hint.unwrap_or_default(),
    }
}

fn version_to_wire(row: VersionRow) -> pb::WorkflowVersion {
    pb::WorkflowVersion {
        workflow_id: row.workflow,
        version: row.version as u32,
        name: row.name,
        digest: row.digest,
        semantics: row.semantics as u32,
        current: row.version == row.current_version,
        publish_time: Some(time::to_wire(store::time(row.published_at))),
        published_by: row.published_by,
    }
}
