//! The change feed.

use std::collections::BTreeMap;

use casework_proto as pb;
use casework_tests::graph::{action, line, task};
use casework_tests::{Client, Refused, Setup};
use futures::future::join_all;
use serde_json::json;

use crate::{setup, started};

#[tokio::test]
async fn a_reader_that_resumes_after_every_message_sees_each_revision_once_and_in_order() {
    let cluster = Setup { replicas: 2, ..setup() }.start().await;
    let clients: Vec<_> = cluster.executors.iter().map(|executor| Client::new(&executor.url)).collect();
    let through = |turn: usize| &clients[turn % clients.len()];
    through(0).publish(&line("w", &[task("t", json!({}))])).await;
    let write = join_all((0..20).map(async |case| {
        let id = through(case).start("w", json!({})).await;
        join_all((0..9).map(async |n| through(n).patch(&id, json!({"n": n})).await.unwrap())).await;
    }));
    let read = async {
        let (mut seen, mut cursor) = (BTreeMap::<String, Vec<u32>>::new(), String::new());
        while seen.values().map(Vec::len).sum::<usize>() < 200 {
            let request = pb::StreamChangesRequest { cursor, from_start: true, ..Default::default() };
            let mut feed = through(seen.len()).cases().stream_changes(request).await.unwrap().into_inner();
            feed.message().await.unwrap();
            let message = feed.message().await.unwrap().unwrap();
            message
                .changes
                .into_iter()
                .for_each(|change| seen.entry(change.case_id).or_default().push(change.entry.unwrap().revision));
            cursor = message.cursor;
        }
        seen
    };
    let (_, seen) = tokio::join!(write, read);
    assert_eq!(seen.into_values().collect::<Vec<_>>(), vec![(1..=10).collect::<Vec<_>>(); 20]);
}

#[tokio::test]
async fn a_filtered_feed_tells_a_backend_of_each_task_that_opens() {
    let (_cluster, client) = started().await;
    let filter = |kind: &str| pb::StreamChangesRequest {
        event_types: vec![kind.into()],
        workflow_ids: vec!["w".into()],
        ..Default::default()
    };
    assert_eq!(client.cases().stream_changes(filter("task_opend")).await.why(), "validation_failed");
    let mut feed = client.cases().stream_changes(filter("task_opened")).await.unwrap().into_inner();
    client.run(&line("other", &[task("t", json!({}))]), json!({})).await;
    let id = client.run(&line("w", &[action("a", json!({})), task("t", json!({}))]), json!({})).await;
    client.work("a", json!({})).await;
    let mut changes = Vec::new();
    while changes.is_empty() {
        changes = feed.message().await.unwrap().unwrap().changes;
    }
    let events: Vec<_> = changes
        .into_iter()
        .flat_map(|change| change.entry.unwrap().events)
        .map(|event| (event.r#type, event.task_id))
        .collect();
    assert_eq!(events, [("task_opened".to_owned(), client.task(&id, "t").await.id)]);
}

#[tokio::test]
async fn a_cursor_from_past_the_end_of_the_store_is_refused() {
    let ((_older, client), (newer, ahead)) = (started().await, started().await);
    ahead.run(&line("w", &[task("t", json!({}))]), json!({})).await;
    newer.database.execute("INSERT INTO horizons VALUES ('default', 4000000000000000000, 0, 0)").await;
    let mut feed = ahead.cases().stream_changes(pb::StreamChangesRequest::default()).await.unwrap().into_inner();
    let request =
        pb::StreamChangesRequest { cursor: feed.message().await.unwrap().unwrap().cursor, ..Default::default() };
    assert_eq!(client.cases().stream_changes(request).await.why(), "cursor_expired");
}
