//! One bad answer, sent in each of the ways that there are.

use casework_tests::graph::{line, task};
use casework_tests::{Client, Refused, Setup};
use serde_json::{Value, json};

use crate::hooks::server::{Hook, reject};
use crate::identity::Secured;
use crate::{setup, started};

#[derive(Debug, Clone, Copy)]
enum Surface {
    Grpc,
    Rest,
    Mcp,
    Cli,
}

/// The field errors of an answer that is refused.
async fn errors(secured: &Secured, surface: Surface, task: &casework_proto::Task, values: &Value) -> Value {
    let (url, key) = (secured.cluster.gateway_url(), &secured.keys["ann"]);
    let answer = json!({"taskId": task.id, "etag": task.etag, "values": values});
    let post = async |path: &str, body: &Value| {
        let request =
            reqwest::Client::builder().no_proxy().build().unwrap().post(format!("{url}{path}")).bearer_auth(key);
        let reply = request.header("accept", "application/json, text/event-stream").json(body).send().await.unwrap();
        (reply.status().as_u16(), reply.json::<Value>().await.unwrap())
    };
    let mut problem = match surface {
        Surface::Grpc => {
            casework_wire::json::to_json(&Client::new(url).with_token(key).call("AnswerTask", answer).await.refusal())
        }
        Surface::Rest => {
            let (status, problem) = post(&format!("/v1/tasks/{}/answer", task.id), &answer).await;
            assert_eq!(status, 422);
            problem
        }
        Surface::Mcp => {
            let params = json!({"name": "answer_task", "arguments": answer});
            let (_, mut reply) =
                post("/mcp", &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})).await;
            assert_eq!(reply["result"]["isError"], true);
            reply["result"]["structuredContent"].take()
        }
        Surface::Cli => {
            let arguments = ["task", "answer", &task.id, "--values", &values.to_string(), "--token", key];
            secured.cluster.cli_json(&arguments).await.unwrap_err()
        }
    };
    assert_eq!(problem["code"], "validation_failed", "{surface:?}");
    problem["errors"].take()
}

fn located(errors: &Value) -> Value {
    errors.as_array().unwrap().iter().map(|error| json!([error["loc"], error["type"]])).collect()
}

#[tokio::test]
async fn the_same_bad_answer_gets_the_same_field_errors_over_grpc_rest_mcp_and_the_command_line() {
    let mut hook = Hook::start().await;
    let secured =
        Secured::start(Setup { hooks: Some(hook.entry("commands = ['answer']")), ..setup() }, &["ann reviewer"]).await;
    let lines = json!({"schema": {"items": {"properties": {"net.€": {"minimum": 0}}}}});
    let outputs = json!([
        {"name": "who", "required": true},
        {"name": "verdict", "widget": "select", "options": [{"label": "Yes", "value": "yes"}]},
        {"name": "lines", "type": "object", "x-casework": lines},
        {"name": "amount", "type": "number"},
    ]);
    let rules = json!([{"assert": "values.amount <= context.limit", "field": "amount", "message": "Höchstens 10 €"}]);
    let [admin] = secured.clients(["admin"]);
    let definition = line("w", &[task("t", json!({"outputs": outputs, "x-casework": {"rules": rules}}))]);
    let open = admin.task(&admin.run(&definition, json!({"limit": 10})).await, "t").await;

    let bad = json!({"verdict": "maybe", "lines": [{}, {"net.€": -1}], "amount": 11, "limit": 99});
    let expected = errors(&secured, Surface::Grpc, &open, &bad).await;
    let named = json!([
        [["who"], "missing"],
        [["verdict"], "not_an_option"],
        [["lines", "1", "net.€"], "minimum"],
        [["limit"], "unknown_field"],
        [["amount"], "rule"],
    ]);
    assert_eq!((located(&expected), &expected[4]["msg"]), (named, &json!("Höchstens 10 €")));
    let well_formed = json!({"who": "x", "amount": 1});
    for surface in [Surface::Grpc, Surface::Rest, Surface::Mcp, Surface::Cli] {
        assert_eq!(errors(&secured, surface, &open, &bad).await, expected, "{surface:?}");
        let hooks = hook.during(errors(&secured, surface, &open, &well_formed), async |_| reject(&["who"])).await;
        assert_eq!(hooks, json!([{"loc": ["who"], "type": "ledger", "msg": "Not in the ledger"}]), "{surface:?}");
    }
    assert_eq!(secured.cluster.database.count("history").await, 1);
}

#[tokio::test]
async fn rules_judge_a_start_and_each_item_and_one_that_cannot_be_evaluated_refuses() {
    let (_cluster, client) = started().await;
    let rule = |assert: &str, field: &str| json!([{"assert": assert, "field": field, "message": "No"}]);
    let each = json!({"items": "context.items", "key": "item.id", "into": "answers"});
    let more = json!({"forEach": each, "rules": rule("values.t + 0 <= item.most", "t")});
    let mut definition = line("w", &[task("t", json!({"x-casework": more}))]);
    let inputs = json!([{"name": "from", "type": "number"}, {"name": "to", "type": "number"}]);
    definition["nodes"][0]["config"] =
        json!({"inputs": inputs, "x-casework": {"rules": rule("values.from < values.to", "to")}});
    client.publish(&definition).await;
    let why = |refusal: casework_proto::Refusal| located(&casework_wire::json::to_json(&refusal)["errors"]);

    let backwards = json!({"workflowId": "w", "input": {"from": 2, "to": 1}});
    assert_eq!(why(client.call("StartCase", backwards).await.refusal()), json!([[["to"], "rule"]]));
    let id =
        client.start("w", json!({"from": 1, "to": 2, "items": [{"id": "a", "most": 1}, {"id": "b", "most": 9}]})).await;
    let open = client.inbox(&id).await;
    assert_eq!(why(client.answer(&open[0], json!({"t": "5"})).await.refusal()), json!([[["t"], "rule"]]));
    assert_eq!(why(client.answer(&open[1], json!({"t": "five"})).await.refusal()), json!([[["t"], "rule_failed"]]));
    client.answer(&open[1], json!({"t": "5"})).await.unwrap();
}
