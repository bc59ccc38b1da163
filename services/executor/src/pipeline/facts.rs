//! The write path for facts. All that wait for one case are decided in order and folded into one write of its state,
//! each with a revision of its own.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use casework_core::case::{CaseRef, Event, Fact, IncidentCode, Input, Serial, Status};
use casework_core::decide::lease_lost;
use casework_core::refusal::Refusal;
use casework_service::trace::{Span, SpanKind};
use casework_service::{Failure, metrics};
use tokio::sync::oneshot;

use super::draft::{Author, Draft, Ready};
use super::{after_lost_race, result_label, step};
use crate::auth::{Actor, Role};
use crate::case::Case;
use crate::engine::Engine;
use crate::store::{Committed, Entry};

const MAX_FOLDED: usize = 256;

/// Something that has happened to a case.
pub struct Report {
    pub case: CaseRef,
    pub fact: Fact,
    pub source: Source,
    pub span: Span,
}

pub enum Source {
    /// A timer or a stored event.
    Executor,
    /// The job's row must still hold this lease. There is no worker where the executor gives up on the job.
    Lease { number: i64, worker: Option<Arc<Actor>> },
}

/// A fact that is on disk.
#[derive(Debug, Clone)]
pub struct Applied {
    pub revision: u32,
    /// Why a job's output could not be used, if it could not.
    pub rejection: Option<String>,
}

pub struct Waiting {
    report: Report,
    reply: oneshot::Sender<Result<Applied, Failure>>,
}

/// What one try made of a set of facts.
enum Folded {
    /// One verdict for each.
    Done(Vec<Result<Applied, Failure>>),
    Again,
    /// The facts at these places came under leases that are no longer held.
    Fenced(BTreeSet<usize>),
    Unsound(String),
}

impl Engine {
    /// Queues the fact before it returns, so that facts which are applied one after the other can share a write.
    pub fn apply(self: &Arc<Self>, report: Report) -> impl Future<Output = Result<Applied, Failure>> + use<> {
        let (kind, began, (reply, verdict)) = ((&report.fact).into(), Instant::now(), oneshot::channel());
        report.span.set("casework.case.id", || report.case.id.clone());
        report.span.set("casework.fact", || kind);
        let queued = self.lanes.enter(&report.case).map(|place| {
            let engine = self.clone();
            place.leave(Waiting { report, reply });
            self.tasks.spawn(async move {
                let turn = place.turn().await;
                let facts = turn.take_facts(MAX_FOLDED);
                if !facts.is_empty() {
                    Box::pin(engine.fold(facts)).await;
                }
            });
        });
        async move {
            let cut_off = |_| Err(Failure::OutcomeUnknown("the write was cut off".into()));
            let verdict = async {
                queued?;
                verdict.await.unwrap_or_else(cut_off)
            }
            .await;
            metrics::input(kind, result_label(&verdict), began.elapsed());
            verdict
        }
    }

    async fn fold(&self, facts: Vec<Waiting>) {
        let (mut groups, mut tries) = (vec![facts], 0);
        let reply = |fact: Waiting, verdict| drop(fact.reply.send(verdict));
        while let Some(mut facts) = groups.pop() {
            let folded = match self.try_fold(&facts).await {
                Ok(Folded::Again) => after_lost_race(&mut tries).await.map(|()| Folded::Again),
                other => other,
            };
            match folded {
                Ok(Folded::Done(verdicts)) => {
                    facts.drain(..).zip(verdicts).for_each(|(fact, verdict)| reply(fact, verdict))
                }
                Ok(Folded::Again) => {}
                Ok(Folded::Fenced(places)) => {
                    places.into_iter().rev().for_each(|at| reply(facts.remove(at), Err(lease_lost().into())))
                }
                Ok(Folded::Unsound(_)) if facts.len() > 1 => {
                    groups.extend(facts.drain(..).rev().map(|fact| vec![fact]))
                }
                Ok(Folded::Unsound(reason)) => match &mut facts[0].report.fact {
                    Fact::Unappliable { .. } => reply(facts.remove(0), Err(Failure::Internal(reason))),
                    fact => *fact = fact.unappliable(reason),
                },
                Err(failure) => facts.drain(..).for_each(|fact| reply(fact, Err(failure.clone()))),
            }
            groups.extend((!facts.is_empty()).then_some(facts));
        }
    }

