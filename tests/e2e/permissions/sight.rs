//! What someone sees who has a task in a case and no grant to read it.

use casework_tests::graph::{action, parallel, task};
use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::identity::Secured;
use crate::setup;

/// It is planted in everything that the person's own tasks don't show.
const SECRET: &str = "planted-secret";

#[tokio::test]
async fn a_person_with_a_task_gets_what_it_shows_and_no_byte_of_the_rest() {
    let secured = Secured::start(setup(), &["ann +staff", "agent agent", &format!("{SECRET}-peer")]).await;
    let [admin, ann, agent, peer] = secured.clients(["admin", "ann", "agent", &format!("{SECRET}-peer")]);
    let rule =
        json!({"assert": "empty values.note || context.hidden + values.note > 0", "field": "note", "message": "No"});
    let own = |id| {
        let access = json!({"candidateGroups": "['staff']", "exclude": "context.hidden", "rules": [rule]});
        task(id, json!({"inputs": {"Shown": "context.shown"}, "outputs": [{"name": "note"}], "x-casework": access}))
    };
    let others = json!({"body": "${context.hidden}", "x-casework": {"assignee": "context.hidden += '-peer'"}});
    let job = json!({"actionType": "job", "inputs": {"hidden": "context.hidden"}});
    let nodes = [task(SECRET, others), action(&format!("{SECRET}-job"), job), own("first"), own("second")];
    let mut definition = parallel("w", &nodes);
    definition["nodes"][5]["config"]["outcome"] = SECRET.into();
    admin.publish(&definition).await;
    let start = json!({"workflowId": "w", "caseId": "c", "labels": {"l": SECRET}, "input": {"shown": "in plain view", "hidden": SECRET}});
    admin.call("StartCase", start).await.unwrap();

    let case = json!({"caseId": "c"});
    let mut watch = ann.open("WatchCase", json!({"caseId": "c", "afterRevision": 0})).await.unwrap();
    let mut heard = vec![watch.try_next().await.unwrap().unwrap().to_string()];
    let (first, second, theirs) =
        (ann.task("c", "first").await, ann.task("c", "second").await, peer.task("c", SECRET).await);
    admin.fail(&admin.job("job").await, SECRET).await.unwrap();
    let patch = json!({"caseId": "c", "data": {"more": SECRET}, "reason": SECRET, "requestId": SECRET});
    admin.call("PatchCase", patch).await.unwrap();
    let assign = json!({"taskId": second.id, "assignee": "ann", "reason": SECRET});
    admin.call("AssignTask", assign).await.unwrap();
    agent.call("ProposePatch", json!({"caseId": "c", "data": {"more": SECRET}, "note": SECRET})).await.unwrap();
    agent.call("ProposeAnswer", json!({"taskId": theirs.id, "etag": theirs.etag, "note": SECRET})).await.unwrap();

    let mut ask = async |rpc: &str, request: Value, is_served: bool| {
        let reply = ann.call(rpc, request).await;
        assert_eq!(reply.is_ok(), is_served, "{rpc}: {reply:?}");
        heard.push(reply.map_or_else(|status| format!("{status:?}"), |reply| reply.to_string()));
    };
    let answer =
        |more: &str| json!({"taskId": first.id, "etag": first.etag, "requestId": more, "validateOnly": more == "dry"});
    for (rpc, request, is_served) in [
        ("GetCase", case.clone(), true),
        ("GetCase", json!({"caseId": "c", "revision": 1}), true),
        ("ListHistory", case.clone(), true),
        ("ListTasks", json!({"all": true}), true),
        ("ListTasks", json!({"all": true, "caseId": "c"}), true),
        ("GetTask", json!({"taskId": first.id}), true),
        ("GetTask", json!({"taskId": theirs.id}), false),
        ("AnswerTask", json!({"taskId": theirs.id, "etag": theirs.etag}), false),
        ("VerifyCase", case.clone(), false),
        ("ClaimTask", json!({"taskId": first.id}), true),
        ("ReleaseTask", json!({"taskId": first.id}), true),
        ("AnswerTask", json!({"taskId": first.id, "etag": first.etag, "values": {"note": "breaks the rule"}}), false),
        ("ProposeAnswer", answer("proposed"), true),
        ("AnswerTask", answer("dry"), true),
        ("AnswerTask", answer("real"), true),
        ("AnswerTask", answer("real"), true),
    ] {
        ask(rpc, request, is_served).await;
    }
    // Her last answer ends the case, so its reply is the one that could tell her the outcome.
    peer.answer(&theirs, json!({SECRET: SECRET})).await.unwrap();
    admin.resolve("c", casework_proto::Resolution::Supply, Some(json!({"result": SECRET}))).await.unwrap();
    ask("AnswerTask", json!({"taskId": second.id, "etag": ann.task("c", "second").await.etag}), true).await;
    ask("GetCase", case, false).await;
    assert_eq!(admin.outcome("c").await, SECRET);
    heard.extend(watch.try_collect::<Vec<_>>().await.unwrap().iter().map(Value::to_string));

    assert!(heard[..2].iter().all(|reply| reply.contains("in plain view")));
    assert!(heard.last().unwrap().contains("task_answered"));
    for reply in heard {
        assert!(!reply.contains(SECRET), "{reply}");
    }
}

#[tokio::test]
async fn starting_or_patching_a_case_shows_nothing_of_it() {
    let secured = Secured::start(setup(), &["app starter editor"]).await;
    let [admin, app] = secured.clients(["admin", "app"]);
    let nodes = [task("t", json!({"body": "${context.hidden}"})), action("job", json!({}))];
    admin.publish(&parallel("w", &nodes)).await;
    let start = json!({"workflowId": "w", "caseId": "c", "requestId": "once", "wait": "0.01s"});
    app.call("StartCase", start.clone()).await.unwrap();
    admin.work("job", json!({"hidden": SECRET})).await;
    let patch = json!({"caseId": "c", "data": {"note": 1}});
    for (rpc, request) in [("StartCase", start), ("PatchCase", patch.clone()), ("ProposePatch", patch)] {
        let reply = app.call(rpc, request).await.unwrap();
        assert!(!reply.to_string().contains(SECRET) && reply["view"]["obligations"] == json!([]), "{reply}");
    }
}

#[tokio::test]
async fn a_past_revision_does_not_show_a_task_as_it_was_for_someone_else() {
    let secured = Secured::start(setup(), &["bob"]).await;
    let [admin, bob] = secured.clients(["admin", "bob"]);
    let asked = task("t", json!({"inputs": {"Shown": "context.shown"}, "x-casework": {"assignee": "context.owner"}}));
    let id = admin.run(&parallel("w", &[asked]), json!({"owner": "ann", "shown": SECRET})).await;
    admin.patch(&id, json!({"owner": "bob", "shown": "for bob"})).await.unwrap();
    let at =
        async |revision| bob.call("GetCase", json!({"caseId": id, "revision": revision})).await.unwrap().to_string();
    assert!(at(2).await.contains("for bob") && !at(1).await.contains(SECRET));
}
