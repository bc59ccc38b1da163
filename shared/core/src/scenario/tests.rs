use serde_json::{Value, json};

use super::*;
use crate::validate::{DefinitionLimits, validate};

/// Runs the steps on a workflow that goes from a start through these nodes in order to an end.
fn run(mut nodes: Vec<Value>, more_edges: &[Value], steps: Value) -> Result<Vec<WorkflowView>, ScenarioFailure> {
    nodes.insert(0, json!({"id": "start", "type": "start"}));
    nodes.push(json!({"id": "end", "type": "end", "config": {"outcome": "done"}}));
    let link = |from: &Value, to: &Value| json!({"id": from, "source": from, "target": to, "isDefault": true});
    let links = nodes.windows(2).map(|pair| link(&pair[0]["id"], &pair[1]["id"]));
    let edges: Vec<Value> = links.chain(more_edges.iter().cloned()).collect();
    let workflow = json!({"id": "w", "name": "W", "nodes": nodes, "edges": edges});
    let validation = validate(&workflow.to_string(), &DefinitionLimits::default());
    let definition = validation.definition.unwrap_or_else(|| panic!("{:?}", validation.problems));
    let scenario = Scenario::parse(&json!({"name": "s", "workflow": workflow, "steps": steps}).to_string()).unwrap();
    assert_eq!(Scenario::parse(&json!(scenario).to_string()).as_ref(), Ok(&scenario));
    scenario.run(&definition)
}

fn task(id: &str, additions: Value) -> Value {
    let outputs = json!([{"name": "ok", "type": "boolean", "required": true}]);
    json!({"id": id, "type": "human-task", "config": {"outputs": outputs, "x-casework": additions}})
}

fn receiver(id: &str, lookback: &str) -> Value {
    let outputs = json!([{"contextKey": id, "expression": "event.n"}]);
    let config = json!({"eventType": "ping", "lookback": lookback, "outputs": outputs});
    json!({"id": id, "type": "receive-event", "config": config})
}

fn pause(id: &str, duration: &str) -> Value {
    json!({"id": id, "type": "wait", "config": {"duration": duration}})
}

