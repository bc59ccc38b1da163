//! Traces, metrics and logs, as a collector and an operator get them.

use casework_proto::{self as pb, job_result};
use casework_tests::graph::{action, line, task, wait};
use casework_tests::{Cluster, Collector, Gate, Refused, Shape, Span, eventually};
use serde_json::{Value, json};

use crate::setup;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "b7ad6b7169203331";

/// Stands for case data, wherever it enters.
const PRIVATE: &str = "a-customers-secret";

/// A cluster that exports to the collector, and whose starts must pass the gate.
async fn observed() -> (Cluster, Collector, Gate) {
    let (collector, gate) = (Collector::start(), Gate::start());
    (gate.guard(collector.hear(setup(), 100), "start").start().await, collector, gate)
}

fn traceparent(span: &str) -> String {
    format!("00-{TRACE}-{span}-01")
}

/// Starts a case over REST, in the caller's trace, and returns the status.
async fn start(cluster: &Cluster, workflow: &str) -> u16 {
    let body = json!({"workflowId": workflow, "caseId": "c", "input": {"name": PRIVATE}});
    let request = reqwest::Client::new().post(format!("{}/v1/cases", cluster.gateway_url())).json(&body);
    request.header("traceparent", traceparent(CALLER)).send().await.unwrap().status().as_u16()
}

/// Follows a path of names down the caller's trace, and returns its last span. A method may go without its service.
async fn under(collector: &Collector, parent: &str, path: &[&str]) -> Span {
    let mut found: Option<Span> = None;
    for name in path {
        let parent = found.as_ref().map_or(parent, |span| &span.id);
        let is_named = |span: &Span| span.name == *name || span.name.ends_with(&format!("Service/{name}"));
        found = Some(collector.span(name, |span| span.trace == TRACE && span.parent == parent && is_named(span)).await);
    }
    found.unwrap()
}

/// The executor's span for a gRPC call to its port. Under `dev` the gateway is on that port, and has a span above it.
async fn served(collector: &Collector, cluster: &Cluster, parent: &str, method: &str) -> Span {
    under(collector, parent, &vec![method; if cluster.setup.shape == Shape::Dev { 2 } else { 1 }]).await
}

#[track_caller]
fn assert_attributes(span: &Span, expected: &[(&str, &str)]) {
    for (name, value) in expected {
        assert_eq!(span.attributes.get(&format!("casework.{name}")).map(String::as_str), Some(*value), "{span:#?}");
    }
}

/// Stopping first flushes everything that there is to see.
async fn assert_nothing_private(mut cluster: Cluster, collector: &Collector) {
    for process in cluster.processes() {
        process.stop().await;
        assert!(!process.log().contains(PRIVATE), "{}", process.log());
    }
    assert!(collector.mentions("casework.case.id") && !collector.mentions(PRIVATE));
}

#[tokio::test]
async fn one_trace_runs_from_the_caller_through_every_service_a_restart_and_a_timer_to_the_worker() {
    let (mut cluster, collector, mut gate) = observed().await;
    let nodes =
        [action("a", json!({"inputs": {"name": "context.name"}})), wait("pause", "PT0.2S"), action("b", json!({}))];
    cluster.client().publish(&line("w", &nodes)).await;
    let (status, hook_saw) = tokio::join!(start(&cluster, "w"), async { gate.next().await.accept() });
    assert_eq!(status, 200);

    let rest = under(&collector, CALLER, &["POST /v1/cases"]).await;
    let started = under(&collector, &rest.id, &["StartCase"]).await;
    assert_attributes(&started, &[("case.id", "c"), ("workflow.id", "w"), ("command", "start"), ("tenant", "default")]);
    let mut steps = Vec::new();
    for step in ["load", "check", "project", "commit"] {
        steps.push(under(&collector, &started.id, &[step]).await);
    }
    let [_, check, project, commit] = &steps[..] else { unreachable!() };
    assert!(steps.is_sorted_by(|one, next| one.time.end <= next.time.start), "{steps:#?}");
    let batch = collector.span("of the commit's batch", |span| span.links.contains(&commit.id)).await;
    assert_eq!(batch.name, "commit batch");

    let hook = if cluster.setup.shape == Shape::Split {
        let projected = under(&collector, &project.id, &["Project"]).await;
        let checked = under(&collector, &check.id, &["Check"]).await;
        let services = [&rest, &started, &projected, &checked].map(|span| &*span.service);
        assert_eq!(services, ["casework-gateway", "casework-executor", "casework-projector", "casework-checks"]);
        let batch = collector.span("of the projection's batch", |span| span.links.contains(&project.id)).await;
        assert_eq!(batch.name, "project batch");
        under(&collector, &check.id, &["AskHooks", "CheckCommand"]).await
    } else {
        under(&collector, &check.id, &["CheckCommand"]).await
    };
    assert_eq!(hook_saw, traceparent(&hook.id));

    // From here on, the trace's context can only come from the store.
    cluster.crash_and_restart().await;
    let client = cluster.client();
    let job = client.job("a").await;
    assert_eq!(job.traceparent, traceparent(&started.id));
    client.with_header("traceparent", &job.traceparent).complete(&job, json!({"a": PRIVATE})).await.unwrap();
    let completed = served(&collector, &cluster, &started.id, "CompleteJob").await;
    assert_attributes(&completed, &[("case.id", "c"), ("workflow.id", "w"), ("fact", "job_completed")]);
    under(&collector, &completed.id, &["commit"]).await;

    let woken = under(&collector, &completed.id, &["wake timer"]).await;
    let job = client.job("b").await;
    assert_eq!(job.traceparent, traceparent(&woken.id));
    let failure = job_result::Result::Failure(pb::JobFailure { error: PRIVATE.into(), no_retry: true });
    let result = pb::JobResult { token: job.token, result: Some(failure), traceparent: job.traceparent };
    client.jobs().report_jobs(pb::ReportJobsRequest { results: vec![result] }).await.unwrap();
    under(&collector, &woken.id, &["report job", "commit"]).await;
    assert!(client.history("c").await.iter().all(|entry| entry.traceparent.contains(TRACE)));
    assert_nothing_private(cluster, &collector).await;
}

