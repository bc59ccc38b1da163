//! The format's problems with the graph, and what the analysis of forks derives.

use super::*;
use crate::definition::Route;

fn timed(id: &str) -> Value {
    sound(id, "receive-event", json!({"timeout": "PT1H"}))
}

#[track_caller]
fn expect(given: &[Value], cases: &[(&str, &str)]) {
    for (edges, problems) in cases {
        assert_eq!(found(&workflow(edges, given)), *problems, "{edges}");
    }
}

#[test]
fn a_workflow_leads_from_one_start_to_an_end() {
    expect(
        &[node("again", "start", json!({"inputs": []}))],
        &[
            ("", "EMPTY_WORKFLOW"),
            ("a>end", "NO_START_NODE NO_INCOMING_EDGES@a"),
            ("start>end again>end", "MULTIPLE_START_NODES"),
            ("start>a", "NO_END_NODE NO_OUTGOING_EDGES@a NO_PATH_TO_END@start NO_PATH_TO_END@a"),
            ("start>end end>start", "START_HAS_INCOMING@start END_HAS_OUTGOING@end"),
            ("start>end a>end", "NO_INCOMING_EDGES@a UNREACHABLE_NODE@a"),
            ("start>a a>a? a>end!", "SELF_LOOP_EDGE@a>a?"),
            ("start>end? start>end!", "DUPLICATE_EDGE@start>end!"),
        ],
    );
}

#[test]
fn a_mistyped_id_gets_the_nearest_one_and_the_forks_are_not_analysed() {
    let mut workflow = workflow("start>review start>end review>end", &[]);
    workflow["edges"][0]["target"] = json!("reveiw");
    assert_eq!(found(&workflow), "INVALID_EDGE_TARGET@start>review NO_INCOMING_EDGES@review UNREACHABLE_NODE@review");
    assert_eq!(check(&workflow).problems[0].hint.as_deref(), Some("did you mean `review`?"));
}

#[test]
fn repeated_ids_and_lone_nodes_are_errors() {
    let mut workflow = workflow("start>a a>end", &[]);
    workflow["edges"][1]["id"] = json!("start>a");
    workflow["nodes"].as_array_mut().unwrap().extend(["end", "lone"].map(|id| node(id, "end", json!({}))));
    let problems = "DUPLICATE_NODE_ID@end DUPLICATE_EDGE_ID@start>a DISCONNECTED_NODE@lone UNREACHABLE_NODE@lone";
    assert_eq!(found(&workflow), problems);
}

#[test]
fn a_choice_should_have_one_default() {
    expect(
        &[],
        &[
            ("start>end?", "SINGLE_CONDITIONAL_EDGE@start"),
            ("start>end!", "REDUNDANT_DEFAULT_EDGE@start>end!"),
            ("start>end?!", "DEFAULT_EDGE_WITH_CONDITION@start>end?!"),
            ("start>end? start>end2?", "NO_DEFAULT_EDGE@start"),
            ("start>end! start>end2!", "MULTIPLE_DEFAULT_EDGES@start"),
            ("start>end? start>end2", "NO_DEFAULT_EDGE@start MIXED_FORK_EDGES@start"),
        ],
    );
}

#[test]
fn edges_are_routed_by_priority_and_then_as_written() {
    let mut workflow = workflow("start>a? start>b? start>c? start>end! start>end2! a>end b>end c>end", &[]);
    for (edge, priority) in [(0, 1), (2, -1), (3, 9)] {
        workflow["edges"][edge]["priority"] = json!(priority);
    }
    assert_eq!(found(&workflow), "MULTIPLE_DEFAULT_EDGES@start DUPLICATE_EDGE_PRIORITY@start");
    let route = &loaded(&workflow).nodes[0].route;
    assert!(matches!(route, Route::Choice { edges, default: Some(3) } if edges == &[2, 0, 1]), "{route:?}");
}

#[test]
fn a_timeout_and_its_one_edge_need_each_other() {
    expect(
        &[timed("t")],
        &[
            ("start>t t>end t>end2~", ""),
            ("start>t t>end~", "MISSING_EVENT_EDGE@t"),
            ("start>t t>end t>end2~ t>a~ a>end", "MULTIPLE_TIMEOUT_EDGES@t"),
            ("start>t t>end t>end2~?", "TIMEOUT_EDGE_WITH_CONDITION@t>end2~?"),
            ("start>end start>end2~", "INVALID_TIMEOUT_EDGE@start>end2~"),
        ],
    );
}

