//! Moving a case to another version.

use casework_conformance::Driver;
use casework_conformance::workflow::{action, node};
use casework_core::case::{Command, Event, Fact, Input, Resolution};
use casework_core::definition::WorkflowDefinition;
use casework_core::refusal::{Reason, Refusal};
use casework_core::view::{NoticeCode, ObligationKind};
use serde_json::{Value, json};

use crate::support::*;

const ONE: &str = "start>a>end";
const FORK: &str = "start>f>a>j>end f>b>j";

fn escalating(after: &str) -> Value {
    task_with("a", json!({"due": {"after": after, "escalateTo": ["leads"]}}))
}

/// A case in [`FORK`] whose branch `a` has reached the join.
fn half_joined() -> Driver {
    let mut case = started(FORK, &[], json!({}));
    finish(&mut case, "f a");
    case
}

#[track_caller]
fn assert_unmappable(mut case: Driver, to: WorkflowDefinition, renames: &[(&str, &str)], why: &str) {
    let before = case.view();
    match case.migrate(to, renames) {
        Err(Refusal::InvalidState { reason: Reason::Unmappable, message }) => {
            assert!(message.contains(why), "{message}")
        }
        other => panic!("expected a refusal, got {other:?}"),
    }
    assert_eq!(case.view(), before);
}

#[test]
fn an_open_task_is_kept_with_its_claim_and_the_case_goes_on_by_the_new_edges() {
    let mut case = started(ONE, &[], json!({}));
    case.command(Command::Claim { task: case.view().obligations[0].serial }).unwrap();
    let before = case.view().obligations;
    case.migrate(graph("start>earlier>a>later>end", &[]), &[]).unwrap();
    assert_eq!(case.view().obligations, before);
    finish(&mut case, "a");
    assert_eq!(owed(&case), ["later#1"]);
}

#[test]
fn work_that_the_node_no_longer_asks_for_is_withdrawn_and_the_new_work_gets_a_new_id() {
    for changed in [node("a", "action", json!({"actionType": "other"})), node("a", "human-task", json!({}))] {
        let mut case = started(ONE, &[action("a")], json!({}));
        let job = case.view().obligations[0].serial;
        case.migrate(graph(ONE, &[changed]), &[]).unwrap();
        assert_eq!(owed(&case), ["a#2"]);
        assert!(case.history.iter().any(|event| matches!(event, Event::Withdrawn(it) if it.serial == job)));
        let late = case.give(Input::Fact(Fact::JobCompleted { job, attempt: 1, output: object(json!({})) }));
        assert!(matches!(late, Err(Refusal::InvalidState { reason: Reason::LeaseLost, .. })));
    }
}

#[test]
fn a_failed_job_does_not_hand_its_id_to_a_task() {
    let mut case = started(ONE, &[action("a")], json!({}));
    let job = case.view().obligations[0].serial;
    case.give(Input::Fact(Fact::JobFailed { job, attempt: 1, error: "down".into(), retry: false })).unwrap();
    case.migrate(graph(ONE, &[]), &[]).unwrap();
    assert_eq!(owed(&case), ["a#2"]);
}

#[test]
fn a_new_list_expression_adds_and_withdraws_items_and_keeps_the_rest() {
    let mut case = started(ONE, &[task_per_item("a")], json!({"items": ["x", "y"]}));
    let listed = task_with("a", json!({"forEach": {"items": "['y', 'z']", "key": "item", "into": "results"}}));
    case.migrate(graph(ONE, &[listed]), &[]).unwrap();
    assert_eq!(owed(&case), ["a[y]#1", "a[z]#1"]);
}

#[test]
fn a_timer_that_has_fired_stays_fired() {
    let mut case = started(ONE, &[escalating("PT1H")], json!({}));
    fire(&mut case);
    case.migrate(graph(ONE, &[escalating("PT9H")]), &[]).unwrap();
    assert_eq!(wakes_at(&case), None);
    assert!(case.view().notices.iter().any(|notice| notice.code == NoticeCode::Escalated));
}

#[test]
fn a_pending_timer_keeps_its_time() {
    let wait = |duration| node("a", "wait", json!({"duration": duration}));
    let receive = |timeout| receiver("a", Some(timeout));
    for (paths, old, new) in [
        (ONE, escalating("PT2H"), escalating("PT9H")),
        (ONE, wait("PT2H"), wait("PT9H")),
        ("start>a>end a~end", receive("PT2H"), receive("PT9H")),
    ] {
        let mut case = started(paths, &[old], json!({}));
        case.now = hour(1);
        case.migrate(graph(paths, &[new]), &[]).unwrap();
        assert_eq!((owed(&case), wakes_at(&case)), (vec!["a#1".into()], Some(hour(2))));
    }
}

