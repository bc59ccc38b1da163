//! A protobuf view as the core's.

use std::str::FromStr;
use std::sync::Arc;

use casework_core::case::{CaseRef, Change, Outcome, Serial};
use casework_core::subscription::{Key, Subscription};
use casework_core::view::{
    Assignment, Commands, Interaction, Notice, Obligation, ObligationKind, OpenProposal, Phase, WorkflowView,
};
use casework_proto::{self as pb, event_obligation, obligation::Kind};

use super::{command_from_wire, interaction_from_wire, owner_from_wire};
use crate::{Malformed, parsed, required, time};

pub fn from_wire(tenant: Arc<str>, view: pb::View) -> Result<WorkflowView, Malformed> {
    let phase = required(view.phase, "phase")?;
    Ok(WorkflowView {
        case: CaseRef::new(tenant, view.case_id),
        revision: view.revision,
        phase: Phase { owner: required(owner_from_wire(phase.owner), "owner")?, id: phase.id.into() },
        obligations: view.obligations.into_iter().map(obligation).collect::<Result<_, _>>()?,
        blocking_interaction: view.blocking_interaction.map(interaction).transpose()?,
        notices: view.notices.into_iter().map(notice).collect::<Result<_, _>>()?,
        proposals: view.proposals.into_iter().map(proposal).collect::<Result<_, _>>()?,
        commands: commands(&view.commands),
        outcome: view.outcome.map(outcome).transpose()?,
    })
}

fn obligation(obligation: pb::Obligation) -> Result<Obligation, Malformed> {
    let optional = |time: Option<prost_types::Timestamp>| time.map(time::from_wire).transpose();
    let kind = match required(obligation.kind, "obligation kind")? {
        Kind::Task(task) => ObligationKind::Task {
            assignment: Arc::new(assignment(required(task.assignment, "assignment")?)),
            due_at: optional(task.due_time)?,
            acts_when_due: task.acts_when_due,
        },
        Kind::Job(job) => ObligationKind::Job {
            action_type: job.r#type.into(),
            attempt: job.attempt,
            retry_at: optional(job.retry_time)?,
            timeout: job.timeout.map(time::duration_from_wire),
        },
        Kind::Event(event) => ObligationKind::Event {
            timeout_at: optional(event.timeout_time)?,
            subscription: Box::new(subscription(event)?),
        },
        Kind::Timer(timer) => ObligationKind::Timer { due_at: time::required_from_wire(timer.due_time)? },
        Kind::Incident(incident) => ObligationKind::Incident { code: code(&incident.code)?, message: incident.message },
    };
    Ok(Obligation {
        id: obligation.id.into(),
        serial: Serial(obligation.serial),
        node: obligation.node_id.into(),
        entity: present(obligation.entity_id).map(Into::into),
        opened_at: time::required_from_wire(obligation.open_time)?,
        commands: commands(&obligation.commands),
        kind,
    })
}

fn subscription(event: pb::EventObligation) -> Result<Subscription, Malformed> {
    Ok(Subscription {
        event_type: event.r#type,
        selector: event.selector,
        key: match event.key {
            Some(event_obligation::Key::ExactKey(key)) => Key::Exact(key),
            Some(event_obligation::Key::AnyKey(_)) => Key::Any,
            None => Key::None,
        },
        since: time::required_from_wire(event.since_time)?,
        receiver: event.receiver.into(),
        stamp: event.stamp,
    })
}

fn assignment(assignment: pb::Assignment) -> Assignment {
    Assignment {
        assignee: present(assignment.assignee),
        groups: assignment.candidate_groups,
        reviewers: assignment.reviewers,
        claimed_by: present(assignment.claimed_by),
        excluded: assignment.excluded,
        failure: present(assignment.failure),
    }
}

fn interaction(interaction: pb::Interaction) -> Result<Interaction, Malformed> {
    Ok(Interaction {
        kind: required(interaction_from_wire(interaction.kind), "interaction kind")?,
        obligation: interaction.obligation_id.into(),
        node: interaction.node_id.into(),
        title: interaction.title,
        body: interaction.body,
        inputs: parsed(interaction.inputs.as_ref(), "inputs")?,
        form: required(interaction.form, "form")?.text.into(),
        etag: interaction.etag,
    })
}

fn notice(notice: pb::Notice) -> Result<Notice, Malformed> {
    Ok(Notice { code: code(&notice.code)?, obligation: notice.obligation_id.into(), params: notice.params })
}

fn proposal(proposal: pb::Proposal) -> Result<OpenProposal, Malformed> {
    let values = parsed(proposal.values.as_ref(), "values")?;
    Ok(OpenProposal {
        serial: Serial(proposal.serial),
        author: proposal.author,
        made_at: time::required_from_wire(proposal.create_time)?,
        change: match proposal.task_serial {
            0 => Change::Patch { data: values },
            task => Change::Answer { task: Serial(task), etag: proposal.etag, values },
        },
        note: proposal.note,
    })
}

fn outcome(outcome: pb::Outcome) -> Result<Outcome, Malformed> {
    match outcome.status() {
        pb::CaseStatus::Completed => Ok(Outcome::Completed { node: outcome.node_id.into(), outcome: outcome.outcome }),
        pb::CaseStatus::Failed => {
            Ok(Outcome::Failed { node: outcome.node_id.into(), code: code(&outcome.error_code)? })
        }
        pb::CaseStatus::Cancelled => Ok(Outcome::Cancelled),
        pb::CaseStatus::Open | pb::CaseStatus::Unspecified => Err(Malformed("outcome".into())),
    }
}

fn commands(commands: &[i32]) -> Commands {
    commands.iter().copied().filter_map(command_from_wire).collect()
}

fn code<T: FromStr>(text: &str) -> Result<T, Malformed> {
    text.parse().map_err(|_| Malformed(format!("code '{text}'")))
}

fn present(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
