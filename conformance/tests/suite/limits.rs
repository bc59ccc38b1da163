//! A command past a limit is refused, and a fact past one raises an incident on the old data.

use casework_conformance::Driver;
use casework_conformance::workflow::{action, chain, edge, end, load, node, start, workflow};
use casework_core::case::{Change, Command, Event, Input, Resolution, Serial};
use casework_core::decide::{Occasion, WorkingState};
use casework_core::json::{self, Object};
use casework_core::refusal::Refusal;
use serde_json::{Value, json};

use crate::support::*;

const ONE: &str = "start>a>end";

#[track_caller]
fn assert_past_limit(case: &mut Driver, command: Command, limit: &str) {
    match case.command(command) {
        Err(Refusal::ValidationFailed(errors)) => {
            assert!(errors[0].kind == "limit" && errors[0].msg.contains(limit), "{errors:?}");
        }
        other => panic!("expected a refusal, got {other:?}"),
    }
}

/// An object whose JSON is this long.
fn sized(bytes: usize) -> Value {
    json!({"k": "x".repeat(bytes - r#"{"k":""}"#.len())})
}

#[test]
fn case_data_may_reach_its_limit_but_not_pass_it() {
    let mut case = started(ONE, &[], json!({}));
    case.limits.max_data_bytes = 100;
    case.command(patch(sized(100))).unwrap();
    assert_past_limit(&mut case, patch(sized(101)), "limit of 100");
    assert_past_limit(&mut case, patch(json!({"more": 1})), "limit of 100");
}

#[test]
fn data_may_nest_64_levels_deep() {
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({"k": inner}));
    let mut case = started(ONE, &[], nested(64));
    case.save_and_reload().unwrap();
    assert_past_limit(&mut case, patch(nested(65)), "limit of 64");
    assert!(Driver::start(graph(ONE, &[]), object(nested(65))).is_err());
}

#[test]
fn a_case_may_owe_1000_obligations_across_its_branches() {
    let items = |count| json!({"items": Value::from_iter(0..count)});
    let mut case = started("start>a>end start>b>end", &[task_per_item("a")], items(999));
    assert_eq!(case.view().obligations.len(), 1000);
    assert_past_limit(&mut case, patch(items(1000)), "limit of 1000");
    assert_past_limit(&mut case, patch(items(5000)), "limit of 1000");
}

#[test]
fn a_result_past_the_limit_is_an_incident_and_the_job_can_run_again() {
    let mut case = started(ONE, &[action("a")], json!({"old": true}));
    case.limits.max_data_bytes = 100;
    case.complete("a", object(sized(200))).unwrap();
    assert_eq!(owed(&case), ["a#1/incident-1 unappliable"]);
    assert_eq!(*case.state.context, object(json!({"old": true})));
    resolve(&mut case, Resolution::Retry);
    finish(&mut case, "a");
    assert_eq!(case.status(), "completed");
}

#[test]
fn a_case_that_is_already_past_a_lowered_limit_can_shrink_or_be_cancelled() {
    for command in [patch(sized(50)), Command::Cancel] {
        let mut case = started(ONE, &[], sized(200));
        case.limits.max_data_bytes = 100;
        assert!(case.command(command).is_ok());
    }
}

#[test]
fn a_job_s_inputs_cannot_multiply_the_case_data() {
    let doubling = node("b", "action", json!({"actionType": "work", "inputs": {"x": "context.k", "y": "context.k"}}));
    let mut case = started("start>a>b>end", &[doubling], sized(80));
    case.limits.max_data_bytes = 100;
    let answer = Command::Answer { task: case.state.last_serial, etag: String::new(), values: Object::new() };
    assert_past_limit(&mut case, answer, "job inputs");
}

#[test]
fn open_proposals_are_limited_in_number_and_count_as_case_data() {
    let propose = |data| Command::Propose { change: Change::Patch { data: object(data) }, note: String::new() };
    let mut case = started(ONE, &[], json!({}));
    case.limits.max_data_bytes = 10_000;
    assert_past_limit(&mut case, propose(sized(10_000)), "limit of 10000");
    (0..20).for_each(|_| _ = case.command(propose(json!({"k": 1}))).unwrap());
    assert_past_limit(&mut case, propose(json!({"k": 1})), "limit of 20");
}

#[test]
fn each_edge_of_a_fork_counts_towards_the_move_limit() {
    let nodes = [start(), node("f", "wait", json!({})), node("j", "wait", json!({})), end()];
    let mut edges = chain(&["start", "f"]);
    edges.extend((0..50).map(|at| edge(&at.to_string(), "f", "j", json!({}))));
    edges.push(edge("again", "j", "f", json!({"condition": "true"})));
    edges.push(edge("done", "j", "end", json!({"isDefault": true})));
    let case = Driver::start(load(&workflow(nodes, edges)).unwrap(), Object::new()).unwrap();
    assert!(owed(&case)[0].ends_with("move_limit"));
    assert!(case.history.iter().filter(|event| matches!(event, Event::JoinReached { .. })).count() <= 10_000);
}

#[test]
fn a_loop_cannot_multiply_the_cost_of_an_expression_by_the_move_limit() {
    let mut edges = chain(&["start", "spin"]);
    edges.push(edge("again", "spin", "spin", json!({"condition": "!empty (context.k += context.k)"})));
    edges.push(edge("done", "spin", "end", json!({"isDefault": true})));
    let definition = load(&workflow([start(), node("spin", "wait", json!({})), end()], edges)).unwrap();
    let case = Driver::start(definition, object(sized(1 << 20))).unwrap();
    let question = case.view().blocking_interaction.unwrap();
    assert!(question.inputs["message"].to_string().contains("shared limit of 50000000 steps"), "{question:?}");
}

#[test]
fn inputs_that_share_a_working_state_fare_as_they_do_one_by_one() {
    let mut refusals = 0;
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut case = started(ONE, &[task_per_item("a")], json!({"items": Value::from_iter(0..20)}));
        case.limits.max_data_bytes = json::size(&case.state) + random.usize(..2000);
        let (definition, name, limits) = (case.definition.clone(), case.case.clone(), case.limits);
        let occasion = Occasion { case: &name, reference_time: case.now, subject: "someone", limits: &limits };
        let mut shared = WorkingState::measured(case.state.clone(), json::size(&case.state));
        for _ in 0..60 {
            let (task, values) = (Serial(random.u32(1..=20)), object(sized(random.usize(8..1500))));
            let input = Input::Command(match random.u8(..4) {
                0 => Command::Patch { data: values },
                1 => Command::Propose { change: Change::Patch { data: values }, note: String::new() },
                _ => Command::Answer { task, etag: String::new(), values },
            });
            let alone = case.give(input.clone()).map(<[Event]>::to_vec);
            refusals += usize::from(matches!(alone, Err(Refusal::ValidationFailed(_))));
            assert_eq!(definition.decide(occasion, &mut shared, &input), alone, "seed {seed}");
            assert_eq!(json::text(&shared.state()), json::text(&case.state), "seed {seed}");
        }
    }
    assert!(refusals > 100, "the limit was seldom met");
}