#[test]
fn an_unknown_key_is_an_error_with_its_line_and_column_after_a_byte_order_mark_and_crlf() {
    let text =
        |step: &str| format!("\u{feff}{{\"name\": \"é\", \"workflow\": \"w.json\",\r\n\"steps\": [\r\n{step}]}}");
    assert_eq!(Scenario::parse(&text(r#"{"wait": "P2D"}"#)).unwrap().workflow, WorkflowSource::Path("w.json".into()));
    for (step, key, column) in [
        (r#"{"note": "ééé", "anser": {}}"#, "anser", 23),
        (r#"{"expect": {"fase": "a"}}"#, "fase", 18),
        (r#"{"claim": {"tusk": "a"}}"#, "tusk", 17),
        (r#"{"start": {}, "cancel": {}}"#, "cancel", 22),
    ] {
        let error = Scenario::parse(&text(step)).unwrap_err();
        assert!(error.message.contains(key), "{error}");
        assert_eq!((error.line, error.column), (3, column), "{error}");
    }
}

#[test]
fn a_failure_names_the_step_what_was_expected_and_what_was_there() {
    let failure =
        |step: Value| run(vec![task("a", json!({}))], &[], json!([{"start": {}}, step])).unwrap_err().to_string();
    assert_eq!(
        failure(json!({"answer": {"task": "a", "values": {"ok": true}}, "expect": {"context": {"ok": false}}})),
        "step 2 (answer a): expected context.ok to be false, but found true"
    );
    assert!(failure(json!({"answer": {"task": "a"}})).ends_with("validation_failed (ok: This field is required)"));
    assert!(failure(json!({"cancel": {}, "refused": {"code": "forbidden"}})).ends_with("it was accepted"));
    assert!(failure(json!({"claim": {"task": "b"}, "refused": {"code": "invalid_state"}})).contains("a node 'b'"));
    assert!(failure(json!({"expect": {"blocking": null}})).contains("expected blocking to be null"));
}

#[test]
fn a_person_is_held_to_the_assignment_the_claim_and_the_exclusion() {
    let nodes = vec![task("a", json!({"candidateGroups": "['g']", "exclude": "['eve', 'admin']"}))];
    let (answer, member) =
        (json!({"task": "a#1", "values": {"ok": true}}), |name| json!({"subject": name, "groups": ["g"]}));
    let steps = json!([
        {"start": {}},
        {"answer": answer, "as": {"subject": "bob"}, "refused": {"code": "forbidden"}},
        {"answer": answer, "as": member("eve"), "refused": {"code": "forbidden"}},
        {"answer": answer, "refused": {"code": "forbidden"}},
        {"claim": {"task": "a"}, "as": member("ann")},
        {"answer": answer, "as": member("bob"), "refused": {"code": "invalid_state", "reason": "conflict"}},
        {"assign": {"task": "a", "assignee": "bob"}},
        {"answer": answer, "as": {"subject": "bob"}, "expect": {"outcome": "done"}},
        {"answer": answer, "refused": {"code": "invalid_state", "reason": "closed"}},
    ]);
    assert_eq!(run(nodes, &[], steps).unwrap().last().unwrap().revision, 4);
}

#[test]
fn each_receiver_takes_the_oldest_event_that_its_lookback_allows() {
    let nodes = vec![pause("w", "PT2H"), receiver("a", "run-start"), receiver("b", "PT90M"), receiver("c", "none")];
    let ping = |n: u32| json!({"event": {"type": "ping", "n": n}});
    let steps = json!([
        ping(0), {"start": {}}, ping(1), {"wait": "PT1H"}, ping(2), ping(3),
        {"waitFor": "w", "expect": {"context": {"a": 1, "b": 2, "c": null}, "owner": "external"}},
        ping(4), {"expect": {"context": {"c": 4}, "status": "completed"}},
    ]);
    assert_eq!(run(nodes, &[], steps).err(), None);
}

#[test]
fn a_node_in_a_loop_takes_each_event_once_and_times_out_only_with_none_left() {
    let mut listen = receiver("a", "run-start");
    listen["config"]["timeout"] = "PT1H".into();
    let again = json!({"id": "again", "source": "a", "target": "w", "isTimeout": true});
    let steps = json!([
        {"start": {}},
        {"wait": "PT2H", "expect": {"obligations": ["w#2"]}},
        {"event": {"type": "ping", "n": 1}},
        {"wait": "P1D", "expect": {"outcome": "done"}},
    ]);
    assert_eq!(run(vec![pause("w", "PT1H"), listen], &[again], steps).err(), None);

    let back = json!({"id": "back", "source": "b", "target": "a", "condition": "true", "priority": -1});
    let only_once = json!([{"start": {}}, {"event": {"type": "ping"}, "expect": {"obligations": ["a#2"]}}]);
    assert_eq!(run(vec![receiver("a", "run-start"), pause("b", "PT0S")], &[back], only_once).err(), None);
}

#[test]
fn timers_fire_in_order_each_at_its_own_time() {
    let nodes = vec![pause("a", "PT1H"), pause("b", "PT1H"), task("c", json!({"due": {"after": "PT1H"}}))];
    let steps = json!([
        {"start": {}},
        {"wait": "PT179M", "expect": {"notices": []}},
        {"wait": "PT1M", "expect": {"notices": ["overdue"]}},
    ]);
    assert_eq!(run(nodes, &[], steps).unwrap()[2].obligations[0].opened_at.to_string(), "2030-01-01T02:00:00Z");
}

#[test]
fn a_job_that_fails_and_times_out_becomes_an_incident_that_an_operator_resolves() {
    let config = json!({
        "actionType": "t", "inputs": {"n": "context.n"}, "retry": {"maxAttempts": 2, "delay": "PT5S"},
        "x-casework": {"timeout": "PT1M"},
    });
    let steps = json!([
        {"start": {"n": 1}},
        {"fail": {"job": "j", "error": "down"}, "expect": {"notices": ["retrying"]}},
        {"complete": {"job": "j"}, "refused": {"code": "invalid_state", "reason": "lease_lost"}},
        {"wait": "PT5S"},
        {"timeOut": {"job": "j"}, "expect": {"incident": "job_timed_out", "blocking": {"kind": "incident"}}},
        {"patch": {"n": 2}},
        {"resolve": {"incident": "j", "with": "retry"}, "expect": {"incident": null, "jobInputs": {"j": {"n": 2}}}},
        {"cancel": {}, "expect": {"status": "cancelled"}},
    ]);
    assert_eq!(run(vec![json!({"id": "j", "type": "action", "config": config})], &[], steps).err(), None);
}
