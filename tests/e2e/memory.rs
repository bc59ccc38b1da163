//! An executor first tries a command on what it remembers. No caller and no hook can tell.
//!
//! On PostgreSQL another replica makes its memory old. On SQLite there is no other, and the same must hold.

use casework_tests::graph::{line, task};
use casework_tests::{Client, Cluster, Refused, Setup, json_out};
use serde_json::{Value, json};

use crate::hooks::server::Hook;
use crate::setup;

/// A cluster, a client of its first executor and one of its last.
async fn replicated(setup: Setup) -> (Cluster, Client, Client) {
    let cluster = Setup { replicas: 2, ..setup }.start().await;
    let (here, there) = (cluster.client(), Client::new(&cluster.executors.last().unwrap().url));
    (cluster, here, there)
}

fn requiring(field: &str) -> Value {
    let mut definition = line("w", &[task("t", json!({"inputs": {"Shown": "context.shown"}}))]);
    definition["nodes"][0]["config"]["inputs"] = json!([{"name": field, "required": true}]);
    definition
}

#[tokio::test]
async fn a_case_starts_on_the_current_version_whether_or_not_the_one_before_would_take_it() {
    for input in [json!({"old": "x", "new": "x"}), json!({"new": "x"})] {
        let (_cluster, here, there) = replicated(setup()).await;
        here.run(&requiring("old"), json!({"old": "x"})).await;
        there.publish(&requiring("new")).await;
        let id = here.start("w", input).await;
        assert_eq!(here.try_case(&id).await.unwrap().version, 2);
    }
}

#[tokio::test]
async fn a_start_that_only_the_version_before_would_take_is_refused() {
    let (cluster, here, there) = replicated(setup()).await;
    here.publish(&requiring("old")).await;
    there.publish(&requiring("new")).await;
    let start = here.call("StartCase", json!({"workflowId": "w", "input": {"old": "x"}}));
    assert_eq!(start.await.why(), "validation_failed");
    assert_eq!(cluster.database.count("cases").await, 0);
}

#[tokio::test]
async fn a_start_with_a_taken_id_fails_alone_and_by_that_name() {
    let (mut cluster, here, _) = replicated(setup()).await;
    let taken = here.run(&requiring("n"), json!({"n": "first"})).await;
    cluster.crash_and_restart().await;
    let here = cluster.client();
    here.start("w", json!({"n": "x"})).await;
    let start = |id: String| here.call("StartCase", json!({"workflowId": "w", "caseId": id, "input": {"n": "x"}}));
    let ids = (0..20).map(|at| if at == 10 { taken.clone() } else { at.to_string() });
    let mut started = futures::future::join_all(ids.map(start)).await;
    assert_eq!(started.remove(10).why(), "already_exists");
    assert!(started.iter().all(Result::is_ok), "{started:?}");
    assert_eq!(here.context(&taken).await, json!({"n": "first"}));
}

#[tokio::test]
async fn an_answer_is_judged_by_the_task_as_it_is_and_not_as_it_was() {
    for (shown_last, expected) in [(true, Ok(())), (false, Err("changed".to_owned()))] {
        let (_cluster, here, there) = replicated(setup()).await;
        let id = here.run(&requiring("shown"), json!({"shown": "before"})).await;
        let before = here.task(&id, "t").await;
        there.patch(&id, json!({"shown": "after"})).await.unwrap();
        let shown = if shown_last { there.task(&id, "t").await } else { before };
        let answered = here.answer(&shown, json!({})).await;
        assert_eq!(if answered.is_ok() { Ok(()) } else { Err(answered.why()) }, expected);
    }
}

#[tokio::test]
async fn a_hook_is_shown_the_case_as_it_is() {
    let mut hook = Hook::start().await;
    let (_cluster, here, there) =
        replicated(Setup { hooks: Some(hook.entry("commands = ['claim']")), ..setup() }).await;
    let id = here.run(&requiring("shown"), json!({"shown": "before"})).await;
    there.patch(&id, json!({"shown": "after"})).await.unwrap();
    let (_, heard) = hook.accepting(here.call("ClaimTask", json!({"taskId": there.task(&id, "t").await.id}))).await;
    assert_eq!(json_out(&heard.view.unwrap().blocking_interaction.unwrap().inputs), json!({"Shown": "after"}));
}
