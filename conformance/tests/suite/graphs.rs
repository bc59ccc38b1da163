//! Random valid workflows, and random changes to them.
//!
//! Their expressions read a few keys, and fail or loop only on certain values of them, so that a case can always be
//! brought to an end by patching in [`calm_data`].

use casework_conformance::workflow::{edge, end, node, start, workflow};
use fastrand::Rng;
use serde_json::{Value, json};

/// Data on which every expression works and no loop repeats.
pub fn calm_data() -> Value {
    json!({"n": 1, "left": true, "again": false, "owner": "ada", "at": "1970-01-02T00:00:00Z", "items": [{"id": "x"}]})
}

/// Some of the same keys, with values that are often fine and sometimes not.
pub fn any_data(random: &mut Rng) -> Value {
    let items = ["x", "y", "z]#1"].map(|id| json!({"id": id, "size": random.u8(..2)}));
    let choices = [
        ("n", vec![json!(2), json!(0.1), json!(1), json!("many"), json!(u64::MAX)]),
        ("left", vec![json!(true), json!(false)]),
        ("again", vec![json!(true), json!(false)]),
        ("owner", vec![json!("ada"), json!("bø"), json!(null)]),
        ("at", vec![json!("1970-01-01T05:00:00.5Z"), json!("1960-01-01T00:00:00+02:00"), json!("soon")]),
        ("items", vec![json!(items), json!(items[1..]), json!(items[..1]), json!([]), json!([items[0], items[0]])]),
        ("note", vec![json!({"z": "\u{0}", "a": [1.0, -0.0, 1e300]})]),
    ];
    let some = choices.into_iter().filter_map(|(key, values)| random.choice(values).zip(random.bool().then_some(key)));
    some.map(|(value, key)| (key, value)).collect()
}

pub fn any_workflow(random: &mut Rng) -> Value {
    let mut builder = Builder { random, nodes: vec![start(), end()], edges: Vec::new() };
    let (first, last) = builder.part(3);
    builder.link("start", &first, json!({}));
    builder.link(&last, "end", json!({}));
    workflow(builder.nodes, builder.edges)
}

/// Another version, which may be invalid, and the renames that go with it. It is mostly about `busy`, an open node.
pub fn any_change(random: &mut Rng, mut workflow: Value, busy: &str) -> (Value, Vec<(String, String)>) {
    let at = random.usize(2..workflow["nodes"].as_array().unwrap().len());
    let (other, fresh) = (workflow["nodes"][at]["id"].as_str().unwrap().to_owned(), format!("m{}", random.u32(..)));
    let renames = match random.u8(..6) {
        0 => return (any_workflow(random), Vec::new()),
        1 => vec![(busy.to_owned(), fresh)],
        2 => vec![(busy.to_owned(), other.clone()), (other, busy.to_owned())],
        3 => {
            let edges = workflow["edges"].as_array_mut().unwrap();
            let split = random.usize(..edges.len());
            let target = std::mem::replace(&mut edges[split]["target"], fresh.as_str().into());
            edges.push(edge(&fresh, &fresh, target.as_str().unwrap(), json!({})));
            workflow["nodes"].as_array_mut().unwrap().push(any_node(random, &fresh));
            Vec::new()
        }
        _ => {
            let nodes = workflow["nodes"].as_array_mut().unwrap();
            *nodes.iter_mut().find(|node| node["id"] == busy).unwrap() = any_node(random, busy);
            workflow["edges"].as_array_mut().unwrap().retain(|it| it["source"] != busy || it["isTimeout"] != true);
            Vec::new()
        }
    };
    for (list, key) in [("nodes", "id"), ("edges", "source"), ("edges", "target")] {
        for id in workflow[list].as_array_mut().unwrap().iter_mut().map(|element| &mut element[key]) {
            if let Some((_, new)) = renames.iter().find(|(old, _)| id == old) {
                *id = new.as_str().into();
            }
        }
    }
    (workflow, renames)
}

struct Builder<'a> {
    random: &'a mut Rng,
    nodes: Vec<Value>,
    edges: Vec<Value>,
}