#[test]
fn a_new_deadline_counts_from_when_the_obligation_opened_and_a_dropped_one_goes() {
    for (without, paths, with) in [
        (task_with("a", json!({})), ONE, escalating("PT3H")),
        (receiver("a", None), "start>a>end a~end", receiver("a", Some("PT3H"))),
    ] {
        let (without, with) = ([without], [with]);
        let mut case = started(ONE, &without, json!({}));
        case.now = hour(1);
        case.migrate(graph(paths, &with), &[]).unwrap();
        assert_eq!(wakes_at(&case), Some(hour(3)));
        let mut dropped = case.clone();
        dropped.migrate(graph(ONE, &without), &[]).unwrap();
        assert_eq!(wakes_at(&dropped), None);
        fire(&mut case);
        assert!(matches!(case.history[..], [.., Event::TaskEscalated(_)] | [.., Event::CaseFinished(_)]));
    }
}

#[test]
fn a_timeout_that_was_dropped_during_an_incident_does_not_come_back_with_the_retry() {
    let mut case = started("start>a>end a~end", &[receiver("a", Some("PT1H"))], json!({}));
    case.complete("a", object(json!({"type": "ping", "n": "not a number"}))).unwrap();
    case.migrate(graph(ONE, &[receiver("a", None)]), &[]).unwrap();
    resolve(&mut case, Resolution::Retry);
    assert_eq!((owed(&case), wakes_at(&case)), (vec!["a#1".into()], None));
}

#[test]
fn a_renamed_node_keeps_its_obligation_and_who_answered_it() {
    let excluding = |id, first: &str| task_with(id, json!({"exclude": format!("completedBy['{first}']")}));
    let mut case = started("start>a>b>end", &[excluding("b", "a")], json!({}));
    finish(&mut case, "a");
    case.migrate(graph("start>x>y>end", &[excluding("y", "x")]), &[("a", "x"), ("b", "y")]).unwrap();
    let kept = &case.view().obligations[0];
    assert_eq!((&*kept.id, &*kept.node), ("b#1", "y"));
    assert!(matches!(&kept.kind, ObligationKind::Task { assignment, .. } if assignment.excluded == ["someone"]));
}

#[test]
fn a_renamed_receiver_still_knows_the_events_that_it_took() {
    let mut case = started(ONE, &[receiver("a", None)], json!({}));
    case.migrate(graph("start>b>end", &[receiver("b", None)]), &[("a", "b")]).unwrap();
    let kind = &case.view().obligations[0].kind;
    assert!(matches!(kind, ObligationKind::Event { subscription, .. } if &*subscription.receiver == "a"));
}

#[test]
fn a_node_that_takes_a_used_name_does_not_repeat_its_item_ids() {
    let other = task_with("b", json!({"forEach": {"items": "['y']", "key": "item", "into": "results"}}));
    let mut case = started("start>a>b>end", &[task_per_item("a"), other], json!({"items": ["x"]}));
    finish(&mut case, "a");
    case.migrate(graph(ONE, &[task_per_item("a")]), &[("b", "a")]).unwrap();
    assert_eq!(owed(&case), ["a[x]#2"]);
}

#[test]
fn a_branch_that_has_reached_the_join_stays_there_through_renames_and_new_steps() {
    let mut case = half_joined();
    case.migrate(graph("start>f>x>k>end f>b>c>k", &[]), &[("a", "x"), ("j", "k")]).unwrap();
    finish(&mut case, "b c");
    assert_eq!(owed(&case), ["k#1"]);
}

#[test]
fn a_case_at_a_node_that_is_gone_is_refused() {
    let case = || started(ONE, &[], json!({}));
    assert_unmappable(case(), graph("start>b>end", &[]), &[], "the case is at 'a'");
    assert_unmappable(case(), graph("start>b>end", &[]), &[("a", "c")], "no node 'c'");
}

#[test]
fn a_case_that_would_not_fill_each_branch_of_a_fork_once_is_refused() {
    assert_unmappable(half_joined(), graph(&format!("{FORK} f>c>j"), &[]), &[], "0 places on branch 'f>c'");
    assert_unmappable(half_joined(), graph(FORK, &[]), &[("b", "a")], "2 places on branch 'f>a'");
    assert_unmappable(half_joined(), graph("start>f>a>b>j>end", &[]), &[], "no way into it");
    assert_unmappable(started(ONE, &[], json!({})), graph(FORK, &[]), &[], "0 places on branch 'f>b'");
    let mut forked = started(FORK, &[], json!({}));
    finish(&mut forked, "f");
    assert_unmappable(forked, graph("start>a>b>end", &[]), &[], "would not run in parallel");
}

#[test]
fn a_finished_case_is_refused() {
    let mut case = started(ONE, &[], json!({}));
    finish(&mut case, "a");
    assert!(matches!(case.migrate(graph(ONE, &[]), &[]), Err(Refusal::InvalidState { reason: Reason::Closed, .. })));
}
