//! Leases, fencing, retries and the ways of being a worker.

use std::collections::BTreeSet;

use casework_proto::{self as pb, job_result};
use casework_tests::graph::{action, line};
use casework_tests::{Refused, json_out, seconds};
use serde_json::json;
use tokio_stream::wrappers::ReceiverStream;

use crate::{setup, started};

fn done(job: &pb::Job) -> pb::JobResult {
    pb::JobResult {
        token: job.token.clone(),
        result: Some(job_result::Result::Output("{}".into())),
        ..Default::default()
    }
}

#[tokio::test]
async fn once_another_worker_holds_a_job_the_first_is_fenced_out() {
    let (_cluster, client) = started().await;
    let id = client.run(&line("w", &[action("pay", json!({}))]), json!({})).await;
    let first = client.lease("pay", 1, 0.0, 0.05).await.remove(0);
    let second = client.job("pay").await;
    assert_eq!((&first.idempotency_key, first.attempt), (&second.idempotency_key, second.attempt));
    assert_eq!(client.complete(&first, json!({"by": "first"})).await.why(), "lease_lost");
    assert_eq!(client.fail(&first, "late").await.why(), "lease_lost");
    let renew =
        pb::RenewLeasesRequest { tokens: vec![first.token.clone(), second.token.clone(), "junk".into()], lease: None };
    assert_eq!(client.jobs().renew_leases(renew).await.unwrap().into_inner().lost_tokens, [&first.token, "junk"]);
    assert_eq!(client.view(&id).await.revision, 1, "leases make no revision");

    let report = pb::ReportJobsRequest { results: vec![done(&first), done(&second), done(&second)] };
    let receipts = client.jobs().report_jobs(report).await.unwrap().into_inner().receipts;
    assert_eq!(receipts.iter().map(|receipt| receipt.revision).collect::<Vec<_>>(), [0, 2, 2]);
    assert_eq!(client.complete(&second, json!({"by": "again"})).await.unwrap().revision, 2);
    assert_eq!(client.fail(&second, "changed my mind").await.why(), "lease_lost");
    assert_eq!(client.context(&id).await, json!({}));
}

#[tokio::test]
async fn a_renewed_lease_keeps_the_job_from_other_workers() {
    let (_cluster, client) = started().await;
    client.run(&line("w", &[action("pay", json!({}))]), json!({})).await;
    let job = client.lease("pay", 1, 0.0, 0.05).await.remove(0);
    let renew = pb::RenewLeasesRequest { tokens: vec![job.token.clone()], lease: seconds(600.0) };
    assert_eq!(client.jobs().renew_leases(renew).await.unwrap().into_inner().lost_tokens, [""; 0]);
    assert_eq!(client.lease("pay", 1, 1.2, 1.0).await, []);
}

#[tokio::test]
async fn retries_and_an_operators_retry_keep_the_idempotency_key_and_another_case_gets_another() {
    let (_cluster, client) = started().await;
    let config = json!({"inputs": {"n": "context.n"}, "retry": {"maxAttempts": 2, "delay": "PT0.05S"}, "outputs": [{"name": "ref", "required": true}]});
    let id = client.run(&line("w", &[action("pay", config)]), json!({"n": 1})).await;
    client.patch(&id, json!({"n": 2})).await.unwrap();
    let first = client.job("pay").await;
    client.fail(&first, "bank down").await.unwrap();
    let second = client.job("pay").await;
    assert!(client.complete(&second, json!({})).await.unwrap().rejection.contains("ref"));
    client.resolve(&id, pb::Resolution::Retry, None).await.unwrap();
    let third = client.work("pay", json!({"ref": "r"})).await;
    let seen = [&first, &second, &third]
        .map(|job| (job.attempt, json_out(&job.inputs)["n"].clone(), job.idempotency_key == first.idempotency_key));
    assert_eq!(seen, [(1, json!(1), true), (2, json!(2), true), (3, json!(2), true)]);

    client.cases().purge_case(pb::PurgeCaseRequest { case_id: id.clone(), ..Default::default() }).await.unwrap();
    client
        .cases()
        .start_case(pb::StartCaseRequest { workflow_id: "w".into(), case_id: id, ..Default::default() })
        .await
        .unwrap();
    assert_ne!(client.job("pay").await.idempotency_key, first.idempotency_key);
}

#[tokio::test]
async fn a_job_that_keeps_losing_its_worker_becomes_an_incident() {
    let cluster = setup().with("CASEWORK_MAX_LEASES", 2).start().await;
    let client = cluster.client();
    let id = client.run(&line("w", &[action("crash", json!({}))]), json!({})).await;
    for _ in 0..2 {
        assert_eq!(client.lease("crash", 1, 90.0, 0.001).await.len(), 1);
    }
    tokio::select! {
        job = client.job("crash") => panic!("leased a third time: {job:?}"),
        () = client.until_owed(&id, &["crash#1/incident-1"]) => {}
    }
}

