//! The one write path. A command takes all eight steps, below; a fact, in `facts`, leaves out the fourth and fifth.
//!
//! No change to a case can outrun a check, because step 8 writes only if the case is still at the revision that steps
//! 2 to 7 saw. Otherwise they are all taken again.

mod basis;
mod committer;
mod draft;
mod facts;
mod lanes;
mod steps;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use casework_core::case::{CaseRef, Command};
use casework_service::trace::{Span, SpanKind};
use casework_service::{Failure, metrics};

pub use self::basis::Guesses;
pub use self::committer::Committer;
pub use self::draft::SYSTEM;
pub use self::facts::{Applied, Report, Source};
pub use self::lanes::Lanes;
use self::steps::Attempt;
use crate::auth::Actor;
use crate::case::Case;
use crate::engine::Engine;
use crate::ids::Handle;
use crate::store::{Committed, Entry};

/// How many times a write may lose the race for its case before the caller is told to come back.
const MAX_TRIES: u32 = 24;

/// A command, with everything that came with it. Step 1, authentication, has given it its actor.
pub struct Order {
    pub actor: Arc<Actor>,
    pub case: CaseRef,
    pub command: Command,
    pub start: Option<Start>,
    /// The task's or the proposal's id by which the caller named the case.
    pub handle: Option<Handle>,
    pub options: Options,
    pub span: Span,
}

pub struct Start {
    pub workflow: Arc<str>,
    pub labels: BTreeMap<String, String>,
    /// The executor chose the case's id, so a repeat of the request comes with another.
    pub id_generated: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub request_id: String,
    pub validate_only: bool,
    /// Zero for any.
    pub expected_revision: u32,
    pub reason: String,
}

/// What came of a command. Unless it was only validated, it is on disk.
pub struct Outcome {
    /// The case after the command, or for a repeated request, as it is now.
    pub case: Arc<Case>,
    /// The case before it. `None` for a start or a repeated request.
    pub before: Option<Arc<Case>>,
    pub entry: Entry,
    pub repeated: bool,
}

impl Engine {
    pub async fn execute(self: &Arc<Self>, order: Order) -> Result<Outcome, Failure> {
        let (engine, began) = (self.clone(), Instant::now());
        let (kind, validate_only) = (order.command.kind().into(), order.options.validate_only);
        order.span.set("casework.case.id", || order.case.id.clone());
        order.span.set("casework.command", || kind);
        let outcome = self.to_the_end(Box::pin(async move { engine.write(&order).await })).await;
        let result = match &outcome {
            Ok(outcome) if outcome.repeated => "replayed",
            Ok(_) if validate_only => "validated",
            other => result_label(other),
        };
        metrics::input(kind, result, began.elapsed());
        outcome
    }

    async fn write(&self, order: &Order) -> Result<Outcome, Failure> {
        let mut attempt = Attempt::first(self, order).await?;
        loop {
            match self.take_steps(&mut attempt, order).await {
                Ok(Some(outcome)) => return Ok(outcome),
                Ok(None) => {}
                Err(Failure::Refused(_)) if !attempt.is_true_of_store().await? => {}
                Err(failure) => return Err(failure),
            }
            attempt.again().await?;
        }
    }

    /// Gives `None` if the case was no longer as it was loaded.
    async fn take_steps(&self, attempt: &mut Attempt<'_>, order: &Order) -> Result<Option<Outcome>, Failure> {
        let span = &order.span;
        // 2. Load the snapshot with its reference time.
        let mut draft = step("load", span, |_| attempt.load()).await?;
        // 3. Authorize, and then give a request that was seen before its first reply.
        attempt.authorize(&draft)?;
        if let Some(first_outcome) = attempt.find_repeat().await? {
            return Ok(attempt.is_true_of_store().await?.then_some(first_outcome));
        }
        // 4. Require that the view offers the command.
        let view = attempt.require_offered(&draft).await?;
        // 5. Run the checks.
        if !step("check", span, |span| attempt.check(&draft, view, span)).await? {
            return Ok(None);
        }
        // 6. Decide, and evolve the state.
        attempt.decide(&mut draft).await?;
        // 7. Project the new state.
        let (write, outcome) = step("project", span, |span| draft.project(self, span)).await?.for_command()?;
        // 8. Commit, if the revision is still the one that was loaded.
        let is_done = order.options.validate_only
            || step("commit", span, |span| self.committer.commit(write, span)).await? == Committed::Yes;
        Ok(is_done.then_some(outcome))
    }
}

/// Times a step, and gives it a span.
async fn step<T, Work>(name: &'static str, parent: &Span, work: impl FnOnce(Span) -> Work) -> Result<T, Failure>
where
    Work: Future<Output = Result<T, Failure>>,
{
    let (began, span) = (Instant::now(), parent.child(name, SpanKind::Internal));
    let result = work(span.clone()).await;
    metrics::step(name, began.elapsed());
    result
}

fn result_label<T>(result: &Result<T, Failure>) -> &'static str {
    match result {
        Ok(_) => "committed",
        Err(Failure::Refused(_)) => "refused",
        Err(_) => "error",
    }
}

/// Counts a lost race. From the third on it waits a little first, so that two replicas stop meeting.
async fn after_lost_race(tries: &mut u32) -> Result<(), Failure> {
    *tries += 1;
    metrics::conflicts(1);
    if *tries >= MAX_TRIES {
        return Err(Failure::OVERLOADED);
    }
    if *tries > 2 {
        tokio::time::sleep(std::time::Duration::from_millis(rand::random_range(0..u64::from(*tries)))).await;
    }
    Ok(())
}
