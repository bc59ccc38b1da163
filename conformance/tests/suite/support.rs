//! Brief ways to write a workflow and to look at a case.

use casework_conformance::Driver;
use casework_conformance::workflow::{edge, end, load, node, start, task, workflow};
use casework_core::case::{Command, Fact, Input, Resolution};
use casework_core::definition::WorkflowDefinition;
use casework_core::json::Object;
use casework_core::view::ObligationKind;
use jiff::Timestamp;
use serde_json::{Value, json};

pub fn object(value: Value) -> Object {
    serde_json::from_value(value).unwrap()
}

/// A graph such as `start>a>end a~end`, where `~` is a timeout edge. A node that is not given is a task.
pub fn graph(paths: &str, given: &[Value]) -> WorkflowDefinition {
    let (mut nodes, mut edges) = ([&[start(), end()], given].concat(), Vec::new());
    for path in paths.split(' ') {
        let ids: Vec<&str> = path.split(['>', '~']).collect();
        for (pair, mark) in ids.windows(2).zip(path.matches(['>', '~'])) {
            edges.push(edge(&pair.join(mark), pair[0], pair[1], json!({"isTimeout": mark == "~"})));
            if !nodes.iter().any(|node| node["id"] == pair[1]) {
                nodes.push(task(pair[1]));
            }
        }
    }
    load(&workflow(nodes, edges)).unwrap()
}

pub fn started(paths: &str, given: &[Value], data: Value) -> Driver {
    Driver::start(graph(paths, given), object(data)).unwrap()
}

pub fn task_with(id: &str, additions: Value) -> Value {
    node(id, "human-task", json!({"x-casework": additions}))
}

/// A task for each of `context.items`, which are their own keys.
pub fn task_per_item(id: &str) -> Value {
    task_with(id, json!({"forEach": {"items": "context.items", "key": "item", "into": "results"}}))
}

pub fn receiver(id: &str, timeout: Option<&str>) -> Value {
    let outputs = json!([{"contextKey": "sum", "expression": "event.n + 1"}]);
    node(id, "receive-event", json!({"eventType": "ping", "timeout": timeout, "outputs": outputs}))
}

pub fn hour(hours: i64) -> Timestamp {
    Timestamp::from_second(hours * 3600).unwrap()
}

/// Each obligation's id, with its code if it is an incident.
pub fn owed(case: &Driver) -> Vec<String> {
    let obligations = case.view().obligations.into_iter();
    let described = obligations.map(|obligation| match obligation.kind {
        ObligationKind::Incident { code, .. } => format!("{} {code}", obligation.id),
        _ => obligation.id.to_string(),
    });
    described.collect()
}

pub fn wakes_at(case: &Driver) -> Option<Timestamp> {
    case.view().obligations[0].wakes_at()
}

/// Lets the first obligation's time come.
pub fn fire(case: &mut Driver) {
    case.now = wakes_at(case).unwrap();
    case.give(Input::Fact(Fact::TimerDue { timer: case.view().obligations[0].serial })).unwrap();
}

pub fn resolve(case: &mut Driver, resolution: Resolution) {
    let incident = case.view().blocking_interaction.unwrap().obligation;
    case.command(Command::Resolve { incident, resolution }).unwrap();
}

pub fn finish(case: &mut Driver, nodes: &str) {
    nodes.split(' ').for_each(|node| case.complete(node, Object::new()).unwrap());
}

pub fn patch(data: Value) -> Command {
    Command::Patch { data: object(data) }
}
