//! What a valid workflow loads as.

use jiff::SignedDuration;

use super::*;
use crate::definition::{InputSource, NodeConfig, content_revision};

#[test]
fn the_text_keeps_order_nulls_unknown_keys_and_exact_numbers() {
    let workflow = around("action", json!({"x-z": null, "x-a": [1, 1.0, u64::MAX], "retry": null}));
    let definition = validate(&format!("{workflow:#}"), &DefinitionLimits::default()).definition.unwrap();
    assert_eq!(**definition.text(), workflow.to_string());
    assert!(definition.text().contains(r#""x-z":null,"x-a":[1,1.0,18446744073709551615],"retry":null"#));
}

#[test]
fn the_content_revision_hashes_canonical_json_without_positions() {
    use sha2::{Digest, Sha256};
    let workflow = json!({"\u{ff21}": 1e21, "𝄞": 2.0, "nodes": [{"position": {"x": 1}, "config": {"position": null}}]});
    let canonical = "{\"nodes\":[{\"config\":{\"position\":null}}],\"𝄞\":2,\"\u{ff21}\":1e+21}";
    assert_eq!(content_revision(&workflow), format!("sha256:{}", hex::encode(Sha256::digest(canonical))));
}

#[test]
fn an_action_takes_its_own_retry_policy_or_the_default_but_never_a_mix() {
    let own = json!({"retry": {"maxAttempts": 2, "backoff": "exponential"}});
    let mut workflow = workflow("start>a a>b b>end", &[sound("a", "action", own), sound("b", "action", json!({}))]);
    workflow["defaults"] = json!({"retry": {"maxAttempts": 9, "delay": "PT3S"}});
    let definition = loaded(&workflow);
    let policies = [1, 2].map(|at| match &definition.nodes[at].config {
        NodeConfig::Action(action) => action.retry.as_ref().map(|it| (it.max_attempts, it.delay, it.multiplier)),
        _ => None,
    });
    assert_eq!(policies, [Some((2, SignedDuration::ZERO, 2.0)), Some((9, SignedDuration::from_secs(3), 1.0))]);
}

#[test]
fn a_string_input_is_an_expression_and_anything_else_a_literal() {
    let definition = loaded(&around("action", json!({"inputs": {"z": "1 + 1", "a": ["1 + 1"], "m": ""}})));
    let NodeConfig::Action(action) = &definition.nodes[1].config else { panic!("not an action") };
    let describe = |source: &InputSource| match source {
        InputSource::Expression(expr) => expr.source().to_owned(),
        InputSource::Literal(value) => value.to_string(),
    };
    let inputs: Vec<_> = action.inputs.iter().map(|it| format!("{}: {}", it.name, describe(&it.source))).collect();
    assert_eq!(inputs, ["z: 1 + 1", "a: [\"1 + 1\"]", "m: null"]);
}

#[test]
fn keys_are_indexed_by_where_they_are_stored() {
    let outputs = json!([{"name": "first"}, {"name": "ok", "contextKey": "approved"}]);
    let each =
        json!({"assignee": "item.owner", "forEach": {"items": "context.lines", "key": "item.id", "into": "all"}});
    let definition = loaded(&workflow(
        "start>a a>b b>end",
        &[
            node("start", "start", json!({"inputs": [{"name": "approved", "contextKey": "ignored"}]})),
            sound("a", "human-task", json!({"outputs": outputs, "x-casework": {"exclude": "[context.author.id]"}})),
            sound("b", "human-task", json!({"outputs": [{"name": "part"}], "x-casework": each})),
        ],
    ));
    assert_eq!(["approved", "all", "ok", "part"].map(|key| definition.is_answer_key(key)), [true, true, false, false]);
    assert_eq!(["author", "lines", "id"].map(|key| definition.is_assignment_key(key)), [true, true, false]);
    let names = |key| definition.declarations_of(key).map(|(form, at)| &form.fields[at].name).collect::<Vec<_>>();
    assert_eq!(names("approved"), ["approved", "ok"]);
    assert!(names("part").is_empty());
}

#[test]
fn an_assignment_by_a_computed_key_reads_every_key() {
    let task = json!({"x-casework": {"assignee": "context[context.role]"}});
    assert!(loaded(&around("human-task", task)).is_assignment_key("anything"));
}
