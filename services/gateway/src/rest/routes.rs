//! The REST routes. What each one takes and returns follows from its RPC's descriptor.

use std::sync::LazyLock;

use http::Method;
use prost_reflect::FieldDescriptor;

use crate::rpc::Rpc;

/// A `{name}` in a path is a field of the request.
pub static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let get = |path, rpc| Route::new(Method::GET, path, rpc);
    let post = |path, rpc| Route::new(Method::POST, path, rpc);
    let patch = |path, rpc| Route::new(Method::PATCH, path, rpc);
    vec![
        post("/v1/workflows", "PublishWorkflow").bare(Document::Definition),
        get("/v1/workflows", "ListWorkflows"),
        get("/v1/workflows/{workflowId}", "GetWorkflow"),
        post("/v1/cases", "StartCase"),
        get("/v1/cases", "ListCases"),
        get("/v1/cases/{caseId}", "GetCase"),
        patch("/v1/cases/{caseId}", "PatchCase"),
        get("/v1/cases/{caseId}/history", "ListHistory"),
        get("/v1/cases/{caseId}/watch", "WatchCase").resumed("/entry/revision", "afterRevision"),
        get("/v1/cases/{caseId}/verify", "VerifyCase"),
        post("/v1/cases/{caseId}/cancel", "CancelCase"),
        post("/v1/cases/{caseId}/resolve", "ResolveIncident"),
        post("/v1/cases/{caseId}/migrate", "MigrateCase"),
        post("/v1/cases/{caseId}/purge", "PurgeCase"),
        post("/v1/cases/{caseId}/propose", "ProposePatch"),
        post("/v1/bulk-updates", "BulkUpdateCases"),
        get("/v1/purges", "ListPurges"),
        get("/v1/changes", "StreamChanges").resumed("/cursor", "cursor"),
        get("/v1/tasks", "ListTasks"),
        get("/v1/tasks/{taskId}", "GetTask"),
        post("/v1/tasks/{taskId}/answer", "AnswerTask"),
        post("/v1/tasks/{taskId}/claim", "ClaimTask"),
        post("/v1/tasks/{taskId}/release", "ReleaseTask"),
        post("/v1/tasks/{taskId}/assign", "AssignTask"),
        post("/v1/tasks/{taskId}/propose", "ProposeAnswer"),
        post("/v1/proposals/{proposalId}/accept", "AcceptProposal"),
        post("/v1/proposals/{proposalId}/decline", "DeclineProposal"),
        post("/v1/proposals/{proposalId}/withdraw", "WithdrawProposal"),
        post("/v1/jobs/lease", "LeaseJobs"),
        post("/v1/jobs/complete", "CompleteJob"),
        post("/v1/jobs/fail", "FailJob"),
        post("/v1/jobs/report", "ReportJobs"),
        post("/v1/jobs/renew", "RenewLeases"),
        get("/v1/job-types", "ListJobTypes"),
        post("/v1/job-types/{type}/hold", "HoldJobs"),
        post("/v1/events", "SendEvent").bare(Document::Event),
        get("/v1/caller", "GetCaller"),
    ]
});

pub struct Route {
    pub verb: Method,
    pub path: &'static str,
    pub rpc: &'static Rpc,
    /// What the body may be in place of the request message.
    pub bare: Option<Document>,
    /// Set for a server stream.
    pub resume: Option<Resume>,
}

#[derive(Clone, Copy)]
pub enum Document {
    Definition,
    Event,
}

/// How a stream of server-sent events goes on after a break.
#[derive(Clone, Copy)]
pub struct Resume {
    /// A JSON pointer to the part of a message that is its event's id.
    pub id: &'static str,
    /// The request field that `Last-Event-ID` sets.
    pub field: &'static str,
}

impl Route {
    fn new(verb: Method, path: &'static str, rpc: &str) -> Self {
        Self { verb, path, rpc: Rpc::named(rpc), bare: None, resume: None }
    }

    fn bare(self, document: Document) -> Self {
        Self { bare: Some(document), ..self }
    }

    fn resumed(self, id: &'static str, field: &'static str) -> Self {
        Self { resume: Some(Resume { id, field }), ..self }
    }

    pub fn has_body(&self) -> bool {
        self.verb != Method::GET
    }

    pub fn has_in_path(&self, field: &FieldDescriptor) -> bool {
        self.path.contains(&format!("{{{}}}", field.json_name()))
    }

    /// The request field that `Idempotency-Key` sets. An RPC with none needs no key.
    pub fn idempotency_field(&self) -> Option<FieldDescriptor> {
        self.rpc.method.input().fields().find(|field| matches!(field.name(), "request_id" | "event_id"))
    }
}

impl Document {
    /// The request field that holds the document.
    pub fn field(self) -> &'static str {
        match self {
            Self::Definition => "definition",
            Self::Event => "event",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rpc::PUBLIC;

    #[test]
    fn every_public_rpc_but_the_two_way_stream_has_one_route() {
        for rpc in PUBLIC.iter() {
            let routes = ROUTES.iter().filter(|route| route.rpc.path == rpc.path).count();
            assert_eq!(routes, usize::from(rpc.method.name() != "WorkJobs"), "{}", rpc.path);
        }
    }

    #[test]
    fn each_route_agrees_with_its_descriptor_and_is_in_the_manual() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/api.md")).unwrap();
        for route @ Route { verb, path, rpc: Rpc { method, .. }, .. } in ROUTES.iter() {
            let named = method.input().fields().filter(|field| route.has_in_path(field)).count();
            assert_eq!(named, path.matches('{').count(), "{path}");
            assert_eq!(route.resume.is_some(), method.is_server_streaming(), "{path}");
            assert_eq!(route.has_body(), !route.rpc.only_reads(), "{path}");
            assert!(manual.contains(&format!("| `{verb} {path}` | `{}` |", method.name())), "{path}");
        }
    }
}
