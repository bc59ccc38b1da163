//! The workflow under test, and the clients that start its cases, patch them and answer their tasks.

use std::rc::Rc;

use anyhow::anyhow;
use casework_proto as pb;
use casework_tests::graph::{action, line, receive, task, wait, workflow};
use casework_tests::{json_in, seconds};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::Run;
use crate::doors::Door;
use crate::ledger::{Race, Rule, Verdict};

pub const ORDER: &str = "order";

/// Ends as it starts, so it takes every service and the store, and no worker.
const PROBE: &str = "probe";

/// The nodes of an order. Finishing `RESERVE` opens the four branches at once, and `SETTLE` is their join.
pub const RESERVE: &str = "reserve";
pub const APPROVE: &str = "approve";
pub const PAY: &str = "pay";
pub const CONFIRMED: &str = "confirmed";
pub const COOL_OFF: &str = "cool-off";
pub const SETTLE: &str = "settle";
pub const BRANCHES: [&str; 4] = [APPROVE, PAY, CONFIRMED, COOL_OFF];

const PATCHES_AT_ONCE: usize = 4;

/// What becomes of a case.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Completed,
    /// The worker of `RESERVE` cancels it while it reports.
    Cancelled,
    /// Its task is left open until the inbox has been checked.
    Parked,
}

fn order() -> Value {
    let retry = json!({"maxAttempts": 3, "delay": "PT0.1S"});
    let items = json!({"items": "[1, 2, 3]", "key": "item", "into": "paid"});
    let nodes = [
        action(RESERVE, json!({"retry": retry, "inputs": {"key": "context.key", "cancel": "context.cancel"}})),
        task(APPROVE, json!({"x-casework": {"due": {"after": "PT0.2S", "escalateTo": ["leads"]}}})),
        action(PAY, json!({"retry": retry, "x-casework": {"forEach": items}})),
        receive(CONFIRMED, json!({})),
        wait(COOL_OFF, "PT0.1S"),
        action(SETTLE, json!({"retry": retry})),
    ];
    let branches = BRANCHES.iter().flat_map(|branch| [(RESERVE, *branch, ""), (*branch, SETTLE, "")]);
    workflow(ORDER, nodes, &branches.chain([("start", RESERVE, ""), (SETTLE, "end", "")]).collect::<Vec<_>>())
}

pub async fn publish(run: &Run) -> anyhow::Result<()> {
    for definition in [order(), line(PROBE, &[])] {
        let request = pb::PublishWorkflowRequest { definition: json_in(&definition), validate_only: false };
        let published = run.insist(Door::Any, async |to| to.workflows().publish_workflow(request.clone()).await);
        published.await.map_err(|refusal| anyhow!("a workflow was refused: {refusal:?}"))?;
    }
    Ok(())
}

/// One client, which sees one case through after the other.
pub async fn work_through(run: Rc<Run>) {
    while !run.calm.get() {
        let fate = match fastrand::u8(..20) {
            0..3 => Fate::Cancelled,
            3..5 => Fate::Parked,
            _ => Fate::Completed,
        };
        let input = json!({"key": run.new_id("key"), "cancel": fate == Fate::Cancelled});
        if let Some(case) = run.start(Door::Any, ORDER, input).await {
            tokio::join!(run.patch_from_all_sides(&case), run.follow(&case, fate));
        }
    }
}

pub async fn probe_every_door(run: &Run) {
    join_all((0..run.doors.count()).map(|at| run.start(Door::Only(at), PROBE, json!({})))).await;
}

pub async fn finish_parked(run: &Run) {
    let parked = std::mem::take(&mut run.ledger.borrow_mut().parked);
    for some in parked.chunks(32) {
        let finished = join_all(some.iter().map(|case| run.follow(case, Fate::Completed)));
        if run.within(Rule::Finished, "the parked cases", finished).await.is_none() {
            return;
        }
    }
}

impl Run {
    fn new_id(&self, kind: &str) -> String {
        self.ledger.borrow_mut().new_id(kind)
    }

    fn told(&self, case: &str, request_id: &str, verdict: Verdict) {
        self.ledger.borrow_mut().told(case, request_id, &verdict);
    }

    /// Half the cases get their id from the executor, so that only the request id keeps a retry from starting another.
    async fn start(&self, door: Door, workflow: &str, input: Value) -> Option<String> {
        let request = pb::StartCaseRequest {
            workflow_id: workflow.into(),
            case_id: if fastrand::bool() { self.new_id("case") } else { String::new() },
            input: json_in(&input),
            request_id: self.new_id("start"),
            ..Default::default()
        };
        match self.insist(door, async |to| to.cases().start_case(request.clone()).await).await {
            Ok(started) => {
                self.told(&started.case_id, &request.request_id, Ok(started.revision));
                Some(started.case_id)
            }
            Err(refusal) => {
                self.ledger.borrow_mut().broke(Rule::RefusalsHold, format!("{request:?} got {refusal:?}"));
                None
            }
        }
    }

