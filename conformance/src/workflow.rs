//! Builds the workflows that fixtures describe in brief.

use anyhow::{Result, anyhow};
use casework_core::definition::WorkflowDefinition;
use casework_core::validate::{self, DefinitionLimits, Validation};
use serde_json::{Value, json};

pub fn workflow(nodes: impl IntoIterator<Item = Value>, edges: impl IntoIterator<Item = Value>) -> Value {
    json!({"id": "fixture", "name": "Fixture", "nodes": Value::from_iter(nodes), "edges": Value::from_iter(edges)})
}

pub fn node(id: &str, kind: &str, config: Value) -> Value {
    json!({"id": id, "name": id, "type": kind, "config": config})
}

pub fn start() -> Value {
    node("start", "start", json!({"inputs": []}))
}

pub fn end() -> Value {
    node("end", "end", json!({}))
}

pub fn action(id: &str) -> Value {
    node(id, "action", json!({"actionType": "work", "inputs": {}, "outputs": []}))
}

pub fn task(id: &str) -> Value {
    node(id, "human-task", json!({"description": id, "outputs": []}))
}

/// An edge with these further keys.
pub fn edge(id: &str, source: &str, target: &str, mut keys: Value) -> Value {
    (keys["id"], keys["source"], keys["target"]) = (id.into(), source.into(), target.into());
    keys
}

/// A plain edge from each of these nodes to the next.
pub fn chain(ids: &[impl AsRef<str>]) -> Vec<Value> {
    let link = |from: &str, to: &str| edge(&format!("{from}-{to}"), from, to, json!({}));
    ids.windows(2).map(|pair| link(pair[0].as_ref(), pair[1].as_ref())).collect()
}

pub fn validate(workflow: &Value) -> Validation {
    validate::validate(&workflow.to_string(), &DefinitionLimits::default())
}

/// The definition of a workflow that has no errors.
pub fn load(workflow: &Value) -> Result<WorkflowDefinition> {
    let Validation { problems, definition } = validate(workflow);
    let listed = || problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    definition.ok_or_else(|| anyhow!("the workflow is invalid: {}", listed()))
}
