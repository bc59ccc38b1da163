//! Starting, reading, watching and steering cases.

use casework_proto as pb;
use casework_tests::graph::{action, line, parallel, receive, task, wait, workflow};
use casework_tests::{Refused, json_in, json_out, seconds};
use serde_json::{Value, json};

use crate::{setup, started};

fn start(workflow: &str, id: &str, input: &Value) -> pb::StartCaseRequest {
    pb::StartCaseRequest {
        workflow_id: workflow.into(),
        case_id: id.into(),
        input: json_in(input),
        ..Default::default()
    }
}

#[tokio::test]
async fn a_start_that_waits_returns_the_outcome_and_the_data() {
    let (_cluster, client) = started().await;
    client.publish(&line("w", &[action("step", json!({}))])).await;
    let mut cases = client.cases();
    let waiting = cases.start_case(pb::StartCaseRequest { wait: seconds(90.0), ..start("w", "", &json!({"a": 1})) });
    let (reply, _) = tokio::join!(waiting, client.work("step", json!({"b": 2})));
    let reply = reply.unwrap().into_inner();
    assert_eq!(reply.view.unwrap().outcome.unwrap().outcome(), "end");
    assert_eq!(json_out(&reply.context), json!({"a": 1, "b": 2}));
}

#[tokio::test]
async fn a_repeated_request_gets_its_first_reply_and_another_use_of_its_id_is_refused() {
    let (cluster, client) = started().await;
    client.publish(&line("w", &[task("t", json!({}))])).await;
    let request = |input| pb::StartCaseRequest { request_id: "once".into(), ..start("w", "", &input) };
    let racing =
        (0..8).map(async |_| client.cases().start_case(request(json!({"a": 1, "b": 2}))).await.unwrap().into_inner());
    let replies = futures::future::join_all(racing).await;
    assert!(replies.iter().all(|reply| (&reply.case_id, &reply.events) == (&replies[0].case_id, &replies[0].events)));
    assert_eq!(
        client.cases().start_case(request(json!({"b": 2, "a": 1}))).await.unwrap().into_inner().case_id,
        replies[0].case_id
    );
    assert_eq!(client.cases().start_case(request(json!({"a": 2}))).await.why(), "already_exists");
    assert_eq!(client.cases().start_case(start("w", &replies[0].case_id, &json!({}))).await.why(), "already_exists");
    assert_eq!(cluster.database.count("history").await, 1);
}

#[tokio::test]
async fn a_case_keeps_its_version_and_publishing_old_content_rolls_back() {
    let (_cluster, client) = started().await;
    let (first, second) = (line("w", &[task("old", json!({}))]), line("w", &[task("new", json!({}))]));
    let early = client.run(&first, json!({})).await;
    let late = client.run(&second, json!({})).await;
    assert_eq!(
        (client.owed(&early).await, client.owed(&late).await),
        (vec!["old#1".to_owned()], vec!["new#1".to_owned()])
    );
    assert_eq!(client.publish(&first).await, 1);
    assert_eq!(client.owed(&client.start("w", json!({})).await).await, ["old#1"]);
}

#[tokio::test]
async fn every_past_revision_reads_as_it_did_at_the_time() {
    let (_cluster, client) = started().await;
    let nodes = [task("t", json!({"inputs": {"n": "context.n"}}))];
    let id = client
        .run(
            &workflow("w", nodes, &[("start", "t", ""), ("t", "t", "context.n < 3"), ("t", "end", "default")]),
            json!({"n": 0}),
        )
        .await;
    let mut seen = vec![client.try_case(&id).await.unwrap()];
    for n in 1..=3 {
        client.patch(&id, json!({"n": n})).await.unwrap();
        seen.push(client.try_case(&id).await.unwrap());
        let open = client.task(&id, "t").await;
        assert_eq!(open.obligation_id, format!("t#{n}"));
        client.answer(&open, json!({})).await.unwrap();
        seen.push(client.try_case(&id).await.unwrap());
    }
    let at = async |revision| {
        client.cases().get_case(pb::GetCaseRequest { case_id: id.clone(), revision, wait: None }).await
    };
    for then in seen {
        assert_eq!(at(then.revision).await.unwrap().into_inner(), then);
    }
    assert_eq!(at(8).await.why(), "not_found");
    assert_eq!(client.differences(&id).await, [""; 0]);
}