#[test]
fn equal_receivers_are_reported_once_for_each_pair() {
    let receiver = |id, conditions: Value| sound(id, "receive-event", json!({"eventType": "e", "match": conditions}));
    let given = [("a", json!(null)), ("b", json!([])), ("c", json!(null)), ("d", json!(null))];
    let problems = "DUPLICATE_EVENT_RECEIVER@c DUPLICATE_EVENT_RECEIVER@d DUPLICATE_EVENT_RECEIVER@d";
    expect(&given.map(|(id, conditions)| receiver(id, conditions)), &[("start>a a>b b>c c>d d>end", problems)]);
}

#[test]
fn only_a_loop_made_wholly_of_actions_is_automated() {
    expect(
        &["a", "b", "c"].map(|id| sound(id, "action", json!({}))),
        &[
            ("start>c c>b b>a a>b? a>end!", "AUTOMATED_CYCLE@b"),
            ("start>a a>a? a>end!", "SELF_LOOP_EDGE@a>a? AUTOMATED_CYCLE@a"),
            ("start>a a>b b>pause? b>end! pause>a", ""),
        ],
    );
}

#[test]
fn each_flaw_of_a_region_is_reported_on_its_fork() {
    for (edges, flaw) in [
        ("start>end start>end2", "PARALLEL_BRANCH_REACHES_END@start"),
        ("start>a start>j a>end2? a>j! j>end", "PARALLEL_BRANCH_REACHES_END@start"),
        ("start>f f>a f>b a>f b>f", "FORK_WITHOUT_JOIN@f"),
        ("start>f f>a f>end a>f? a>end!", "PARALLEL_REGION_CYCLE@f"),
        ("start>t start>end t>end t>late~ late>end", "UNBALANCED_PARALLEL@start"),
        ("start>f? start>j! f>a f>j a>j j>end", "CROSSING_PARALLEL_REGIONS@f"),
        ("start>a start>j a>j j>b b>j? b>end!", "CROSSING_PARALLEL_REGIONS@start"),
        ("start>t t>a t>b t>end~ a>end b>end", "CROSSING_PARALLEL_REGIONS@t"),
    ] {
        let found = found(&workflow(edges, &[timed("t")]));
        assert_eq!(found.rsplit(' ').next(), Some(flaw), "{edges}: {found}");
    }
}

#[test]
fn a_region_knows_its_join_its_arrivals_and_its_interior() {
    let edges = "start>f f>g f>j g>a g>b a>k b>k k>j j>f? j>end!";
    let definition = loaded(&workflow(edges, &[]));
    let (at, node) = (|id| definition.node_index(id), |id| &definition.nodes[definition.node_index(id).unwrap()]);
    assert!(matches!(&node("f").route, Route::Fork { edges, join } if edges == &[1, 2] && Some(*join) == at("j")));
    assert_eq!([&node("j").join_edges[..], &node("k").join_edges, &node("f").join_edges], [&[7, 2][..], &[5, 6], &[]]);
    let enclosing = ["f", "j", "g", "k", "a", "b"].map(|id| node(id).enclosing_fork);
    assert_eq!(enclosing, [None, None, at("f"), at("f"), at("g"), at("g")]);
}

#[test]
fn forks_nest_thousands_deep_within_the_step_limit_and_the_stack() {
    const DEPTH: usize = 6_000;
    let level = |outer: usize| format!("f{outer}>f{0} f{outer}>j{outer} j{0}>j{outer} ", outer + 1);
    let edges = format!("start>f0 j0>end f{DEPTH}>j{DEPTH} {}", (0..DEPTH).map(level).collect::<String>());
    let validation = validate(&workflow(&edges, &[]).to_string(), &DefinitionLimits::UNLIMITED);
    assert!(validation.problems.is_empty(), "{}", validation.problems[0]);
}

#[test]
fn a_join_that_would_wait_for_ever_is_a_lint() {
    expect(
        &[timed("t")],
        &[
            ("start>t t>a t>end t>late~ late>end2 a>end", ""),
            ("start>t t>a t>end t>b~ a>b b>end", "JOIN_NEVER_FIRES@t>b~"),
            ("start>a start>end a>end! a>b! b>a", "MULTIPLE_DEFAULT_EDGES@a JOIN_NEVER_FIRES@a>end!"),
        ],
    );
}

#[test]
fn one_key_written_on_parallel_branches_is_a_lint() {
    expect(
        &["x", "y"].map(|id| sound(id, "action", json!({"outputs": [{"name": id, "contextKey": "k"}]}))),
        &[
            ("start>x start>y x>end y>end", "PARALLEL_WRITE_CONFLICT@y"),
            ("start>x start>f f>y f>j y>j j>end x>end", "PARALLEL_WRITE_CONFLICT@y"),
            ("start>x start>end x>y y>end", ""),
            ("start>a start>end a>x? a>y! x>m y>m m>end", ""),
        ],
    );
}
