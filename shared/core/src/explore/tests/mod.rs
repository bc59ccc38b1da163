//! Defects are planted in small workflows, and each finding's scenario is run.

mod defects;
mod examples;
mod parallel;
mod values;

use serde_json::{Value, json};

use super::*;
use crate::validate::{DefinitionLimits, validate};

fn definition(workflow: &Value) -> WorkflowDefinition {
    let validation = validate(&workflow.to_string(), &DefinitionLimits::default());
    validation.definition.unwrap_or_else(|| panic!("{:?}", validation.problems))
}

/// An edge is `from to`, then a condition, `else` or `timeout`. A node that is not given is an end, or the start.
fn workflow(nodes: &[Value], edges: &[&str]) -> Value {
    let (mut nodes, mut links) = (nodes.to_vec(), Vec::new());
    for (at, edge) in edges.iter().enumerate() {
        let mut parts = edge.splitn(3, ' ');
        let (source, target) = (parts.next().unwrap(), parts.next().unwrap());
        let mut link = json!({"id": format!("e{at}"), "source": source, "target": target, "priority": at});
        match parts.next() {
            Some("else") => link["isDefault"] = true.into(),
            Some("timeout") => link["isTimeout"] = true.into(),
            condition => link["condition"] = condition.into(),
        }
        links.push(link);
        for id in [source, target] {
            if nodes.iter().all(|node| node["id"] != id) {
                nodes.push(if id == "start" { start(json!([])) } else { json!({"id": id, "type": "end"}) });
            }
        }
    }
    json!({"id": "w", "name": "W", "nodes": nodes, "edges": links})
}

fn node(id: &str, kind: &str, config: Value) -> Value {
    json!({"id": id, "type": kind, "config": config})
}

fn start(inputs: Value) -> Value {
    node("start", "start", json!({"inputs": inputs}))
}

fn task(id: &str, outputs: Value) -> Value {
    node(id, "human-task", json!({"outputs": outputs}))
}

fn job(id: &str, outputs: Value) -> Value {
    node(id, "action", json!({"actionType": "t", "outputs": outputs}))
}

fn pause(id: &str, duration: &str) -> Value {
    node(id, "wait", json!({"duration": duration}))
}

fn with_rule(mut node: Value, rule: &str) -> Value {
    node["config"]["x-casework"]["rules"] = json!([{"assert": rule, "message": "Broken"}]);
    node
}

fn field(name: &str, kind: &str) -> Value {
    json!({"name": name, "type": kind, "required": true})
}

fn shaped(name: &str, kind: &str, schema: Value) -> Value {
    json!({"name": name, "type": kind, "required": true, "x-casework": {"schema": schema}})
}

fn select(name: &str, options: &[&str]) -> Value {
    let options: Vec<_> = options.iter().map(|value| json!({"value": value})).collect();
    json!({"name": name, "required": true, "widget": "select", "options": options})
}

/// Explores in full, and runs each finding's scenario from its text.
fn explored(nodes: &[Value], edges: &[&str]) -> Exploration {
    let exploration = explore(&definition(&workflow(nodes, edges)), &ExploreLimits::default());
    assert_eq!(exploration.cut_off, None);
    for finding in &exploration.findings {
        let scenario = Scenario::parse(&json!(finding.scenario).to_string()).unwrap();
        let crate::scenario::WorkflowSource::Inline(workflow) = &scenario.workflow else { panic!("not inline") };
        assert_eq!(scenario.run(&definition(workflow)).err(), None, "{}", finding.message);
        assert!(scenario.steps.last().is_some_and(|last| last.expect.is_some() || last.refused.is_some()));
    }
    exploration
}

/// Each finding as `severity code node steps`.
fn found(nodes: &[Value], edges: &[&str]) -> Vec<String> {
    let line = |Finding { severity, code, node_id, scenario, .. }| {
        format!("{severity} {code} {} {}", node_id.unwrap(), scenario.unwrap().steps.len())
    };
    explored(nodes, edges).findings.into_iter().map(line).collect()
}

const CLEAN: [&str; 0] = [];
