//! Services as they come and go: probes, an orderly stop, and replicas.

use std::time::{Duration, Instant};

use casework_proto as pb;
use casework_service::client::connect;
use casework_tests::graph::{line, task};
use casework_tests::{Client, Collector, Gate, Process, Setup, Shape, eventually, seconds};
use serde_json::json;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use crate::setup;

const AN_HOUR_IN_MILLISECONDS: u32 = 3_600_000;

async fn probe(process: &Process, path: &str) -> u16 {
    reqwest::get(format!("{}/{path}", process.url)).await.unwrap().status().as_u16()
}

async fn health(process: &Process, service: &str) -> ServingStatus {
    let mut client = HealthClient::new(connect(&process.url, None).unwrap());
    client.check(HealthCheckRequest { service: service.into() }).await.unwrap().into_inner().status()
}

async fn reflect(process: &Process, request: MessageRequest) -> MessageResponse {
    let request = ServerReflectionRequest { message_request: Some(request), ..Default::default() };
    let mut client = ServerReflectionClient::new(connect(&process.url, None).unwrap());
    let mut replies = client.server_reflection_info(tokio_stream::once(request)).await.unwrap().into_inner();
    replies.message().await.unwrap().unwrap().message_response.unwrap()
}

fn replicated() -> Setup {
    Setup { shape: Shape::Split, replicas: 2, ..setup() }
}

#[tokio::test]
async fn every_service_has_probes_health_and_reflection_and_exits_with_0() {
    let mut cluster = setup().start().await;
    for process in cluster.processes() {
        let service = match process.arguments.get(1).map(String::as_str) {
            Some("projector") => "casework.v1.ProjectorService",
            Some("checks") => "casework.v1.CheckService",
            _ => "casework.v1.CaseService",
        };
        assert_eq!([probe(process, "healthz").await, probe(process, "readyz").await], [200; 2]);
        assert_eq!([health(process, "").await, health(process, service).await], [ServingStatus::Serving; 2]);
        let listed = reflect(process, MessageRequest::ListServices(String::new())).await;
        let names_it =
            |list: &tonic_reflection::pb::v1::ListServiceResponse| list.service.iter().any(|it| it.name == service);
        assert!(matches!(&listed, MessageResponse::ListServicesResponse(list) if names_it(list)), "{listed:?}");
        let described = reflect(process, MessageRequest::FileContainingSymbol(service.into())).await;
        assert!(matches!(described, MessageResponse::FileDescriptorResponse(_)), "{described:?}");
    }
    for process in cluster.processes() {
        assert!(process.stop().await.success());
    }
}

#[tokio::test]
async fn on_sigterm_readiness_fails_while_commands_are_still_served() {
    let mut cluster = setup().with("CASEWORK_DRAIN_DELAY", "1h").start().await;
    for process in cluster.processes() {
        process.begin_to_stop();
        eventually("gRPC health to fail", async || {
            (health(process, "").await == ServingStatus::NotServing).then_some(())
        })
        .await;
        assert_eq!([probe(process, "healthz").await, probe(process, "readyz").await], [200, 503]);
    }
    let client = Client::new(cluster.gateway_url());
    assert_eq!(client.outcome(&client.run(&line("w", &[]), json!({})).await).await, "end");
}

