//! The inbox, forms and deadlines.

use casework_proto as pb;
use casework_tests::graph::{line, parallel, task};
use casework_tests::{Refused, eventually};
use serde_json::json;

use crate::started;

#[tokio::test]
async fn two_missing_fields_and_a_wrong_type_get_one_refusal_and_nothing_is_written() {
    let (cluster, client) = started().await;
    let outputs =
        json!([{"name": "a", "required": true}, {"name": "b", "required": true}, {"name": "c", "type": "number"}]);
    let id = client.run(&line("w", &[task("t", json!({"outputs": outputs}))]), json!({})).await;
    let refusal = client.answer(&client.task(&id, "t").await, json!({"c": "seven"})).await.refusal();
    let named: Vec<_> = refusal.errors.iter().map(|error| (&*error.loc[0], &*error.r#type)).collect();
    assert_eq!(named, [("a", "missing"), ("b", "missing"), ("c", "wrong_type")]);
    assert_eq!(cluster.database.count("history").await, 1);
}

#[tokio::test]
async fn an_etag_goes_stale_only_when_what_the_task_shows_changes() {
    let (_cluster, client) = started().await;
    let id = client
        .run(&line("w", &[task("t", json!({"inputs": {"Amount": "context.amount"}}))]), json!({"amount": 5}))
        .await;
    let read = client.task(&id, "t").await;
    client.patch(&id, json!({"amount": 500})).await.unwrap();
    assert_eq!(client.answer(&read, json!({})).await.why(), "changed");
    let read = client.task(&id, "t").await;
    assert_eq!(
        client.answer(&pb::Task { etag: String::new(), ..read.clone() }, json!({})).await.refusal().errors[0].loc,
        ["etag"]
    );
    client.patch(&id, json!({"unshown": true})).await.unwrap();
    client.answer(&read, json!({})).await.unwrap();
    assert_eq!(client.answer(&read, json!({})).await.why(), "closed");
}

#[tokio::test]
async fn of_two_people_on_one_task_one_wins_and_three_on_three_tasks_all_do() {
    let (_cluster, client) = started().await;
    let tasks = ["a", "b", "c"].map(|id| task(id, json!({"x-casework": {"candidateGroups": "['staff']"}})));
    let [ann, bob, cat] = ["ann", "bob", "cat"].map(|name| client.acting_as(name, &["staff"]));
    let one = client.task(&client.run(&line("one", &tasks[..1]), json!({})).await, "a").await;
    let (first, second) = tokio::join!(ann.answer(&one, json!({})), bob.answer(&one, json!({})));
    assert_eq!(if first.is_ok() { second } else { second.and(first) }.why(), "closed");

    let id = client.run(&parallel("three", &tasks), json!({})).await;
    let open = client.inbox(&id).await;
    tokio::try_join!(ann.answer(&open[0], json!({})), bob.answer(&open[1], json!({})), cat.answer(&open[2], json!({})))
        .unwrap();
    assert_eq!(client.outcome(&id).await, "end");
}

#[tokio::test]
async fn the_inbox_pages_through_each_task_once_with_the_earliest_deadline_first() {
    let (_cluster, client) = started().await;
    let to_both = |more: &str| {
        serde_json::from_str(&format!(r#"{{"x-casework": {{"candidateGroups": "['x', 'y']"{more}}}}}"#)).unwrap()
    };
    let definition =
        parallel("w", &[task("whenever", to_both("")), task("soon", to_both(r#", "due": {"after": "PT1H"}"#))]);
    let mut cases = Vec::new();
    for _ in 0..5 {
        cases.push(client.run(&definition, json!({})).await);
    }
    let (mut listed, mut request) = (Vec::new(), pb::ListTasksRequest { page_size: 3, ..Default::default() });
    loop {
        let page = client.acting_as("ann", &["x", "y"]).tasks().list_tasks(request.clone()).await.unwrap().into_inner();
        listed.extend(page.tasks.into_iter().map(|task| (task.node_id, task.case_id)));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    let expected: Vec<_> = ["soon", "whenever"]
        .iter()
        .flat_map(|node| cases.iter().map(|case| (node.to_string(), case.clone())))
        .collect();
    assert_eq!(listed, expected);
}

#[tokio::test]
async fn a_deadline_makes_a_task_overdue_escalates_it_or_answers_it() {
    let (_cluster, client) = started().await;
    let due = |id, due| task(id, json!({"x-casework": {"assignee": "'ann'", "due": due}}));
    let tasks = [
        due("late", json!({"after": "PT0.3S"})),
        due("escalated", json!({"after": "PT0.1S", "escalateTo": ["leads"]})),
        due("answered", json!({"after": "PT0.1S", "answer": {"answered": "by default"}})),
    ];
    let id = client.run(&parallel("w", &tasks), json!({})).await;
    client.acting_as("lee", &["leads"]).task(&id, "escalated").await;
    client.until_owed(&id, &["late#1", "escalated#1"]).await;
    assert_eq!(client.context(&id).await["answered"], "by default");
    let is_overdue = |notice: &pb::Notice| (&*notice.code, &*notice.obligation_id) == ("overdue", "late#1");
    eventually("the notice", async || client.view(&id).await.notices.iter().any(is_overdue).then_some(())).await;
    assert_eq!(client.view(&id).await.revision, 3, "being overdue makes no revision");
}

#[tokio::test]
async fn patching_a_list_keeps_untouched_tasks_withdraws_removed_ones_and_reopens_changed_ones() {
    let (_cluster, client) = started().await;
    let each = json!({"x-casework": {"forEach": {"items": "context.items", "key": "item.id", "into": "answers"}}});
    let id = client
        .run(
            &line("w", &[task("t", each)]),
            json!({"items": [{"id": "kept"}, {"id": "gone"}, {"id": "changed", "n": 1}]}),
        )
        .await;
    let before = client.inbox(&id).await;
    client.answer(&before[2], json!({"t": "for the old item"})).await.unwrap();
    client.patch(&id, json!({"items": [{"id": "changed", "n": 2}, {"id": "new"}, {"id": "kept"}]})).await.unwrap();
    assert_eq!(client.owed(&id).await, ["t[kept]#1", "t[changed]#2", "t[new]#1"]);
    assert_eq!(client.context(&id).await["answers"], json!({}));
    assert_eq!(client.answer(&before[1], json!({})).await.why(), "closed");
    client.answer(&before[0], json!({})).await.unwrap();
    assert_eq!(client.differences(&id).await, [""; 0]);
}
