//! Short ways to write the definitions that tests need.

use serde_json::{Value, json};

pub fn node(id: &str, kind: &str, config: Value) -> Value {
    json!({"id": id, "type": kind, "name": id, "config": config})
}

/// An action whose type is its id. `more` adds to its config.
pub fn action(id: &str, more: Value) -> Value {
    node(id, "action", merged(json!({"actionType": id, "inputs": {}, "outputs": []}), more))
}

/// A task with one optional text field, which is named like the task. `more` adds to its config.
pub fn task(id: &str, more: Value) -> Value {
    node(id, "human-task", merged(json!({"description": id, "outputs": [{"name": id}]}), more))
}

/// Waits for an event whose type is the node's id and whose `key` is the case's, and keeps its `value` under the id.
pub fn receive(id: &str, more: Value) -> Value {
    let keys = json!({"subscriptionKey": "context.key", "eventKey": "event.key"});
    let config =
        json!({"eventType": id, "correlationKey": keys, "outputs": [{"contextKey": id, "expression": "event.value"}]});
    node(id, "receive-event", merged(config, more))
}

pub fn wait(id: &str, duration: &str) -> Value {
    node(id, "wait", json!({"duration": duration}))
}

pub fn end(id: &str) -> Value {
    node(id, "end", json!({"outcome": id}))
}

/// Edges are `(source, target, rule)`. A rule is empty, `default`, `timeout` or a condition. The nodes `start` and
/// `end` are added.
pub fn workflow(id: &str, nodes: impl IntoIterator<Item = Value>, edges: &[(&str, &str, &str)]) -> Value {
    let edge = |(at, (source, target, rule)): (usize, &(&str, &str, &str))| {
        let rule = match *rule {
            "default" => json!({"isDefault": true}),
            "timeout" => json!({"isTimeout": true}),
            condition => json!({"condition": condition}),
        };
        merged(json!({"id": format!("e{at}"), "source": source, "target": target, "priority": at}), rule)
    };
    let nodes: Vec<_> =
        [node("start", "start", json!({"inputs": []}))].into_iter().chain(nodes).chain([end("end")]).collect();
    json!({"id": id, "name": id, "nodes": nodes, "edges": edges.iter().enumerate().map(edge).collect::<Vec<_>>()})
}

/// The nodes one after the other.
pub fn line(id: &str, nodes: &[Value]) -> Value {
    let ids: Vec<_> = ["start"].into_iter().chain(ids(nodes)).chain(["end"]).collect();
    workflow(id, nodes.to_vec(), &ids.windows(2).map(|pair| (pair[0], pair[1], "")).collect::<Vec<_>>())
}

/// The nodes side by side, joined at the end.
pub fn parallel(id: &str, nodes: &[Value]) -> Value {
    workflow(
        id,
        nodes.to_vec(),
        &ids(nodes).flat_map(|node| [("start", node, ""), (node, "end", "")]).collect::<Vec<_>>(),
    )
}

fn ids(nodes: &[Value]) -> impl Iterator<Item = &str> {
    nodes.iter().map(|node| node["id"].as_str().unwrap())
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    base
}
