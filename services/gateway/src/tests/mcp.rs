use casework_proto as pb;

use super::*;

pub const ACCEPT: (&str, &str) = ("accept", "application/json, text/event-stream");

pub fn call(tool: &str, arguments: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#)
}

async fn result(rig: &Rig, message: String) -> Value {
    json(rig.send("POST /mcp", &[JSON, ACCEPT], message).await).await["result"].take()
}

#[tokio::test]
async fn a_dry_run_shows_nothing_that_was_not_written() {
    let reply = pb::ProposePatchResponse { proposal_id: "p".into(), revision: 2, ..Default::default() };
    let rig = Rig::with(Script::Reply(framed(&reply)), &[]).await;
    let dry = &result(&rig, call("propose_patch", r#"{"validateOnly":true}"#)).await["structuredContent"];
    assert_eq!(dry.as_object().unwrap().keys().collect::<Vec<_>>(), ["committed", "message"]);
    assert_eq!(dry["committed"], false);
    let real = &result(&rig, call("propose_patch", "{}")).await["structuredContent"];
    assert_eq!((&real["committed"], &real["proposalId"]), (&true.into(), &"p".into()));
}

#[tokio::test]
async fn values_reach_the_executor_as_they_were_written() {
    let (rig, values) = (Rig::new().await, r#"{"z":123456789012345678901234567890,"a":1.50}"#);
    result(&rig, call("answer_task", &format!(r#"{{"values":{values}}}"#))).await;
    assert_eq!(rig.heard::<pb::AnswerTaskRequest>().await.1.values, Some(values.into()));
}

#[tokio::test]
async fn a_bad_argument_is_a_tool_error_that_names_it() {
    let refused = result(&Rig::new().await, call("get_task", r#"{"task":"t"}"#)).await;
    assert_eq!(refused["isError"], true);
    assert_eq!(refused["structuredContent"]["errors"][0]["loc"][0], "task");
}

#[tokio::test]
async fn every_required_argument_is_a_field_of_its_request() {
    let listed = result(&Rig::new().await, r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#.into()).await;
    let schemas: Vec<_> = listed["tools"].as_array().unwrap().iter().map(|tool| &tool["inputSchema"]).collect();
    assert!(!schemas.is_empty());
    for schema in schemas {
        for name in schema["required"].as_array().unwrap() {
            assert!(schema["properties"][name.as_str().unwrap()]["description"].is_string(), "{name}");
        }
    }
}
