//! The steps that are tried in one state.
//!
//! The first obligation that is independent of the other branches goes alone, since no order of theirs changes what it
//! does. If it has a timer it may also be left to that, and then the next one has its turn. Time passes only when every
//! independent obligation has been left alone, so timers fire in their true order.

use super::FindingCode;
use super::forms::{Fillings, Forms};
use super::search::Defect;
use super::usage::Root;
use crate::case::{CaseState, Command, Serial};
use crate::definition::{ActionConfig, DueAction, NodeConfig, NodeIndex, ReceiveConfig};
use crate::json::Object;
use crate::refusal::{FieldError, Refusal, summary};
use crate::scenario::{Action, ExpectedRefusal, Person, Rehearsal, Step};
use crate::subscription::Key;
use crate::view::{Assignment, Obligation, ObligationKind};

#[derive(Debug, Clone)]
pub struct Move {
    pub node: NodeIndex,
    pub step: Step,
    /// The obligations that are left to their timers from here on.
    pub left_alone: Vec<Serial>,
}

#[derive(Default)]
pub struct Choices {
    pub moves: Vec<Move>,
    /// The nodes that took nothing.
    pub blocked: Vec<(NodeIndex, Defect)>,
    pub work: usize,
}

struct Chooser<'c, 'a> {
    forms: &'c mut Forms<'a>,
    rehearsal: &'c Rehearsal<'a>,
    state: &'c CaseState,
    left_alone: Vec<Serial>,
    choices: Choices,
}

pub fn choices<'a>(forms: &mut Forms<'a>, rehearsal: &Rehearsal<'a>, left_alone: &[Serial]) -> Choices {
    let unstarted = CaseState::default();
    let state = rehearsal.state().unwrap_or(&unstarted);
    let mut chooser = Chooser { forms, rehearsal, state, left_alone: left_alone.to_vec(), choices: Choices::default() };
    match rehearsal.state() {
        Some(_) => chooser.go_on(),
        None => chooser.start(),
    }
    chooser.choices
}

impl Chooser<'_, '_> {
    fn start(&mut self) {
        let node = self.rehearsal.definition.start;
        self.fill_form(node, |data| Command::Start { data }, |data| Action::Start(data).into());
    }

    fn go_on(&mut self) {
        let (definition, relevance) = (self.rehearsal.definition, self.forms.relevance);
        let owed = self.rehearsal.view.obligations.iter().filter_map(|it| Some((definition.node_index(&it.node)?, it)));
        let (owed, mut entangled): (Vec<_>, _) = (owed.collect(), Vec::new());
        for &(node, obligation) in &owed {
            if self.left_alone.contains(&obligation.serial) {
                continue;
            }
            if relevance.entangled[node] || self.has_rival(node) {
                entangled.push((node, obligation));
                continue;
            }
            self.serve(node, obligation);
            if !self.moves_by_itself(node, obligation) {
                return;
            }
            self.left_alone.push(obligation.serial);
        }
        let (moves, blocked) = (self.choices.moves.len(), self.choices.blocked.len());
        entangled.iter().for_each(|(node, obligation)| self.serve(*node, obligation));
        let mut timed: Vec<_> = owed.iter().filter(|it| self.moves_by_itself(it.0, it.1)).collect();
        timed.sort_by_key(|(_, obligation)| obligation.wakes_at());
        // One branch may go round and round until another's timer fires, so with shared data each timer is waited for.
        for (node, obligation) in timed.into_iter().take(if entangled.is_empty() { 1 } else { usize::MAX }) {
            self.add(*node, Action::WaitFor(name_of(obligation)).into());
        }
        // What takes nothing now may do so once another branch has written.
        if self.choices.moves.len() > moves && owed.len() > 1 {
            self.choices.blocked.truncate(blocked);
        }
    }

    /// Whether an event for this node could also satisfy one on a parallel branch.
    fn has_rival(&mut self, node: NodeIndex) -> bool {
        let (usage, state) = (self.forms.usage, self.state);
        let NodeConfig::Receive(receive) = &usage.definition.nodes[node].config else { return false };
        let rivals = self.forms.relevance.rivals.iter().filter(|(other, _)| usage.are_parallel(node, *other));
        let rivals: Vec<_> = rivals.map(|(_, rival)| rival).filter(|it| it.event_type == receive.event_type).collect();
        let is_shared = |event: &Object| rivals.iter().any(|rival| rival.matches(state, event));
        !rivals.is_empty() && self.events(node, receive, "").accepted.iter().any(is_shared)
    }

    /// The task's automatic answer, if nothing can tell it from a person's. Giving it at once saves waiting for it
    /// in every order with the other branches' timers.
    fn ordinary_due_answer(&self, node: NodeIndex, task: &Obligation) -> Option<Object> {
        let DueAction::Answer(values) = self.due_action(node)? else { return None };
        let answer = Command::Answer { task: task.serial, etag: String::new(), values: values.clone() };
        let is_told = self.forms.relevance.matters_after(&Root::AnsweredBy(task.node.to_string()), node);
        (!is_told && errors_of(self.rehearsal, &answer).is_empty()).then(|| values.clone())
    }

    fn due_action(&self, node: NodeIndex) -> Option<&DueAction> {
        let NodeConfig::Task(task) = &self.rehearsal.definition.nodes[node].config else { return None };
        task.due.as_ref()?.then.as_ref()
    }

