//! Correlation, lookback, and the race between an event and its receiver.

use casework_tests::graph::{action, end, line, receive, task, wait, workflow};
use casework_tests::{Refused, eventually};
use serde_json::{Value, json};

use crate::started;

#[tokio::test]
async fn an_event_reaches_every_case_with_its_key_and_no_other() {
    let (_cluster, client) = started().await;
    client.publish(&line("w", &[receive("paid", json!({}))])).await;
    let many = futures::future::join_all((0..150).map(|_| client.start("w", json!({"key": 42})))).await;
    let other = client.start("w", json!({"key": 42.0})).await;
    client.send(json!({"type": "paid", "key": "42", "value": 1})).await.unwrap();
    for id in many {
        assert_eq!(client.outcome(&id).await, "end");
    }
    assert_eq!(client.owed(&other).await, ["paid#1"]);
}

#[tokio::test]
async fn the_index_for_a_match_finds_whatever_equality_does() {
    let (_cluster, client) = started().await;
    client
        .publish(&line(
            "w",
            &[receive(
                "e",
                json!({"correlationKey": null, "match": ["event.n == context.n && event.to == context.to"]}),
            )],
        ))
        .await;
    let pairs = [
        (json!(7), json!(7.0)),
        (json!("7"), json!(7)),
        (json!(0), json!("")),
        (json!(true), json!("TRUE")),
        (json!("no"), json!(false)),
        (Value::Null, Value::Null),
    ];
    for (to, (of_case, of_event)) in pairs.into_iter().enumerate() {
        let id = client.start("w", json!({"n": of_case, "to": to})).await;
        client.send(json!({"type": "e", "n": of_event, "to": to})).await.unwrap();
        assert_eq!(client.outcome(&id).await, "end");
    }
}

#[tokio::test]
async fn a_looping_receiver_takes_each_stored_event_once_oldest_first() {
    let (_cluster, client) = started().await;
    let collect = json!({"outputs": [{"contextKey": "seen", "expression": "context.seen += event.value"}]});
    let edges = [("start", "t", ""), ("t", "e", ""), ("e", "end", "context.seen.length() == 4"), ("e", "e", "default")];
    client.publish(&workflow("w", [task("t", json!({})), receive("e", collect)], &edges)).await;
    let send = async |id: &str| client.send(json!({"type": "e", "key": "k", "id": id, "value": id})).await.unwrap();
    send("before the case").await;
    let id = client.start("w", json!({"key": "k", "seen": ""})).await;
    for (value, duplicate) in [("a", false), ("b", false), ("a", true), ("c", false)] {
        assert_eq!(send(value).await.duplicate, duplicate);
    }
    assert_eq!(
        client.send(json!({"type": "e", "key": "k", "id": "a", "value": "other"})).await.why(),
        "already_exists"
    );
    client.answer(&client.task(&id, "t").await, json!({})).await.unwrap();
    send("d").await;
    assert_eq!(client.outcome(&id).await, "end");
    assert_eq!(client.context(&id).await["seen"], "abcd");
}

#[tokio::test]
async fn a_timeout_fires_only_if_no_event_is_eligible() {
    let (_cluster, client) = started().await;
    for (lookback, outcome) in [("run-start", "end"), ("none", "late")] {
        let nodes = [
            action("first", json!({})),
            receive("e", json!({"timeout": "PT0.000001S", "lookback": lookback})),
            end("late"),
        ];
        let definition = workflow(
            "w",
            nodes,
            &[("start", "first", ""), ("first", "e", ""), ("e", "end", ""), ("e", "late", "timeout")],
        );
        let id = client.run(&definition, json!({"key": lookback})).await;
        client.send(json!({"type": "e", "key": lookback})).await.unwrap();
        client.work("first", json!({})).await;
        assert_eq!(client.outcome(&id).await, outcome);
    }
}

