//! What an operator may do about a case that is stuck: resolve, reassign and patch.

use casework_conformance::Driver;
use casework_conformance::workflow::{chain, edge, end, load, node, start, workflow};
use casework_core::case::{Command, Reassignment, Resolution};
use casework_core::json::Object;
use casework_core::refusal::Refusal;
use casework_core::view::ObligationKind;
use serde_json::json;

use crate::support::*;

fn refused_as(case: &Driver, command: &Command) -> String {
    match case.definition.check(&case.case, Some(&case.state), command) {
        Err(Refusal::ValidationFailed(errors)) => errors[0].kind.clone(),
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[test]
fn a_deadlock_is_raised_on_the_innermost_join_whatever_the_joins_are_called() {
    for (inner, outer) in [("j", "k"), ("k", "j")] {
        let paths = format!("start>f>a>{inner}>{outer}>end f>b>{inner} f~a start>c>{outer}");
        let mut case = started(&paths, &[receiver("f", Some("PT1H"))], json!({}));
        finish(&mut case, "c");
        fire(&mut case);
        finish(&mut case, "a");
        assert_eq!(owed(&case), [format!("{inner}#1/incident-1 deadlock")]);
        resolve(&mut case, Resolution::Retry);
        finish(&mut case, inner);
        assert_eq!(owed(&case), [format!("{outer}#1")]);
    }
}

#[test]
fn outputs_supplied_for_a_failed_choice_are_checked_under_the_key_that_they_land_on() {
    let ask = node("ask", "human-task", json!({"outputs": [{"name": "n", "type": "number", "contextKey": "count"}]}));
    let mut edges = chain(&["start", "ask"]);
    edges.push(edge("some", "ask", "end", json!({"condition": "context.count > 0"})));
    let mut case = Driver::start(load(&workflow([start(), ask, end()], edges)).unwrap(), Object::new()).unwrap();
    finish(&mut case, "ask");
    let resolution = Resolution::Supply(object(json!({"n": "three"})));
    let supply = Command::Resolve { incident: "ask#1/incident-1".into(), resolution };
    assert_eq!(refused_as(&case, &supply), "wrong_type");
}

#[test]
fn a_task_whose_assignee_is_gone_cannot_be_given_to_an_excluded_subject() {
    let guarded = task_with("a", json!({"assignee": "context.owner", "exclude": "'ada'"}));
    let mut case = started("start>a>end", &[guarded], json!({"owner": "bo"}));
    case.command(patch(json!({"owner": null}))).unwrap();
    let to = Reassignment { assignee: Some("ada".into()), groups: Vec::new() };
    assert_eq!(refused_as(&case, &Command::Assign { task: case.state.last_serial, to }), "excluded");
}

#[test]
fn a_patch_to_what_match_reads_changes_the_stamp_even_if_a_condition_is_repeated() {
    let repeated = json!({"eventType": "ping", "match": ["event.n > context.n", "event.n > context.n"]});
    let mut case = started("start>a>end", &[node("a", "receive-event", repeated)], json!({"n": 1}));
    let stamp = |case: &Driver| match &case.view().obligations[0].kind {
        ObligationKind::Event { subscription, .. } => subscription.stamp,
        other => panic!("expected an event, got {other:?}"),
    };
    let before = stamp(&case);
    case.command(patch(json!({"n": 0}))).unwrap();
    assert_ne!(stamp(&case), before);
}

#[test]
fn an_item_that_a_client_has_only_written_differently_stays_open() {
    let each = task_with("a", json!({"forEach": {"items": "context.items", "key": "item.id", "into": "results"}}));
    let items = json!([{"id": "x", "prices": [500.0]}, {"id": "y", "prices": [1.0]}]);
    let mut case = started("start>a>end", &[each], json!({"items": items}));
    case.command(patch(json!({"items": [{"prices": [500], "id": "x"}, {"id": "y", "prices": [1.5]}]}))).unwrap();
    assert_eq!(owed(&case), ["a[x]#1", "a[y]#2"]);
}

#[test]
fn a_patch_moves_only_the_lists_that_read_it() {
    let writer = node("b", "action", json!({"actionType": "b"}));
    let mut case = started("start>a>end start>b>end", &[task_per_item("a"), writer], json!({"items": [1]}));
    case.complete("b", object(json!({"items": [2]}))).unwrap();
    case.command(patch(json!({"note": "seen"}))).unwrap();
    assert_eq!(owed(&case), ["a[1]#1"]);
    case.command(patch(json!({"items": [2]}))).unwrap();
    assert_eq!(owed(&case), ["a[2]#1"]);
}

#[test]
fn start_data_must_fit_the_schema_of_whichever_node_declares_its_key() {
    let score = json!({"name": "score", "type": "number", "x-casework": {"schema": {"maximum": 100}}});
    let case = started("start>a>end", &[node("a", "human-task", json!({"outputs": [score]}))], json!({}));
    let check =
        |score| case.definition.check(&case.case, None, &Command::Start { data: object(json!({"score": score})) });
    assert!(check(100).is_ok() && check(101).is_err());
}
