//! What a person's command takes while background work floods the store.

use std::pin::pin;
use std::time::{Duration, Instant};

use casework_tests::graph::{action, line, task};
use casework_tests::{Client, Setup, eventually};
use serde_json::json;

use crate::measure::{Latencies, echo_worker, for_all};

pub async fn timers(setup: Setup, timers: usize) {
    let mut cluster = setup.start().await;
    let client = cluster.client();
    client
        .publish(&line("timed", &[task("t", json!({"x-casework": {"due": {"at": "context.at", "answer": {}}}}))]))
        .await;
    let until_due = Duration::from_secs(5) + Duration::from_micros(400) * timers as u32;
    let (due, at) = (Instant::now() + until_due, jiff::Timestamp::now() + until_due);
    for_all(0..timers, async |_| drop(client.start("timed", json!({"at": at})).await)).await;
    assert!(Instant::now() < due, "the cases were started too slowly for their timers to be due together");
    cluster.executors[0].kill();
    tokio::time::sleep_until(due.into()).await;
    cluster.executors[0].restart().await;

    let all_fired = async {
        while cluster
            .database
            .query::<i64>("SELECT wake_at FROM obligations WHERE wake_at IS NOT NULL AND kind <> 'event' LIMIT 1")
            .await
            .len()
            == 1
        {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    beside_a_person(&cluster.client(), &format!("{timers} timers"), all_fired).await;
    assert_eq!(
        cluster.database.count("cases WHERE workflow = 'timed' AND status = 'completed' AND revision = 2").await,
        timers as i64
    );
}

pub async fn outage(setup: Setup, incidents: usize) {
    let cluster = setup.start().await;
    let client = cluster.client();
    client.publish(&line("paying", &[action("pay", json!({}))])).await;
    for_all(0..incidents, async |_| {
        client.start("paying", json!({})).await;
        client.fail(&client.job("pay").await, "the bank is down").await.unwrap();
    })
    .await;
    echo_worker(&client, "pay");
    beside_a_person(&client, "nothing", tokio::time::sleep(Duration::from_secs(5))).await;
    let cleared = async {
        cluster.cli_json(&["bulk", "retry", "--workflow", "paying"]).await.unwrap();
        eventually("the last job", async || {
            (cluster.database.count("cases WHERE status = 'completed'").await == incidents as i64).then_some(())
        })
        .await;
    };
    beside_a_person(&client, &format!("{incidents} incidents"), cleared).await;
}

async fn beside_a_person(client: &Client, what: &str, background: impl Future<Output = ()>) {
    let id = client.run(&line("person", &[task("t", json!({}))]), json!({})).await;
    let (mut latencies, began) = (Latencies::default(), Instant::now());
    let mut background = pin!(background);
    loop {
        latencies.time(client.patch(&id, json!({"n": fastrand::u32(..)}))).await.unwrap();
        if tokio::time::timeout(Duration::from_millis(5), &mut background).await.is_ok() {
            break;
        }
    }
    println!("{what} in {:.1?}; a person's command meanwhile: {}", began.elapsed(), latencies.summary());
}