#[tokio::test]
async fn a_refusal_is_an_attribute_and_a_metric_and_never_an_error() {
    let collector = Collector::start();
    let mut cluster = collector.hear(setup(), 100).start().await;
    let client = cluster.client().with_header("traceparent", &traceparent(CALLER));
    let id =
        client.run(&line("w", &[task("t", json!({"outputs": [{"name": "n", "type": "number"}]}))]), json!({})).await;
    assert_eq!(client.answer(&client.task(&id, "t").await, json!({"n": PRIVATE})).await.why(), "validation_failed");
    assert_eq!(start(&cluster, "unpublished").await, 404);

    let answered = served(&collector, &cluster, CALLER, "AnswerTask").await;
    assert_attributes(&answered, &[("refusal", "validation_failed"), ("command", "answer"), ("case.id", &id)]);
    assert_attributes(&under(&collector, CALLER, &["POST /v1/cases"]).await, &[("refusal", "not_found")]);

    let scraped = reqwest::get(format!("{}/metrics", cluster.executors[0].url)).await.unwrap().text().await.unwrap();
    for (name, labels) in [
        ("casework_inputs_total", r#"result="committed",type="start""#),
        ("casework_inputs_total", r#"result="refused",type="answer""#),
        ("casework_refusals_total", r#"code="validation_failed""#),
        ("casework_step_duration_seconds_count", r#"step="commit""#),
    ] {
        let counts_one = |line: &str| line.starts_with(name) && line.contains(labels) && line.ends_with(" 1");
        assert!(scraped.lines().any(counts_one), "no {name} with {labels} in\n{scraped}");
    }
    for name in
        ["casework.inputs", "casework.refusals", "casework.step.duration", "casework.batch.size", "casework.backlog"]
    {
        eventually(name, async || collector.has_metric(name).then_some(())).await;
    }
    assert!(cluster.processes().all(|process| !process.log().contains("a call failed")));
    assert_nothing_private(cluster, &collector).await;
    assert!(collector.spans().iter().all(|span| !span.is_error));
}

#[tokio::test]
async fn an_error_marks_its_spans_and_is_logged_as_json_with_its_trace_id() {
    let (cluster, collector, mut gate) = observed().await;
    cluster.client().publish(&line("w", &[])).await;
    let (status, ()) = tokio::join!(start(&cluster, "w"), async { drop(gate.next().await) });
    assert_eq!(status, 503);

    let rest = under(&collector, CALLER, &["POST /v1/cases"]).await;
    let started = under(&collector, &rest.id, &["StartCase"]).await;
    assert!(rest.is_error && started.is_error);
    assert_eq!(started.attributes["error.type"], "unavailable");
    let log = cluster.executors[0].log();
    let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let errors: Vec<_> = entries.filter(|entry| entry["level"] == "ERROR").collect();
    assert!(!errors.is_empty() && errors.iter().all(|entry| entry["trace_id"] == TRACE), "{log}");
    assert_nothing_private(cluster, &collector).await;
}