impl Builder<'_> {
    /// A piece of graph with one way in and one way out: its first and its last node.
    fn part(&mut self, depth: u8) -> (String, String) {
        let first = self.add(any_node);
        if depth == 0 {
            return (first.clone(), first);
        }
        let (head, last) = (self.nodes.len() - 1, self.add(any_node));
        let branches = match self.random.u8(..6) {
            0 => vec![json!({})],
            1 => {
                let otherwise = [json!({"isDefault": true}), json!({"condition": "context.n + 1 == 2"})];
                vec![json!({"condition": "context.left && context.n > 0"}), pick(self.random, otherwise)]
            }
            2 => {
                self.nodes[head] = receiver(self.random, &first, Some("PT2H"));
                vec![json!({}), json!({"isTimeout": true})]
            }
            3 => {
                self.nodes[head] = task(self.random, &first, None);
                self.branch(&first, &last, json!({}), depth);
                let after = self.add(any_node);
                self.link(&last, &first, json!({"condition": "context.again"}));
                self.link(&last, &after, json!({"isDefault": true}));
                return (first, after);
            }
            _ => vec![json!({}); self.random.usize(2..4)],
        };
        let forks = branches.len() > 1 && branches.iter().all(|keys| *keys == json!({}));
        let heads: Vec<_> = branches.into_iter().map(|keys| self.branch(&first, &last, keys, depth)).collect();
        // A fork's own timeout edge into one of its branches leaves the join waiting for the others.
        if forks && heads[0] != last && self.random.u8(..4) == 0 {
            self.nodes[head] = receiver(self.random, &first, Some("PT1H"));
            self.link(&first, &heads[0], json!({"isTimeout": true}));
        }
        (first, last)
    }

    /// A way from one node to another, sometimes a bare edge. Gives the first node on it.
    fn branch(&mut self, from: &str, to: &str, keys: Value, depth: u8) -> String {
        if self.random.u8(..8) == 0 {
            self.link(from, to, keys);
            return to.to_owned();
        }
        let depth = self.random.u8(..depth);
        let (first, last) = self.part(depth);
        self.link(from, &first, keys);
        self.link(&last, to, json!({}));
        first
    }

    fn add(&mut self, make: fn(&mut Rng, &str) -> Value) -> String {
        let id = format!("n{}", self.nodes.len());
        self.nodes.push(make(self.random, &id));
        id
    }

    fn link(&mut self, source: &str, target: &str, keys: Value) {
        self.edges.push(edge(&format!("e{}", self.edges.len()), source, target, keys));
    }
}

pub fn pick<T, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    random.choice(choices).unwrap()
}

fn any_node(random: &mut Rng, id: &str) -> Value {
    let each = json!({"items": "context.items", "key": "item.id", "into": format!("results of {id}")});
    let each = (random.u8(..3) == 0).then_some(each);
    match random.u8(..8) {
        0..3 => action(random, id, each),
        3..6 => task(random, id, each),
        6 => receiver(random, id, None),
        _ => node(id, "wait", json!({"duration": pick(random, ["PT0S", "PT30M"])})),
    }
}

fn action(random: &mut Rng, id: &str, each: Option<Value>) -> Value {
    let backoff = json!({"maxAttempts": 3, "delay": "PT1M", "backoff": "exponential", "jitter": random.bool()});
    let config = json!({
        "actionType": pick(random, ["this", "that"]),
        "inputs": {"next": pick(random, ["context.n + 1", "context.note"])},
        "outputs": [{"name": "n", "type": "number", "required": random.bool()}],
        "retry": pick(random, [Value::Null, json!({"maxAttempts": 2}), backoff]),
        "x-casework": {"forEach": each, "timeout": "PT10.5S", "fallback": random.bool().then(|| json!({"n": 1}))},
    });
    node(id, "action", config)
}

fn task(random: &mut Rng, id: &str, each: Option<Value>) -> Value {
    let deadlines = [
        Value::Null,
        json!({"after": "PT1H"}),
        json!({"after": "PT1H", "answer": {"left": true}}),
        json!({"at": "context.at", "escalateTo": ["leads"]}),
    ];
    let config = json!({
        "title": "'For ' += context.owner",
        "body": "Count: ${context.n * 1}",
        "inputs": {"Next": pick(random, ["context.n + 1", "context.note"])},
        "outputs": [{"name": "left", "type": "boolean", "defaultValue": true}],
        "x-casework": {"forEach": each, "due": pick(random, deadlines), "assignee": random.bool().then_some("context.owner")},
    });
    node(id, "human-task", config)
}

fn receiver(random: &mut Rng, id: &str, timeout: Option<&str>) -> Value {
    let config = json!({
        "eventType": "ping",
        "timeout": timeout,
        "lookback": pick(random, ["run-start", "none", "PT5M"]),
        "match": random.bool().then_some(["event.left == context.left"]),
        "correlationKey": random.bool().then(|| json!({"subscriptionKey": "context.owner", "eventKey": "event.owner"})),
        "outputs": random.bool().then(|| json!([{"contextKey": "n", "expression": "event.n * 1"}])),
    });
    node(id, "receive-event", config)
}
