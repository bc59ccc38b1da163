//! Step 3 of the write path: may this actor give this command? It hears who, the action and the target, and of the
//! values only which keys they would write.

use casework_core::case::{Change, Command, Resolution, Response, Serial};
use casework_core::refusal::{Reason, Refusal};
use casework_core::view::Assignment;

use super::{Actor, Role, Sight, exclusion};
use crate::case::Case;

/// The one answer for a case that is missing and for one that is hidden.
pub fn no_case() -> Refusal {
    Refusal::NotFound("there is no such case, task or proposal, or you may not see it".into())
}

/// A task or a proposal that is over passes, so that whoever holds its id is told `closed` by the next step.
pub fn authorize(actor: &Actor, case: &Case, command: &Command) -> Result<(), Refusal> {
    let is_candidate =
        || command.task().and_then(|task| assignment(case, task)).is_some_and(|to| is_offered(actor, case, &to));
    match permit(actor, case, command) {
        Err(_)
            if Sight::of(actor, case).is_blind()
                && !is_candidate()
                && !actor.holds(Role::Editor, &case.identity.workflow) =>
        {
            Err(no_case())
        }
        verdict => verdict,
    }
}

/// Whether the actor may answer a task with this assignment.
pub fn may_answer(actor: &Actor, case: &Case, to: &Assignment) -> bool {
    !actor.is_agent() && stands_for(actor, case, to).is_ok()
}

/// Whether the command overrules an answer, what it rested on or who is barred. An operator must say why.
pub fn needs_reason(actor: &Actor, case: &Case, command: &Command) -> bool {
    !actor.holds_some(Role::Admin) && overrules(case, command)
}

fn overrules(case: &Case, command: &Command) -> bool {
    let keys = patched_keys(case, command);
    let (definition, has_answers) = (&case.definition, !case.state.completed_by.is_empty());
    keys.iter().any(|key| definition.is_answer_key(key) || (has_answers && definition.is_guarded_key(key)))
        || exclusion::depends_on(definition, &keys)
}

/// The keys that a patch writes. Outputs that an operator supplies and the node doesn't declare are a patch too.
fn patched_keys<'a>(case: &Case, command: &'a Command) -> Vec<&'a str> {
    match command {
        Command::Patch { data } => data.keys().map(String::as_str).collect(),
        Command::Resolve { incident, resolution: Resolution::Supply(outputs) } => {
            let form =
                case.state.incident(incident).and_then(|(owed, _)| case.definition.node(&owed.node)?.config.form());
            outputs.keys().map(String::as_str).filter(|key| form.is_none_or(|form| form.field(key).is_none())).collect()
        }
        _ => Vec::new(),
    }
}

