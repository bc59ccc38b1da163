//! The format's problems that one node or one edge shows by itself.

use super::*;

#[test]
fn a_wrong_outer_type_is_reported_at_its_path_and_hides_later_passes() {
    for (pointer, value, code, path) in [
        ("", json!([]), Code::InvalidWorkflow, "$"),
        ("/nodes", json!({}), Code::InvalidNodes, "$.nodes"),
        ("/edges", json!(0), Code::InvalidEdges, "$.edges"),
        ("/nodes/0", json!(null), Code::InvalidNode, "$.nodes[0]"),
        ("/nodes/0/id", json!(" "), Code::MissingNodeId, "$.nodes[0].id"),
        ("/nodes/0/type", json!("Start"), Code::InvalidNodeType, "$.nodes[0].type"),
        ("/nodes/0/name", json!(1), Code::InvalidNodeName, "$.nodes[0].name"),
        ("/nodes/0/config", json!([]), Code::InvalidNodeConfig, "$.nodes[0].config"),
        ("/edges/0", json!("e"), Code::InvalidEdge, "$.edges[0]"),
        ("/edges/0/id", json!(1), Code::MissingEdgeId, "$.edges[0].id"),
        ("/edges/0/source", json!(null), Code::MissingEdgeSource, "$.edges[0].source"),
        ("/edges/0/target", json!(""), Code::MissingEdgeTarget, "$.edges[0].target"),
        ("/edges/0/condition", json!(true), Code::InvalidEdgeCondition, "$.edges[0].condition"),
        ("/edges/0/priority", json!(2_147_483_648_u32), Code::InvalidEdgePriority, "$.edges[0].priority"),
        ("/edges/0/isDefault", json!("true"), Code::InvalidEdgeDefault, "$.edges[0].isDefault"),
        ("/edges/0/isTimeout", json!(0), Code::InvalidEdgeTimeout, "$.edges[0].isTimeout"),
    ] {
        let mut workflow = workflow("start>end end>loose", &[]);
        *workflow.pointer_mut(pointer).unwrap() = value;
        let problems = check(&workflow).problems;
        let found: Vec<_> = problems.iter().map(|it| (it.code, it.severity, it.path.as_str())).collect();
        assert_eq!(found, [(code, Severity::Error, path)]);
    }
}

#[test]
fn one_code_is_an_error_for_a_wrong_type_and_a_warning_for_a_blank() {
    let severity = |value: Value| check(&around("receive-event", json!({"eventType": value}))).problems[0].severity;
    assert_eq!([severity(json!(1)), severity(json!(" "))], [Severity::Error, Severity::Warning]);
}

#[test]
fn an_action_needs_a_type_and_should_declare_its_data() {
    expect_codes(
        "action",
        &[
            (json!({"actionType": null}), "MISSING_ACTION_TYPE"),
            (json!({"actionType": ""}), "INVALID_ACTION_TYPE_VALUE"),
            (json!({"inputs": null, "outputs": null}), "MISSING_ACTION_INPUTS MISSING_ACTION_OUTPUTS"),
            (json!({"inputs": {"a": " ", "b": 0, "c": ["("]}}), "EMPTY_ACTION_INPUT_EXPRESSION"),
            (json!({"outputs": [{"name": "a"}, {"name": "b", "contextKey": "a"}]}), "DUPLICATE_OUTPUT_NAME"),
            (json!({"outputs": [{"name": "a", "type": "number", "widget": "select", "defaultValue": ""}]}), ""),
        ],
    );
}

#[test]
fn each_key_of_a_retry_policy_is_judged_in_order() {
    let broken = json!({"jitter": 1, "maxDelay": "P0D", "multiplier": 3, "backoff": 1, "delay": "p1d"});
    let all = "INVALID_RETRY_MAX_ATTEMPTS INVALID_RETRY_DELAY INVALID_RETRY_BACKOFF INVALID_RETRY_MULTIPLIER \
               INVALID_RETRY_MAX_DELAY INVALID_RETRY_JITTER";
    expect_codes(
        "action",
        &[
            (json!({"retry": broken}), all),
            (json!({"retry": []}), "INVALID_RETRY_POLICY"),
            (json!({"retry": {"maxAttempts": 4.0, "delay": "P400D", "jitter": null}}), ""),
            (json!({"retry": {"maxAttempts": 4, "delay": "PT61S", "maxDelay": "PT1M"}}), "INVALID_RETRY_MAX_DELAY"),
        ],
    );
    expect_codes("human-task", &[(json!({"retry": broken}), "RETRY_ON_NON_ACTION_NODE")]);
}

