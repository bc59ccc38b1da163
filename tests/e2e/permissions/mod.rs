//! Who may call what.

mod fixture;
mod sight;

use casework_tests::{Client, Refused};
use futures::TryStreamExt;
use serde_json::{Value, json};

use self::fixture::{CALLERS, Fixture, public_rpcs};

/// A column for each grant, and then for a caller with grants scoped to something else, one with no grant, another
/// tenant's admin and one with no credentials. The reviewer may answer the case's tasks, and the agent made the proposal.
///
/// A number is a refusal's HTTP status, and `-` is a reply with nothing of the tenant's in it. Where the other tenant is
/// served, the request names nothing but its own things. A renewal needs no scope, since the token is its proof.
const MATRIX: &str = "
    RPC               design start work publ view review edit agent deleg oper admin scoped strang tenant nobody
    PublishWorkflow       ok   403  403  403  403    403  403   403   403  403    ok    403    403     ok    401
    GetWorkflow           ok    ok  404  404   ok    404  404    ok   404   ok    ok    404    404    404    401
    ListWorkflows         ok    ok  403  403   ok    403  403    ok   403   ok    ok    404    403    404    401
    StartCase            403    ok  403  403  403    403  403   403   403  403    ok    403    403    404    401
    GetCase              404   404  404  404   ok     ok  404    ok   404   ok    ok    404    404    404    401
    ListCases            403   403  403  403   ok    403  403    ok   403   ok    ok      -    403      -    401
    ListHistory          404   404  404  404   ok     ok  404    ok   404   ok    ok    404    404    404    401
    WatchCase            404   404  404  404   ok     ok  404    ok   404   ok    ok    404    404    404    401
    PatchCase            404   404  404  404  403    403   ok   403   404   ok    ok    404    404    404    401
    CancelCase           404   404  404  404  403    403  403   403   404   ok    ok    404    404    404    401
    ResolveIncident      404   404  404  404  403    403  403   403   404   ok    ok    404    404    404    401
    MigrateCase          404   404  404  404  403    403  403   403   404   ok    ok    404    404    404    401
    BulkUpdateCases      403   403  403  403  403    403  403   403   403   ok    ok      -    403      -    401
    VerifyCase           404   404  404  404   ok    404  404    ok   404   ok    ok    404    404    404    401
    PurgeCase            404   404  404  404  403    404  404   403   404  403    ok    404    404    404    401
    ListPurges           403   403  403  403  403    403  403   403   403  403    ok    403    403      -    401
    StreamChanges        403   403  403  403   ok    403  403    ok   403   ok    ok      -    403      -    401
    ListTasks              -     -    -    -   ok     ok    -    ok     -   ok    ok      -      -      -    401
    GetTask              404   404  404  404   ok     ok  404    ok   404   ok    ok    404    404    404    401
    AnswerTask           404   404  404  404  403     ok  403   403   404  403    ok    404    404    404    401
    ClaimTask            404   404  404  404  403     ok  403   403   404  403    ok    404    404    404    401
    ReleaseTask          404   404  404  404  403     ok  403   403   404   ok    ok    404    404    404    401
    AssignTask           404   404  404  404  403    403  403   403   404   ok    ok    404    404    404    401
    ProposeAnswer        404   404  404  404  403     ok  403    ok   404  403    ok    404    404    404    401
    ProposePatch         404   404  404  404  403    403   ok    ok   404   ok    ok    404    404    404    401
    AcceptProposal       404   404  404  404  403     ok  403   403   404  403    ok    404    404    404    401
    DeclineProposal      404   404  404  404  403     ok  403   403   404  403    ok    404    404    404    401
    WithdrawProposal     404   404  404  404  403    403  403    ok   404   ok    ok    404    404    404    401
    LeaseJobs            403   403   ok  403  403    403  403   403   403  403    ok    403    403      -    401
    CompleteJob          403   403   ok  403  403    403  403   403   403  403    ok    409    403    409    401
    FailJob              403   403   ok  403  403    403  403   403   403  403    ok    409    403    409    401
    ReportJobs           403   403   ok  403  403    403  403   403   403  403    ok      -    403      -    401
    RenewLeases          403   403   ok  403  403    403  403   403   403  403    ok     ok    403      -    401
    WorkJobs             403   403   ok  403  403    403  403   403   403  403    ok    403    403     ok    401
    HoldJobs             403   403  403  403  403    403  403   403   403   ok    ok    403    403     ok    401
    ListJobTypes         403   403  403  403   ok    403  403    ok   403   ok    ok    403    403      -    401
    SendEvent            403   403  403   ok  403    403  403   403   403  403    ok    403    403      -    401
    GetCaller             ok    ok   ok   ok   ok     ok   ok    ok    ok   ok    ok     ok     ok     ok    401
