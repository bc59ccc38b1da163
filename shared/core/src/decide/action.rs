//! Action nodes: attempts, results, retries and fallbacks.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{Run, Step};
use crate::case::{Attempts, Event, IncidentCode, Owed, Serial, Stage, Status, shifted};
use crate::definition::{ActionConfig, NodeConfig, RetryPolicy};
use crate::digest;
use crate::json::Object;
use crate::refusal::{Reason, Refusal, summary};
use crate::view::resolve_inputs;

/// An attempt that a worker holds or could hold.
struct Attempt<'a> {
    owed: Arc<Owed>,
    action: &'a ActionConfig,
    attempts: Attempts,
}

impl<'a> Run<'a> {
    /// Begins the next attempt, with inputs from the case data as it is now.
    pub(super) fn attempt(&mut self, owed: &Owed, attempts: Attempts) -> Step {
        let NodeConfig::Action(action) = &self.node(&owed.node)?.config else { return Err(lease_lost()) };
        let (inputs, failures) = resolve_inputs(&action.inputs, &self.scope(owed.item.as_ref()));
        if let Some(failure) = failures.into_iter().next() {
            let stage = Stage::Open { attempts_begun: attempts.begun };
            self.raise(owed, IncidentCode::InputResolution, failure.to_string(), stage);
            return Ok(());
        }
        self.admit_inputs(&inputs)?;
        let attempts = Attempts { begun: attempts.begun + 1, ..attempts };
        let job = Status::Job { action_type: action.action_type.as_str().into(), attempts, inputs: Arc::new(inputs) };
        self.emit(Event::JobOpened(owed.with(job)));
        Ok(())
    }

    pub(super) fn complete_job(&mut self, job: Serial, attempt: u32, output: &Object) -> Step {
        let attempt = self.open_attempt(job, attempt)?;
        let (owed, form) = (&attempt.owed, &attempt.action.outputs);
        let mut errors = form.check_result(output);
        // An item's outputs go under its own key, where they can overwrite nothing else.
        let (output, ignored) = match owed.item {
            Some(_) => (output.clone(), None),
            None => self.without_protected(output, Some(form)),
        };
        if owed.item.is_none() {
            errors.extend(self.definition.schema_errors(&output, Some(form)));
        }
        if !errors.is_empty() {
            return self.fail_attempt(&attempt, IncidentCode::OutputValidation, summary(&errors), true);
        }
        self.close(owed, Event::JobCompleted(owed.subject()))?;
        ignored.into_iter().for_each(|event| self.emit(event));
        self.store_outputs(owed, output)
    }

    pub(super) fn fail_job(&mut self, job: Serial, attempt: u32, error: &str, retry: bool) -> Step {
        self.fail_attempt(&self.open_attempt(job, attempt)?, IncidentCode::JobFailed, error.to_owned(), retry)
    }

    pub(super) fn time_out_job(&mut self, job: Serial, attempt: u32) -> Step {
        let attempt = self.open_attempt(job, attempt)?;
        let timeout = attempt.action.timeout.ok_or_else(lease_lost)?;
        self.fail_attempt(&attempt, IncidentCode::JobTimedOut, format!("no result came within {timeout:#}"), true)
    }

    pub(super) fn abandon_job(&mut self, job: Serial, attempt: u32, leases: u32) -> Step {
        let error = format!("{leases} workers took the job, and none reported on it");
        self.fail_attempt(&self.open_attempt(job, attempt)?, IncidentCode::WorkerLost, error, false)
    }

    fn open_attempt(&self, job: Serial, attempt: u32) -> Result<Attempt<'a>, Refusal> {
        let owed = self.state.owed(job).cloned().ok_or_else(lease_lost)?;
        match (&owed.status, &self.node(&owed.node)?.config) {
            (&Status::Job { attempts, .. }, NodeConfig::Action(action)) if attempts.begun == attempt => {
                Ok(Attempt { owed, action, attempts })
            }
            _ => Err(lease_lost()),
        }
    }

    fn fail_attempt(&mut self, attempt: &Attempt<'_>, code: IncidentCode, error: String, retry: bool) -> Step {
        let Attempt { owed, action, attempts } = attempt;
        let attempts = Attempts { failed: attempts.failed + 1, ..*attempts };
        self.emit(Event::JobFailed { job: owed.subject(), code, error: error.clone() });
        let policy = action.retry.as_ref().filter(|policy| attempts.failed < policy.max_attempts);
        match (policy, &action.fallback) {
            (Some(policy), _) if retry => {
                let pause = pause(policy, attempts.failed, || {
                    digest::number(&(self.occasion.case, &owed.obligation, attempts))
                });
                if pause.is_zero() {
                    return self.attempt(owed, attempts);
                }
                self.emit(Event::RetryScheduled(owed.with(Status::Retry {
                    attempts,
                    at: shifted(self.now(), pause),
                    error,
                })));
            }
            (_, Some(fallback)) if retry => {
                self.move_on_if_idle(&owed.branch);
                self.store_outputs(owed, fallback.clone())?;
            }
            _ => self.raise(owed, code, error, Stage::Open { attempts_begun: attempts.begun }),
        }
        Ok(())
    }
}

/// The pause after this many failures, in whole milliseconds. Jitter is drawn from a hash, so that replay agrees.
fn pause(policy: &RetryPolicy, failed: u32, hash: impl FnOnce() -> u64) -> SignedDuration {
    // Multiplying step by step gives the same bits on every platform, which `powi` does not promise.
    let (mut growth, mut base, mut exponent) = (1.0, policy.multiplier, failed - 1);
    while exponent > 0 {
        growth *= if exponent % 2 == 1 { base } else { 1.0 };
        (base, exponent) = (base * base, exponent / 2);
    }
    let grown = policy.delay.as_nanos() as f64 * growth / 1e6;
    let millis = (grown as i64).min(i64::try_from(policy.max_delay.as_millis()).unwrap_or(i64::MAX));
    SignedDuration::from_millis(if policy.jitter { (hash() % (millis as u64 + 1)) as i64 } else { millis })
}

/// The refusal of a result whose attempt is over, or whose job another worker holds.
pub fn lease_lost() -> Refusal {
    Refusal::state(Reason::LeaseLost, "the lease is lost: the job has ended or gone to another worker; drop it")
}
