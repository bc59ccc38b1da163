use super::*;

/// Fifty nodes: five branches of nine, each with tasks, jobs, timers and a loop, and a choice over all their verdicts.
fn five_way_fork(verdicts: &[&str]) -> (Vec<Value>, Vec<String>) {
    let (mut nodes, mut edges) = (vec![job("fork", json!([])), pause("join", "PT0S")], vec!["start fork".to_owned()]);
    for lane in 0..5 {
        let outputs = json!([{"contextKey": format!("got{lane}"), "expression": "event.n"}]);
        let listen = json!({"eventType": format!("x{lane}"), "timeout": format!("P{}D", lane + 1), "outputs": outputs});
        let options = if lane == 4 { verdicts } else { &["yes", "no"] };
        nodes.extend([
            job(&format!("a{lane}"), json!([field("score", "number")])),
            task(&format!("b{lane}"), json!([field("ok", "boolean")])),
            job(&format!("c{lane}"), json!([])),
            node(&format!("d{lane}"), "receive-event", listen),
            task(&format!("e{lane}"), json!([field("note", "string")])),
            pause(&format!("f{lane}"), "PT1H"),
            task(&format!("g{lane}"), json!([select(&format!("v{lane}"), options)])),
            job(&format!("h{lane}"), json!([])),
            job(&format!("i{lane}"), json!([])),
        ]);
        let links = "fork a#,a# b# context.score > 50,a# c# else,b# c# context.ok,b# a# else,c# d#,d# f#,d# e# timeout,\
            e# f#,f# g#,g# h# context.v# == 'yes',g# i# context.v# == 'no',h# i#,i# join";
        edges.extend(links.replace('#', &lane.to_string()).split(',').map(str::to_owned));
    }
    let all: Vec<String> = (0..5).map(|lane| format!("context.v{lane} == 'yes'")).collect();
    edges.extend([format!("join passed {}", all.join(" && ")), "join failed else".to_owned()]);
    (nodes, edges)
}

#[test]
fn independent_branches_are_not_tried_in_every_order() {
    let (nodes, edges) = five_way_fork(&["yes", "no"]);
    let edges: Vec<&str> = edges.iter().map(String::as_str).collect();
    assert_eq!(definition(&workflow(&nodes, &edges)).nodes.len(), 50);
    let exploration = explored(&nodes, &edges);
    assert!(exploration.findings.is_empty(), "{:?}", exploration.findings[0].message);
    assert!(exploration.states < 3000, "{}", exploration.states);
}

#[test]
fn the_path_to_a_defect_on_the_last_branch_has_no_steps_on_the_others() {
    let (nodes, edges) = five_way_fork(&["yes", "no", "maybe"]);
    assert_eq!(found(&nodes, &edges.iter().map(String::as_str).collect::<Vec<_>>()), ["error incident g4 7"]);
}

#[test]
fn a_race_between_branches_that_share_a_key_is_found() {
    let mail =
        node("mail", "action", json!({"actionType": "t", "outputs": [], "inputs": {"text": "'For ' += context.who"}}));
    let nodes = [job("find", json!([field("who", "string")])), job("draft", json!([])), mail, pause("join", "PT0S")];
    let edges = ["start find", "start draft", "find join", "draft mail", "mail join", "join done"];
    assert_eq!(found(&nodes, &edges), ["error incident mail 2"]);
}

#[test]
fn either_of_two_parallel_writers_may_be_the_last() {
    let nodes =
        [task("a", json!([select("k", &["a"])])), task("b", json!([select("k", &["b"])])), pause("join", "PT0S")];
    let edges = ["start a", "start b", "a join", "b join", "join one context.k == 'a'", "join other else"];
    assert_eq!(found(&nodes, &edges), CLEAN);
}

#[test]
fn a_branch_that_polls_for_a_slower_one_has_a_way_out() {
    let nodes = [
        job("poll", json!([])),
        pause("rest", "PT1H"),
        pause("seen", "PT0S"),
        pause("slow", "P5D"),
        job("set", json!([select("flag", &["up"])])),
        pause("join", "PT0S"),
    ];
    let edges = [
        "start poll",
        "start slow",
        "poll seen context.flag == 'up'",
        "poll rest else",
        "rest poll",
        "seen join",
        "slow set",
        "set join",
        "join done",
    ];
    assert_eq!(found(&nodes, &edges), CLEAN);
}

#[test]
fn a_receiver_can_time_out_before_a_parallel_one_is_sent_the_same_event() {
    let quick = node(
        "quick",
        "receive-event",
        json!({"eventType": "x", "outputs": [{"contextKey": "heard", "expression": "true"}], "timeout": "PT1H"}),
    );
    let patient = node(
        "patient",
        "receive-event",
        json!({"eventType": "x", "outputs": [{"contextKey": "n", "expression": "1"}]}),
    );
    let nodes = [patient, quick, pause("met", "PT0S"), pause("join", "PT0S")];
    let edges = [
        "start patient",
        "start quick",
        "patient join",
        "quick met",
        "quick met timeout",
        "met join",
        "join heard context.heard",
        "join missed else",
    ];
    assert_eq!(found(&nodes, &edges), CLEAN);
}
