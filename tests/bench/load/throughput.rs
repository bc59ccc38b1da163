//! Three-step cases under a closed loop of callers.

use std::time::{Duration, Instant};

use casework_proto as pb;
use casework_tests::graph::{action, line};
use casework_tests::{Client, Cluster, Setup, json_in, json_out, seconds};
use serde_json::json;

use crate::measure::{Latencies, echo_worker, usage};

pub async fn steps(setup: Setup, callers: &[usize], measured: u64) {
    for &callers in callers {
        let (mut cluster, client) = prepared(setup.clone()).await;
        run_for(&client, callers, 2).await;
        let (before, _) = usage(&mut cluster);
        let mut latencies = run_for(&client, callers, measured).await;
        let (cases, (after, memory)) = (latencies.0.len() as u32, usage(&mut cluster));
        let commits = cluster.database.count("(SELECT DISTINCT position FROM history) AS commits").await;
        let shared = cluster.database.count("history").await as f64 / commits as f64;
        let (rate, cpu) = (u64::from(cases) / measured, (after - before) / cases);
        println!(
            "{callers:>4} callers: {rate} cases/s, {}, {shared:.1} revisions a commit, {cpu:.0?} of CPU a case, {memory} MiB",
            latencies.summary()
        );
    }
}

pub async fn soak(setup: Setup, minutes: u64) {
    let (mut cluster, client) = prepared(setup).await;
    for minute in 1..=minutes {
        let mut latencies = run_for(&client, 64, 60).await;
        println!(
            "minute {minute:>2}: {} cases/s, {}, {} MiB",
            latencies.0.len() / 60,
            latencies.summary(),
            usage(&mut cluster).1
        );
    }
    let (before, _) = usage(&mut cluster);
    tokio::time::sleep(Duration::from_secs(20)).await;
    println!("idle, with a worker connected: {:.2}% of a core", (usage(&mut cluster).0 - before).as_secs_f64() * 5.0);
}

async fn prepared(setup: Setup) -> (Cluster, Client) {
    let cluster = setup.start().await;
    let client = cluster.client();
    let step = |id| {
        action(
            id,
            json!({"actionType": "step", "inputs": {"value": "context.value"}, "outputs": [{"name": "value", "required": true}]}),
        )
    };
    client.publish(&line("steps", &["one", "two", "three"].map(step))).await;
    echo_worker(&cluster.client(), "step");
    (cluster, client)
}

async fn run_for(client: &Client, callers: usize, duration: u64) -> Latencies {
    let end = Instant::now() + Duration::from_secs(duration);
    let caller = async |_| {
        let mut latencies = Latencies::default();
        while Instant::now() < end {
            let text = |length| std::iter::repeat_with(fastrand::alphanumeric).take(length).collect::<String>();
            let input = json!({"value": {"id": text(36), "customer": text(36), "amount": 4711, "currency": "EUR", "title": text(63), "reference": text(96)}});
            let request = pb::StartCaseRequest {
                workflow_id: "steps".into(),
                input: json_in(&input),
                wait: seconds(60.0),
                ..Default::default()
            };
            let reply = latencies.time(client.cases().start_case(request)).await.unwrap().into_inner();
            assert!(reply.view.unwrap().outcome.is_some() && json_out(&reply.context) == input);
        }
        latencies.0
    };
    Latencies(futures::future::join_all((0..callers).map(caller)).await.concat())
}
