//! Reading the inbox. Its rows only say which tasks to show: what they show comes from their cases.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use casework_core::case::{CaseRef, Serial};
use casework_core::refusal::{Reason, Refusal};
use casework_core::view::{Audience, OpenProposal};
use casework_proto as pb;
use casework_service::Failure;
use casework_wire::{json_of, time, view};
use futures::{StreamExt, TryStreamExt};
use prost::Message;

use super::{Call, paging};
use crate::auth::{Role, Sight, policy};
use crate::case::Case;
use crate::ids::Handle;
use crate::store::{InboxCursor, Kind, Row, Topic};

/// A page ends early once it has this many bytes, which is half of what gRPC clients take by default.
const PAGE_BYTES: usize = 2 << 20;
const LOADS_AT_ONCE: usize = 64;

pub async fn get(call: Call, request: pb::GetTaskRequest) -> Result<pb::GetTaskResponse, Failure> {
    let handle: Handle = request.task_id.parse().map_err(|()| policy::no_case())?;
    let case = call.engine.load(&call.case_ref(&handle.case_id)?).await?;
    let case = case.filter(|case| case.identity.issued(&handle)).ok_or_else(policy::no_case)?;
    if case.state.owed(handle.serial).and_then(|owed| case.definition.open_task(owed)).is_none() {
        return Err(Refusal::state(Reason::Closed, "the task is closed").into());
    }
    Ok(pb::GetTaskResponse { task: Some(call.task(&case, handle.serial, true).ok_or_else(policy::no_case)?) })
}

pub async fn list(call: Call, request: pb::ListTasksRequest) -> Result<pb::ListTasksResponse, Failure> {
    let (size, after) =
        (paging::size(request.page_size), paging::place("pageToken", &request.page_token)?.unwrap_or_default());
    let all = request.all || call.actor.is_agent();
    let mut rows = match request.case_id.as_str() {
        "" => call.engine.store.inbox(&call.actor.tenant, &call.inbox_topics(all), after, size as usize + 1).await?,
        case_id => call.tasks_of_case(case_id, after).await?,
    };
    let mut next_page_token = paging::cut(&mut rows, size, |(place, _)| *place);
    let (mut tasks, mut bytes) = (Vec::new(), 0);
    for chunk in rows.chunks(LOADS_AT_ONCE) {
        let cases = call.load_all(chunk.iter().map(|(_, case_id)| case_id.clone()).collect()).await?;
        for (place, case_id) in chunk {
            tasks.extend(
                cases
                    .get(case_id)
                    .and_then(|case| call.task(case, Serial(place.2 as u32), all))
                    .inspect(|task| bytes += task.encoded_len()),
            );
            if bytes > PAGE_BYTES {
                next_page_token = paging::token(place);
                return Ok(pb::ListTasksResponse { tasks, next_page_token });
            }
        }
    }
    Ok(pb::ListTasksResponse { tasks, next_page_token })
}

impl Call {
    /// The queues that hold every task that the caller could be shown.
    fn inbox_topics(&self, all: bool) -> Vec<String> {
        let actor = &self.actor;
        if actor.holds_some(if all { Role::Viewer } else { Role::Admin }) {
            return vec![String::new()];
        }
        let groups = actor.groups.iter().map(|group| Audience::Group(group));
        let reviewers = actor.holds_some(Role::Reviewer).then_some(Audience::Reviewers);
        groups.chain([Audience::Subject(&actor.subject)]).chain(reviewers).map(Topic::of_audience).collect()
    }

    /// A case that is missing has no tasks, just like one that is hidden.
    async fn tasks_of_case(&self, case_id: &str, after: InboxCursor) -> Result<Vec<(InboxCursor, String)>, Failure> {
        let Ok((case, sight)) = self.seeing(self.engine.load(&self.case_ref(case_id)?).await?) else {
            return Ok(Vec::new());
        };
        let view = self.engine.view(&case, case.updated_at, &self.span).await?;
        let tasks = Row::all_of(&view).into_iter().filter(|row| row.kind == Kind::Task && sight.has(row.serial));
        let places: BTreeSet<_> =
            tasks.map(|row| InboxCursor(row.stamp, case.identity.key, row.serial.0.into())).collect();
        Ok(places.into_iter().filter(|place| *place > after).map(|place| (place, case_id.to_owned())).collect())
    }

    async fn load_all(&self, ids: BTreeSet<String>) -> Result<HashMap<String, Arc<Case>>, Failure> {
        let load = |id: String| async {
            Ok(self.engine.load(&CaseRef::new(self.actor.tenant.clone(), &*id)).await?.map(|case| (id, case)))
        };
        let loads = futures::stream::iter(ids).map(load).buffer_unordered(LOADS_AT_ONCE);
        loads.try_filter_map(|case| std::future::ready(Ok(case))).try_collect().await
    }

    /// The task, if it is open and the caller may answer it, or with `readable`, may at least read it.
    fn task(&self, case: &Case, serial: Serial, readable: bool) -> Option<pb::Task> {
        let task = case.definition.open_task(case.state.owed(serial)?)?;
        let (assignment, ids) = (task.assignment(&case.state), &|serial| case.identity.handle(serial));
        let answerable = policy::may_answer(&self.actor, case, &assignment);
        let sight = Sight::of_task(&self.actor, case, serial, &assignment);
        if !(answerable || (readable && sight.has(serial))) {
            return None;
        }
        let question = task.interaction(case.name(), &case.state);
        let proposals = case.state.proposals.iter().filter(|proposal| proposal.change.task() == Some(serial));
        Some(pb::Task {
            id: ids(serial),
            case_id: case.name().id.to_string(),
            workflow_id: case.identity.workflow.to_string(),
            node_id: question.node.to_string(),
            obligation_id: question.obligation.to_string(),
            entity_id: task.owed.item.as_ref().map(|item| item.key.to_string()).unwrap_or_default(),
            title: question.title,
            body: question.body,
            inputs: json_of(&question.inputs),
            form: Some((*question.form).into()),
            etag: question.etag,
            assignment: Some(sight.assignment(view::assignment(&assignment))),
            open_time: Some(time::to_wire(task.owed.opened_at)),
            due_time: task.status.due_at.map(time::to_wire),
            overdue: task
                .status
                .due_at
                .is_some_and(|due_at| due_at <= self.engine.store.clock.now().max(case.updated_at)),
            proposals: proposals.map(|proposal| view::proposal(&OpenProposal::from(&**proposal), ids)).collect(),
            answerable,
        })
    }
}
