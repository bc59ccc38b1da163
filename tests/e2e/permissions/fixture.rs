//! One tenant's things, and a request about them for each public RPC.

use casework_proto as pb;
use casework_tests::graph::{action, line, parallel, task};
use casework_tests::{Client, rpcs};
use serde_json::{Value, json};

use crate::identity::Secured;
use crate::setup;

/// The matrix's columns, but for the last, which has no credentials.
pub const CALLERS: [&str; 14] = [
    "designer designer",
    "starter starter",
    "worker worker",
    "publisher publisher",
    "viewer viewer",
    "reviewer reviewer",
    "editor editor",
    "agent agent",
    "delegate delegate",
    "operator operator",
    "root admin",
    "scoped designer:x starter:x worker:x publisher:x viewer:x reviewer:x editor:x delegate:x operator:x",
    "stranger",
    "foreign admin @other",
];

pub struct Fixture {
    pub secured: Secured,
    pub admin: Client,
    /// For holders of the `reviewer` grant, like `held`, which the reviewer has claimed.
    free: pb::Task,
    held: pb::Task,
    /// The agent's.
    proposal: Value,
}

/// The names of the RPCs that the executor serves.
pub fn public_rpcs() -> Vec<String> {
    let is_internal = |service: &str| matches!(service, "ProjectorService" | "CheckService" | "CheckHookService");
    rpcs().iter().filter(|rpc| !is_internal(rpc.parent_service().name())).map(|rpc| rpc.name().into()).collect()
}

impl Fixture {
    pub async fn new() -> Self {
        let secured = Secured::start(setup(), &CALLERS).await;
        let [admin, reviewer, agent, foreign] = secured.clients(["admin", "reviewer", "agent", "foreign"]);
        let each = json!({"x-casework": {"forEach": {"items": "context.items", "key": "item", "into": "done"}}});
        admin.run(&line("jobs", &[action("job", each)]), json!({"items": (0..70).collect::<Vec<_>>()})).await;
        let broken = action("broken", json!({"inputs": {"n": "context.text + 1"}}));
        let mut definition = parallel("w", &[task("free", json!({})), task("held", json!({})), broken]);
        admin.publish(&definition).await;
        for id in ["real-open", "real-closed", "real-purged"] {
            admin.call("StartCase", json!({"workflowId": "w", "caseId": id, "input": {"text": "x"}})).await.unwrap();
        }
        tokio::try_join!(admin.cancel("real-closed"), admin.cancel("real-purged")).unwrap();
        admin.call("PurgeCase", json!({"caseId": "real-purged"})).await.unwrap();
        definition["name"] = "version 2".into();
        admin.publish(&definition).await;
        admin.send(json!({"type": "e", "id": "sent"})).await.unwrap();
        // Gives the other tenant's feed something to read.
        foreign.run(&line("theirs", &[]), json!({})).await;

        let (free, held) = (admin.task("real-open", "free").await, admin.task("real-open", "held").await);
        reviewer.call("ClaimTask", json!({"taskId": held.id})).await.unwrap();
        let proposed = agent.call("ProposeAnswer", json!({"taskId": free.id, "etag": free.etag})).await.unwrap();
        Self { secured, admin, free, held, proposal: proposed["proposalId"].clone() }
    }

    /// A request that an admin is served, as a dry run wherever there is one. Where a reply may be empty, it comes with
    /// a pointer to what shows that it isn't.
    pub async fn request(&self, rpc: &str) -> (Value, &'static str) {
        let (case, task, in_w) = ("real-open", &self.free.id, json!({"workflowId": "w"}));
        let token = async || self.admin.job("job").await.token;
        let (mut request, proof) = match rpc {
            "PublishWorkflow" => (json!({"definition": line("w", &[])}), ""),
            "GetWorkflow" | "StartCase" => (in_w, ""),
            "ListWorkflows" => (in_w, "/workflows/0"),
            "GetCase" | "ListHistory" | "WatchCase" | "VerifyCase" | "CancelCase" => (json!({"caseId": case}), ""),
            "ListCases" => (json!({"filter": in_w}), "/cases/0"),
            "PatchCase" | "ProposePatch" => (json!({"caseId": case, "data": {"note": 1}}), ""),
            "ResolveIncident" => {
                (json!({"caseId": case, "incidentId": "broken#1/incident-1", "resolution": "retry"}), "")
            }
            "MigrateCase" => (json!({"caseId": case, "migration": {"version": 2}}), ""),
            "BulkUpdateCases" => (json!({"filter": in_w, "action": "cancel"}), "/results/0/revision"),
            "PurgeCase" => (json!({"caseId": "real-closed"}), ""),
            "ListPurges" => (json!({}), "/purges/0"),
            "StreamChanges" => (json!({"fromStart": true, "workflowIds": ["w"]}), "/changes/0"),
            "ListTasks" => (json!({"all": true}), "/tasks/0"),
            "GetTask" | "ClaimTask" => (json!({"taskId": task}), ""),
            "AnswerTask" | "ProposeAnswer" => (json!({"taskId": task, "etag": self.free.etag}), ""),
            "ReleaseTask" => (json!({"taskId": self.held.id}), ""),
            "AssignTask" => (json!({"taskId": task, "assignee": "ann"}), ""),
            "AcceptProposal" | "DeclineProposal" | "WithdrawProposal" => (json!({"proposalId": self.proposal}), ""),
            "LeaseJobs" => (json!({"type": "job"}), "/jobs/0"),
            "CompleteJob" => (json!({"token": token().await}), ""),
            "FailJob" => (json!({"token": token().await, "error": "no"}), ""),
            "ReportJobs" => (json!({"results": [{"token": token().await, "output": {}}]}), "/receipts/0/revision"),
            "RenewLeases" => (json!({"tokens": [token().await]}), "!/lostTokens/0"),
            "WorkJobs" => (json!({"subscribe": {"type": "idle"}}), ""),
            "HoldJobs" => (json!({"type": "idle", "release": true}), ""),
            "ListJobTypes" => (json!({}), "/types/0"),
            "SendEvent" => (json!({"event": {"type": "e", "id": "sent"}}), "/duplicate"),
            "GetCaller" => (json!({}), ""),
            _ => panic!("write a request for {rpc}"),
        };
        if rpcs().iter().any(|other| other.name() == rpc && other.input().get_field_by_name("validate_only").is_some())
        {
            request["validateOnly"] = true.into();
        }
        (request, proof)
    }
}
