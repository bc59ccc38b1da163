//! A case's view, to be taken in at a glance: where it is, what is owed and what is being asked.

use casework_proto::{self as pb, CaseStatus, Owner, event_obligation::Key, obligation::Kind};
use serde_json::Value;

use super::form::Form;
use super::{clipped, data, facts, parsed, time, word};
use crate::terminal::{Text, text};

const OBLIGATIONS_SHOWN: usize = 50;

pub fn whole(view: Option<&pb::View>) -> Text {
    with_facts(view, [])
}

/// The view, with further lines about the case at its head.
pub fn with_facts<'a>(view: Option<&pb::View>, further: impl IntoIterator<Item = (&'a str, Text)>) -> Text {
    let Some(view) = view else { return Text::default() };
    let case = Text::from(&view.case_id).bold() + text!(", revision {}", view.revision);
    let head = [("Case", case), (if view.outcome.is_some() { "Outcome" } else { "Phase" }, phase(view))];
    let asked = view.blocking_interaction.as_ref().map(|asked| match asked.kind() {
        pb::InteractionKind::Incident => incident(&view.case_id, asked),
        _ => question(asked),
    });
    Text::blocks([
        facts(head.into_iter().chain(further)),
        obligations(&view.obligations).under("Owed"),
        asked.unwrap_or_default(),
        Text::columns(view.notices.iter().map(notice)).under("Notices"),
        proposals(&view.proposals, &view.obligations),
    ])
}

/// Where the case is and who it waits for, or how it ended.
pub fn phase(view: &pb::View) -> Text {
    let phase = view.phase.clone().unwrap_or_default();
    let state = match &view.outcome {
        Some(end) => state(phase.owner(), end.status(), end.outcome.as_ref().unwrap_or(&end.error_code)),
        None => state(phase.owner(), CaseStatus::Open, ""),
    };
    if phase.id.is_empty() { state } else { state + " at " + Text::from(phase.id).bold() }
}

/// `outcome` is a completed case's outcome or a failed one's error code.
pub fn state(owner: Owner, status: CaseStatus, outcome: &str) -> Text {
    let outcome = if outcome.is_empty() { String::new() } else { format!(" ({})", clipped(outcome, 60)) };
    match (status, owner) {
        (CaseStatus::Completed, _) => text!("completed{outcome}").good(),
        (CaseStatus::Failed, _) => text!("failed{outcome}").bad(),
        (CaseStatus::Cancelled, _) => text!("cancelled"),
        (_, Owner::Operator) => text!("waiting for an operator").bad(),
        (_, Owner::Person) => text!("waiting for a person").notable(),
        (_, Owner::System) => text!("waiting for a worker or timer"),
        (_, Owner::External) => text!("waiting for an event"),
        (_, Owner::Terminal) => text!("over"),
        (_, Owner::Unspecified) => text!("not shown to you").dim(),
    }
}

/// Who may answer.
pub fn assignment(assignment: Option<&pb::Assignment>) -> Text {
    let Some(to) = assignment else { return Text::default() };
    if !to.failure.is_empty() {
        return text!("nobody: {}", clipped(&to.failure, 100)).bad();
    }
    if !to.claimed_by.is_empty() {
        return text!("{} (claimed)", to.claimed_by);
    }
    let assignee = Some(to.assignee.clone()).filter(|assignee| !assignee.is_empty());
    let groups = to.candidate_groups.iter().map(|group| format!("group {group}"));
    let who: Vec<_> = assignee.into_iter().chain(groups).chain(to.reviewers.then(|| "any reviewer".into())).collect();
    let who = if who.is_empty() { "nobody".to_owned() } else { who.join(" or ") };
    let except = if to.excluded.is_empty() { String::new() } else { format!(" except {}", to.excluded.join(", ")) };
    clipped(&(who + &except), 100).into()
}

/// A task's question, with the command that answers it.
pub fn question(asked: &pb::Interaction) -> Text {
    let form = Form::of(asked.form.as_ref());
    let answer =
        text!("casework task answer {} --etag {} --values {}", word(&asked.task_id), word(&asked.etag), form.example());
    let parts = [
        Text::paragraph(&clipped(asked.body.trim(), 4000)),
        data(asked.inputs.as_ref()),
        form.fields().under("Form"),
        answer.command(),
    ];
    Text::blocks(parts).under(text!("Question: {}", clipped(&asked.title, 200)))
}

