//! Makes a view from a snapshot. It reads no history and no clock, and it cannot fail.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Assignment, Commands, Interaction, InteractionKind, Notice, NoticeCode, Obligation, ObligationKind, OpenProposal,
    Owner, Phase, WorkflowView,
};
use crate::case::{
    CaseRef, CaseState, CommandKind as Kind, Incident, IncidentCode, Name, Outcome, Owed, Proposal, Snapshot, Status,
    TaskStatus,
};
use crate::definition::{Form, NodeConfig, NodeIndex, TaskConfig, WorkflowDefinition};
use crate::digest;
use crate::json::Object;

struct Projection<'a> {
    definition: &'a WorkflowDefinition,
    state: &'a CaseState,
    reference_time: Timestamp,
    notices: Vec<Notice>,
    /// The last task's assignment, if the node's other items would get the same one.
    shared_assignment: Option<(&'a Owed, Arc<Assignment>)>,
}

impl WorkflowDefinition {
    /// The view of a case. With no snapshot, the case has not started and the view asks for the start form.
    pub fn project(&self, case: &CaseRef, snapshot: Option<&Snapshot>) -> WorkflowView {
        let Some(Snapshot { revision, state, reference_time }) = snapshot else { return self.unstarted(case) };
        let mut last = None;
        let mut place = |node: &'_ Name| match &last {
            Some((name, place)) if name == node => *place,
            _ => last.insert((node.clone(), self.node_index(node))).1,
        };
        let mut owed: Vec<(Option<NodeIndex>, &Owed)> =
            state.owed.iter().map(|owed| (place(&owed.node), &**owed)).collect();
        owed.sort_by_key(|(place, _)| *place);

        let (reference_time, notices) = (*reference_time, Vec::new());
        let mut projection = Projection { definition: self, state, reference_time, notices, shared_assignment: None };
        let obligations: Vec<_> = owed.iter().map(|(place, owed)| projection.obligation(*place, owed)).collect();
        let first = obligations.iter().zip(&owed).min_by_key(|(obligation, _)| obligation.owner());
        let blocking_interaction =
            first.and_then(|(obligation, (_, owed))| projection.interaction(case, obligation, owed));
        let proposals = state.proposals.iter().map(|proposal| projection.proposal(proposal)).collect();
        let phase = match &state.outcome {
            Some(Outcome::Completed { node, .. } | Outcome::Failed { node, .. }) => {
                Phase { id: node.clone(), owner: Owner::Terminal }
            }
            Some(Outcome::Cancelled) => Phase { id: Name::default(), owner: Owner::Terminal },
            None => Phase { id: self.phase_id(&owed), owner: first.map_or(Owner::System, |(first, _)| first.owner()) },
        };
        let commands = Commands::of(&[Kind::Patch, Kind::Cancel, Kind::Migrate, Kind::Propose])
            .with_if(Kind::RespondToProposal, !state.proposals.is_empty());
        WorkflowView {
            case: case.clone(),
            revision: *revision,
            phase,
            obligations,
            blocking_interaction,
            notices: projection.notices,
            proposals,
            commands: if state.outcome.is_some() { Commands::default() } else { commands },
            outcome: state.outcome.clone(),
        }
    }

    fn unstarted(&self, case: &CaseRef) -> WorkflowView {
        let start = &self.nodes[self.start];
        let node = Name::from(&*start.id);
        let question = Interaction {
            kind: InteractionKind::Start,
            obligation: Name::default(),
            node: node.clone(),
            title: start.name.clone(),
            body: self.description.clone().unwrap_or_default(),
            inputs: Object::new(),
            form: form_of(&start.config),
            etag: digest::hex(&self.digest()),
        };
        WorkflowView {
            case: case.clone(),
            revision: 0,
            phase: Phase { id: node, owner: Owner::Person },
            obligations: Vec::new(),
            blocking_interaction: Some(question),
            notices: Vec::new(),
            proposals: Vec::new(),
            commands: Commands::of(&[Kind::Start]),
            outcome: None,
        }
    }

    /// The one active node, or the innermost fork around all of them. `owed` is sorted by node.
    fn phase_id(&self, owed: &[(Option<NodeIndex>, &Owed)]) -> Name {
        let Some(((first, first_owed), (last, _))) = owed.first().zip(owed.last()) else { return Name::default() };
        let inside = |fork: &NodeIndex| {
            owed.iter()
                .flat_map(|(place, _)| *place)
                .all(|place| self.forks_around(place).any(|around| around == *fork))
        };
        let fork = first.filter(|_| first != last).and_then(|first| self.forks_around(first).find(inside));
        fork.map_or_else(|| first_owed.node.clone(), |fork| self.nodes[fork].id.as_str().into())
    }
}

