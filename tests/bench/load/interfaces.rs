//! The same start and read through each interface that users call.

use casework_proto as pb;
use casework_tests::Setup;
use casework_tests::graph::{line, task};
use serde_json::{Value, json};

use crate::measure::Latencies;

const SAMPLES: usize = 40;

/// Case data of about this size, made of many small records.
pub fn data(kilobytes: usize) -> Value {
    let record = |at| json!({"sku": format!("item-{at:08}"), "quantity": at % 7, "price": 12.5, "note": "Keep dry, and away from direct sunlight"});
    json!({"lines": (0..kilobytes * 10).map(record).collect::<Vec<_>>()})
}

pub async fn compare(setup: Setup) {
    let cluster = setup.start().await;
    let (client, http, cases) =
        (cluster.client(), reqwest::Client::new(), format!("{}/v1/cases", cluster.gateway_url()));
    client.publish(&line("w", &[task("t", json!({}))])).await;
    for kilobytes in [1, 1000] {
        let input = data(kilobytes);
        let (id, file) =
            (client.start("w", input.clone()).await, format!("@{}", cluster.file("input.json", input.to_string())));
        let request = pb::StartCaseRequest {
            workflow_id: "w".into(),
            input: casework_tests::json_in(&input),
            ..Default::default()
        };
        let body = json!({"workflowId": "w", "input": input}).to_string();
        let rest = async |request: reqwest::RequestBuilder| {
            drop(request.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap())
        };
        let cli = async |arguments: &[&str]| assert!(cluster.cli(arguments).await.status.success());
        let report = |interface, mut start: Latencies, mut read: Latencies| {
            println!(
                "{kilobytes:>4} kB over {interface:<4}: a start {:.2} ms, a read {:.2} ms",
                start.millis(0.5),
                read.millis(0.5)
            );
        };
        let start =
            Latencies::of(SAMPLES, async |_| drop(client.cases().start_case(request.clone()).await.unwrap())).await;
        report("gRPC", start, Latencies::of(SAMPLES, async |_| drop(client.try_case(&id).await.unwrap())).await);
        let start = Latencies::of(SAMPLES, async |_| {
            rest(http.post(&cases).header("content-type", "application/json").body(body.clone())).await
        })
        .await;
        report("REST", start, Latencies::of(SAMPLES, async |_| rest(http.get(format!("{cases}/{id}"))).await).await);
        let start =
            Latencies::of(SAMPLES, async |_| cli(&["case", "start", "w", "--input", &file, "--json"]).await).await;
        report("CLI", start, Latencies::of(SAMPLES, async |_| cli(&["case", "show", &id, "--json"]).await).await);
    }
}