#[tokio::test]
async fn an_attempt_times_out_from_its_lease_and_the_fallback_is_used_when_none_is_left() {
    let (_cluster, client) = started().await;
    let config = json!({"retry": {"maxAttempts": 2}, "x-casework": {"timeout": "PT0.1S", "fallback": {"score": 100}}});
    let id = client.run(&line("w", &[action("score", config)]), json!({})).await;
    let (first, second) = (client.job("score").await, client.job("score").await);
    assert_eq!((first.attempt, second.attempt), (1, 2));
    assert_eq!(client.outcome(&id).await, "end");
    assert_eq!(client.complete(&second, json!({"score": 1})).await.why(), "lease_lost");
    assert_eq!(client.context(&id).await, json!({"score": 100}));
}

#[tokio::test]
async fn cancelling_a_case_withdraws_its_jobs() {
    let (cluster, client) = started().await;
    let each = json!({"x-casework": {"forEach": {"items": "[1, 2]", "key": "item", "into": "done"}}});
    let id = client.run(&line("w", &[action("pay", each)]), json!({})).await;
    let leased = client.job("pay").await;
    client.cancel(&id).await.unwrap();
    assert_eq!(client.complete(&leased, json!({})).await.why(), "lease_lost");
    assert_eq!(cluster.database.count("obligations").await, 0);
}

#[tokio::test]
async fn competing_workers_get_each_job_once_and_concurrent_results_share_commits() {
    let (cluster, client) = started().await;
    client.publish(&line("w", &[action("a", json!({}))])).await;
    let ids = futures::future::join_all((0..100).map(|_| client.start("w", json!({})))).await;
    let jobs = futures::future::join_all((0..20).map(|_| client.lease("a", 5, 90.0, 600.0))).await.concat();
    assert_eq!(jobs.iter().map(|job| &job.case_id).collect::<BTreeSet<_>>(), ids.iter().collect());
    client.jobs().report_jobs(pb::ReportJobsRequest { results: jobs.iter().map(done).collect() }).await.unwrap();
    assert_eq!(cluster.database.count("cases WHERE status = 'completed'").await, 100);
    let commits = cluster.database.count("(SELECT DISTINCT position FROM history WHERE revision = 2) AS commits").await;
    assert!(commits < 100, "each of the results had a commit to itself");
}

#[tokio::test]
async fn a_stream_keeps_no_more_jobs_with_its_worker_than_it_asked_for() {
    let (_cluster, client) = started().await;
    let each = json!({"x-casework": {"forEach": {"items": "[1, 2, 3, 4, 5, 6, 7]", "key": "item", "into": "done"}}});
    let id = client.run(&line("w", &[action("a", each), action("b", json!({"actionType": "a"}))]), json!({})).await;
    let (requests, outgoing) = tokio::sync::mpsc::channel(16);
    let subscribe = Some(pb::LeaseJobsRequest { r#type: "a".into(), max_jobs: 3, ..Default::default() });
    requests.send(pb::WorkJobsRequest { subscribe, results: Vec::new() }).await.unwrap();
    let mut replies = client.jobs().work_jobs(ReceiverStream::new(outgoing)).await.unwrap().into_inner();
    let (mut held, mut applied) = (Vec::new(), 0);
    while applied < 8 {
        let reply = replies.message().await.unwrap().unwrap();
        held.extend(reply.jobs);
        applied += reply.receipts.iter().filter(|receipt| receipt.revision > 0).count();
        assert!(held.len() <= 3);
        requests
            .send(pb::WorkJobsRequest { subscribe: None, results: held.pop().iter().map(done).collect() })
            .await
            .unwrap();
    }
    assert_eq!(client.outcome(&id).await, "end");
}

#[tokio::test]
async fn large_jobs_are_leased_in_replies_that_a_default_client_can_read() {
    let (_cluster, client) = started().await;
    client.publish(&line("w", &[action("a", json!({"inputs": {"blob": "context.blob"}}))])).await;
    for _ in 0..5 {
        client.start("w", json!({"blob": "x".repeat(1 << 20)})).await;
    }
    let mut cases = BTreeSet::new();
    while cases.len() < 5 {
        cases.extend(client.lease("a", 5, 90.0, 600.0).await.into_iter().map(|job| job.case_id));
    }
}

#[tokio::test]
async fn any_program_is_a_worker() {
    let (cluster, client) = started().await;
    let id = client
        .run(&line("w", &[action("echo", json!({"inputs": {"said": "'$(not a shell); `x`'"}}))]), json!({}))
        .await;
    let _worker = cluster
        .command(&["worker", "echo", "--", "cat"])
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    assert_eq!(client.outcome(&id).await, "end");
    assert_eq!(client.context(&id).await, json!({"said": "$(not a shell); `x`"}));
}

#[tokio::test]
async fn a_lease_keeps_to_its_limit_after_the_store_has_measured_an_empty_queue() {
    let (cluster, client) = started().await;
    let items = json!({"items": "context.items", "key": "item", "into": "done"});
    let (definition, input) = (
        line("w", &[action("a", json!({"x-casework": {"forEach": items}}))]),
        json!({"items": Vec::from_iter(0..300)}),
    );
    client.cancel(&client.run(&definition, input.clone()).await).await.unwrap();
    cluster.database.execute("ANALYZE obligations").await;
    client.start("w", input).await;
    assert_eq!(client.lease("a", 2, 0.0, 600.0).await.len(), 2);
    assert_eq!(cluster.database.count("obligations WHERE lease IS NOT NULL").await, 2);
}
