//! `casework dev --demo`: the example workflows, with workers that give made-up outputs.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;
use casework_proto::case_service_client::CaseServiceClient;
use casework_proto::job_service_client::JobServiceClient;
use casework_proto::workflow_service_client::WorkflowServiceClient;
use casework_proto::{self as pb, obligation::Kind};
use casework_service::client::Connection;
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::terminal::Text;

const WORKFLOWS: [&str; 3] = [
    include_str!("../../workflows/expense-claim.json"),
    include_str!("../../workflows/supplier-onboarding.json"),
    include_str!("../../workflows/access-review.json"),
];

#[derive(Deserialize)]
struct Demo {
    /// The output for each job type.
    workers: BTreeMap<String, Value>,
    cases: Vec<DemoCase>,
}

#[derive(Deserialize)]
struct DemoCase {
    workflow: String,
    id: String,
    input: Value,
}

/// Runs the cases until none has a job left, and returns the commands to try next.
pub async fn run(connection: &Connection, url: &str, stopping: CancellationToken) -> anyhow::Result<Text> {
    let demo: Demo = serde_json::from_str(include_str!("../../workflows/demo.json"))?;
    for workflow in WORKFLOWS {
        let publish = pb::PublishWorkflowRequest { definition: Some(workflow.into()), validate_only: false };
        WorkflowServiceClient::new(connection.clone()).publish_workflow(publish).await?;
    }
    for (job_type, output) in demo.workers {
        tokio::spawn(stopping.clone().run_until_cancelled_owned(work(connection.clone(), job_type, output)));
    }
    let (mut cases, mut claim) = (CaseServiceClient::new(connection.clone()), None);
    for DemoCase { workflow, id, input } in demo.cases {
        // The request id makes a second run on the same store find its cases where it left them.
        let (input, request_id) = (Some(input.to_string().into()), format!("demo-{id}"));
        cases
            .start_case(pb::StartCaseRequest {
                workflow_id: workflow.clone(),
                case_id: id.clone(),
                input,
                request_id,
                ..Default::default()
            })
            .await?;
        let view = tokio::time::timeout(Duration::from_secs(45), settled(&mut cases, id))
            .await
            .context("a demo case's jobs were not done")??;
        let task = view
            .blocking_interaction
            .filter(|_| workflow == "expense-claim")
            .map(|question| (view.case_id, question.task_id));
        claim = claim.or(task);
    }
    Ok(next_steps(url, claim))
}

async fn settled(cases: &mut CaseServiceClient<Connection>, case_id: String) -> anyhow::Result<pb::View> {
    let mut revisions = cases.watch_case(pb::WatchCaseRequest { case_id, after_revision: None }).await?.into_inner();
    loop {
        let view = revisions.message().await?.context("a demo case's stream ended early")?.view;
        if let Some(view) =
            view.filter(|view| !view.obligations.iter().any(|owed| matches!(owed.kind, Some(Kind::Job(_)))))
        {
            return Ok(view);
        }
    }
}

async fn work(connection: Connection, job_type: String, output: Value) {
    let mut jobs = JobServiceClient::new(connection);
    let lease =
        pb::LeaseJobsRequest { r#type: job_type, wait: Duration::from_secs(60).try_into().ok(), ..Default::default() };
    loop {
        let worked = async {
            for job in jobs.lease_jobs(lease.clone()).await?.into_inner().jobs {
                jobs.complete_job(pb::CompleteJobRequest { token: job.token, output: Some(output.to_string().into()) })
                    .await?;
            }
            Ok::<_, tonic::Status>(())
        };
        if let Err(status) = worked.await {
            tracing::warn!(error = status.message(), "a demo worker failed");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

fn next_steps(url: &str, claim: Option<(String, String)>) -> Text {
    let program = std::env::args().next().unwrap_or_default();
    let program =
        if program.contains([' ', '\'', '"', '$']) { format!("'{}'", program.replace('\'', r"'\''")) } else { program };
    let server = if url.ends_with(&format!("://127.0.0.1:{}", super::EXECUTOR_PORT)) {
        String::new()
    } else {
        format!(" --server {url}")
    };
    let step =
        |what: &str, arguments: String| Text::from(format!("{program} {arguments}{server}")).command().under(what);
    let inbox = step("See what people are being asked:", "task list".into());
    let Some((case, task)) = claim else { return inbox };
    let answer = |values: &str| format!("task answer {task} --as maria:managers --values '{values}'");
    Text::blocks([
        "The example cases now wait for people. In another terminal:".into(),
        inbox,
        step("See where a case is and what it owes:", format!("case show {case}")),
        step("Be refused, with every bad field named at once:", answer(r#"{"approvedAmount":"all of it"}"#)),
        step(
            "Answer, and the demo's worker pays the claim:",
            answer(r#"{"decision":"approve","approvedAmount":480,"costCentre":"SALES"}"#),
        ),
        step("See who did what:", format!("case history {case}")),
    ])
}
