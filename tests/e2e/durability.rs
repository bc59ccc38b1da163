//! What survives a crash, and what the stateless services promise.

use casework_core::case::{CaseRef, CaseState, Snapshot};
use casework_core::validate::{DefinitionLimits, validate};
use casework_proto::{self as pb, project_result};
use casework_tests::graph::{action, line, parallel, receive, task, wait};
use casework_tests::{Client, Setup};
use casework_wire::snapshot;
use prost::Message;
use serde_json::json;

use crate::{setup, started};

#[tokio::test]
async fn after_each_kill_9_every_acknowledged_command_is_there_and_the_case_finishes() {
    let (mut cluster, client) = started().await;
    let nodes = [task("t", json!({})), action("a", json!({})), wait("pause", "PT1S"), receive("e", json!({}))];
    let id = client.run(&line("w", &nodes), json!({"key": "k"})).await;
    let open = client.task(&id, "t").await;
    cluster.crash_and_restart().await;
    cluster.client().answer(&open, json!({"t": "answered"})).await.unwrap();
    let job = cluster.client().job("a").await;
    cluster.client().send(json!({"type": "e", "key": "k", "value": "sent"})).await.unwrap();
    cluster.crash_and_restart().await;
    cluster.client().complete(&job, json!({"a": "done"})).await.unwrap();
    cluster.crash_and_restart().await;

    let client = cluster.client();
    assert_eq!(client.outcome(&id).await, "end");
    assert_eq!(client.context(&id).await, json!({"key": "k", "t": "answered", "a": "done", "e": "sent"}));
    let inputs: Vec<_> = client.history(&id).await.into_iter().map(|entry| entry.input_type).collect();
    assert_eq!(inputs, ["start", "answer", "job_completed", "timer_due", "event_arrived"]);
    assert_eq!(client.differences(&id).await, [""; 0]);
}

#[tokio::test]
async fn an_event_whose_delivery_a_crash_cut_off_is_resumed() {
    let (mut cluster, client) = started().await;
    let id = client.run(&line("w", &[receive("e", json!({}))]), json!({"key": "k"})).await;
    casework_tests::eventually("its first look", async || {
        (cluster.database.count("obligations WHERE wake_at IS NULL").await == 1).then_some(())
    })
    .await;
    // The subscription is hidden while the event goes in, which leaves the store as a crash after the event's commit does.
    cluster.database.execute("UPDATE obligations SET kind = 'hidden'").await;
    assert_eq!(client.send(json!({"type": "e", "key": "k"})).await.unwrap().delivered, 0);
    cluster.executors[0].kill();
    cluster.database.execute("UPDATE obligations SET kind = 'event'; UPDATE events SET wake_at = 1").await;
    cluster.executors[0].restart().await;
    assert_eq!(cluster.client().outcome(&id).await, "end");
}

#[tokio::test]
async fn two_projector_processes_give_the_same_bytes_for_one_snapshot() {
    let (cluster, client) = started().await;
    let each = json!({"inputs": {"all": "context"}, "x-casework": {"due": {"after": "PT1S"}, "forEach": {"items": "[3, 1, 2]", "key": "item", "into": "x"}}});
    let document =
        parallel("w", &[task("t", each), action("a", json!({})), receive("e", json!({})), wait("pause", "P1D")]);
    let id = client.run(&document, json!({"key": "k", "z": {"b": 1.5, "a": [null]}})).await;
    let state: CaseState =
        serde_json::from_str(&cluster.database.query::<String>("SELECT state FROM cases").await[0]).unwrap();
    let stored = Snapshot { revision: 1, state: state.into(), reference_time: jiff::Timestamp::MAX };
    let definition = validate(&document.to_string(), &DefinitionLimits::default()).definition.unwrap();
    let mut case = snapshot::to_wire(&definition, &CaseRef::new("default", id), Some(&stored));
    snapshot::attach_definition(&mut case, &definition);

    let request = pb::ProjectRequest { items: vec![pb::ProjectItem { case: Some(case), traceparent: String::new() }] };
    let mut replies = Vec::new();
    for _ in 0..2 {
        let projector = cluster.spawn(&["serve", "projector"]).await;
        let client = Client::new(&projector.url).with_token("the-services-own-secret");
        replies.push(client.projector().project(request.clone()).await.unwrap().into_inner());
    }
    assert_eq!(replies[0].encode_to_vec(), replies[1].encode_to_vec());
    assert!(
        matches!(&replies[0].results[0].result, Some(project_result::Result::View(view)) if view.obligations.len() == 6 && view.notices.len() == 3)
    );
}

#[tokio::test]
async fn a_second_process_is_kept_out_of_a_sqlite_store() {
    let cluster = Setup { postgres: None, ..setup() }.start().await;
    let second = cluster.cli(&["dev", "--database", &cluster.database.url, "--listen", "127.0.0.1:0"]).await;
    assert!(!second.status.success() && String::from_utf8_lossy(&second.stderr).contains("another Casework process"));
}

#[tokio::test]
async fn a_schema_or_a_state_from_a_newer_build_is_refused() {
    let (mut cluster, client) = started().await;
    let id = client.run(&line("w", &[task("t", json!({}))]), json!({})).await;
    cluster.database.execute("UPDATE cases SET format = 2").await;
    cluster.crash_and_restart().await;
    assert!(cluster.client().try_case(&id).await.unwrap_err().message().contains("state format 2"));
    cluster.database.execute("INSERT INTO casework_migrations VALUES ('9999_from_the_future', 0)").await;
    assert!(cluster.executors[0].try_restart().await.unwrap_err().contains("newer than this build"));
}

#[tokio::test]
async fn a_replica_does_not_take_a_revision_number_that_was_given_out_again_for_the_one_that_it_remembers() {
    let mut cluster = setup().start().await;
    let client = cluster.client();
    let id = client.run(&line("w", &[task("t", json!({}))]), json!({"x": "lost"})).await;
    // As after a restore and another write, the store has something else at the same revision.
    cluster
        .database
        .execute("UPDATE cases SET state = replace(state, 'lost', 'kept'), updated_at = updated_at + 1")
        .await;
    if !cluster.database.is_postgres() {
        cluster.crash_and_restart().await;
    }
    cluster.client().patch(&id, json!({"y": 1})).await.unwrap();
    assert_eq!(cluster.client().context(&id).await, json!({"x": "kept", "y": 1}));
}

#[tokio::test]
async fn connections_that_the_store_closed_while_they_were_idle_fail_no_command() {
    let (cluster, client) = started().await;
    let id = client.run(&line("w", &[task("t", json!({}))]), json!({})).await;
    // SQLite has no server to close them.
    if cluster.database.is_postgres() {
        let executors = "pg_stat_activity WHERE datname = current_database() AND application_name = 'casework'";
        cluster.database.execute(&format!("SELECT pg_terminate_backend(pid, 5000) FROM {executors}")).await;
        // The time in which a connection is trusted without a test.
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    client.patch(&id, json!({"n": 1})).await.unwrap();
    assert_eq!(client.context(&id).await, json!({"n": 1}));
}
