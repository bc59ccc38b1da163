//! Who is calling: API keys, tenants, scopes and delegation.

mod oidc;
mod transport;

use std::collections::HashMap;

use casework_tests::graph::{action, line, task};
use casework_tests::{Client, Cluster, Refused, Setup};
use serde_json::{Value, json};

use crate::setup;

/// A cluster with authentication, and an API key for each subject.
pub struct Secured {
    pub cluster: Cluster,
    pub keys: HashMap<String, String>,
}

impl Secured {
    /// Each caller is a subject and then any grants, `+groups` and an `@tenant`. There is always an `admin` too.
    pub async fn start(setup: Setup, callers: &[&str]) -> Self {
        let (mut entries, mut keys) = (Vec::new(), HashMap::new());
        for caller in callers.iter().chain([&"admin admin"]) {
            let (words, (key, sha256)) = (caller.split(' ').collect::<Vec<_>>(), casework_executor::new_api_key());
            let marked = |mark| words.iter().filter_map(|word| word.strip_prefix(mark)).collect::<Vec<_>>();
            let grants: Vec<_> = words[1..].iter().filter(|word| !word.starts_with(['+', '@'])).collect();
            let tenant = marked('@').pop().unwrap_or("default");
            entries.push(json!({"sha256": sha256, "subject": words[0], "tenant": tenant, "groups": marked('+'), "grants": grants}));
            keys.insert(words[0].to_owned(), key);
        }
        let auth = toml::to_string(&json!({"key": entries})).ok();
        Self { cluster: Setup { auth, ..setup }.start().await, keys }
    }

    pub fn clients<const N: usize>(&self, subjects: [&str; N]) -> [Client; N] {
        subjects.map(|subject| self.cluster.client().with_token(&self.keys[subject]))
    }
}

/// A task for the members of a group.
pub fn task_for(id: &str, group: &str) -> Value {
    task(id, json!({"x-casework": {"candidateGroups": format!("['{group}']")}}))
}

#[tokio::test]
async fn a_new_key_signs_in_as_its_entry_says_and_nothing_else_does() {
    let mut secured = Secured::start(setup(), &[]).await;
    let new = ["key", "new", "ann", "--grant", "viewer:w*", "--group", "staff", "--tenant", "acme"];
    let made = secured.cluster.cli_json(&new).await.unwrap();
    let (key, entry) = (made["key"].as_str().unwrap(), made["entry"].as_str().unwrap());
    assert!(!entry.contains(key));
    secured.cluster.file("auth.toml", entry);
    secured.cluster.executors[0].restart().await;

    let Secured { cluster, keys } = &secured;
    assert_eq!(
        cluster.cli_json(&["whoami", "--token", key]).await.unwrap()["actor"],
        json!({"tenant": "acme", "subject": "ann", "groups": ["staff"], "grants": ["viewer:w*"], "delegate": ""})
    );
    let hash = &toml::from_str::<Value>(entry).unwrap()["key"][0]["sha256"];
    for wrong in [&keys["admin"], hash.as_str().unwrap(), &key[..key.len() - 1], "cwr_made.up.token", ""] {
        assert_eq!(cluster.client().with_token(wrong).call("GetCaller", json!({})).await.why(), "unauthenticated");
    }
    assert_eq!(cluster.client().acting_as("ann", &[]).call("GetCaller", json!({})).await.why(), "unauthenticated");
    assert!(!cluster.executors[0].log().contains(key));
}

#[tokio::test]
async fn a_faulty_auth_file_stops_the_start_and_says_why() {
    let Secured { mut cluster, .. } = Secured::start(setup(), &[]).await;
    let key = |more: &str| format!("[[key]]\nsubject = 'ann'\nsha256 = '{}'\n{more}\n", "0".repeat(64));
    let issuer = format!("[[oidc]]\nissuer = '{}'\naudience = 'casework'\n", cluster.executors[0].url);
    for (text, complaint) in [
        (String::new(), "nobody could sign in"),
        ("[[key]]\nsubject = 'ann'\nsha256 = 'cwk_the-key-itself'".into(), "64 hex digits"),
        (key("grants = ['veiwer']"), "is not a grant"),
        (key("grants = ['admin:refund']"), "takes no scope"),
        (key("grant = ['viewer']"), "unknown field"),
        (key("").repeat(2), "listed twice"),
        (issuer.repeat(2), "listed twice"),
    ] {
        cluster.file("auth.toml", text);
        let log = cluster.executors[0].try_restart().await.unwrap_err();
        assert!(log.contains(complaint), "{log}");
    }
}

