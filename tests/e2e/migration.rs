//! Moving cases to another version.

use casework_proto::{self as pb, obligation::Kind};
use casework_tests::graph::{action, line, parallel, receive, task, wait};
use casework_tests::{Client, Refused};
use serde_json::json;
use tonic::Status;

use crate::started;

fn request(case_id: &str, version: u32, nodes: &[(&str, &str)]) -> pb::MigrateCaseRequest {
    let nodes = nodes.iter().map(|(old, new)| (old.to_string(), new.to_string())).collect();
    pb::MigrateCaseRequest {
        case_id: case_id.into(),
        migration: Some(pb::Migration { version, nodes }),
        ..Default::default()
    }
}

async fn migrate(client: &Client, request: pb::MigrateCaseRequest) -> Result<pb::MigrateCaseResponse, Status> {
    client.cases().migrate_case(request).await.map(tonic::Response::into_inner)
}

#[tokio::test]
async fn a_dry_run_shows_each_obligation_and_the_move_keeps_leases_tasks_timers_and_history() {
    let (_cluster, client) = started().await;
    let old = [action("pay", json!({})), action("typo", json!({})), task("check", json!({})), wait("pause", "P1D")];
    let id = client.run(&parallel("w", &old), json!({})).await;
    let (before, leased, open) =
        (client.try_case(&id).await.unwrap(), client.job("pay").await, client.task(&id, "check").await);
    let new = [
        action("payout", json!({"actionType": "pay"})),
        action("typo", json!({"actionType": "fixed"})),
        old[2].clone(),
        wait("pause", "PT1S"),
    ];
    client.publish(&parallel("w", &new)).await;

    assert_eq!(migrate(&client, request(&id, 2, &[])).await.why(), "unmappable");
    let moving = request(&id, 2, &[("pay", "payout")]);
    let dry = migrate(&client, pb::MigrateCaseRequest { validate_only: true, ..moving.clone() }).await.unwrap();
    assert_eq!(
        [dry.kept.join(" "), dry.added.join(" "), dry.withdrawn.join(" ")],
        ["check#1 pause#1 pay#1", "typo#2", "typo#1"]
    );
    assert_eq!((&dry.previous_view, &client.try_case(&id).await.unwrap()), (&before.view, &before));

    let after = migrate(&client, moving).await.unwrap().view.unwrap();
    assert!(
        matches!(&after.obligations[3].kind, timer @ Some(Kind::Timer(_)) if *timer == before.view.as_ref().unwrap().obligations[3].kind)
    );
    assert_eq!(client.lease("pay", 1, 0.0, 1.0).await, [], "the job is still leased");
    client.fail(&leased, "try again").await.unwrap();
    client.resolve(&id, pb::Resolution::Retry, None).await.unwrap();
    assert_eq!(client.work("pay", json!({})).await.idempotency_key, leased.idempotency_key);
    client.work("fixed", json!({})).await;
    client.answer(&open, json!({})).await.unwrap();
    assert_eq!(client.owed(&id).await, ["pause#1"]);
    assert_eq!(client.differences(&id).await, [""; 0]);
    let first = client
        .cases()
        .get_case(pb::GetCaseRequest { case_id: id, revision: 1, wait: None })
        .await
        .unwrap()
        .into_inner();
    assert_eq!(first, before);
}

#[tokio::test]
async fn a_new_deadline_takes_effect_and_a_fired_one_stays_fired() {
    let (_cluster, client) = started().await;
    let escalating =
        |id, group: &str| task(id, json!({"x-casework": {"due": {"after": "PT0.01S", "escalateTo": [group]}}}));
    let id = client
        .run(
            &parallel("w", &[escalating("fired", "old"), task("new", json!({})), action("slow", json!({}))]),
            json!({}),
        )
        .await;
    client.acting_as("ann", &["old"]).task(&id, "fired").await;
    client.job("slow").await;
    let timed = action("slow", json!({"x-casework": {"timeout": "PT0.01S", "fallback": {}}}));
    client.publish(&parallel("w", &[escalating("fired", "new"), escalating("new", "new"), timed])).await;
    migrate(&client, request(&id, 2, &[])).await.unwrap();
    client.acting_as("bob", &["new"]).task(&id, "new").await;
    client.until_owed(&id, &["fired#1", "new#1"]).await;
    assert_eq!(client.acting_as("bob", &["new"]).inbox(&id).await.len(), 1);
    assert_eq!(client.differences(&id).await, [""; 0]);
}

#[tokio::test]
async fn a_corrected_key_finds_the_event_that_came_before_it_was_published() {
    let (_cluster, client) = started().await;
    let id = client.run(&line("w", &[receive("e", json!({}))]), json!({"key": "k"})).await;
    assert_eq!(client.send(json!({"type": "e", "reference": "k"})).await.unwrap().delivered, 0);
    let keys = json!({"subscriptionKey": "context.key", "eventKey": "event.reference"});
    client.publish(&line("w", &[receive("e", json!({"correlationKey": keys}))])).await;
    migrate(&client, request(&id, 2, &[])).await.unwrap();
    assert_eq!(client.outcome(&id).await, "end");
}

#[tokio::test]
async fn a_move_that_would_lose_results_or_strand_a_task_is_refused() {
    let (_cluster, client) = started().await;
    let version = |first: &str, into: &str| {
        let each = json!({"items": "[1, 2]", "key": "item", "into": into});
        let second = json!({"x-casework": {"forEach": each, "exclude": format!("completedBy['{first}']")}});
        line("w", &[task(first, json!({})), task("second", second)])
    };
    let id = client.run(&version("first", "results"), json!({})).await;
    client.answer(&client.task(&id, "first").await, json!({})).await.unwrap();
    let renamed = client.publish(&version("review", "results")).await;
    let collecting_elsewhere = client.publish(&version("first", "verdicts")).await;
    for (version, nodes, cause) in [
        (renamed, &[][..], "nobody could answer"),
        (renamed, &[("frist", "review")], "'frist'"),
        (collecting_elsewhere, &[], "'results'"),
    ] {
        let refusal = migrate(&client, request(&id, version, nodes)).await.refusal();
        assert!(refusal.reason == "unmappable" && refusal.message.contains(cause), "{refusal:?}");
    }
    migrate(&client, request(&id, renamed, &[("first", "review")])).await.unwrap();
}
