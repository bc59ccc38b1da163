//! Holds the ledger against what the cluster says once the faults have stopped.

use std::collections::{BTreeMap, BTreeSet};

use casework_proto::{self as pb, obligation};
use casework_tests::{Client, json_out};
use futures::StreamExt;
use serde_json::Value;
use strum::VariantArray;
use tonic::{Response, Status};

use crate::Run;
use crate::cases::{BRANCHES, CONFIRMED, COOL_OFF, ORDER, PAY, SETTLE};
use crate::doors::Door;
use crate::ledger::{Ledger, Race, Record, Rule};
use crate::summary::Summary;

const READS_AT_ONCE: usize = 16;

type Findings = Vec<(Rule, String)>;

/// A case as the cluster has it.
struct Stored {
    case: pb::GetCaseResponse,
    history: Vec<pb::HistoryEntry>,
}

/// The inbox must list exactly the tasks in the views of the open cases.
pub async fn check_inbox(run: &Run, summary: &mut Summary) {
    let (mut listed, mut request) = (Vec::new(), pb::ListTasksRequest { all: true, ..Default::default() });
    while let Some(page) = run.read("the inbox", async |to| to.tasks().list_tasks(request.clone()).await).await {
        listed.extend(page.tasks.into_iter().map(|task| task.id));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    let mut projected = Vec::new();
    for open in run.list(pb::CaseStatus::Open).await {
        let Some(case) = run.case(&open.id).await else { return };
        projected.extend(case.view.into_iter().flat_map(|view| view.obligations).filter_map(|owed| match owed.kind {
            Some(obligation::Kind::Task(task)) => Some(task.task_id),
            _ => None,
        }));
        // A listing passes over a row that has no task, and `verify` does not.
        run.verify(&open.id).await;
    }
    listed.sort();
    projected.sort();
    summary.inbox = projected.len();
    if listed != projected || projected.is_empty() {
        let how = format!("the inbox has {} tasks and the views have {}", listed.len(), projected.len());
        run.ledger.borrow_mut().broke(Rule::InboxIsProjection, how);
    }
}

pub async fn check_cases(run: &Run, summary: &mut Summary) {
    let listed = run.list(pb::CaseStatus::Unspecified).await;
    let is_read = |ledger: &Ledger, case: &pb::CaseSummary| {
        ledger.cases.get(&case.id).is_some_and(|record| record.feed.len() >= case.revision as usize)
    };
    let caught_up = run.until(|ledger| listed.iter().all(|case| is_read(ledger, case)));
    run.within(Rule::FeedComplete, "the feed's reader to catch up", caught_up).await;

    let mut unseen: BTreeSet<String> = run.ledger.borrow().cases.keys().cloned().collect();
    let mut reads = futures::stream::iter(&listed).map(|case| run.stored(&case.id)).buffered(READS_AT_ONCE);
    while let Some(Some(stored)) = reads.next().await {
        let (id, mut ledger) = (&stored.case.case_id, run.ledger.borrow_mut());
        unseen.remove(id);
        for (rule, how) in stored.against(ledger.case(id)) {
            ledger.broke(rule, format!("{id}: {how}"));
        }
        for (race, kind, node) in
            [(Race::CancelDuringFanOut, "withdrawn", PAY), (Race::TimerFired, "timer_fired", COOL_OFF)]
        {
            if stored.count(kind, node) > 0 {
                ledger.saw(race);
            }
        }
        *summary.cases.entry(stored.status()).or_default() += 1;
        summary.revisions += stored.history.len();
    }
    for id in unseen {
        run.ledger.borrow_mut().broke(Rule::NothingLost, format!("{id}: the case is gone"));
    }
}

/// A run that broke no rule proves nothing unless things happened in it.
pub fn check_run(run: &Run, summary: &Summary, logs: &[(String, String)]) {
    let mut ledger = run.ledger.borrow_mut();
    let races = Race::VARIANTS.iter().filter(|race| !ledger.races.contains_key(race)).map(Race::to_string);
    let faults = summary.faults.iter().filter(|(_, tally)| tally.happened == 0).map(|(kind, _)| kind.to_string());
    for missing in races.chain(faults).collect::<Vec<_>>() {
        ledger.broke(Rule::FaultsHappened, format!("{missing} never happened"));
    }
    if !ledger
        .cases
        .values()
        .flat_map(|record| &record.feed)
        .flat_map(|entry| &entry.events)
        .any(|event| event.r#type == "joined")
    {
        ledger.broke(Rule::Progress, "no order came as far as its join".into());
    }
    for (name, log) in logs {
        if let Some(line) = log.lines().find(|line| line.contains("panicked")) {
            ledger.broke(Rule::NoPanic, format!("{name}: {line}"));
        }
    }
}

impl Stored {
    fn against(&self, record: &Record) -> Findings {
        let mut findings = self.against_verdicts(record);
        let mut require = |rule, holds: bool, how: &str| findings.extend((!holds).then(|| (rule, how.to_owned())));
        let (context, view) = (json_out(&self.case.context), self.case.view.clone().unwrap_or_default());
        for key in &record.patched {
            require(Rule::NothingLost, context[key] == true, &format!("what {key} wrote is not in the data"));
        }
        require(Rule::NothingTwice, !record.verdicts.is_empty(), "no client was told of this case");
        let closing = self.events().filter(|event| ["job_completed", "task_answered"].contains(&&*event.r#type));
        let mut closed = BTreeSet::new();
        for event in closing {
            let id = &event.obligation_id;
            require(Rule::NothingTwice, closed.insert(id), &format!("{id} was finished twice"));
        }

        let owed: Vec<_> = view.obligations.iter().map(|owed| &owed.id).collect();
        require(Rule::Finished, view.outcome.is_some(), &format!("it still owes {owed:?}"));
        let completed = self.case.workflow_id == ORDER && self.status() == pb::CaseStatus::Completed;
        let once = usize::from(completed)..=1;
        let (joins, arrivals) = (self.count("joined", SETTLE), self.count("join_reached", SETTLE));
        let fired_rightly = once.contains(&joins) && joins == arrivals / BRANCHES.len();
        require(Rule::JoinsOnce, fired_rightly, &format!("{joins} joins after {arrivals} arrivals"));
        let (received, waits) =
            (self.count("event_received", CONFIRMED), view.obligations.iter().any(|owed| owed.node_id == CONFIRMED));
        require(Rule::EventsArrive, once.contains(&received), &format!("its event was received {received} times"));
        require(Rule::EventsArrive, !waits || record.event_sends.is_empty(), "its event never reached it");
        require(
            Rule::EventsArrive,
            record.event_sends.iter().filter(|new| **new).count() <= 1,
            "its event was new twice",
        );

        let seen: Vec<_> = record.feed.iter().map(|entry| entry.revision).collect();
        let how = format!("the feed gave {seen:?}, which is not its history of {} revisions", self.case.revision);
        require(Rule::FeedComplete, record.feed == self.history, &how);
        findings
    }

    fn against_verdicts(&self, record: &Record) -> Findings {
        let mut applied = BTreeMap::<String, Vec<u32>>::new();
        self.history.iter().for_each(|entry| applied.entry(id_of(entry)).or_default().push(entry.revision));
        let judged = record.verdicts.iter().filter_map(|(id, verdict)| {
            let revisions = applied.get(id).map_or(&[][..], Vec::as_slice);
            let rule = match (verdict, revisions) {
                (Ok(told), [revision]) if told == revision => return None,
                (Err(refusal), []) if ["invalid_state", "version_conflict"].contains(&&*refusal.code) => return None,
                (Ok(_), [] | [_]) => Rule::NothingLost,
                (Ok(_), _) => Rule::NothingTwice,
                (Err(_), _) => Rule::RefusalsHold,
            };
            Some((rule, format!("{id} was told {verdict:?}, and the history has it at {revisions:?}")))
        });
        let stale =
            record.leases.iter().filter(|lease| applied.contains_key(&lease.tag) && record.is_superseded(lease));
        let stale = stale.map(|lease| {
            (
                Rule::LatestLeaseOnly,
                format!("{} took the result of {}, not its last lease", lease.obligation, lease.tag),
            )
        });
        judged.chain(stale).collect()
    }

    fn status(&self) -> pb::CaseStatus {
        self.case.view.as_ref().and_then(|view| view.outcome.as_ref()).map_or(pb::CaseStatus::Open, pb::Outcome::status)
    }

    fn events(&self) -> impl Iterator<Item = &pb::CaseEvent> {
        self.history.iter().flat_map(|entry| &entry.events)
    }

    fn count(&self, kind: &str, node: &str) -> usize {
        self.events().filter(|event| event.r#type == kind && event.node_id == node).count()
    }
}

/// A command's request id, or the tag in a job's result.
fn id_of(entry: &pb::HistoryEntry) -> String {
    let input = json_out(&entry.input);
    input.pointer("/output/tag").or(input.get("error")).and_then(Value::as_str).unwrap_or(&entry.request_id).to_owned()
}

impl Run {
    /// A read that is refused or never answered fails the run.
    async fn read<Reply>(
        &self,
        what: &str,
        call: impl AsyncFn(Client) -> Result<Response<Reply>, Status>,
    ) -> Option<Reply> {
        let reply = self.within(Rule::Progress, what, self.insist(Door::Any, call)).await?;
        reply.map_err(|refusal| self.ledger.borrow_mut().broke(Rule::Progress, format!("{what}: {refusal:?}"))).ok()
    }

    async fn list(&self, status: pb::CaseStatus) -> Vec<pb::CaseSummary> {
        let filter = Some(pb::CaseFilter { status: status.into(), ..Default::default() });
        let (mut cases, mut request) = (Vec::new(), pb::ListCasesRequest { filter, ..Default::default() });
        while let Some(page) = self.read("the cases", async |to| to.cases().list_cases(request.clone()).await).await {
            cases.extend(page.cases);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        cases
    }

    async fn case(&self, id: &str) -> Option<pb::GetCaseResponse> {
        let request = pb::GetCaseRequest { case_id: id.into(), ..Default::default() };
        self.read(id, async |to| to.cases().get_case(request.clone()).await).await
    }

    async fn verify(&self, id: &str) -> Option<()> {
        let verified =
            self.read(id, async |to| to.cases().verify_case(pb::VerifyCaseRequest { case_id: id.into() }).await);
        let differences = verified.await?.differences;
        if !differences.is_empty() {
            self.ledger.borrow_mut().broke(Rule::VerifyClean, format!("{id}: {}", differences.join("; ")));
        }
        Some(())
    }

    async fn stored(&self, id: &str) -> Option<Stored> {
        self.verify(id).await?;
        // No case here comes near a page's worth of revisions.
        let request = pb::ListHistoryRequest { case_id: id.into(), page_size: 1000, ..Default::default() };
        let history = self.read(id, async |to| to.cases().list_history(request.clone()).await).await?.entries;
        Some(Stored { case: self.case(id).await?, history })
    }
}
