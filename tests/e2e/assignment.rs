//! Whose a task is: claims, reassignment, the inbox, and four eyes.

use casework_proto as pb;
use casework_tests::graph::{action, line, node, parallel, task, workflow};
use casework_tests::{Client, Refused, json_out};
use serde_json::{Value, json};

use crate::identity::{Secured, task_for};
use crate::{setup, started};

async fn inbox(client: &Client) -> Vec<String> {
    client.inbox("").await.into_iter().map(|task| task.node_id).collect()
}

#[tokio::test]
async fn the_inbox_holds_exactly_the_tasks_that_the_caller_may_answer() {
    let secured = Secured::start(setup(), &["ann +staff", "bob +staff", "rex reviewer", "vic viewer"]).await;
    let [admin, ann, bob, rex, vic] = secured.clients(["admin", "ann", "bob", "rex", "vic"]);
    let nodes = [
        task("named", json!({"x-casework": {"assignee": "context.owner"}})),
        task_for("shared", "staff"),
        task("barring", json!({"x-casework": {"candidateGroups": "['staff']", "exclude": "['ann', 'admin']"}})),
        task("plain", json!({})),
    ];
    let id = admin.run(&parallel("w", &nodes), json!({"owner": "ann"})).await;
    assert_eq!(inbox(&ann).await, ["named", "shared"]);
    assert_eq!(inbox(&bob).await, ["shared", "barring"]);
    assert_eq!(inbox(&rex).await, ["plain"]);
    assert_eq!(inbox(&vic).await, [""; 0]);
    assert_eq!(inbox(&admin).await, ["named", "shared", "plain"]);
    admin.patch(&id, json!({"owner": "rex"})).await.unwrap();
    assert_eq!(inbox(&ann).await, ["shared"]);
    assert_eq!(inbox(&rex).await, ["named", "plain"]);
}

#[tokio::test]
async fn a_claim_keeps_a_task_from_others_until_it_is_released_or_reassigned() {
    let (_cluster, admin) = started().await;
    let [ann, bob] = ["ann", "bob"].map(|name| admin.acting_as(name, &["staff"]));
    let id = admin.run(&line("w", &[task_for("t", "staff")]), json!({})).await;
    let open = ann.task(&id, "t").await;
    let on_task = async |client: &Client, rpc| client.call(rpc, json!({"taskId": open.id})).await;

    let (hers, his) = tokio::join!(on_task(&ann, "ClaimTask"), on_task(&bob, "ClaimTask"));
    let (holder, other, lost) = if hers.is_ok() { (&ann, &bob, his) } else { (&bob, &ann, his.and(hers)) };
    assert_eq!(lost.why(), "conflict");
    assert_eq!((holder.inbox("").await.len(), other.inbox("").await.len()), (1, 0));
    assert_eq!(other.answer(&open, json!({})).await.why(), "conflict");
    assert_eq!(on_task(other, "ReleaseTask").await.why(), "forbidden");
    on_task(holder, "ReleaseTask").await.unwrap();
    on_task(other, "ClaimTask").await.unwrap();

    admin.call("AssignTask", json!({"taskId": open.id, "assignee": "cat"})).await.unwrap();
    assert_eq!(other.answer(&open, json!({})).await.why(), "not_found");
    assert_eq!(inbox(other).await, [""; 0]);
    let cat = admin.acting_as("cat", &[]);
    cat.answer(&cat.task("", "t").await, json!({})).await.unwrap();
    assert_eq!(admin.differences(&id).await, [""; 0]);
}

