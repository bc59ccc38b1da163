use casework_core::refusal::Refusal;
use casework_proto as pb;
use casework_wire::refusal::to_status;

use super::*;

#[tokio::test]
async fn a_query_fills_filters_maps_and_enums() {
    let rig = Rig::new().await;
    let query = "status=open&filter.workflow_id=w&labels.a.b=1&labels%5Bc%5D=x+y&pageSize=5&count";
    rig.send(&format!("GET /v1/cases?{query}"), &[], "").await;
    let filter = pb::CaseFilter {
        workflow_id: "w".into(),
        status: pb::CaseStatus::Open.into(),
        labels: [("a.b".into(), "1".into()), ("c".into(), "x y".into())].into(),
        ..Default::default()
    };
    let expected = pb::ListCasesRequest { filter: Some(filter), page_size: 5, count: true, ..Default::default() };
    assert_eq!(rig.heard::<pb::ListCasesRequest>().await.1, expected);
}

#[tokio::test]
async fn the_path_the_query_the_headers_and_the_body_make_one_request() {
    let rig = Rig::new().await;
    let headers = [("content-type", "Application/JSON; charset=utf-8"), ("idempotency-key", r#""k""#)];
    rig.send("POST /v1/tasks/a%2Fb/answer?validateOnly=true", &headers, "\u{feff}{\"values\":{\"n\":1.0}}").await;
    let expected = pb::AnswerTaskRequest {
        task_id: "a/b".into(),
        values: Some(r#"{"n":1.0}"#.into()),
        request_id: "k".into(),
        validate_only: true,
        ..Default::default()
    };
    assert_eq!(rig.heard::<pb::AnswerTaskRequest>().await.1, expected);
}

#[tokio::test]
async fn every_bad_part_of_a_request_is_named_at_once() {
    let rig = Rig::new().await;
    for (line, body, expected) in [
        ("POST /v1/tasks/t/answer?dry=1", r#"{"etag":7}"#, &["etag wrong_type", "dry unknown_field"][..]),
        ("POST /v1/tasks/t/answer", r#"{"taskId":"other"}"#, &["taskId duplicate"]),
        ("GET /v1/cases?pageSize=1&pageSize=2&owner=me", "", &["pageSize duplicate", "filter.owner wrong_type"]),
        ("POST /v1/jobs/report", r#"{"results":[{},{"token":1}]}"#, &["results.1.token wrong_type"]),
        ("POST /v1/workflows", "{", &[" invalid_json"]),
    ] {
        let problem = json(rig.send(line, &[JSON], body).await).await;
        let errors: Vec<casework_core::refusal::FieldError> =
            serde_json::from_value(problem["errors"].clone()).unwrap();
        let named: Vec<_> = errors.iter().map(|error| format!("{} {}", error.loc.join("."), error.kind)).collect();
        assert_eq!(named, expected, "{line}");
    }
    assert!(rig.calls.lock().await.is_empty());
}

#[tokio::test]
async fn a_definition_or_an_event_may_come_bare_or_wrapped() {
    let rig = Rig::new().await;
    for body in [r#"{"id":"w"}"#, r#"{"definition":{"id":"w"}}"#] {
        rig.send("POST /v1/workflows", &[JSON], body).await;
        assert_eq!(rig.heard::<pb::PublishWorkflowRequest>().await.1.definition, Some(r#"{"id":"w"}"#.into()));
    }
    for body in [r#"{"type":"t","event":1}"#, r#"{"event":{"type":"t","event":1}}"#] {
        rig.send("POST /v1/events", &[JSON, ("idempotency-key", "k")], body).await;
        let expected = pb::SendEventRequest { event: Some(r#"{"type":"t","event":1}"#.into()), event_id: "k".into() };
        assert_eq!(rig.heard::<pb::SendEventRequest>().await.1, expected);
    }
}

#[tokio::test]
async fn a_request_that_is_wrong_as_http_gets_problem_json_and_reaches_nothing() {
    let rig = Rig::with(Script::Reply(framed(&())), &["--max-body-bytes", "10"]).await;
    for (line, header, body, status) in [
        ("GET /v1/nothing", JSON, "", 404),
        ("GET /v1/cases/%FF", JSON, "", 404),
        ("DELETE /v1/cases", JSON, "", 405),
        ("GET /mcp", JSON, "", 405),
        ("POST /v1/cases", JSON, r#"{"workflowId":"w"}"#, 413),
        ("POST /v1/cases", ("content-type", "text/plain"), "{}", 415),
        ("POST /v1/cases/c/cancel", ("origin", "https://other.example.com"), "", 415),
    ] {
        let response = rig.send(line, &[header], body).await;
        assert_eq!(response.headers()["content-type"], "application/problem+json", "{line}");
        assert_eq!(response.headers().contains_key("allow"), status == 405, "{line}");
        assert_eq!(response.status(), status, "{line}");
        assert_eq!(json(response).await["status"], status, "{line}");
    }
    assert!(rig.calls.lock().await.is_empty());
    assert_eq!(rig.send("POST /v1/cases/c/cancel", &[], "").await.status(), 200);
}

#[tokio::test]
async fn a_failure_carries_the_header_that_its_status_calls_for_even_on_a_stream() {
    for (failure, status, header, value) in [
        (to_status(&Refusal::Unauthenticated("who".into())), 401, "www-authenticate", r#"Bearer realm="casework""#),
        (to_status(&Refusal::Overloaded { retry_after_ms: 2500 }), 429, "retry-after", "3"),
        (Status::unavailable("down"), 503, "retry-after", "1"),
    ] {
        let rig = Rig::with(Script::Fail(failure), &[]).await;
        for line in ["GET /v1/tasks", "GET /v1/changes"] {
            let response = rig.send(line, &[], "").await;
            assert_eq!(response.status(), status);
            assert_eq!(response.headers()[header], value);
        }
    }
}

#[tokio::test]
async fn a_stream_resumes_after_the_last_event_id_and_ends_at_shutdown() {
    let entry = Some(pb::HistoryEntry { revision: 4, ..Default::default() });
    let rig = Rig::with(Script::Stream(framed(&pb::WatchCaseResponse { entry, view: None })), &[]).await;
    let response = rig.send("GET /v1/cases/c/watch?afterRevision=0", &[("last-event-id", "3")], "").await;
    assert_eq!(rig.heard::<pb::WatchCaseRequest>().await.1.after_revision, Some(3));
    let mut events = response.into_body().into_data_stream();
    assert!(events.next().await.unwrap().unwrap().starts_with(b"id: 4\ndata: {\"entry\":"));
    rig.stopping.cancel();
    assert!(events.next().await.is_none());
}

#[tokio::test]
async fn a_stream_that_is_over_tells_a_browser_not_to_reconnect() {
    let rig = Rig::with(Script::Fail(Status::ok("")), &[]).await;
    assert_eq!(rig.send("GET /v1/cases/c/watch", &[("last-event-id", "9")], "").await.status(), 204);
}
