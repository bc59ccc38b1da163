//! Builds small workflows and lists their problems, for the tests of each pass.

mod additions;
mod definition;
mod graph;
mod nodes;
mod text;

use serde_json::{Value, json};
use strum::VariantArray;

use super::*;

fn node(id: &str, kind: &str, config: Value) -> Value {
    json!({"id": id, "type": kind, "name": id, "config": config})
}

/// A workflow from edges such as `a>b`, `a>b?` (conditional), `a>b!` (default) and `a>b~` (timeout), each with its
/// text as its id. A node that isn't given is the start, an end or a wait, according to its id.
pub(super) fn workflow(edges: &str, given: &[Value]) -> Value {
    let (mut nodes, mut links) = (Vec::new(), Vec::new());
    let mut seen = std::collections::HashSet::new();
    for (priority, text) in edges.split_whitespace().enumerate() {
        let (source, target) = text.trim_end_matches(['?', '!', '~']).split_once('>').unwrap();
        links.push(json!({
            "id": text, "source": source, "target": target, "priority": priority,
            "condition": text.contains('?').then_some("true"),
            "isDefault": text.contains('!'), "isTimeout": text.contains('~'),
        }));
        nodes.extend([source, target].into_iter().filter(|id| seen.insert(*id)).map(|id| {
            given.iter().find(|node| node["id"] == id).cloned().unwrap_or_else(|| match id {
                "start" => node(id, "start", json!({"inputs": []})),
                "end" | "end2" => node(id, "end", json!({})),
                _ => node(id, "wait", json!({"duration": "PT0S"})),
            })
        }));
    }
    json!({"id": "w", "name": "W", "nodes": nodes, "edges": links})
}

/// A node that is sound but for `more`, which is laid over its config.
fn sound(id: &str, kind: &str, more: Value) -> Value {
    let mut config = match kind {
        "action" => json!({"actionType": "t", "inputs": {}, "outputs": []}),
        "human-task" => json!({"description": "d", "outputs": []}),
        "receive-event" => json!({"eventType": id}),
        _ => json!({}),
    };
    config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    node(id, kind, config)
}

/// The node `n` between a start and an end.
fn around(kind: &str, more: Value) -> Value {
    workflow("start>n n>end", &[sound("n", kind, more)])
}

fn check(workflow: &Value) -> Validation {
    validate(&workflow.to_string(), &DefinitionLimits::default())
}

fn loaded(workflow: &Value) -> WorkflowDefinition {
    check(workflow).publishable().unwrap().0
}

/// Each problem as `CODE@id`, joined by spaces.
fn found(workflow: &Value) -> String {
    let brief = |problem: &Problem| match problem.edge_id.as_ref().or(problem.node_id.as_ref()) {
        Some(id) => format!("{}@{id}", problem.code),
        None => problem.code.to_string(),
    };
    check(workflow).problems.iter().map(brief).collect::<Vec<_>>().join(" ")
}

/// Checks the codes that each config of the node `n` gives.
#[track_caller]
fn expect_codes(kind: &str, cases: &[(Value, &str)]) {
    for (config, codes) in cases {
        assert_eq!(found(&around(kind, config.clone())).replace("@n", ""), *codes, "{config}");
    }
}

#[test]
fn the_manual_lists_every_code_with_its_severity() {
    let manual = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/validation.md"));
    for code in Code::VARIANTS {
        let mut rows = manual.lines().map(|line| line.split(" | ").collect::<Vec<_>>());
        let row = rows.find(|row| row.len() == 3 && row[0].contains(&format!("`{code}`")));
        let blocks = if code.blocks_as_a_warning() { ", **blocks**" } else { "" };
        assert_eq!(row.map(|row| row[1]), Some(format!("{}{blocks}", code.pass_and_severity().1).as_str()), "{code}");
    }
}