/// A grant that is scored, approved beside an agent's advice, countersigned by someone else, and paid.
fn grant_workflow(exclude: &str) -> Value {
    let amount = json!([{"name": "granted", "type": "number", "required": true}]);
    let due = json!({"at": "context.due", "escalateTo": ["board"]});
    let nodes = [
        action("score", json!({"outputs": [{"name": "currency"}]})),
        task("approve", json!({"outputs": amount, "x-casework": {"candidateGroups": "['staff']"}})),
        action("advise", json!({})),
        node("both", "wait", json!({"duration": "PT0S"})),
        task("sign", json!({"x-casework": {"candidateGroups": "['staff']", "exclude": exclude, "due": due}})),
        action("pay", json!({"inputs": {"amount": "context.granted", "currency": "context.currency"}})),
    ];
    let edges = [
        ("start", "score"),
        ("score", "approve"),
        ("score", "advise"),
        ("approve", "both"),
        ("advise", "both"),
        ("both", "sign"),
        ("sign", "pay"),
        ("pay", "end"),
    ];
    workflow("grant", nodes, &edges.map(|(source, target)| (source, target, "")))
}

/// Takes a case up to the countersignature. Each worker tries to change the amount, its currency and the applicant.
async fn approved_by(approver: &Client, admin: &Client, exclude: &str) -> String {
    let id = admin.run(&grant_workflow(exclude), json!({"applicant": "app", "due": "2999-01-01T00:00:00Z"})).await;
    let stray = |currency| json!({"granted": 9999, "currency": currency, "applicant": "nobody", "completedBy": {"approve": "nobody"}});
    admin.work("score", stray("EUR")).await;
    approver.answer(&approver.task(&id, "approve").await, json!({"granted": 70})).await.unwrap();
    admin.work("advise", stray("JPY")).await;
    id
}

const FOUR_EYES: &str = "[completedBy['approve'], context.applicant]";