#[tokio::test]
async fn a_watch_gives_every_revision_once_and_ends_with_the_case() {
    let (_cluster, client) = started().await;
    let id = client.run(&line("w", &[task("t", json!({}))]), json!({})).await;
    let request = pb::WatchCaseRequest { case_id: id.clone(), after_revision: Some(0) };
    let mut stream = client.cases().watch_case(request).await.unwrap().into_inner();
    futures::future::try_join_all((0..20).map(|n| client.patch(&id, json!({"n": n})))).await.unwrap();
    client.cancel(&id).await.unwrap();
    let (mut revisions, mut last_view) = (Vec::new(), None);
    while let Some(message) = stream.message().await.unwrap() {
        revisions.push(message.entry.unwrap().revision);
        last_view = message.view;
    }
    assert_eq!(revisions, (1..=22).collect::<Vec<_>>());
    assert_eq!(last_view.unwrap().outcome.unwrap().status(), pb::CaseStatus::Cancelled);
}

#[tokio::test]
async fn an_expected_revision_guards_a_command_and_a_dry_run_writes_nothing() {
    let (_cluster, client) = started().await;
    let id = client.run(&line("w", &[task("t", json!({}))]), json!({})).await;
    let cancel = pb::CancelCaseRequest { case_id: id.clone(), ..Default::default() };
    let stale =
        client.cases().cancel_case(pb::CancelCaseRequest { expected_revision: 7, ..cancel.clone() }).await.refusal();
    assert_eq!((&*stale.code, stale.expected_revision, stale.current_revision), ("version_conflict", 7, 1));
    let dry =
        client.cases().cancel_case(pb::CancelCaseRequest { validate_only: true, ..cancel }).await.unwrap().into_inner();
    assert!(dry.view.unwrap().outcome.is_some());
    assert_eq!(client.owed(&id).await, ["t#1"]);
}

#[tokio::test]
async fn an_error_stops_only_its_branch_until_an_operator_patches_and_retries() {
    let (_cluster, client) = started().await;
    let nodes = [action("sum", json!({"inputs": {"total": "context.n + 1"}})), task("t", json!({}))];
    let id = client.run(&parallel("w", &nodes), json!({"n": "one"})).await;
    assert_eq!(
        client.view(&id).await.phase.unwrap(),
        pb::Phase { id: "start".into(), owner: pb::Owner::Operator.into() }
    );
    client.answer(&client.task(&id, "t").await, json!({})).await.unwrap();
    client.patch(&id, json!({"n": 1})).await.unwrap();
    client.resolve(&id, pb::Resolution::Retry, None).await.unwrap();
    assert_eq!(json_out(&client.work("sum", json!({})).await.inputs), json!({"total": 2}));
    assert_eq!(client.outcome(&id).await, "end");
}

#[tokio::test]
async fn awkward_text_and_numbers_come_back_exactly() {
    let (mut cluster, client) = started().await;
    let text = r#"{"z":"nul \u0000 'quote' \\ 🦀","":[18446744073709551615,-9223372036854775808,1.0,0.1,1e+300],"a":{"$1":null}}"#;
    client.publish(&line("naïve flow", &[task("prüfen [#1]", json!({}))])).await;
    let id = "a.b/c?d='é' %00";
    client.cases().start_case(start("naïve flow", id, &serde_json::from_str(text).unwrap())).await.unwrap();
    cluster.crash_and_restart().await;
    let client = cluster.client();
    assert_eq!(client.try_case(id).await.unwrap().context.unwrap().text, text);
    client.answer(&client.task(id, "prüfen [#1]").await, json!({})).await.unwrap();
    assert_eq!(client.differences(id).await, [""; 0]);
    assert_eq!(client.cases().start_case(start("naïve flow", "nul\0", &json!({}))).await.why(), "validation_failed");
    assert_eq!(client.try_case("nul\0").await.why(), "not_found");
}

