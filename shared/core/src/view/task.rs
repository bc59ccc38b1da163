//! What an open task shows.

use casework_expr::{EvalError, Scope};
use serde_json::Value;

use super::{Assignment, Interaction, InteractionKind};
use crate::case::{CaseRef, CaseState, Owed, Status, TaskStatus};
use crate::definition::{InputBinding, InputSource, Node, NodeConfig, TaskConfig, WorkflowDefinition};
use crate::digest;
use crate::json::Object;

/// An open task, beside the part of the definition that describes it.
#[derive(Debug, Clone, Copy)]
pub struct OpenTask<'definition, 'state> {
    pub node: &'definition Node,
    pub config: &'definition TaskConfig,
    pub owed: &'state Owed,
    pub status: &'state TaskStatus,
}

#[derive(Debug, thiserror::Error)]
#[error("the input '{name}': {error}")]
pub(crate) struct InputFailure {
    pub name: String,
    pub error: EvalError,
}

impl WorkflowDefinition {
    /// The obligation as a task, if that is what it is.
    pub fn open_task<'state>(&self, owed: &'state Owed) -> Option<OpenTask<'_, 'state>> {
        let Status::Task(status) = &owed.status else { return None };
        let node = self.node(&owed.node)?;
        let NodeConfig::Task(config) = &node.config else { return None };
        Some(OpenTask { node, config, owed, status })
    }
}

impl OpenTask<'_, '_> {
    pub fn assignment(&self, state: &CaseState) -> Assignment {
        Assignment::of(self.config, self.status, &state.scope(self.owed.item.as_ref()))
    }

    /// The question as it stands now. A sibling branch or a patch can change it while it is open.
    pub fn interaction(&self, case: &CaseRef, state: &CaseState) -> Interaction {
        self.render(case, state).0
    }

    pub(super) fn render(&self, case: &CaseRef, state: &CaseState) -> (Interaction, Vec<InputFailure>) {
        let Self { node, config, owed, status } = self;
        let scope = state.scope(owed.item.as_ref());
        let title = config.title.as_ref().and_then(|title| title.text(&scope).ok().flatten());
        let title = title.unwrap_or_else(|| node.name.clone());
        let body = config.body.as_ref().map(|body| body.render(&scope));
        let body = body.or_else(|| config.description.clone()).unwrap_or_default();
        let (inputs, failures) = resolve_inputs(&config.inputs, &scope);
        let which = (case, state.started_at.as_microsecond(), owed.serial, &status.reassigned);
        let etag = digest::hex(&(which, &title, &body, &inputs, config.outputs.fingerprint()));
        let (obligation, node, form) = (owed.obligation.clone(), owed.node.clone(), config.outputs.schema());
        (Interaction { kind: InteractionKind::Task, obligation, node, title, body, inputs, form, etag }, failures)
    }
}

/// Evaluates inputs in written order. One that fails is null, and is listed beside them.
pub(crate) fn resolve_inputs(bindings: &[InputBinding], scope: &Scope<'_>) -> (Object, Vec<InputFailure>) {
    let mut failures = Vec::new();
    let resolve = |InputBinding { name, source }: &InputBinding| {
        let value = match source {
            InputSource::Literal(value) => value.clone(),
            InputSource::Expression(expression) => expression.value(scope).unwrap_or_else(|error| {
                failures.push(InputFailure { name: name.clone(), error });
                Value::Null
            }),
        };
        (name.clone(), value)
    };
    (bindings.iter().map(resolve).collect(), failures)
}
