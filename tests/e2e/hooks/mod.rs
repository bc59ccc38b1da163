//! The application's check hooks: what they hear, what they can read, and what happens while they think.

pub mod server;

use casework_proto::{self as pb, CommandType};
use casework_tests::graph::{action, line, parallel, receive, task, wait};
use casework_tests::{Refused, Setup, json_out};
use serde_json::{Value, json};
use tonic::{Code, Status};

use self::server::{Heard, Hook, accept, reject};
use crate::identity::{Secured, task_for};
use crate::setup;

async fn hooked(setup: Setup, hooks: String) -> Secured {
    let callers = ["ann +staff", "bob +staff", "bot agent", "stranger", "foreign admin @other"];
    Secured::start(Setup { hooks: Some(hooks), ..setup }, &callers).await
}

fn review() -> Value {
    let outputs = json!([{"name": "amount", "type": "number"}, {"name": "currency", "defaultValue": "EUR"}]);
    let access = json!({"candidateGroups": "['staff']"});
    task("review", json!({"inputs": {"Shown": "context.shown"}, "outputs": outputs, "x-casework": access}))
}

fn types(call: &pb::CheckCommandRequest) -> (CommandType, CommandType) {
    call.command.as_ref().map(|command| (command.r#type(), command.wrapped_type())).unwrap()
}

fn values(call: &pb::CheckCommandRequest) -> Value {
    json_out(&call.command.as_ref().unwrap().values)
}

#[tokio::test]
async fn a_hook_hears_each_type_of_command_but_no_refused_one_and_no_fact() {
    let mut hook = Hook::start().await;
    let all = "commands = ['start', 'answer', 'claim', 'release', 'assign', 'patch', 'migrate']";
    let secured = hooked(setup(), hook.entry(&format!("{all}\ntenant = 'default'\nworkflows = ['w']"))).await;
    let [admin, ann, bot, stranger, foreign] = secured.clients(["admin", "ann", "bot", "stranger", "foreign"]);
    let nodes =
        [review(), action("job", json!({})), receive("news", json!({})), wait("pause", "PT0.05S"), task_for("t", "x")];
    let mut definition = parallel("w", &nodes);
    admin.publish(&definition).await;
    let start = json!({"workflowId": "w", "caseId": "c", "input": {"key": 1}});
    let (_, heard) = hook.accepting(admin.call("StartCase", start.clone())).await;
    assert_eq!((types(&heard).0, values(&heard)), (CommandType::Start, json!({"key": 1})));

    admin.work("job", json!({})).await;
    admin.send(json!({"type": "news", "key": 1})).await.unwrap();
    admin.until_owed("c", &["review#1", "t#1"]).await;
    let open = ann.task("c", "review").await;
    assert_eq!(stranger.answer(&open, json!({})).await.why(), "not_found");
    assert_eq!(bot.answer(&open, json!({})).await.why(), "forbidden");
    assert_eq!(ann.call("ReleaseTask", json!({"taskId": open.id})).await.why(), "not_offered");
    assert_eq!(ann.answer(&open, json!({"amount": "ten"})).await.why(), "validation_failed");
    assert_eq!(admin.call("StartCase", start).await.why(), "already_exists");
    foreign.run(&definition, json!({"key": 1})).await;
    admin.run(&line("unhooked", &[review()]), json!({})).await;
    assert!(hook.has_heard_nothing());

    definition["name"] = "version 2".into();
    admin.publish(&definition).await;
    for (rpc, request, kind, expected) in [
        ("ClaimTask", json!({"taskId": open.id}), CommandType::Claim, json!({})),
        ("ReleaseTask", json!({"taskId": open.id}), CommandType::Release, json!({})),
        ("PatchCase", json!({"caseId": "c", "data": {"n": 1}}), CommandType::Patch, json!({"n": 1})),
        (
            "MigrateCase",
            json!({"caseId": "c", "migration": {"version": 2}}),
            CommandType::Migrate,
            json!({"version": 2, "nodes": {}}),
        ),
        ("AnswerTask", json!({"taskId": open.id, "etag": open.etag}), CommandType::Answer, json!({"currency": "EUR"})),
        (
            "AssignTask",
            json!({"taskId": admin.task("c", "t").await.id, "assignee": "bob"}),
            CommandType::Assign,
            json!({"assignee": "bob", "groups": []}),
        ),
    ] {
        let (_, heard) = hook.accepting(admin.call(rpc, request)).await;
        assert_eq!((types(&heard).0, values(&heard)), (kind, expected));
    }
    assert_eq!(ann.answer(&open, json!({})).await.why(), "closed");
    admin.cancel("c").await.unwrap();
    assert!(hook.has_heard_nothing());
}

#[tokio::test]
async fn a_proposal_is_heard_under_propose_and_its_acceptance_by_the_hooks_for_what_it_wraps() {
    let (mut proposals, mut answers, opted_out) = (Hook::start().await, Hook::start().await, Hook::start().await);
    let entries = [
        proposals.entry("commands = ['propose']"),
        answers.entry("commands = ['answer']"),
        opted_out.entry("commands = ['answer']\naccepted_proposals = false"),
    ];
    let secured = hooked(setup(), entries.concat()).await;
    let [admin, ann, bot] = secured.clients(["admin", "ann", "bot"]);
    let open = ann.task(&admin.run(&line("w", &[review()]), json!({})).await, "review").await;
    let proposal = json!({"taskId": open.id, "etag": open.etag, "values": {"amount": 5}});
    let (proposed, heard) = proposals.accepting(bot.call("ProposeAnswer", proposal)).await;
    assert_eq!(types(&heard), (CommandType::Propose, CommandType::Answer));
    assert_eq!(heard.actor.unwrap().subject, "bot");
    assert!(answers.has_heard_nothing());

    let acceptance = json!({"proposalId": proposed["proposalId"], "edits": {"amount": 6}});
    let refused = answers.during(ann.call("AcceptProposal", acceptance.clone()), async |_| reject(&["amount"])).await;
    assert_eq!(refused.refusal().errors[0].r#type, "ledger");
    let (_, heard) = answers.accepting(ann.call("AcceptProposal", acceptance)).await;
    assert_eq!(types(&heard), (CommandType::RespondToProposal, CommandType::Answer));
    assert_eq!(values(&heard), json!({"amount": 6, "currency": "EUR"}));
    assert!(proposals.has_heard_nothing() && opted_out.has_heard_nothing());
}

#[tokio::test]
async fn a_hook_reads_what_the_actor_may_read_and_writes_nothing() {
    let mut hook = Hook::start().await;
    let entry = hook.entry("commands = ['answer']\ntoken_env = 'LEDGER_TOKEN'");
    let secured = hooked(setup().with("LEDGER_TOKEN", "open-sesame"), entry).await;
    let [admin, ann] = secured.clients(["admin", "ann"]);
    let id = admin.run(&parallel("w", &[review(), task_for("other", "x")]), json!({"shown": 1, "hidden": 2})).await;
    let (hidden, open) =
        (admin.run(&line("x", &[task_for("other", "x")]), json!({})).await, ann.task(&id, "review").await);
    for (actor, sees_all) in [(&ann, false), (&admin, true)] {
        let read = async |heard: &Heard| {
            assert_eq!(heard.authorization.as_deref(), Some("Bearer open-sesame"));
            assert!(heard.call.validate_only);
            assert_eq!(heard.call.view, Some(actor.view(&id).await));
            let reader = secured.cluster.client().with_token(&heard.call.read_token);
            assert_eq!(reader.try_case(&id).await.unwrap(), actor.try_case(&id).await.unwrap());
            assert_eq!(reader.context(&id).await.get("hidden").is_some(), sees_all);
            assert_eq!(reader.try_case(&hidden).await.is_ok(), sees_all);
            for writer in [reader.clone(), reader.acting_as("bob", &["staff"])] {
                assert_eq!(writer.call("ClaimTask", json!({"taskId": open.id})).await.why(), "forbidden");
            }
            accept()
        };
        let dry_run = json!({"taskId": open.id, "etag": open.etag, "validateOnly": true});
        hook.during(actor.call("AnswerTask", dry_run), read).await.unwrap();
    }
    assert_eq!(admin.history(&id).await.len(), 1);
}

#[tokio::test]
async fn a_hook_that_is_down_slow_or_unclear_fails_its_command_and_nothing_is_written() {
    let (mut unclear, silent, down) =
        (Hook::start().await, Hook::start().await, tokio::net::TcpSocket::new_v4().unwrap());
    // A port that is bound and doesn't listen refuses connections, and stays this test's.
    down.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let entries = [
        unclear.entry("commands = ['answer']"),
        silent.entry("commands = ['claim']").replace("30s", "100ms"),
        format!("[[hook]]\nname = 'gone'\nurl = 'http://{}'\ncommands = ['patch']", down.local_addr().unwrap()),
    ];
    let secured = hooked(setup(), entries.concat()).await;
    let [admin] = secured.clients(["admin"]);
    let id = admin.run(&line("w", &[review()]), json!({})).await;
    let open = admin.task(&id, "review").await;
    let mut failures = vec![
        admin.patch(&id, json!({"n": 1})).await.unwrap_err(),
        admin.call("ClaimTask", json!({"taskId": open.id})).await.unwrap_err(),
    ];
    for reply in [Ok(None), reject(&[]), Err(Status::invalid_argument("the hook's own secret"))] {
        failures.push(unclear.during(admin.answer(&open, json!({})), async |_| reply).await.unwrap_err());
    }
    for failure in failures {
        assert_eq!(failure.code(), Code::Unavailable);
        assert!(
            failure.message().starts_with("the check hook") && !failure.message().contains("secret"),
            "{failure:?}"
        );
    }
    assert_eq!(secured.cluster.database.count("history").await, 1);
    admin.cancel(&id).await.unwrap();
}

#[tokio::test]
async fn while_a_hook_holds_an_answer_other_commands_go_on_and_a_change_that_the_task_does_not_show_spoils_nothing() {
    let mut hook = Hook::start().await;
    let secured = hooked(setup(), hook.entry("commands = ['answer']\nworkflows = ['w']")).await;
    let [admin, ann] = secured.clients(["admin", "ann"]);
    let id = admin.run(&parallel("w", &[review(), action("job", json!({}))]), json!({})).await;
    let open = ann.task(&id, "review").await;
    let others = async |_: &Heard| {
        admin.patch(&id, json!({"unshown": true})).await.unwrap();
        admin.work("job", json!({})).await;
        let other = admin.run(&line("unhooked", &[review()]), json!({})).await;
        ann.answer(&ann.task(&other, "review").await, json!({})).await.unwrap();
        accept()
    };
    assert_eq!(hook.during(ann.answer(&open, json!({"amount": 5})), others).await.unwrap().revision, 4);
    assert_eq!(admin.context(&id).await, json!({"unshown": true, "amount": 5, "currency": "EUR"}));
}

#[tokio::test]
async fn a_task_that_is_closed_reassigned_or_changed_while_its_check_is_held_never_takes_the_late_answer() {
    let mut hook = Hook::start().await;
    let secured = hooked(setup(), hook.entry("commands = ['answer']")).await;
    let [admin, ann, bob] = secured.clients(["admin", "ann", "bob"]);
    for (other, rpc, request, why) in [
        (&admin, "CancelCase", r#"{"caseId": "CASE"}"#, "closed"),
        (&admin, "AssignTask", r#"{"taskId": "TASK", "assignee": "bob"}"#, "not_found"),
        (&admin, "AssignTask", r#"{"taskId": "TASK", "candidateGroups": ["staff", "leads"]}"#, "changed"),
        (&admin, "PatchCase", r#"{"caseId": "CASE", "data": {"shown": 2}}"#, "changed"),
        (&bob, "ClaimTask", r#"{"taskId": "TASK"}"#, "conflict"),
    ] {
        let id = admin.run(&line("w", &[review()]), json!({"shown": 1})).await;
        let open = ann.task(&id, "review").await;
        let request = serde_json::from_str(&request.replace("CASE", &id).replace("TASK", &open.id)).unwrap();
        let overtake = async |_: &Heard| other.call(rpc, request).await.map(|_| accept()).unwrap();
        assert_eq!(hook.during(ann.answer(&open, json!({"amount": 5})), overtake).await.why(), why, "{rpc}");
        assert_eq!(admin.history(&id).await.len(), 2);
    }
}