#[tokio::test]
async fn on_sigterm_waits_return_a_command_in_flight_finishes_and_telemetry_is_flushed() {
    let (collector, mut gate) = (Collector::start(), Gate::start());
    let mut cluster = gate.guard(collector.hear(setup(), AN_HOUR_IN_MILLISECONDS), "patch").start().await;
    let client = cluster.client();
    let id = client.run(&line("w", &[task("t", json!({}))]), json!({})).await;
    let watch = pb::WatchCaseRequest { case_id: id.clone(), after_revision: Some(1) };
    let mut watched = client.cases().watch_case(watch).await.unwrap().into_inner();
    let mut feed = client.cases().stream_changes(pb::StreamChangesRequest::default()).await.unwrap().into_inner();
    let subscribe = Some(pb::LeaseJobsRequest { r#type: "none".into(), ..Default::default() });
    let (requests, outgoing) = tokio::sync::mpsc::channel(1);
    requests.send(pb::WorkJobsRequest { subscribe, results: Vec::new() }).await.unwrap();
    let outgoing = tokio_stream::wrappers::ReceiverStream::new(outgoing);
    let mut jobs = client.jobs().work_jobs(outgoing).await.unwrap().into_inner();

    // All calls share one connection, so the long polls have arrived once the patch, which is sent after them, has.
    let (polls_ended, polls_have_ended) = tokio::sync::oneshot::channel();
    let polls = async {
        let (mut cases, get) =
            (client.cases(), pb::GetCaseRequest { case_id: id.clone(), revision: 0, wait: seconds(300.0) });
        let (leased, waited) = tokio::join!(client.lease("none", 1, 300.0, 1.0), cases.get_case(get));
        assert_eq!((leased.len(), waited.unwrap().into_inner().revision), (0, 1));
        polls_ended.send(()).unwrap();
    };
    let stop = async {
        let held = gate.next().await;
        cluster.executors[0].begin_to_stop();
        polls_have_ended.await.unwrap();
        let feed_end = loop {
            if let Some(end) = feed.message().await.map(Option::unwrap).err() {
                break end;
            }
        };
        for end in [watched.message().await.unwrap_err(), jobs.message().await.unwrap_err(), feed_end] {
            assert!(end.code() == Code::Unavailable && end.message().contains("stopping"), "{end:?}");
        }
        assert!(collector.spans().is_empty() && !collector.has_metric("casework.inputs"));
        held.accept();
    };
    let ((), patched, ()) = tokio::join!(biased; polls, client.patch(&id, json!({"late": true})), stop);
    assert_eq!(patched.unwrap().revision, 2);
    drop(requests);
    assert!(cluster.executors[0].stop().await.success());
    assert!(collector.spans().iter().any(|span| span.name.ends_with("/PatchCase")));
    assert!(collector.has_metric("casework.inputs"));

    cluster.executors[0].restart().await;
    assert_eq!(cluster.client().context(&id).await, json!({"late": true}));
}

#[tokio::test]
async fn a_projector_that_is_killed_or_paused_is_passed_over_and_used_again_once_it_is_back() {
    let collector = Collector::start();
    let mut cluster = collector.hear(replicated(), 100).start().await;
    let client = cluster.client();
    client.publish(&line("w", &[task("t", json!({}))])).await;
    let address = cluster.projectors[0].address().to_owned();
    let failures = |executor: &Process| executor.log().matches(&format!(r#""{address}""#)).count();
    let until_failure = async |executor: &Process| {
        let before = failures(executor);
        eventually("a call to meet the fault", async || {
            client.start("w", json!({})).await;
            (failures(executor) > before).then_some(())
        })
        .await
    };
    let until_used = async || {
        let now = jiff::Timestamp::now().as_nanosecond() as u64;
        eventually("the projector to be used again", async || {
            client.start("w", json!({})).await;
            collector.spans().iter().any(|span| span.service == "returned" && span.time.start > now).then_some(())
        })
        .await
    };

    cluster.projectors[0].kill();
    until_failure(&cluster.executors[0]).await;
    cluster.projectors[0].environment.push(("OTEL_SERVICE_NAME".into(), "returned".into()));
    cluster.projectors[0].restart().await;
    until_used().await;

    cluster.projectors[0].pause();
    until_failure(&cluster.executors[0]).await;
    let (known, began) = (failures(&cluster.executors[0]), Instant::now());
    while began.elapsed() < Duration::from_secs(4) {
        client.start("w", json!({})).await;
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(failures(&cluster.executors[0]), known, "a command waited for a replica that was known to be paused");
    cluster.projectors[0].resume();
    until_used().await;
}

#[tokio::test]
async fn executors_that_start_together_on_an_empty_store_all_come_up_and_share_it() {
    let cluster = Setup { replicas: 4, ..replicated() }.start().await;
    assert_eq!(cluster.executors.len(), if cluster.database.is_postgres() { 4 } else { 1 });
    let id = cluster.client().run(&line("w", &[task("t", json!({}))]), json!({})).await;
    for (revision, executor) in (2..).zip(&cluster.executors) {
        assert_eq!(Client::new(&executor.url).patch(&id, json!({"by": revision})).await.unwrap().revision, revision);
    }
    let applied = cluster.database.query::<String>("SELECT version FROM casework_migrations ORDER BY version").await;
    assert!(!applied.is_empty() && applied.is_sorted_by(|one, next| one < next), "{applied:?}");
}

#[tokio::test]
async fn commands_that_queue_behind_a_stalled_one_are_refused_as_overloaded() {
    let cluster = Setup { shape: Shape::Split, ..setup() }.start().await;
    let client = cluster.client();
    let id = client.run(&line("w", &[task("t", json!({}))]), json!({})).await;
    cluster.checks[0].pause();
    let verdicts = futures::future::join_all((0..8).map(|n| client.patch(&id, json!({"n": n})))).await;
    let codes: Vec<_> = verdicts.into_iter().map(|verdict| verdict.unwrap_err().code()).collect();
    assert!(codes.contains(&Code::Unavailable) && codes.contains(&Code::ResourceExhausted), "{codes:?}");
    assert_eq!(client.view(&id).await.revision, 1);
}