    /// Each patch writes a key of its own, and the last is only for a case that nothing else has changed.
    async fn patch_from_all_sides(&self, case: &str) {
        let patch = async |at: usize| {
            let key = self.new_id("patch");
            let request = pb::PatchCaseRequest {
                case_id: case.into(),
                data: json_in(&json!({&key: true})),
                request_id: key.clone(),
                expected_revision: u32::from(at == PATCHES_AT_ONCE - 1),
                ..Default::default()
            };
            let reply = self.insist(Door::First(at), async |to| to.cases().patch_case(request.clone()).await).await;
            let (verdict, mut ledger) = (reply.map(|reply| reply.revision), self.ledger.borrow_mut());
            ledger.told(case, &key, &verdict);
            match verdict {
                Ok(revision) if request.expected_revision == 1 && revision != 2 => {
                    ledger.broke(Rule::RefusalsHold, format!("{case}: {key} was for revision 1, and made {revision}"))
                }
                Ok(_) => ledger.case(case).patched.push(key),
                Err(refusal) if refusal.code == "version_conflict" => ledger.saw(Race::PatchOvertaken),
                Err(_) => {}
            }
        };
        join_all((0..PATCHES_AT_ONCE).map(patch)).await;
    }

    /// Answers what the case asks, until it is over or parked.
    async fn follow(&self, case: &str, fate: Fate) {
        let request = pb::GetCaseRequest { case_id: case.into(), revision: 0, wait: seconds(0.3) };
        loop {
            let view = match self.insist(Door::Any, async |to| to.cases().get_case(request.clone()).await).await {
                Ok(reply) => reply.view.unwrap_or_default(),
                Err(refusal) => {
                    return self.ledger.borrow_mut().broke(Rule::NothingLost, format!("{case}: {refusal:?}"));
                }
            };
            match view.blocking_interaction {
                None if view.outcome.is_some() => return,
                None => {}
                Some(incident) if incident.kind() == pb::InteractionKind::Incident => self.retry(case, incident).await,
                Some(_) if fate == Fate::Parked && view.obligations.len() == 1 => {
                    return self.ledger.borrow_mut().parked.push(case.into());
                }
                Some(_) if fate == Fate::Parked => {}
                // Two people answer at once.
                Some(task) => drop(join_all([0, 1].map(|door| self.answer(case, &task, door))).await),
            }
        }
    }

    async fn answer(&self, case: &str, task: &pb::Interaction, door: usize) {
        let request_id = self.new_id("answer");
        let request = pb::AnswerTaskRequest {
            task_id: task.task_id.clone(),
            etag: task.etag.clone(),
            values: json_in(&json!({APPROVE: request_id})),
            request_id,
            ..Default::default()
        };
        let reply = self.insist(Door::First(door), async |to| to.tasks().answer_task(request.clone()).await).await;
        self.told(case, &request.request_id, reply.map(|reply| reply.revision));
    }

    async fn retry(&self, case: &str, incident: pb::Interaction) {
        let request = pb::ResolveIncidentRequest {
            case_id: case.into(),
            incident_id: incident.obligation_id,
            resolution: pb::Resolution::Retry.into(),
            request_id: self.new_id("resolve"),
            ..Default::default()
        };
        let reply = self.insist(Door::Any, async |to| to.cases().resolve_incident(request.clone()).await).await;
        self.told(case, &request.request_id, reply.map(|reply| reply.revision));
    }

    pub async fn cancel(&self, case: &str) {
        let request =
            pb::CancelCaseRequest { case_id: case.into(), request_id: self.new_id("cancel"), ..Default::default() };
        let reply = self.insist(Door::Any, async |to| to.cases().cancel_case(request.clone()).await).await;
        self.told(case, &request.request_id, reply.map(|reply| reply.revision));
    }

    /// Sends the event that the case waits for, or soon will. It has the same id each time.
    pub async fn confirm(&self, case: &str, key: &Value) {
        let event = json_in(&json!({"type": CONFIRMED, "key": key, "value": case}));
        let request = pb::SendEventRequest { event, event_id: case.into() };
        let reply = self.insist(Door::Any, async |to| to.events().send_event(request.clone()).await).await;
        let mut ledger = self.ledger.borrow_mut();
        match reply {
            Ok(sent) => {
                ledger.acknowledged += 1;
                ledger.case(case).event_sends.push(!sent.duplicate);
                if !sent.duplicate {
                    ledger.saw(if sent.delivered == 0 { Race::EventFirst } else { Race::ReceiverFirst });
                }
            }
            Err(refusal) => ledger.broke(Rule::RefusalsHold, format!("{case}: its event got {refusal:?}")),
        }
    }
}
