//! The bounds on parsing and evaluation. Work is counted, never timed, so every machine reaches the same verdict.

use std::sync::atomic::{AtomicUsize, Ordering};

use thiserror::Error;

use crate::error::{Cause, Result};

pub(crate) const SOURCE_BYTES: usize = 64 * 1024;
pub(crate) const NESTING: usize = 64;
pub(crate) const PARAMETERS: usize = 16;
pub(crate) const STEPS: usize = 2_000_000;
pub(crate) const CALL_DEPTH: usize = 64;
/// Operations that wait for an operand, across all calls. This and `CALL_DEPTH` bound the evaluator's stack.
pub(crate) const OPERATION_DEPTH: usize = 400;
/// Below the 128 levels that `serde_json` reads, so that a stored result can be loaded again.
pub(crate) const VALUE_DEPTH: usize = 100;
pub(crate) const VALUE_BYTES: usize = 4 * 1024 * 1024;
pub(crate) const ITEMS: usize = 250_000;

const BYTES_PER_STEP: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Error)]
pub(crate) enum Limit {
    #[error("the expression exceeds the length limit of {SOURCE_BYTES} bytes")]
    SourceBytes,
    #[error("the expression exceeds the nesting limit of {NESTING} levels")]
    Nesting,
    #[error("the lambda exceeds the limit of {PARAMETERS} parameters")]
    Parameters,
    #[error("the evaluation exceeds the step limit of {STEPS}")]
    Steps,
    #[error("the evaluation exceeds the call depth limit of {CALL_DEPTH}")]
    CallDepth,
    #[error("the evaluation exceeds the operation depth limit of {OPERATION_DEPTH}")]
    OperationDepth,
    #[error("a value exceeds the value depth limit of {VALUE_DEPTH} levels")]
    ValueDepth,
    #[error("a value exceeds the size limit of {VALUE_BYTES} bytes")]
    ValueBytes,
    #[error("a collection exceeds the size limit of {ITEMS} items")]
    Items,
}

impl Limit {
    /// Passes `amount` through if this limit allows it.
    pub(crate) fn check(self, amount: usize) -> Result<usize, Limit> {
        let most = match self {
            Self::SourceBytes => SOURCE_BYTES,
            Self::Nesting => NESTING,
            Self::Parameters => PARAMETERS,
            Self::Steps => STEPS,
            Self::CallDepth => CALL_DEPTH,
            Self::OperationDepth => OPERATION_DEPTH,
            Self::ValueDepth => VALUE_DEPTH,
            Self::ValueBytes => VALUE_BYTES,
            Self::Items => ITEMS,
        };
        if amount <= most { Ok(amount) } else { Err(self) }
    }
}

/// Steps that many evaluations draw on together, so that repeating one can't multiply its own limit without end.
#[derive(Debug)]
pub struct Allowance {
    steps: usize,
    spent: AtomicUsize,
}

impl Allowance {
    pub fn of(steps: usize) -> Self {
        Self { steps, spent: AtomicUsize::new(0) }
    }

    /// Runs an evaluation with a budget of its own, unless earlier ones have used the allowance up.
    pub(crate) fn pay_for<T>(allowance: Option<&Self>, evaluate: impl FnOnce(&mut Budget) -> Result<T>) -> Result<T> {
        let mut budget = Budget::default();
        let Some(Self { steps, spent }) = allowance else { return evaluate(&mut budget) };
        if spent.load(Ordering::Relaxed) >= *steps {
            return Err(Cause::AllowanceSpent(*steps).into());
        }
        let result = evaluate(&mut budget);
        spent.fetch_add(budget.spent(), Ordering::Relaxed);
        result
    }
}

/// The work done by one evaluation. Whatever allocates also spends, so steps bound memory as well as time.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    spent: usize,
}

impl Budget {
    pub(crate) fn spent(&self) -> usize {
        self.spent.min(STEPS)
    }

    pub(crate) fn spend(&mut self, steps: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(steps);
        Limit::Steps.check(self.spent)?;
        Ok(())
    }

    /// Pays for reading or writing text.
    pub(crate) fn scan(&mut self, bytes: usize) -> Result<()> {
        self.spend(bytes / BYTES_PER_STEP)
    }

    /// Pays for one value in a walk, `depth` collections down, and gives the depth of its members.
    pub(crate) fn visit(&mut self, depth: usize) -> Result<usize> {
        self.spend(1)?;
        Ok(Limit::ValueDepth.check(depth)? + 1)
    }

    pub(crate) fn append(&mut self, text: &mut String, more: &str) -> Result<()> {
        Limit::ValueBytes.check(text.len() + more.len())?;
        self.scan(more.len())?;
        text.push_str(more);
        Ok(())
    }
}