fn permit(actor: &Actor, case: &Case, command: &Command) -> Result<(), Refusal> {
    let require = |role| actor.require(role, &case.identity.workflow);
    let on_task = |task: &Serial, test: &dyn Fn(&Assignment) -> Result<(), Refusal>| {
        assignment(case, *task).map_or(Ok(()), |to| test(&to))
    };
    // Nobody lifts a bar on themselves by rewriting what it was worked out from.
    let keeps_own_bar = || require_included(actor, &exclusion::barred_through(case, &patched_keys(case, command)));
    match command {
        Command::Start { .. } => require(Role::Starter),
        Command::Answer { task, .. } | Command::Claim { task } => {
            require_person(actor)?;
            on_task(task, &|to| stands_for(actor, case, to))
        }
        Command::Release { task } => on_task(task, &|to| match &to.claimed_by {
            Some(holder) if **holder == *actor.subject && actor.reaches(&case.identity.workflow) => Ok(()),
            Some(_) => require(Role::Operator),
            None => stands_for(actor, case, to).or_else(|_| require(Role::Operator)),
        }),
        Command::Patch { .. } if overrules(case, command) => require(Role::Operator).and_then(|()| keeps_own_bar()),
        Command::Patch { .. } => require(Role::Editor),
        Command::Assign { .. } | Command::Cancel | Command::Migrate { .. } => require(Role::Operator),
        Command::Resolve { incident, resolution } => {
            require(Role::Operator)?;
            keeps_own_bar()?;
            // Supplying a task's outputs is answering it.
            let task = case.state.incident(incident).and_then(|(owed, _)| exclusion::barred_from_stopped(case, owed));
            match (resolution, task) {
                (Resolution::Supply(_), Some(excluded)) => {
                    require_person(actor).and(require_included(actor, &excluded))
                }
                _ => Ok(()),
            }
        }
        Command::Propose { change: Change::Answer { task, .. }, .. } if require(Role::Agent).is_ok() => {
            on_task(task, &|to| require_included(actor, &to.excluded))
        }
        Command::Propose { change: Change::Answer { task, .. }, .. } => {
            on_task(task, &|to| stands_for(actor, case, to))
        }
        Command::Propose { change: Change::Patch { .. }, .. } => {
            require(Role::Editor).or_else(|_| require(Role::Agent))
        }
        Command::RespondToProposal { proposal, response } => {
            let Some(proposal) = case.state.proposal(*proposal) else { return Ok(()) };
            let is_author = actor.subjects().any(|subject| subject == proposal.author);
            match response {
                _ if !actor.reaches(&case.identity.workflow) => Err(no_case()),
                Response::Withdraw if *actor.subject == proposal.author => Ok(()),
                Response::Withdraw => require(Role::Operator),
                Response::Accept { .. } if is_author => {
                    Err(Refusal::Forbidden("a proposal's author may not accept it".into()))
                }
                Response::Accept { edits } => require_person(actor).and(permit(actor, case, &proposal.accepted(edits))),
                Response::Decline => require_person(actor).and(permit(actor, case, &proposal.change.clone().into())),
            }
        }
    }
}

fn assignment(case: &Case, task: Serial) -> Option<Assignment> {
    Some(case.definition.open_task(case.state.owed(task)?)?.assignment(&case.state))
}

fn is_offered(actor: &Actor, case: &Case, to: &Assignment) -> bool {
    let workflow = &case.identity.workflow;
    actor.reaches(workflow)
        && (actor.holds_some(Role::Admin)
            || to.is_candidate(&actor.subject, &actor.groups, actor.holds(Role::Reviewer, workflow)))
}

/// Whether the task is the actor's to answer, leaving aside whether the actor is a person.
pub(super) fn stands_for(actor: &Actor, case: &Case, to: &Assignment) -> Result<(), Refusal> {
    if let Some(failure) = &to.failure {
        return Err(Refusal::Forbidden(format!(
            "nobody may answer until the task's assignment can be worked out: {failure}"
        )));
    }
    let is_holder = to.claimed_by.as_deref() == Some(&*actor.subject) && actor.reaches(&case.identity.workflow);
    if !is_holder && !is_offered(actor, case, to) {
        return Err(Refusal::Forbidden("the task is assigned to others".into()));
    }
    require_included(actor, &to.excluded)?;
    match &to.claimed_by {
        Some(holder) if !is_holder && !actor.holds_some(Role::Admin) => {
            Err(Refusal::state(Reason::Conflict, format!("{holder} has claimed the task")))
        }
        _ => Ok(()),
    }
}

fn require_included(actor: &Actor, excluded: &[String]) -> Result<(), Refusal> {
    let barred = actor.subjects().find(|subject| excluded.iter().any(|other| other == subject));
    barred.map_or(Ok(()), |subject| Err(Refusal::Forbidden(format!("the task's exclude rule bars {subject}"))))
}

fn require_person(actor: &Actor) -> Result<(), Refusal> {
    if actor.is_agent() {
        Err(Refusal::Forbidden("an agent may propose, but never answer, accept or decline".into()))
    } else {
        Ok(())
    }
}
