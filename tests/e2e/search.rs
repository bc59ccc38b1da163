//! Finding cases, acting on all that match, and holding a job type.

use casework_proto as pb;
use casework_tests::graph::{action, line, task};
use casework_tests::{Client, Refused};
use futures::future::join_all;
use serde_json::json;

use crate::started;

/// The ids of the matches, newest first, read two to a page.
async fn found(client: &Client, filter: pb::CaseFilter) -> String {
    let (mut ids, mut request) =
        (Vec::new(), pb::ListCasesRequest { filter: Some(filter), page_size: 2, count: true, ..Default::default() });
    let total = client.cases().list_cases(request.clone()).await.unwrap().into_inner().total;
    loop {
        let page = client.cases().list_cases(request.clone()).await.unwrap().into_inner();
        ids.extend(page.cases.into_iter().map(|case| case.id));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            assert_eq!(total as usize, ids.len());
            return ids.join(" ");
        }
    }
}

#[tokio::test]
async fn each_filter_finds_exactly_its_cases() {
    let (_cluster, client) = started().await;
    let start = async |workflow: &str, id: &str, customer: &str| {
        let labels = [("customer".into(), customer.into()), ("region".into(), "eu".into())].into();
        client
            .cases()
            .start_case(pb::StartCaseRequest {
                workflow_id: workflow.into(),
                case_id: id.into(),
                labels,
                ..Default::default()
            })
            .await
            .unwrap();
    };
    client.publish(&line("a", &[action("pay", json!({}))])).await;
    client.publish(&line("b", &[task("t", json!({}))])).await;
    start("a", "done", "x").await;
    client.work("pay", json!({})).await;
    for id in ["failed", "stuck"] {
        start("a", id, "y").await;
        client.fail(&client.job("pay").await, "down").await.unwrap();
    }
    client.resolve("failed", pb::Resolution::Fail, None).await.unwrap();
    start("a", "working", "x").await;
    start("b", "cancelled", "y").await;
    client.cancel("cancelled").await.unwrap();
    client.publish(&line("b", &[task("u", json!({}))])).await;
    start("b", "asking", "x").await;

    let any = pb::CaseFilter::default;
    let status = |status: pb::CaseStatus| pb::CaseFilter { status: status.into(), ..any() };
    let owner = |owner: pb::Owner| pb::CaseFilter { owner: owner.into(), ..any() };
    let customer = |name: &str| pb::CaseFilter {
        labels: [("customer".into(), name.into()), ("region".into(), "eu".into())].into(),
        ..any()
    };
    let middle = client.try_case("working").await.unwrap().create_time;
    for (filter, ids) in [
        (any(), "asking cancelled working stuck failed done"),
        (pb::CaseFilter { workflow_id: "b".into(), ..any() }, "asking cancelled"),
        (pb::CaseFilter { workflow_id: "b".into(), version: 2, ..any() }, "asking"),
        (status(pb::CaseStatus::Open), "asking working stuck"),
        (status(pb::CaseStatus::Cancelled), "cancelled"),
        (owner(pb::Owner::Person), "asking"),
        (owner(pb::Owner::Operator), "stuck"),
        (owner(pb::Owner::Terminal), "cancelled failed done"),
        (pb::CaseFilter { node_id: "pay".into(), ..any() }, "working stuck"),
        (pb::CaseFilter { outcome: "end".into(), ..any() }, "done"),
        (pb::CaseFilter { error_code: "job_failed".into(), ..any() }, "stuck"),
        (pb::CaseFilter { error_code: "job_failed".into(), ..status(pb::CaseStatus::Failed) }, "failed"),
        (pb::CaseFilter { created_after: middle, ..any() }, "asking cancelled working"),
        (pb::CaseFilter { created_before: middle, ..any() }, "stuck failed done"),
        (customer("x"), "asking working done"),
        (pb::CaseFilter { node_id: "pay".into(), ..customer("y") }, "stuck"),
        (customer("x' OR ''='"), ""),
    ] {
        assert_eq!(found(&client, filter.clone()).await, ids, "{filter:?}");
    }
    assert_eq!(
        client.cases().list_cases(pb::ListCasesRequest { page_token: "junk".into(), ..Default::default() }).await.why(),
        "validation_failed"
    );
}