#[tokio::test]
async fn the_first_approver_never_gives_the_second_approval_and_what_was_approved_is_paid() {
    let callers = ["ann admin +staff +board", "app +staff +board", "bob +board", "bot agent +staff +board"];
    let secured = Secured::start(setup(), &callers).await;
    let [admin, ann, applicant, bob, bot] = secured.clients(["admin", "ann", "app", "bob", "bot"]);
    let id = approved_by(&ann, &admin, FOUR_EYES).await;
    let sign = admin.task(&id, "sign").await;
    let answer = json!({"taskId": sign.id, "etag": sign.etag});
    let proposal = json!({"proposalId": bot.call("ProposeAnswer", answer.clone()).await.unwrap()["proposalId"]});

    let barred = [ann.clone(), admin.acting_as("ann", &["staff"]), ann.acting_as("someone", &["staff"]), applicant];
    let all_are_refused = async || {
        for client in &barred {
            assert_eq!(client.inbox(&id).await, []);
            for (rpc, request) in [
                ("AnswerTask", &answer),
                ("ProposeAnswer", &answer),
                ("ClaimTask", &json!({"taskId": sign.id})),
                ("AcceptProposal", &proposal),
            ] {
                let why = client.call(rpc, request.clone()).await.why();
                assert!(why == "forbidden" || why == "not_found", "{rpc}: {why}");
            }
        }
        assert_eq!(bot.answer(&sign, json!({})).await.why(), "forbidden");
    };
    all_are_refused().await;
    admin.patch(&id, json!({"due": "2000-01-01T00:00:00Z"})).await.unwrap();
    bob.task(&id, "sign").await;
    all_are_refused().await;
    let to_herself = ann.call("AssignTask", json!({"taskId": sign.id, "assignee": "ann"})).await;
    assert_eq!(to_herself.refusal().errors[0].r#type, "excluded");
    ann.call("AssignTask", json!({"taskId": sign.id, "candidateGroups": ["staff", "board"]})).await.unwrap();
    all_are_refused().await;

    bob.answer(&bob.task(&id, "sign").await, json!({})).await.unwrap();
    assert_eq!(json_out(&admin.job("pay").await.inputs), json!({"amount": 70, "currency": "EUR"}));
}

#[tokio::test]
async fn whoever_accepts_a_proposal_is_the_approver_that_is_barred() {
    let secured = Secured::start(setup(), &["ann +staff", "bot agent"]).await;
    let [admin, ann, bot] = secured.clients(["admin", "ann", "bot"]);
    let second =
        task("second", json!({"x-casework": {"candidateGroups": "['staff']", "exclude": "completedBy['first']"}}));
    let id = admin.run(&line("w", &[task_for("first", "staff"), second]), json!({})).await;
    let first = ann.task(&id, "first").await;
    let proposed = bot.call("ProposeAnswer", json!({"taskId": first.id, "etag": first.etag})).await.unwrap();
    ann.call("AcceptProposal", json!({"proposalId": proposed["proposalId"]})).await.unwrap();
    assert_eq!(ann.answer(&admin.task(&id, "second").await, json!({})).await.why(), "forbidden");
}

#[tokio::test]
async fn only_an_operator_who_is_not_barred_changes_an_answer_or_an_exclusion_and_says_why() {
    let callers = ["ann +staff", "app operator +staff", "eve editor", "olga operator", "bot agent"];
    let secured = Secured::start(setup(), &callers).await;
    let [admin, ann, applicant, editor, operator, bot] = secured.clients(["admin", "ann", "app", "eve", "olga", "bot"]);
    let id = approved_by(&ann, &admin, FOUR_EYES).await;
    let patch = |data: &Value| json!({"caseId": id, "data": data, "reason": "a correction"});
    let accept = async |client: &Client, data: Value, edits: &Value| {
        let proposed = bot.call("ProposePatch", json!({"caseId": id, "data": data})).await.unwrap();
        client
            .call("AcceptProposal", json!({"proposalId": proposed["proposalId"], "edits": edits, "reason": "so"}))
            .await
    };
    let (amount, exclusion) = (json!({"granted": 1}), json!({"applicant": "someone else"}));
    assert_eq!(applicant.call("PatchCase", patch(&exclusion)).await.why(), "forbidden");
    assert_eq!(accept(&applicant, exclusion.clone(), &json!({})).await.why(), "forbidden");
    for data in [amount, exclusion, json!({"currency": "JPY"})] {
        assert_eq!(editor.call("PatchCase", patch(&data)).await.why(), "forbidden");
        assert_eq!(accept(&editor, json!({"note": 1}), &data).await.why(), "forbidden");
        assert_eq!(operator.patch(&id, data.clone()).await.refusal().errors[0].loc, ["reason"]);
        operator.call("PatchCase", patch(&data)).await.unwrap();
    }
    editor.patch(&id, json!({"note": 1})).await.unwrap();

    admin.answer(&admin.task(&id, "sign").await, json!({})).await.unwrap();
    admin.fail(&admin.job("pay").await, "declined").await.unwrap();
    let supplied = operator.resolve(&id, pb::Resolution::Supply, Some(json!({"granted": 9999}))).await;
    assert_eq!(supplied.refusal().errors[0].loc, ["reason"]);
}

#[tokio::test]
async fn an_exclude_that_cannot_be_worked_out_lets_nobody_answer_and_the_first_approver_not_even_supply() {
    let secured = Secured::start(setup(), &["ann operator +staff", "olga operator"]).await;
    let [admin, ann, operator] = secured.clients(["admin", "ann", "olga"]);
    for exclude in ["[completedBy['approve'], context.misspelt]", "[completedBy['approve'], context.applicant + 1]"] {
        let id = approved_by(&ann, &admin, exclude).await;
        assert_eq!(admin.owed(&id).await, ["sign#1/incident-1"]);
        assert_eq!(ann.resolve(&id, pb::Resolution::Supply, Some(json!({}))).await.why(), "forbidden", "{exclude}");
        operator.resolve(&id, pb::Resolution::Supply, Some(json!({}))).await.unwrap();
    }
    let id = approved_by(&ann, &admin, FOUR_EYES).await;
    let sign = admin.task(&id, "sign").await;
    admin.patch(&id, json!({"applicant": null})).await.unwrap();
    for client in [&ann, &admin] {
        assert_eq!(client.answer(&sign, json!({})).await.why(), "forbidden");
    }
}