#[test]
fn a_tasks_texts_and_form_are_judged() {
    let output = |output: Value| json!({"outputs": [output]});
    expect_codes(
        "human-task",
        &[
            (json!({"description": null, "title": " ", "body": "\\${ ("}), ""),
            (json!({"title": "Two words"}), "INVALID_TASK_TITLE_EXPRESSION"),
            (json!({"body": "${1 +} and ${2 +}"}), "INVALID_TASK_BODY_EXPRESSION"),
            (json!({"body": "${1"}), "INVALID_TASK_BODY_EXPRESSION"),
            (json!({"inputs": {"a": null}, "outputs": null}), "EMPTY_TASK_INPUT_EXPRESSION MISSING_TASK_OUTPUTS"),
            (output(json!({"name": "a", "type": "number", "widget": "text"})), "WIDGET_TYPE_MISMATCH"),
            (output(json!({"name": "a", "widget": "select", "options": []})), "SELECT_MISSING_OPTIONS"),
            (output(json!({"name": "a", "widget": "select", "options": [{"label": "A"}]})), "MALFORMED_OUTPUT_OPTION"),
            (
                output(json!({"name": "a", "type": "date", "defaultValue": 1})),
                "DEFAULT_VALUE_TYPE_MISMATCH UNKNOWN_TYPE",
            ),
            (output(json!({"name": "a", "type": "object", "defaultValue": []})), ""),
        ],
    );
    let bare = node("n", "human-task", json!({"outputs": []}));
    assert_eq!(found(&workflow("start>n n>end", &[bare])), "MISSING_TASK_DESCRIPTION@n");
}

#[test]
fn an_event_nodes_keys_and_mappings_are_judged() {
    let mapping = |key: &str, expression: &str| json!({"contextKey": key, "expression": expression});
    expect_codes(
        "receive-event",
        &[
            (json!({"eventType": null}), "MISSING_EVENT_TYPE"),
            (json!({"outputs": [mapping("", "(")]}), "MISSING_OUTPUT_CONTEXT_KEY"),
            (json!({"outputs": [mapping("a", "(")]}), "INVALID_OUTPUT_EXPRESSION"),
            (
                json!({"outputs": [mapping("a", "1"), mapping("a", "")]}),
                "DUPLICATE_OUTPUT_NAME MISSING_OUTPUT_EXPRESSION",
            ),
            (json!({"lookback": "None"}), "INVALID_LOOKBACK"),
            (json!({"lookback": "PT0S"}), "INVALID_LOOKBACK"),
            (json!({"timeout": "-PT1S"}), "INVALID_RECEIVE_EVENT_TIMEOUT MISSING_TIMEOUT_EDGE"),
            (
                json!({"correlationKey": {"eventKey": "("}}),
                "MISSING_CORRELATION_KEY_EXPRESSION INVALID_CORRELATION_KEY_EXPRESSION",
            ),
        ],
    );
}

#[test]
fn a_starts_inputs_need_distinct_names() {
    let with = |inputs: Value| found(&workflow("start>end", &[node("start", "start", json!({"inputs": inputs}))]));
    assert_eq!(with(json!(null)), "MISSING_START_INPUTS@start");
    let inputs = json!([{"name": " "}, {"name": "a"}, {"name": "a", "contextKey": "b"}]);
    assert_eq!(with(inputs), "INVALID_INPUT_DEFINITION@start DUPLICATE_INPUT_NAME@start");
}

#[test]
fn an_expression_that_does_not_parse_loads_but_is_not_published() {
    let mut guarded = workflow("start>end", &[]);
    guarded["edges"][0]["condition"] = json!("${context.ok}");
    let input = around("action", json!({"inputs": {"a": "1 +"}}));
    let title = around("human-task", json!({"title": "1 +"}));
    for workflow in [guarded, input, title, around("receive-event", json!({"match": ["1 +"]}))] {
        let validation = check(&workflow);
        assert!(validation.definition.is_some(), "{workflow}");
        assert!(validation.publishable().is_err(), "{workflow}");
    }
}