#[tokio::test]
async fn a_bulk_action_can_be_tried_cut_off_and_run_again() {
    let (cluster, client) = started().await;
    client.publish(&line("w", &[action("pay", json!({}))])).await;
    join_all((0..30).map(|_| client.start("w", json!({})))).await;
    join_all(
        client.lease("pay", 25, 0.0, 600.0).await.iter().map(async |job| client.fail(job, "outage").await.unwrap()),
    )
    .await;
    let incidents = async || cluster.database.count("cases WHERE owner = 'operator'").await;
    let bulk = async |arguments: &[&str]| cluster.cli_json(&[&["bulk"], arguments].concat()).await.unwrap();

    bulk(&["retry", "--workflow", "w", "--dry-run"]).await;
    assert_eq!(incidents().await, 25);
    let one_page =
        pb::BulkUpdateCasesRequest { action: pb::BulkAction::Retry.into(), page_size: 10, ..Default::default() };
    client.cases().bulk_update_cases(one_page).await.unwrap();
    assert_eq!(incidents().await, 15);
    bulk(&["retry", "--workflow", "w", "--reason", "the bank is back"]).await;
    assert_eq!(incidents().await, 0);
    assert_eq!(cluster.database.count("history WHERE entry LIKE '%the bank is back%'").await, 15);

    client.publish(&line("w", &[action("pay", json!({})), task("t", json!({}))])).await;
    for _ in 0..2 {
        bulk(&["migrate", "--workflow", "w", "--to", "2"]).await;
        assert_eq!(cluster.database.count("history WHERE entry LIKE '%case_migrated%'").await, 30);
    }
    client.work("pay", json!({})).await;
    bulk(&["cancel", "--node", "pay"]).await;
    assert_eq!(cluster.database.count("cases WHERE status = 'cancelled'").await, 29);
}

#[tokio::test]
async fn a_held_job_type_queues_its_jobs_even_for_a_worker_that_was_waiting() {
    let (_cluster, client) = started().await;
    let hold = async |release| {
        client
            .jobs()
            .hold_jobs(pb::HoldJobsRequest { r#type: "pay".into(), release, reason: "outage".into() })
            .await
            .unwrap()
    };
    let waiting = tokio::spawn({
        let client = client.clone();
        async move { client.job("pay").await }
    });
    client.publish(&line("w", &[action("pay", json!({}))])).await;
    hold(false).await;
    let id = client.start("w", json!({})).await;
    assert_eq!(client.lease("pay", 1, 0.2, 1.0).await, []);
    let listed = client.jobs().list_job_types(pb::ListJobTypesRequest {}).await.unwrap().into_inner().types.remove(0);
    assert_eq!((listed.waiting, listed.leased, &*listed.hold_reason), (1, 0, "outage"));
    hold(true).await;
    assert_eq!(waiting.await.unwrap().case_id, id);
}

#[tokio::test]
async fn a_bulk_cancel_needs_a_filter_and_spares_a_case_that_has_stopped_matching() {
    let (cluster, client) = started().await;
    client.publish(&line("w", &[task("t", json!({})), action("pay", json!({}))])).await;
    let mut ids = Vec::new();
    for _ in 0..5 {
        ids.push(client.start("w", json!({})).await);
    }
    for filter in [json!({}), json!({"workflowId": ""}), json!({"errorCode": "job_faild"})] {
        let refused = client.call("BulkUpdateCases", json!({"action": "cancel", "filter": filter})).await;
        assert_eq!(refused.why(), "validation_failed");
    }
    // The newest case goes first, and shows that the page has been read.
    let answer_the_oldest = async {
        client.until_owed(&ids[4], &[]).await;
        client.answer(&client.task(&ids[0], "t").await, json!({})).await.unwrap();
    };
    let cancel = json!({"action": "cancel", "filter": {"owner": "person"}, "maxPerSecond": 1});
    tokio::join!(client.call("BulkUpdateCases", cancel), answer_the_oldest).0.unwrap();
    assert_eq!(client.owed(&ids[0]).await, ["pay#1"]);
    assert_eq!(cluster.database.count("cases WHERE status = 'cancelled'").await, 4);
}