#[tokio::test]
async fn input_past_a_limit_is_refused_by_name_and_a_result_that_breaks_one_raises_an_incident() {
    let cluster = setup().with("CASEWORK_MAX_DATA_BYTES", 1000).start().await;
    let client = cluster.client();
    let id = client.run(&line("w", &[action("grow", json!({}))]), json!({"a": "x".repeat(600)})).await;
    let too_deep = (0..64).fold(json!(1), |inner, _| json!([inner]));
    for (data, limit) in [
        (json!({"b": "x".repeat(1001)}), "1000"),
        (json!({"b": "x".repeat(600)}), "1000"),
        (json!({"b": too_deep}), "64"),
    ] {
        let refusal = client.patch(&id, data).await.refusal();
        assert!(refusal.errors[0].r#type == "limit" && refusal.errors[0].msg.contains(limit), "{refusal:?}");
    }
    let receipt = client.complete(&client.job("grow").await, json!({"b": "x".repeat(600)})).await.unwrap();
    assert!(receipt.rejection.contains("1000"), "{receipt:?}");
    assert_eq!(
        (client.owed(&id).await, client.context(&id).await.get("b")),
        (vec!["grow#1/incident-1".to_owned()], None)
    );
    assert_eq!(client.differences(&id).await, [""; 0]);
}

#[tokio::test]
async fn verify_finds_each_kind_of_row_that_was_changed_by_hand() {
    let (cluster, client) = started().await;
    let nodes = [task("t", json!({})), action("a", json!({})), wait("pause", "P1D"), receive("e", json!({}))];
    client.publish(&parallel("w", &nodes)).await;
    for change in [
        "UPDATE cases SET format = 2 WHERE key = ?",
        "DELETE FROM labels WHERE case_key = ?",
        "DELETE FROM deliveries WHERE case_key = ?",
        "UPDATE obligations SET wake_at = wake_at * 2 WHERE kind = 'timer' AND case_key = ?",
        "UPDATE obligations SET place = place * 2 WHERE kind = 'job' AND case_key = ?",
        "UPDATE cases SET state = replace(state, '100', '999') WHERE key = ?",
        "UPDATE cases SET state = 'nonsense' WHERE key = ?",
        "UPDATE cases SET phase = 'end' WHERE key = ?",
        "UPDATE cases SET revision = 1 WHERE key = ?",
        "UPDATE history SET entry = replace(entry, '100', '999') WHERE case_key = ?",
        "DELETE FROM history WHERE revision = 1 AND case_key = ?",
        "DELETE FROM obligations WHERE topic = 'reviewers' AND case_key = ?",
        "UPDATE obligations SET topic = 'group:all' WHERE topic = 'reviewers' AND case_key = ?",
        "UPDATE versions SET definition = replace(definition, 'P1D', 'P2D')",
    ] {
        let start = json!({"workflowId": "w", "labels": {"l": "v"}, "input": {"amount": 100, "key": change}});
        let id = client.call("StartCase", start).await.unwrap()["caseId"].as_str().unwrap().to_owned();
        client.send(json!({"type": "e", "key": change})).await.unwrap();
        client.until_owed(&id, &["t#1", "a#1", "pause#1"]).await;
        assert_eq!(client.differences(&id).await, [""; 0]);
        assert!(
            cluster.database.execute(&change.replace('?', &format!("(SELECT key FROM cases WHERE id = '{id}')"))).await
                > 0
        );
        assert!(!client.differences(&id).await.is_empty(), "{change}");
    }
    assert!(!cluster.cli(&["case", "verify", "--all"]).await.status.success());
}
