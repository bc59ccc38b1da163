//! Purging and retention.

use casework_proto as pb;
use casework_tests::graph::{action, line, receive, task, wait};
use casework_tests::{Client, Cluster, Refused, eventually, json_in};
use futures::StreamExt;
use serde_json::json;
use tonic::Status;

use crate::{setup, started};

async fn purge(client: &Client, case_id: &str) -> Result<pb::Purge, Status> {
    let request =
        pb::PurgeCaseRequest { case_id: case_id.into(), reason: "asked to be forgotten".into(), validate_only: false };
    Ok(client.cases().purge_case(request).await?.into_inner().purge.unwrap())
}

/// Every table that has rows. The tables are read from the store, so that a new one can't be forgotten.
async fn tables_in_use(cluster: &Cluster) -> Vec<String> {
    let all = match cluster.database.is_postgres() {
        true => "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1",
        false => "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1",
    };
    let mut in_use = Vec::new();
    for table in cluster.database.query::<String>(all).await {
        in_use.extend((cluster.database.count(&table).await > 0).then_some(table));
    }
    in_use
}

#[tokio::test]
async fn after_a_thousand_cases_of_every_node_kind_are_purged_only_their_audit_records_are_left() {
    let (cluster, client) = started().await;
    client
        .publish(&line(
            "w",
            &[task("t", json!({})), action("a", json!({})), wait("pause", "PT0.001S"), receive("e", json!({}))],
        ))
        .await;
    let mut expected = tables_in_use(&cluster).await;
    let live_and_forget = async |key: usize| {
        let (input, labels) =
            (json_in(&json!({"key": key, "name": "a customer"})), [("customer".into(), key.to_string())].into());
        let start = pb::StartCaseRequest {
            workflow_id: "w".into(),
            input,
            labels,
            request_id: key.to_string(),
            ..Default::default()
        };
        let started = client.cases().start_case(start).await.unwrap().into_inner();
        let pb::Interaction { task_id, etag, .. } = started.view.unwrap().blocking_interaction.unwrap();
        let propose = pb::ProposeAnswerRequest { task_id, etag, ..Default::default() };
        let proposal_id = client.proposals().propose_answer(propose).await.unwrap().into_inner().proposal_id;
        client.send(json!({"type": "e", "key": key, "value": "a customer"})).await.unwrap();
        let question = client.task(&started.case_id, "t").await;
        assert_eq!(question.proposals[0].id, proposal_id);
        client.answer(&question, json!({})).await.unwrap();
        client.work("a", json!({})).await;
        client.outcome(&started.case_id).await;
        purge(&client, &started.case_id).await.unwrap();
        assert_eq!(client.try_case(&started.case_id).await.why(), "not_found");
    };
    futures::stream::iter(0..1000).for_each_concurrent(100, &live_and_forget).await;
    expected.push("purges".into());
    expected.sort();
    assert_eq!(tables_in_use(&cluster).await, expected);
    assert_eq!(
        cluster.database.count("purges WHERE subject = 'admin' AND reason = 'asked to be forgotten'").await,
        1000
    );
}

#[tokio::test]
async fn an_open_case_is_never_purged_and_an_event_stays_until_the_last_case_that_took_it_goes() {
    let (cluster, client) = started().await;
    client.publish(&line("w", &[receive("e", json!({}))])).await;
    let cases = [client.start("w", json!({"key": 1})).await, client.start("w", json!({"key": 1})).await];
    assert_eq!(purge(&client, &cases[0]).await.why(), "open");
    client.send(json!({"type": "e", "key": 1})).await.unwrap();
    futures::future::join_all(cases.iter().map(|id| client.outcome(id))).await;
    for (id, events_left) in cases.iter().zip([1, 0]) {
        purge(&client, id).await.unwrap();
        assert_eq!(cluster.database.count("events").await, events_left);
    }
    assert_eq!(
        client.cases().list_purges(pb::ListPurgesRequest::default()).await.unwrap().into_inner().purges.len(),
        2
    );
}

#[tokio::test]
async fn retention_erases_closed_cases_and_keeps_an_event_that_an_open_case_could_look_back_to() {
    let cluster = setup().with("CASEWORK_CASE_RETENTION", "1ms").with("CASEWORK_EVENT_RETENTION", "1ms").start().await;
    let client = cluster.client();
    let mut feed = client.cases().stream_changes(pb::StreamChangesRequest::default()).await.unwrap().into_inner();
    let cursor = feed.message().await.unwrap().unwrap().cursor;
    client.send(json!({"type": "e", "id": "before every case"})).await.unwrap();
    let open = client.run(&line("w", &[task("t", json!({})), receive("e", json!({}))]), json!({"key": 1})).await;
    client.send(json!({"type": "e", "id": "needed", "key": 1})).await.unwrap();
    client.cancel(&client.start("w", json!({})).await).await.unwrap();

    let left = async || {
        (
            cluster.database.query::<String>("SELECT id FROM cases").await,
            cluster.database.query::<String>("SELECT id FROM events").await,
        )
    };
    eventually("retention", async || (left().await == (vec![open.clone()], vec!["needed".to_owned()])).then_some(()))
        .await;
    assert_eq!(
        client.cases().stream_changes(pb::StreamChangesRequest { cursor, ..Default::default() }).await.why(),
        "cursor_expired"
    );
    client.answer(&client.task(&open, "t").await, json!({})).await.unwrap();
    eventually("the rest to go", async || (left().await == (vec![], vec![])).then_some(())).await;
    assert_eq!(cluster.database.count("purges WHERE subject = 'casework'").await, 2);
}

#[tokio::test]
async fn what_is_purged_is_not_left_in_the_sqlite_file() {
    let mut cluster = casework_tests::Setup { postgres: None, ..setup() }.start().await;
    let client = cluster.client();
    let id = client.run(&line("w", &[task("t", json!({}))]), json!({"name": "a customer ".repeat(2000)})).await;
    client.cancel(&id).await.unwrap();
    purge(&client, &id).await.unwrap();
    assert!(cluster.executors[0].stop().await.success());
    let file = std::fs::read(cluster.folder().join("casework.db")).unwrap();
    let file = String::from_utf8_lossy(&file);
    assert!(file.contains("asked to be forgotten") && !file.contains("a customer"));
}