impl<'a> Projection<'a> {
    fn obligation(&mut self, place: Option<NodeIndex>, owed: &'a Owed) -> Obligation {
        let definition = self.definition;
        let (commands, kind) = match (&owed.status, place.map(|place| &definition.nodes[place].config)) {
            (Status::Task(status), Some(NodeConfig::Task(task))) => self.task(owed, task, status),
            (Status::Job { action_type, attempts, .. }, Some(NodeConfig::Action(action))) => {
                let (action_type, attempt) = (action_type.clone(), attempts.begun);
                if attempts.failed > 0 {
                    self.notice(NoticeCode::Retrying, owed, [("attempt", attempt.to_string())]);
                }
                (
                    Commands::default(),
                    ObligationKind::Job { action_type, attempt, retry_at: None, timeout: action.timeout },
                )
            }
            (Status::Retry { attempts, at, error }, Some(NodeConfig::Action(action))) => {
                let next = (attempts.begun + 1).to_string();
                self.notice(
                    NoticeCode::Retrying,
                    owed,
                    [("attempt", next), ("at", at.to_string()), ("error", error.clone())],
                );
                let (action_type, attempt) = (action.action_type.as_str().into(), attempts.begun);
                (
                    Commands::default(),
                    ObligationKind::Job { action_type, attempt, retry_at: Some(*at), timeout: action.timeout },
                )
            }
            (&Status::Event { timeout_at }, Some(NodeConfig::Receive(receive))) => {
                let subscription = Box::new(receive.subscription(self.state, owed));
                (Commands::default(), ObligationKind::Event { subscription, timeout_at })
            }
            (&Status::Timer { due_at }, _) => (Commands::default(), ObligationKind::Timer { due_at }),
            (Status::Incident(Incident { code, message, .. }), _) => {
                (Commands::of(&[Kind::Resolve]), ObligationKind::Incident { code: *code, message: message.clone() })
            }
            // Only a snapshot of another version gets here, and projection has to give an answer for that too.
            _ => {
                let message = "the state doesn't fit this version of the workflow".to_owned();
                (Commands::default(), ObligationKind::Incident { code: IncidentCode::Unappliable, message })
            }
        };
        let entity = owed.item.as_ref().map(|item| item.key.clone());
        Obligation {
            id: owed.id(),
            serial: owed.serial,
            node: owed.node.clone(),
            entity,
            opened_at: owed.opened_at,
            commands,
            kind,
        }
    }

    fn task(&mut self, owed: &'a Owed, task: &TaskConfig, status: &TaskStatus) -> (Commands, ObligationKind) {
        let assignment = match &self.shared_assignment {
            Some((other, shared)) if other.node == owed.node && other.status == owed.status => shared.clone(),
            _ => {
                let assignment = Arc::new(Assignment::of(task, status, &self.state.scope(owed.item.as_ref())));
                self.shared_assignment =
                    (owed.item.is_some() && !task.assigns_by_item()).then(|| (owed, assignment.clone()));
                assignment
            }
        };
        if let Some(due_at) = status.due_at.filter(|due_at| *due_at <= self.reference_time) {
            self.notice(NoticeCode::Overdue, owed, [("dueAt", due_at.to_string())]);
        }
        if let Some(groups) = &status.escalated_to {
            self.notice(NoticeCode::Escalated, owed, [("groups", groups.join(","))]);
        }
        let proposed = self.state.proposals.iter().any(|proposal| proposal.change.task() == Some(owed.serial));
        let hold = if status.claimed_by.is_some() { Kind::Release } else { Kind::Claim };
        let commands =
            Commands::of(&[Kind::Answer, hold, Kind::Assign, Kind::Propose]).with_if(Kind::RespondToProposal, proposed);
        let acts_when_due = status.escalated_to.is_none() && task.due.as_ref().is_some_and(|due| due.then.is_some());
        (commands, ObligationKind::Task { assignment, due_at: status.due_at, acts_when_due })
    }

    fn interaction(&mut self, case: &CaseRef, obligation: &Obligation, owed: &Owed) -> Option<Interaction> {
        if let ObligationKind::Incident { code, message } = &obligation.kind {
            let node = self.definition.node(&owed.node);
            let takes_outputs = matches!(&owed.status, Status::Incident(it) if it.stage.takes_outputs());
            return Some(Interaction {
                kind: InteractionKind::Incident,
                obligation: obligation.id.clone(),
                node: owed.node.clone(),
                title: node.map_or(&*owed.node, |node| &node.name).to_owned(),
                body: String::new(),
                inputs: Object::from_iter([
                    ("code".into(), code.to_string().into()),
                    ("message".into(), message.as_str().into()),
                ]),
                form: node.filter(|_| takes_outputs).map_or_else(no_form, |node| form_of(&node.config)),
                etag: digest::hex(&(case, &obligation.id)),
            });
        }
        let (interaction, failures) = self.definition.open_task(owed)?.render(case, self.state);
        for failure in failures {
            self.notice(NoticeCode::InputFailed, owed, [("input", failure.name), ("error", failure.error.to_string())]);
        }
        Some(interaction)
    }

    fn proposal(&mut self, proposal: &Proposal) -> OpenProposal {
        let task = proposal.change.task().and_then(|task| self.state.owed(task));
        let obligation = task.map(|task| task.obligation.clone()).unwrap_or_default();
        let params = [("author".to_owned(), proposal.author.clone())].into();
        self.notices.push(Notice { code: NoticeCode::ProposalPending, obligation, params });
        proposal.into()
    }

    fn notice<const N: usize>(&mut self, code: NoticeCode, owed: &Owed, params: [(&str, String); N]) {
        let params = params.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        self.notices.push(Notice { code, obligation: owed.obligation.clone(), params });
    }
}

impl TaskConfig {
    fn assigns_by_item(&self) -> bool {
        let expressions = [&self.assignee, &self.candidate_groups, &self.exclude];
        expressions.into_iter().flatten().any(|expression| expression.source().contains("item"))
    }
}

fn form_of(config: &NodeConfig) -> Arc<str> {
    config.form().map_or_else(no_form, Form::schema)
}

fn no_form() -> Arc<str> {
    Form::open(Vec::new()).schema()
}