#[tokio::test]
async fn two_tenants_use_the_same_names_and_share_nothing() {
    let secured = Secured::start(setup(), &["other admin @other"]).await;
    let tenants = secured.clients(["admin", "other"]);
    for (client, step) in tenants.iter().zip(["ours", "theirs"]) {
        assert_eq!(client.publish(&line("w", &[action("job", json!({})), task(step, json!({}))])).await, 1);
        let start = json!({"workflowId": "w", "caseId": "same", "requestId": "same", "input": {"whose": step}});
        client.call("StartCase", start).await.unwrap();
    }
    let [ours, theirs] = &tenants;
    let job = ours.job("job").await;
    assert_eq!(theirs.complete(&job, json!({})).await.why(), "lease_lost");
    ours.complete(&job, json!({})).await.unwrap();
    theirs.work("job", json!({})).await;
    assert_eq!(theirs.answer(&ours.task("same", "ours").await, json!({})).await.why(), "not_found");
    assert_eq!(theirs.context("same").await, json!({"whose": "theirs"}));
    assert_eq!(theirs.inbox("").await.iter().map(|task| &task.node_id).collect::<Vec<_>>(), ["theirs"]);
}

#[tokio::test]
async fn a_scope_is_a_name_or_a_prefix() {
    let secured = Secured::start(setup(), &["app starter:pay viewer:pay* worker:bank.* publisher:paid"]).await;
    let [admin, app] = secured.clients(["admin", "app"]);
    for workflow in ["pay", "payroll", "repay"] {
        admin.run(&line(workflow, &[task("t", json!({}))]), json!({})).await;
    }
    for (rpc, field, inside, outside) in
        [("StartCase", "workflowId", "pay", "payroll"), ("LeaseJobs", "type", "bank.send", "banking")]
    {
        app.call(rpc, json!({field: inside})).await.unwrap();
        assert_eq!(app.call(rpc, json!({field: outside})).await.why(), "forbidden");
    }
    app.send(json!({"type": "paid"})).await.unwrap();
    assert_eq!(app.send(json!({"type": "paid.back"})).await.why(), "forbidden");
    for (rpc, request, list, expected) in [
        ("ListCases", json!({}), "cases", &["pay", "payroll", "pay"][..]),
        ("ListTasks", json!({"all": true}), "tasks", &["pay", "payroll", "pay"]),
        ("ListWorkflows", json!({}), "workflows", &["pay", "payroll"]),
    ] {
        let page = app.call(rpc, request).await.unwrap();
        assert_eq!(page[list].as_array().unwrap().iter().map(|item| &item["workflowId"]).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn a_backend_acts_for_a_user_within_its_scope_and_history_names_both() {
    let callers = ["portal delegate:w starter operator", "elsewhere delegate:other", "viewer viewer"];
    let secured = Secured::start(setup(), &callers).await;
    let [admin, portal, elsewhere, viewer] = secured.clients(["admin", "portal", "elsewhere", "viewer"]);
    let [ann, far_ann, false_ann] = [&portal, &elsewhere, &viewer].map(|backend| backend.acting_as("ann", &["staff"]));
    admin.publish(&line("w", &[task_for("t", "staff")])).await;
    let id = ann.start("w", json!({})).await;
    let open = ann.task(&id, "t").await;
    assert_eq!(ann.cancel(&id).await.why(), "forbidden", "the backend's operator grant is not lent");
    assert_eq!(false_ann.answer(&open, json!({})).await.why(), "forbidden");

    let proposed = ann.call("ProposeAnswer", json!({"taskId": open.id, "etag": open.etag})).await.unwrap();
    assert_eq!(far_ann.inbox("").await, []);
    assert_eq!(far_ann.answer(&open, json!({})).await.why(), "not_found");
    assert_eq!(
        far_ann.call("WithdrawProposal", json!({"proposalId": proposed["proposalId"]})).await.why(),
        "not_found"
    );

    ann.answer(&open, json!({})).await.unwrap();
    let history = admin.history(&id).await;
    assert_eq!(
        history.iter().map(|entry| (&*entry.subject, &*entry.delegate)).collect::<Vec<_>>(),
        [("ann", "portal"); 3]
    );
}
