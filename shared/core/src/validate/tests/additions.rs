//! Casework's own problems: its additions, its identifiers, and what expressions read.

use super::*;

fn added(additions: Value) -> Value {
    let amount =
        json!({"name": "amount", "type": "number", "required": true, "x-casework": {"schema": {"minimum": 1}}});
    json!({"outputs": [amount], "x-casework": additions})
}

#[test]
fn a_tasks_additions_must_be_usable() {
    let due = |answer: Value| added(json!({"due": {"after": "P1D", "answer": answer}}));
    let rule =
        |assert: &str, field: &str| added(json!({"rules": [{"assert": assert, "field": field, "message": "m"}]}));
    expect_codes(
        "human-task",
        &[
            (added(json!({"exclude": "[1,"})), "INVALID_ASSIGNMENT"),
            (added(json!({"due": {"at": "("}})), "INVALID_DUE"),
            (added(json!({"due": {"after": "PT0S"}})), "INVALID_DUE"),
            (due(json!({"amount": 1})), ""),
            (due(json!({})), "INVALID_DUE"),
            (due(json!({"amount": 0, "other": 1})), "INVALID_DUE INVALID_DUE"),
            (rule("values.amount > 1", "amount"), ""),
            (rule("values.amount >", "amount"), "INVALID_RULE"),
            (rule("true", "amuont"), "INVALID_RULE"),
            (rule("values.amuont > 1", "amount"), "UNDECLARED_KEY"),
        ],
    );
}

#[test]
fn an_actions_additions_must_be_usable() {
    let schema = |schema: Value| json!({"outputs": [{"name": "a", "x-casework": {"schema": schema}}]});
    expect_codes(
        "action",
        &[
            (added(json!({"timeout": "PT1S", "fallback": {"amount": 1}})), ""),
            (added(json!({"fallback": {"amount": 0}})), "INVALID_FALLBACK"),
            (added(json!({"timeout": "-PT1S"})), "INVALID_ACTION_TIMEOUT"),
            (added(json!({"forEach": {"items": "[", "key": "item", "into": "k"}})), "INVALID_FOR_EACH"),
            (added(json!({"forEach": {"items": "context.k.left", "key": "item", "into": "k"}})), "INVALID_FOR_EACH"),
            (json!({"outputs": [{"name": "a", "type": "Boolean"}]}), "UNKNOWN_TYPE"),
            (json!({"outputs": [{"name": "a", "requierd": true}], "rerty": {}}), "MISSPELT_KEY MISSPELT_KEY"),
            (schema(json!({"type": "int"})), "INVALID_SCHEMA"),
            (schema(json!({"$ref": "#/nowhere"})), "INVALID_SCHEMA"),
        ],
    );
}

#[test]
fn a_misspelt_key_inside_the_additions_blocks_publishing() {
    let problems = check(&around("human-task", added(json!({"exlcude": "['ann']"})))).publishable().unwrap_err();
    assert_eq!(problems[0].path, "$.nodes[1].config['x-casework'].exlcude");
    assert_eq!(problems[0].hint.as_deref(), Some("did you mean `exclude`?"));
}

#[test]
fn additions_that_would_be_ignored_are_lints() {
    expect_codes(
        "human-task",
        &[
            (json!({"x-casework": {"timeout": "PT1S"}}), "MISPLACED_CASEWORK_KEY"),
            (json!({"exclude": "['ann']"}), "MISPLACED_CASEWORK_KEY"),
            (json!({"X_CaseWrok": {}}), "MISSPELT_CASEWORK"),
            (json!({"x-framework": {}, "x-network": {}}), ""),
        ],
    );
    let mut outside = around("human-task", json!({}));
    outside["nodes"][1]["x-casework"] = json!({"exclude": "['ann']"});
    assert_eq!(found(&outside), "MISPLACED_CASEWORK_KEY@n");
}

#[test]
fn names_that_are_stored_must_be_short_and_printable() {
    expect_codes(
        "action",
        &[(json!({"actionType": "é".repeat(100)}), ""), (json!({"actionType": "é".repeat(101)}), "INVALID_IDENTIFIER")],
    );
    expect_codes("receive-event", &[(json!({"eventType": "a\nb"}), "INVALID_IDENTIFIER")]);
    expect_codes(
        "human-task",
        &[(added(json!({"due": {"after": "P1D", "escalateTo": ["\0"]}})), "INVALID_IDENTIFIER")],
    );
    let mut workflow = workflow("start>\0 \0>end", &[]);
    workflow["id"] = json!("w\u{7f}");
    assert_eq!(found(&workflow).matches("INVALID_IDENTIFIER").count(), 4);
}

#[test]
fn each_place_has_its_own_variables() {
    let each =
        |items: &str| json!({"title": "item", "x-casework": {"forEach": {"items": items, "key": "item", "into": "k"}}});
    expect_codes(
        "human-task",
        &[
            (each("[1]"), ""),
            (each("item"), "UNKNOWN_VARIABLE"),
            (json!({"title": "item.a += item.b", "body": "${event} ${values}"}), &["UNKNOWN_VARIABLE"; 3].join(" ")),
            (json!({"title": "x = 1; [x].stream().map(y -> Math.max(x, y)).toList()"}), ""),
            (json!({"title": "completedBy['n']"}), ""),
            (json!({"title": "completedBy['start']"}), "UNKNOWN_TASK"),
        ],
    );
    let keys = |ours: &str, theirs: &str| json!({"correlationKey": {"subscriptionKey": ours, "eventKey": theirs}});
    expect_codes(
        "receive-event",
        &[(keys("context.a", "event.a"), ""), (keys("event.a", "context.a"), "UNKNOWN_VARIABLE UNKNOWN_VARIABLE")],
    );
}

#[test]
fn a_key_that_nothing_declares_is_a_lint_unless_it_could_come_from_anywhere() {
    let given = [
        sound("reads", "human-task", json!({"title": "context.totl"})),
        sound("writes", "action", json!({"outputs": [{"name": "sum", "contextKey": "total"}]})),
        sound("unmapped", "receive-event", json!({})),
    ];
    let problems = check(&workflow("start>writes writes>reads reads>unmapped unmapped>end", &given)).problems;
    let hints: Vec<_> = problems.iter().map(|problem| (problem.code, problem.hint.as_deref())).collect();
    assert_eq!(hints, [(Code::UndeclaredKey, Some("did you mean `total`?"))]);
    for edges in ["start>unmapped unmapped>reads reads>end", "start>reads start>unmapped reads>end unmapped>end"] {
        assert_eq!(found(&workflow(edges, &given)), "", "{edges}");
    }
}
