//! A core view as protobuf.

use casework_core::case::{Change, Outcome, Serial};
use casework_core::subscription::{Key, Subscription};
use casework_core::view::{
    Assignment, Commands, Interaction, InteractionKind, Notice, Obligation, ObligationKind, OpenProposal, WorkflowView,
};
use casework_proto::{self as pb, event_obligation, obligation::Kind};
use jiff::Timestamp;

use super::{Ids, command_to_wire, interaction_to_wire, owner_to_wire};
use crate::{json_of, time};

pub fn to_wire(view: &WorkflowView, ids: Ids<'_>) -> pb::View {
    let serial_of =
        |id| view.obligations.iter().find(|obligation| obligation.id == id).map(|obligation| obligation.serial);
    let blocking = |question: &Interaction| {
        let task = serial_of(question.obligation.clone()).filter(|_| question.kind == InteractionKind::Task);
        interaction(question, task.map(ids).unwrap_or_default())
    };
    pb::View {
        case_id: view.case.id.to_string(),
        revision: view.revision,
        phase: Some(pb::Phase { id: view.phase.id.to_string(), owner: owner_to_wire(view.phase.owner).into() }),
        obligations: view.obligations.iter().map(|owed| obligation(owed, ids)).collect(),
        blocking_interaction: view.blocking_interaction.as_ref().map(blocking),
        notices: view.notices.iter().map(notice).collect(),
        proposals: view.proposals.iter().map(|open| proposal(open, ids)).collect(),
        commands: commands(view.commands),
        outcome: view.outcome.as_ref().map(outcome),
    }
}

fn obligation(obligation: &Obligation, ids: Ids<'_>) -> pb::Obligation {
    let kind = match &obligation.kind {
        ObligationKind::Task { assignment: to, due_at, acts_when_due } => Kind::Task(pb::TaskObligation {
            task_id: ids(obligation.serial),
            assignment: Some(assignment(to)),
            due_time: due_at.map(time::to_wire),
            acts_when_due: *acts_when_due,
        }),
        ObligationKind::Job { action_type, attempt, retry_at, timeout } => Kind::Job(pb::JobObligation {
            r#type: action_type.to_string(),
            attempt: *attempt,
            retry_time: retry_at.map(time::to_wire),
            timeout: timeout.map(time::duration_to_wire),
        }),
        ObligationKind::Event { subscription, timeout_at } => Kind::Event(awaited(subscription, *timeout_at)),
        ObligationKind::Timer { due_at } => Kind::Timer(pb::TimerObligation { due_time: Some(time::to_wire(*due_at)) }),
        ObligationKind::Incident { code, message } => {
            Kind::Incident(pb::IncidentObligation { code: code.to_string(), message: message.clone() })
        }
    };
    pb::Obligation {
        id: obligation.id.to_string(),
        serial: obligation.serial.0,
        node_id: obligation.node.to_string(),
        entity_id: obligation.entity.as_deref().unwrap_or_default().into(),
        open_time: Some(time::to_wire(obligation.opened_at)),
        commands: commands(obligation.commands),
        kind: Some(kind),
    }
}

fn awaited(subscription: &Subscription, timeout_at: Option<Timestamp>) -> pb::EventObligation {
    pb::EventObligation {
        r#type: subscription.event_type.clone(),
        selector: subscription.selector.clone(),
        key: match &subscription.key {
            Key::Exact(key) => Some(event_obligation::Key::ExactKey(key.clone())),
            Key::Any => Some(event_obligation::Key::AnyKey(true)),
            Key::None => None,
        },
        since_time: Some(time::to_wire(subscription.since)),
        timeout_time: timeout_at.map(time::to_wire),
        receiver: subscription.receiver.to_string(),
        stamp: subscription.stamp,
    }
}

pub fn assignment(assignment: &Assignment) -> pb::Assignment {
    let Assignment { assignee, groups, reviewers, claimed_by, excluded, failure } = assignment.clone();
    pb::Assignment {
        assignee: assignee.unwrap_or_default(),
        candidate_groups: groups,
        reviewers,
        claimed_by: claimed_by.unwrap_or_default(),
        excluded,
        failure: failure.unwrap_or_default(),
    }
}

fn interaction(interaction: &Interaction, task_id: String) -> pb::Interaction {
    pb::Interaction {
        kind: interaction_to_wire(interaction.kind).into(),
        obligation_id: interaction.obligation.to_string(),
        node_id: interaction.node.to_string(),
        task_id,
        title: interaction.title.clone(),
        body: interaction.body.clone(),
        inputs: json_of(&interaction.inputs),
        form: Some((*interaction.form).into()),
        etag: interaction.etag.clone(),
    }
}

fn notice(notice: &Notice) -> pb::Notice {
    let code = <&str>::from(notice.code).into();
    pb::Notice { code, obligation_id: notice.obligation.to_string(), params: notice.params.clone() }
}

pub fn proposal(proposal: &OpenProposal, ids: Ids<'_>) -> pb::Proposal {
    let (task, etag) = match &proposal.change {
        Change::Answer { task, etag, .. } => (*task, etag.clone()),
        Change::Patch { .. } => (Serial(0), String::new()),
    };
    pb::Proposal {
        id: ids(proposal.serial),
        serial: proposal.serial.0,
        author: proposal.author.clone(),
        create_time: Some(time::to_wire(proposal.made_at)),
        task_serial: task.0,
        etag,
        values: json_of(proposal.change.values()),
        note: proposal.note.clone(),
    }
}

pub fn outcome(outcome: &Outcome) -> pb::Outcome {
    let ended = |status: pb::CaseStatus, node: &str| pb::Outcome {
        status: status.into(),
        node_id: node.into(),
        ..Default::default()
    };
    match outcome {
        Outcome::Completed { node, outcome } => {
            pb::Outcome { outcome: outcome.clone(), ..ended(pb::CaseStatus::Completed, node) }
        }
        Outcome::Failed { node, code } => {
            pb::Outcome { error_code: code.to_string(), ..ended(pb::CaseStatus::Failed, node) }
        }
        Outcome::Cancelled => ended(pb::CaseStatus::Cancelled, ""),
    }
}

fn commands(commands: Commands) -> Vec<i32> {
    commands.iter().map(|kind| command_to_wire(kind).into()).collect()
}