    /// Whether a timer takes the case where nothing else does. An escalation only changes who may answer.
    fn moves_by_itself(&self, node: NodeIndex, obligation: &Obligation) -> bool {
        obligation.wakes_at().is_some()
            && !matches!(self.due_action(node), Some(DueAction::EscalateTo(_)))
            && self.ordinary_due_answer(node, obligation).is_none()
    }

    fn serve(&mut self, node: NodeIndex, obligation: &Obligation) {
        match (&obligation.kind, &self.rehearsal.definition.nodes[node].config) {
            (ObligationKind::Task { assignment, .. }, _) => {
                let answer = |values| Command::Answer { task: obligation.serial, etag: String::new(), values };
                let person = person_for(&obligation.node, assignment);
                let action = |values| Action::Answer { task: name_of(obligation), values };
                let step = |values| Step { person: person.clone(), ..action(values).into() };
                self.fill_form(node, answer, step);
                if let Some(values) = self.ordinary_due_answer(node, obligation) {
                    self.add(node, step(values));
                }
            }
            (ObligationKind::Job { retry_at: None, .. }, NodeConfig::Action(action)) => {
                self.work(node, obligation, action)
            }
            (ObligationKind::Event { subscription, .. }, NodeConfig::Receive(receive)) => {
                self.send(node, receive, subscription.key == Key::None);
            }
            _ => {}
        }
    }

    fn work(&mut self, node: NodeIndex, job: &Obligation, action: &ActionConfig) {
        let fillings = self.forms.fill(node, self.state, |output| action.outputs.check_result(output));
        let mut outputs = self.accepted(node, FindingCode::FormUnsatisfiable, fillings, None);
        // A worker that sends the fallback's values has the same effect as one that fails, in fewer steps.
        outputs.extend(action.fallback.clone());
        for output in outputs {
            self.add(node, Action::Complete { job: name_of(job), output }.into());
        }
    }

    fn send(&mut self, node: NodeIndex, receive: &ReceiveConfig, has_no_key: bool) {
        let why = match receive.event_type {
            None => "it has no eventType",
            Some(_) if has_no_key => "its key is null here, or can't be worked out",
            Some(_) => "its correlation key and `match` refuse each one",
        };
        let mut fillings = self.events(node, receive, why);
        fillings.certain = has_no_key || (fillings.certain && receive.correlation.is_none());
        for event in self.accepted(node, FindingCode::EventNeverMatches, fillings, None) {
            self.add(node, Action::Event(event).into());
        }
    }

    fn events(&mut self, node: NodeIndex, receive: &ReceiveConfig, why: &str) -> Fillings {
        let judge = |event: &Object| match receive.matches(self.state, event) {
            true => Vec::new(),
            false => vec![FieldError::new([""; 0], "no_match", why)],
        };
        self.forms.fill(node, self.state, judge)
    }

    fn fill_form(&mut self, node: NodeIndex, command: impl Fn(Object) -> Command, step: impl Fn(Object) -> Step) {
        let judge = |values: &Object| errors_of(self.rehearsal, &command(values.clone()));
        let fillings = self.forms.fill(node, self.state, judge);
        let refused = Some(ExpectedRefusal { code: "validation_failed".into(), reason: None, fields: None });
        let attempt = Step { refused, ..step(fillings.attempt.clone()) };
        for values in self.accepted(node, FindingCode::FormUnsatisfiable, fillings, Some(attempt)) {
            self.add(node, step(values));
        }
    }

    fn accepted(
        &mut self,
        node: NodeIndex,
        code: FindingCode,
        fillings: Fillings,
        attempt: Option<Step>,
    ) -> Vec<Object> {
        let Fillings { accepted, tried, errors, certain, .. } = fillings;
        self.choices.work += tried.div_ceil(4);
        if accepted.is_empty() {
            self.forms.doubts.nodes.extend((!certain).then_some(node));
            self.choices
                .blocked
                .push((node, Defect { code, incident: None, certain, detail: summary(&errors), attempt }));
        }
        accepted
    }

    fn add(&mut self, node: NodeIndex, step: Step) {
        self.choices.moves.push(Move { node, step, left_alone: self.left_alone.clone() });
    }
}

/// What the checks have against a command's values. Leaving the etag out saves rendering the task each time.
fn errors_of(rehearsal: &Rehearsal<'_>, command: &Command) -> Vec<FieldError> {
    let is_about_etag = |error: &FieldError| error.loc == ["etag"] && error.kind == "missing";
    match rehearsal.definition.check(&rehearsal.view.case, rehearsal.state(), command) {
        Err(Refusal::ValidationFailed(errors)) => errors.into_iter().filter(|it| !is_about_etag(it)).collect(),
        _ => Vec::new(),
    }
}

/// A name that stays right when steps on other branches are dropped from a path.
fn name_of(obligation: &Obligation) -> String {
    let item = obligation.entity.as_ref().and_then(|_| obligation.id.rsplit_once('#'));
    item.map_or(&*obligation.node, |(name, _)| name).to_owned()
}

/// Someone whom the task is offered to. With nobody, the task is left to an admin.
fn person_for(node: &str, assignment: &Assignment) -> Option<Person> {
    let groups = Vec::from_iter(assignment.groups.first().cloned());
    let invented = (1..=assignment.excluded.len() + 1).map(|nth| format!("{node}-user-{nth}"));
    let invented = invented.filter(|_| assignment.reviewers || !groups.is_empty());
    let subject = assignment.assignee.iter().cloned().chain(invented).find(|subject| !assignment.bars(subject))?;
    Some(Person { subject, groups, reviewer: assignment.reviewers })
}