/// `owed` gives the names of the tasks that they would answer.
pub fn proposals(proposals: &[pb::Proposal], owed: &[pb::Obligation]) -> Text {
    let proposal = |proposal: &pb::Proposal| {
        let task = owed.iter().find(|owed| owed.serial == proposal.task_serial).map_or("this task", |owed| &owed.id);
        let would = if proposal.task_serial == 0 { "patch the data".to_owned() } else { format!("answer {task}") };
        let heading =
            text!("{} would {would}", proposal.author) + text!(", {}", time::relative(proposal.create_time)).dim();
        let decide = text!("casework proposal accept {}", word(&proposal.id)).command();
        let parts = [Text::paragraph(&proposal.note), data(proposal.values.as_ref()), decide];
        Text::lines([heading, Text::lines(parts.into_iter().filter(|part| !part.is_empty())).indented()])
    };
    Text::blocks(proposals.iter().map(proposal)).under("Proposals")
}

fn incident(case: &str, asked: &pb::Interaction) -> Text {
    let (form, inputs) = (Form::of(asked.form.as_ref()), parsed(asked.inputs.as_ref()));
    let resolve =
        |how: &str| text!("casework case resolve {} {} {how}", word(case), word(&asked.obligation_id)).command();
    let choices = ["--retry", &format!("--outputs {}", form.example()), "--fail"].map(resolve);
    let message = Text::paragraph(inputs["message"].as_str().unwrap_or_default());
    Text::blocks([message, form.fields().under("Outputs"), Text::lines(choices)])
        .under(text!("Incident: {}", clipped(&asked.title, 200)).bad())
}

fn obligations(owed: &[pb::Obligation]) -> Text {
    let rows = Text::columns(owed.iter().take(OBLIGATIONS_SHOWN).filter_map(obligation));
    let hidden = owed.len().saturating_sub(OBLIGATIONS_SHOWN);
    Text::lines([rows].into_iter().chain((hidden > 0).then(|| text!("… and {hidden} more").dim())))
}

fn obligation(owed: &pb::Obligation) -> Option<[Text; 3]> {
    let when = |words, time: Option<_>| time.map(|_| text!(", {words} {}", time::relative(time))).unwrap_or_default();
    let (kind, detail) = match owed.kind.as_ref()? {
        Kind::Task(task) => {
            let to = text!("{} for ", task.task_id) + assignment(task.assignment.as_ref());
            (text!("task").notable(), to + when("due", task.due_time))
        }
        Kind::Job(job) => {
            (text!("job"), text!("{}, attempt {}", job.r#type, job.attempt) + when("failed; next", job.retry_time))
        }
        Kind::Event(event) => {
            let key = match &event.key {
                Some(Key::ExactKey(key)) if !event.selector.is_empty() => {
                    text!(" where {}", clipped(&condition(&event.selector, key), 100))
                }
                Some(_) => Text::default(),
                None => text!(" (the case data gives no key, so none can match)").bad(),
            };
            (text!("event"), Text::from(&event.r#type) + key + when("times out", event.timeout_time))
        }
        Kind::Timer(timer) => (text!("timer"), text!("ends {}", time::both(timer.due_time))),
        Kind::Incident(incident) => {
            let first_line = incident.message.lines().next().unwrap_or_default();
            (text!("incident").bad(), text!("{}: {}", incident.code, clipped(first_line, 80)))
        }
    };
    Some([(&owed.id).into(), kind, detail])
}

/// What an event must hold, from the form in which the index keeps it.
fn condition(selector: &str, key: &str) -> String {
    let (kind, expression) = selector.split_once(':').unwrap_or_default();
    let value = match (kind, key.split_once(':')) {
        ("equal", Some(("s", text))) => Value::from(text).to_string(),
        ("equal", Some(("n", number))) => number.parse::<f64>().map_or_else(|_| number.to_owned(), |n| n.to_string()),
        ("equal", _) => key.to_owned(),
        _ => Value::from(key).to_string(),
    };
    format!("{expression} is {value}")
}

fn notice(notice: &pb::Notice) -> [Text; 3] {
    let params: Vec<_> = notice.params.iter().map(|(name, value)| format!("{name}: {}", clipped(value, 80))).collect();
    let about = if notice.obligation_id.is_empty() { "the case" } else { &notice.obligation_id };
    [about.into(), Text::from(&notice.code).notable(), params.join(", ").into()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_awaited_key_is_shown_as_the_value_to_send() {
        assert_eq!(condition("equal:event.id", "s:L:1"), r#"event.id is "L:1""#);
        assert_eq!(condition("equal:event.id", "n:4.2e1"), "event.id is 42");
        assert_eq!(condition("text:event.id", "s:1"), r#"event.id is "s:1""#);
    }
}
