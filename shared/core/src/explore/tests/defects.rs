use super::*;

#[test]
fn an_unhandled_option_is_an_incident_by_the_shortest_path() {
    let nodes = [
        task("first", json!([field("detour", "boolean")])),
        job("extra", json!([])),
        task("pick", json!([select("d", &["yes", "no", "maybe"])])),
    ];
    let edges = [
        "start first",
        "first extra context.detour",
        "first pick else",
        "extra pick",
        "pick a context.d == 'yes'",
        "pick b context.d == 'no'",
    ];
    assert_eq!(found(&nodes, &edges), ["error incident pick 3"]);
    let last = json!(explored(&nodes, &edges))["findings"][0]["scenario"]["steps"][2].take();
    assert_eq!(
        (&last["answer"]["values"]["d"], &last["expect"]["incident"]),
        (&json!("maybe"), &json!("edge_selection"))
    );
}

#[test]
fn an_end_that_no_answer_reaches_is_an_error() {
    let pick = [task("pick", json!([select("d", &["yes", "no"]), shaped("n", "number", json!({"maximum": 100}))]))];
    for condition in ["context.d == 'maybe'", "context.n > 100", "context.n > 7 && context.n < 7"] {
        let edges = ["start pick", &format!("pick never {condition}"), "pick done else"];
        assert_eq!(found(&pick, &edges), ["error end_never_reached never 2"], "{condition}");
    }
    assert_eq!(found(&pick, &["start pick", "pick rare context.n > 7 && context.n < 8", "pick done else"]), CLEAN);
}

#[test]
fn an_end_behind_arithmetic_that_the_search_cannot_solve_is_only_a_warning() {
    let edges = ["start pick", "pick rare context.n * context.n == 1369", "pick done else"];
    assert_eq!(found(&[task("pick", json!([field("n", "number")]))], &edges), ["warning end_never_reached rare 2"]);
}

#[test]
fn a_loop_with_no_way_out_is_shown_with_one_lap() {
    let nodes = [
        start(json!([field("vip", "boolean")])),
        task("fix", json!([field("note", "string")])),
        job("check", json!([])),
    ];
    let edges = ["start fix", "fix check", "check done context.vip", "check fix else"];
    assert_eq!(found(&nodes, &edges), ["error no_way_out fix 3"]);
    let nodes = [task("fix", json!([field("vip", "boolean")])), job("check", json!([]))];
    assert_eq!(found(&nodes, &edges), CLEAN);
}

#[test]
fn a_form_that_nothing_satisfies_is_shown_refusing() {
    let expected = ["error form_unsatisfiable t 2", "error end_never_reached done 1"];
    for form in [
        task("t", json!([shaped("n", "number", json!({"minimum": 10, "maximum": 5}))])),
        task("t", json!([shaped("n", "string", json!({"type": "integer"}))])),
        with_rule(task("t", json!([field("n", "number")])), "values.n > 10 && values.n < 5"),
        with_rule(task("t", json!([select("d", &["a", "b"])])), "values.d == 'c'"),
    ] {
        assert_eq!(found(std::slice::from_ref(&form), &["start t", "t done"]), expected, "{form}");
    }
    let hard = with_rule(task("t", json!([field("n", "number")])), "values.n * values.n == 1369");
    assert_eq!(
        found(&[hard], &["start t", "t done"]),
        ["warning form_unsatisfiable t 2", "warning end_never_reached done 1"]
    );
}

#[test]
fn a_condition_on_a_key_that_nobody_supplies_is_an_error() {
    let nodes = [task("t", json!([])), task("later", json!([field("again", "boolean")]))];
    let edges = ["start t", "t t context.again == true", "t later else", "later done"];
    assert_eq!(found(&nodes, &edges), ["error key_never_supplied t 2"]);
}

#[test]
fn a_correlation_key_that_may_be_absent_leaves_the_case_waiting() {
    let keys = json!({"subscriptionKey": "context.id", "eventKey": "event.data.ref"});
    let listen = node("e", "receive-event", json!({"eventType": "x", "correlationKey": keys}));
    let nodes = |required| [start(json!([{"name": "id", "required": required}])), listen.clone()];
    assert_eq!(found(&nodes(false), &["start e", "e done"]), ["error event_never_matches e 1"]);
    assert_eq!(found(&nodes(true), &["start e", "e done"]), CLEAN);
}

#[test]
fn an_optional_answer_that_breaks_a_later_input_is_an_incident() {
    let mail = node(
        "mail",
        "action",
        json!({"actionType": "t", "outputs": [], "inputs": {"text": "'Note: ' += context.note"}}),
    );
    assert_eq!(
        found(&[task("t", json!([{"name": "note"}])), mail], &["start t", "t mail", "mail done"]),
        ["error incident mail 2"]
    );
}

#[test]
fn a_fallback_that_no_edge_handles_is_an_incident() {
    let mut call = job("call", json!([select("s", &["up", "down"])]));
    let edges = ["start call", "call a context.s == 'up'", "call b context.s == 'down'"];
    assert_eq!(found(std::slice::from_ref(&call), &edges), CLEAN);
    call["config"]["x-casework"] = json!({"fallback": {"s": "unknown"}});
    assert_eq!(found(&[call], &edges), ["error incident call 2"]);
}

#[test]
fn a_search_that_is_cut_off_says_so_and_claims_no_unreached_end() {
    let outputs = json!([{"contextKey": "n", "expression": "context.n + 1"}]);
    let count = node("e", "receive-event", json!({"eventType": "x", "outputs": outputs}));
    let counter = definition(&workflow(&[count], &["start e", "e done context.n > 50", "e e else"]));
    let short = explore(&counter, &ExploreLimits { max_states: 20, ..ExploreLimits::default() });
    assert_eq!((short.states, short.findings.len()), (20, 0));
    assert_eq!(short.cut_off.as_deref(), Some("the search reached its limit of 20 states"));
    assert!(explore(&counter, &ExploreLimits { max_work: 20, ..ExploreLimits::default() }).cut_off.is_some());
    let full = explore(&counter, &ExploreLimits::default());
    assert_eq!((full.cut_off, full.findings.len()), (None, 0));
}