";

fn rows() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let rows = MATRIX.trim().lines().skip(1).map(str::split_whitespace);
    rows.map(|mut cells| (cells.next().unwrap(), cells.collect()))
}

fn columns(fixture: &Fixture) -> Vec<Client> {
    let named = fixture.secured.clients(CALLERS.map(|caller| caller.split(' ').next().unwrap()));
    named.into_iter().chain([fixture.secured.cluster.client()]).collect()
}

async fn cell(fixture: &Fixture, client: &Client, rpc: &str) -> String {
    let (request, proof) = fixture.request(rpc).await;
    let reply = async {
        let mut replies = client.open(rpc, request).await?;
        if rpc == "StreamChanges" {
            // The feed opens with a cursor alone.
            replies.try_next().await?;
        }
        replies.try_next().await
    };
    let holds = |reply: &Value, pointer| reply.pointer(pointer).is_some_and(|part| *part != 0 && *part != false);
    match reply.await.map(Option::unwrap_or_default) {
        Ok(reply) if holds(&reply, proof.trim_start_matches('!')) != proof.starts_with('!') => "ok".into(),
        Ok(_) => "-".into(),
        Err(status) => casework_wire::refusal::problem(&status).0.to_string(),
    }
}

#[test]
fn the_matrix_has_a_row_for_every_public_rpc() {
    let (mut listed, mut public) = (rows().map(|(rpc, _)| rpc).collect::<Vec<_>>(), public_rpcs());
    listed.sort_unstable();
    public.sort_unstable();
    assert_eq!(listed, public);
}

#[tokio::test]
async fn every_caller_gets_what_the_matrix_says() {
    let fixture = Fixture::new().await;
    let (clients, mut wrong) = (columns(&fixture), Vec::new());
    for (rpc, expected) in rows() {
        let got = futures::future::join_all(clients.iter().map(|client| cell(&fixture, client, rpc))).await;
        if got != expected {
            wrong.push(format!("{rpc} {}", got.join(" ")));
        }
    }
    assert!(wrong.is_empty(), "these rows came out otherwise: {wrong:#?}");
}

#[tokio::test]
async fn a_hidden_case_and_a_missing_one_answer_alike() {
    let fixture = Fixture::new().await;
    let clients = columns(&fixture);
    for (rpc, cells) in rows().filter(|(_, cells)| cells.contains(&"404")) {
        let (hidden, _) = fixture.request(rpc).await;
        // A task's or a proposal's id ends in its case's.
        let missing: Value = serde_json::from_str(&hidden.to_string().replace("real-", "none-")).unwrap();
        for (client, _) in clients.iter().zip(cells).filter(|(_, cell)| *cell == "404" && missing != hidden) {
            let refusal = async |request: &Value| client.call(rpc, request.clone()).await.refusal();
            assert_eq!(refusal(&hidden).await, refusal(&missing).await, "{rpc}");
        }
    }
    let [stranger] = fixture.secured.clients(["stranger"]);
    assert_eq!((stranger.inbox("real-open").await, stranger.inbox("none-open").await), (vec![], vec![]));
    for workflow in ["w", "none"] {
        assert_eq!(stranger.call("StartCase", json!({"workflowId": workflow})).await.why(), "forbidden");
    }
}

#[tokio::test]
async fn every_command_has_a_dry_run_that_writes_nothing() {
    let fixture = Fixture::new().await;
    let stored = async || {
        let database = &fixture.secured.cluster.database;
        let tables = ["versions", "history", "obligations", "purges"].map(|table| database.count(table));
        let cases = database.query::<(String, String)>("SELECT id, state FROM cases ORDER BY key");
        tokio::join!(futures::future::join_all(tables), cases)
    };
    let before = stored().await;
    for rpc in casework_tests::rpcs().iter().filter(|rpc| public_rpcs().contains(&rpc.name().into())) {
        let has = |field| rpc.input().get_field_by_name(field).is_some();
        assert!(has("validate_only") || !has("request_id"), "{} is a command with no dry run", rpc.name());
        if has("validate_only") {
            fixture.admin.call(rpc.name(), fixture.request(rpc.name()).await.0).await.unwrap();
        }
    }
    assert_eq!(stored().await, before);
}