#[tokio::test]
async fn no_event_is_lost_when_it_races_its_receiver() {
    let (cluster, client) = started().await;
    client.publish(&line("w", &[action("first", json!({})), receive("e", json!({}))])).await;
    let race = async |key: usize| {
        let id = client.start("w", json!({"key": key})).await;
        let (_, sent) =
            tokio::join!(client.work("first", json!({})), client.send(json!({"type": "e", "key": key, "value": key})));
        sent.unwrap();
        client.outcome(&id).await;
        assert_eq!(client.context(&id).await["e"], key);
    };
    futures::future::join_all((0..60).map(race)).await;
    eventually("the marks to be cleared", async || {
        (cluster.database.count("events WHERE wake_at IS NOT NULL").await == 0).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_patch_that_makes_a_stored_event_match_delivers_it() {
    let (_cluster, client) = started().await;
    let id = client
        .run(
            &line("w", &[receive("e", json!({"match": ["event.value >= context.least"]}))]),
            json!({"key": "k", "least": 10}),
        )
        .await;
    assert_eq!(client.send(json!({"type": "e", "key": "k", "value": 5})).await.unwrap().delivered, 0);
    client.patch(&id, json!({"least": 5})).await.unwrap();
    assert_eq!(client.outcome(&id).await, "end");
}

#[tokio::test]
async fn an_unmapped_event_cannot_overwrite_what_a_person_answered() {
    let (_cluster, client) = started().await;
    let id = client
        .run(&line("w", &[task("decision", json!({})), receive("e", json!({"outputs": null}))]), json!({"key": "k"}))
        .await;
    client.answer(&client.task(&id, "decision").await, json!({"decision": "no"})).await.unwrap();
    client.send(json!({"type": "e", "key": "k", "decision": "yes", "ref": 1})).await.unwrap();
    client.outcome(&id).await;
    assert_eq!(client.context(&id).await, json!({"key": "k", "decision": "no", "type": "e", "ref": 1}));
    assert!(client.history(&id).await[2].events.iter().any(|event| event.r#type == "data_ignored"));
}

#[tokio::test]
async fn outputs_supplied_for_an_event_that_cannot_be_taken_use_it_up() {
    let cluster = crate::setup().with("CASEWORK_MAX_DATA_BYTES", 1000).start().await;
    let client = cluster.client();
    let mappings =
        json!([{"contextKey": "sum", "expression": "event.n + 1"}, {"contextKey": "note", "expression": "event.note"}]);
    let edges = [("start", "e", ""), ("e", "end", "context.sum == 3"), ("e", "e", "default")];
    let definition = workflow("w", [receive("e", json!({"outputs": mappings}))], &edges);
    let id = client.run(&definition, json!({"key": 1, "padding": "x".repeat(500)})).await;
    for (n, note) in [(json!("12,50"), 0), (json!(1), 600), (json!(2), 0)] {
        client.send(json!({"type": "e", "key": 1, "n": n, "note": "x".repeat(note)})).await.unwrap();
    }
    for incident in ["e#1/incident-1", "e#2/incident-2"] {
        client.until_owed(&id, &[incident]).await;
        assert_eq!(client.differences(&id).await, [""; 0]);
        client.resolve(&id, casework_proto::Resolution::Supply, Some(json!({"sum": 0}))).await.unwrap();
    }
    assert_eq!(client.outcome(&id).await, "end");
}

#[tokio::test]
async fn a_timer_does_not_wait_for_the_receivers_that_have_yet_to_look_for_events() {
    let (cluster, client) = started().await;
    client.publish(&line("w", &[wait("pause", "PT0.001S")])).await;
    let receivers = "
        WITH RECURSIVE keys (key) AS (SELECT 1 UNION ALL SELECT key + 1 FROM keys WHERE key < 30000)
        INSERT INTO obligations SELECT 'default', key, 1, 'event', '0123456789abcdef/*', 0, 'gone', 'e', 0, 1, NULL, NULL, 0, '' FROM keys";
    cluster.database.execute(receivers).await;
    assert_eq!(client.outcome(&client.start("w", json!({})).await).await, "end");
    assert!(cluster.database.count("obligations WHERE wake_at = 1").await > 0);
}

#[tokio::test]
async fn a_stored_event_is_found_among_receivers_that_have_none_whichever_side_has_no_exact_key() {
    let (_cluster, client) = started().await;
    let config = json!({"correlationKey": null, "match": ["event.n == context.n"]});
    client.publish(&line("w", &[task("t", json!({})), receive("e", config)])).await;
    let pairs =
        [(json!(7), json!(7)), (json!(true), json!("TRUE")), (json!("no"), json!(false)), (json!([1]), json!([1]))];
    for (of_case, of_event) in pairs {
        let (id, idle) = (client.start("w", json!({"n": of_case})).await, client.start("w", json!({"n": 8})).await);
        assert_eq!(client.send(json!({"type": "e", "n": of_event})).await.unwrap().delivered, 0);
        let (one, other) = (client.task(&id, "t").await, client.task(&idle, "t").await);
        tokio::try_join!(client.answer(&one, json!({})), client.answer(&other, json!({}))).unwrap();
        assert_eq!(client.outcome(&id).await, "end");
        client.cancel(&idle).await.unwrap();
    }
}