    async fn try_fold(&self, facts: &[Waiting]) -> Result<Folded, Failure> {
        let Report { case: name, span, .. } = &facts[0].report;
        // A case from memory may be old. A commit would find that out, but a refusal would not.
        let guessed = self.loader.cases.get(name).map(|case| self.draft_of(case, facts));
        let (draft, verdicts) = match guessed.filter(|(_, verdicts)| verdicts.iter().any(Result::is_ok)) {
            Some(drafted) => drafted,
            None => {
                self.draft_of(step("load", span, |_| self.load_in_turn(name)).await?.ok_or_else(lease_lost)?, facts)
            }
        };
        let mut entries = Vec::new();
        if verdicts.iter().any(Result::is_ok) {
            let Ready { write, entries: decided, broken, .. } =
                step("project", span, |span| draft.project(self, span)).await?;
            if let Some(broken) = broken {
                return Ok(Folded::Unsound(broken.to_string()));
            }
            let _shared: Vec<_> =
                facts[1..].iter().map(|fact| fact.report.span.child("commit", SpanKind::Internal)).collect();
            match step("commit", span, |span| self.committer.commit(write, span)).await? {
                Committed::Yes => entries = decided,
                Committed::LostRace => return Ok(Folded::Again),
                Committed::Fenced(leases) => {
                    let lost = |at: &usize| {
                        verdicts[*at].is_ok() && facts[*at].report.fence().is_some_and(|fence| leases.contains(&fence))
                    };
                    return Ok(Folded::Fenced((0..facts.len()).filter(lost).collect()));
                }
            }
        }
        let mut applied = entries.iter().map(Applied::of);
        Ok(Folded::Done(
            verdicts
                .into_iter()
                .filter_map(|verdict| verdict.map(|()| applied.next()).map_err(Into::into).transpose())
                .collect(),
        ))
    }

    fn draft_of(&self, case: Arc<Case>, facts: &[Waiting]) -> (Draft, Vec<Result<(), Refusal>>) {
        let mut draft = Draft::of(case, self);
        let verdicts = facts.iter().map(|fact| fact.report.decide(&mut draft)).collect();
        (draft, verdicts)
    }
}

impl Report {
    fn fence(&self) -> Option<(Serial, i64)> {
        if let Source::Lease { number, .. } = self.source { Some((self.fact.target(), number)) } else { None }
    }

    fn decide(&self, draft: &mut Draft) -> Result<(), Refusal> {
        self.span.set("casework.workflow.id", || draft.identity.workflow.clone());
        let author = match &self.source {
            Source::Executor => Author::new(None, &self.span),
            Source::Lease { worker, .. } => {
                let job = draft.state().and_then(|state| state.owed(self.fact.target()));
                // A token for a job of another type is answered like one for no job at all.
                let is_theirs =
                    |job_type: &str| worker.as_ref().is_none_or(|worker| worker.holds(Role::Worker, job_type));
                if !job
                    .is_some_and(|job| matches!(&job.status, Status::Job { action_type, .. } if is_theirs(action_type)))
                {
                    return Err(lease_lost());
                }
                Author { fence: self.fence(), ..Author::new(worker.as_deref(), &self.span) }
            }
        };
        draft.decide(author, Input::Fact(self.fact.clone()))
    }
}

impl Applied {
    pub fn of(entry: &Entry) -> Self {
        let rejection = match (&entry.input, entry.events.first()) {
            (Input::Fact(Fact::Unappliable { reason, .. }), _) => Some(reason.clone()),
            (_, Some(Event::JobFailed { code: IncidentCode::OutputValidation, error, .. })) => Some(error.clone()),
            _ => None,
        };
        Self { revision: entry.revision, rejection }
    }
}
