//! An agent proposes, and a person decides.

use casework_tests::graph::{line, task};
use casework_tests::{Client, Refused, json_out};
use serde_json::{Value, json};
use tonic::Status;

use crate::identity::Secured;
use crate::setup;

/// A case with one task, which ann and bob may answer.
struct Desk {
    _secured: Secured,
    id: String,
    admin: Client,
    agent: Client,
    ann: Client,
    bob: Client,
}

impl Desk {
    async fn new() -> Self {
        let secured = Secured::start(setup(), &["agent agent editor +staff", "ann editor +staff", "bob +staff"]).await;
        let [admin, agent, ann, bob] = secured.clients(["admin", "agent", "ann", "bob"]);
        let rule = json!({"assert": "values.amount <= context.limit", "field": "amount", "message": "Too much"});
        let config = json!({
            "inputs": {"Subject": "context.subject"},
            "outputs": [{"name": "amount", "type": "number", "required": true}, {"name": "remark"}],
            "x-casework": {"candidateGroups": "['staff']", "rules": [rule]},
        });
        let id = admin.run(&line("w", &[task("t", config)]), json!({"limit": 100, "subject": "a"})).await;
        Self { _secured: secured, id, admin, agent, ann, bob }
    }

    async fn propose(&self, author: &Client, values: Value) -> Result<Value, Status> {
        let task = self.admin.task(&self.id, "t").await;
        let request = json!({"taskId": task.id, "etag": task.etag, "values": values, "note": "because"});
        Ok(json!({"proposalId": author.call("ProposeAnswer", request).await?["proposalId"]}))
    }

    async fn propose_patch(&self, author: &Client, data: Value) -> Value {
        let proposed = author.call("ProposePatch", json!({"caseId": self.id, "data": data})).await.unwrap();
        json!({"proposalId": proposed["proposalId"]})
    }

    async fn open_proposals(&self) -> usize {
        self.admin.view(&self.id).await.proposals.len()
    }
}

fn edited(proposal: &Value, edits: Value) -> Value {
    json!({"proposalId": proposal["proposalId"], "edits": edits})
}

#[tokio::test]
async fn a_proposal_shows_in_the_view_and_the_inbox_and_is_accepted_with_edits_as_the_persons_answer() {
    let desk @ Desk { id, admin, agent, bob, .. } = &Desk::new().await;
    assert_eq!(desk.propose(agent, json!({"amount": 101})).await.refusal().errors[0].msg, "Too much");
    let proposal = desk.propose(agent, json!({"amount": 90, "remark": "fair"})).await.unwrap();
    let rival = desk.propose(agent, json!({"amount": 1})).await.unwrap();
    let (view, task) = (bob.view(id).await, bob.task("", "t").await);
    assert_eq!(view.proposals, task.proposals);
    assert_eq!(view.notices[0].code, "proposal_pending");
    let shown = &task.proposals[0];
    assert_eq!((&*shown.author, &*shown.note), ("agent", "because"));
    assert_eq!(json_out(&shown.values), json!({"amount": 90, "remark": "fair"}));
    assert_eq!(admin.context(id).await.get("amount"), None);

    let refused = bob.call("AcceptProposal", edited(&proposal, json!({"amount": 101, "limit": 200}))).await.refusal();
    assert_eq!(refused.errors.iter().map(|error| &error.r#type).collect::<Vec<_>>(), ["unknown_field", "rule"]);
    bob.call("AcceptProposal", edited(&proposal, json!({"amount": 80}))).await.unwrap();
    assert_eq!(admin.context(id).await, json!({"limit": 100, "subject": "a", "amount": 80, "remark": "fair"}));
    let entry = admin.history(id).await.pop().unwrap();
    assert_eq!((&*entry.subject, &*entry.events[0].r#type), ("bob", "proposal_accepted"));
    for over in [proposal, rival] {
        assert_eq!(bob.call("AcceptProposal", over).await.why(), "closed");
    }
    assert_eq!(admin.differences(id).await, [""; 0]);
}

#[tokio::test]
async fn a_declined_or_withdrawn_proposal_is_gone_and_its_task_stays() {
    let desk @ Desk { id, admin, agent, bob, .. } = &Desk::new().await;
    for (rpc, allowed, refused) in [("DeclineProposal", bob, agent), ("WithdrawProposal", agent, bob)] {
        let proposal = desk.propose(agent, json!({"amount": 5})).await.unwrap();
        assert_eq!(refused.call(rpc, proposal.clone()).await.why(), "forbidden");
        allowed.call(rpc, proposal.clone()).await.unwrap();
        assert_eq!(bob.call("AcceptProposal", proposal).await.why(), "closed");
        assert_eq!(bob.task(id, "t").await.proposals, []);
    }
    assert_eq!(admin.context(id).await.get("amount"), None);
}

#[tokio::test]
async fn neither_its_author_nor_an_agent_accepts_a_proposal() {
    let desk @ Desk { admin, agent, ann, bob, .. } = &Desk::new().await;
    let (hers, admins) =
        (desk.propose(ann, json!({"amount": 5})).await.unwrap(), desk.propose_patch(admin, json!({"n": 1})).await);
    let her_patch = desk.propose_patch(ann, json!({"n": 2})).await;
    for (client, proposal) in [
        (ann, &hers),
        (ann, &her_patch),
        (&admin.acting_as("ann", &["staff"]), &hers),
        (admin, &admins),
        (agent, &hers),
        (agent, &her_patch),
        // He may answer, but not patch.
        (bob, &her_patch),
    ] {
        assert_eq!(client.call("AcceptProposal", proposal.clone()).await.why(), "forbidden");
    }
    bob.call("AcceptProposal", hers).await.unwrap();
}

#[tokio::test]
async fn a_proposal_that_the_case_has_moved_under_is_refused_and_stays_open() {
    let desk @ Desk { id, admin, agent, ann, .. } = &Desk::new().await;
    let answer = desk.propose(agent, json!({"amount": 90})).await.unwrap();
    let patch = desk.propose_patch(agent, json!({"size": "large"})).await;
    for (change, undo, proposal, why) in [
        (json!({"limit": 50}), json!({"limit": 100}), &answer, "validation_failed"),
        (json!({"subject": "b"}), json!({"subject": "a"}), &answer, "changed"),
        (json!({"amount": 7}), json!({}), &answer, "conflict"),
        (json!({"size": "small"}), json!({}), &patch, "conflict"),
    ] {
        admin.patch(id, change).await.unwrap();
        assert_eq!(ann.call("AcceptProposal", proposal.clone()).await.why(), why);
        assert_eq!(desk.open_proposals().await, 2);
        admin.patch(id, undo).await.unwrap();
    }
    let fresh = desk.propose_patch(agent, json!({"size": "large"})).await;
    admin.patch(id, json!({"unrelated": true})).await.unwrap();
    ann.call("AcceptProposal", fresh).await.unwrap();
    assert_eq!(admin.context(id).await["size"], "large");
}
