//! How costs grow with what is stored, and with the age and size of one case.

use std::time::{Duration, Instant};

use casework_proto as pb;
use casework_tests::graph::{action, line, parallel, receive, task, workflow};
use casework_tests::{Setup, json_in};
use serde_json::json;

use crate::measure::{Latencies, echo_worker, for_all};

const SAMPLES: usize = 1000;
const WAITING_LOOK: &str =
    "(SELECT 1 FROM obligations WHERE wake_at IS NOT NULL AND kind = 'event' ORDER BY wake_at LIMIT 1) AS first";

pub async fn stored(setup: Setup, sizes: &[usize]) {
    let mut cluster = setup.start().await;
    let for_staff = json!({"inputs": {"Key": "context.key"}, "x-casework": {"candidateGroups": "['staff']"}});
    cluster
        .client()
        .publish(&parallel("w", &[task("t", for_staff), action("a", json!({})), receive("e", json!({}))]))
        .await;
    // Ids are scattered, as callers' own ids are.
    let id = |key: usize| format!("{:016x}", (key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mut filled = 0;
    for &size in sizes {
        let (client, began) = (cluster.client(), Instant::now());
        for_all(filled..size, async |key| {
            let start = pb::StartCaseRequest {
                workflow_id: "w".into(),
                case_id: id(key),
                input: json_in(&json!({"key": key})),
                ..Default::default()
            };
            client.cases().start_case(start).await.unwrap();
        })
        .await;
        println!(
            "{size} waiting cases (started {:.0} a second)",
            (size - filled) as f64 / began.elapsed().as_secs_f64()
        );
        let began = Instant::now();
        while cluster.database.count(WAITING_LOOK).await > 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        println!("  their receivers had all looked for stored events {:.2?} later", began.elapsed());
        // A restart empties the executor's memory, so that both sizes are read from the store.
        cluster.crash_and_restart().await;
        let client = cluster.client();
        let (staff, any) = (client.acting_as("ann", &["staff"]), || id(fastrand::usize(..size)));
        let report = |what: &str, mut latencies: Latencies| println!("  {what:<15} {}", latencies.summary());
        report("read", Latencies::of(SAMPLES, async |_| drop(client.view(&any()).await)).await);
        report(
            "command",
            Latencies::of(SAMPLES, async |at| drop(client.patch(&any(), json!({"n": at})).await.unwrap())).await,
        );
        let mut page = pb::ListTasksRequest::default();
        report(
            "inbox page",
            Latencies::of(100, async |_| {
                page.page_token = staff.tasks().list_tasks(page.clone()).await.unwrap().into_inner().next_page_token
            })
            .await,
        );
        report(
            "job lease",
            Latencies::of(SAMPLES, async |_| assert_eq!(client.lease("a", 1, 0.0, 3600.0).await.len(), 1)).await,
        );
        let key = |at| filled + at * ((size - filled) / SAMPLES);
        report(
            "event delivery",
            Latencies::of(SAMPLES, async |at| {
                assert_eq!(client.send(json!({"type": "e", "key": key(at)})).await.unwrap().delivered, 1)
            })
            .await,
        );
        filled = size;
    }
}

pub async fn curves(setup: Setup) {
    let cluster = setup.start().await;
    let client = cluster.client();
    for (kind, node) in [("job", action("turn", json!({}))), ("event", receive("turn", json!({})))] {
        let edges = [("start", "turn", ""), ("turn", "end", "context.done"), ("turn", "turn", "default")];
        let id = client.run(&workflow(kind, [node], &edges), json!({"key": "k"})).await;
        let turn = async |_| match kind {
            "job" => drop(client.work("turn", json!({})).await),
            _ => drop(client.send(json!({"type": "turn", "key": "k"})).await.unwrap()),
        };
        let all = Latencies::of(10_100, turn).await.0;
        let around = |from: usize| Latencies(all[from..from + 100].to_vec()).millis(0.5);
        println!("a loop's {kind}: {:.2} ms at revision 10, {:.2} ms at revision 10,000", around(10), around(10_000));
        client.cancel(&id).await.unwrap();
    }

    echo_worker(&client, "each");
    let each = json!({"inputs": {"n": "item"}, "x-casework": {"forEach": {"items": "context.items", "key": "item", "into": "done"}}});
    for name in ["each", "alone"] {
        client.publish(&line(name, &[action(name, each.clone())])).await;
    }
    for items in [10, 100, 300, 1000] {
        let input = json!({"items": (0..items).collect::<Vec<_>>()});
        let millis = Latencies::of(5, async |_| drop(client.outcome(&client.start("each", input.clone()).await).await))
            .await
            .millis(0.5);
        println!("a forEach of {items:>4} jobs: {millis:.1} ms, {:.0} µs an item", millis * 1000.0 / f64::from(items));
        let id = client.start("alone", input).await;
        let jobs = client.lease("alone", 9, 0.0, 60.0).await;
        let mut alone = Latencies::of(9, async |at| drop(client.complete(&jobs[at], json!({})).await.unwrap())).await;
        println!("  a result that comes alone, with all the others open: {:.2} ms", alone.millis(0.5));
        client.cancel(&id).await.unwrap();
    }

    client.publish(&line("data", &[task("t", json!({}))])).await;
    for kilobytes in [1, 10, 100, 1000] {
        let id = client.start("data", crate::interfaces::data(kilobytes)).await;
        let patch =
            Latencies::of(30, async |at| drop(client.patch(&id, json!({"n": at})).await.unwrap())).await.millis(0.5);
        let read = Latencies::of(30, async |_| drop(client.try_case(&id).await.unwrap())).await.millis(0.5);
        println!("case data of {kilobytes:>4} kB: a command {patch:.2} ms, a read {read:.2} ms");
    }
}
