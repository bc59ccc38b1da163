//! Who a task is for, worked out afresh from the case data.

use casework_expr::{Expr, Scope};
use serde::Serialize;
use serde_json::Value;

use crate::case::{CaseState, Owed, TaskStatus};
use crate::definition::{NodeConfig, TaskConfig, WorkflowDefinition};

const MAX_NAMES: usize = 100;
const MAX_NAME_BYTES: usize = 256;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub assignee: Option<String>,
    pub groups: Vec<String>,
    /// The definition names nobody, so the task is for holders of the `reviewer` grant.
    pub reviewers: bool,
    /// While someone has claimed the task, it is theirs alone.
    pub claimed_by: Option<String>,
    /// Subjects who may never answer, whatever else they are.
    pub excluded: Vec<String>,
    /// Why the assignment can't be worked out. Nobody may answer until it can.
    pub failure: Option<String>,
}

/// One way of being among those who may answer a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience<'a> {
    Subject(&'a str),
    Group(&'a str),
    Reviewers,
}

impl Assignment {
    pub(crate) fn of(task: &TaskConfig, status: &TaskStatus, scope: &Scope<'_>) -> Self {
        Self::evaluate(task, status, scope).unwrap_or_else(|failure| Self { failure: Some(failure), ..Self::default() })
    }

    fn evaluate(task: &TaskConfig, status: &TaskStatus, scope: &Scope<'_>) -> Result<Self, String> {
        let excluded = task.exclude.as_ref().map(|exclude| names("exclude", exclude, scope)).transpose()?;
        // A misspelt key gives null, and reading that as "nobody" would drop the control without a sign.
        let excluded = excluded.unwrap_or(Some(Vec::new())).ok_or("exclude gives null; give [] to bar nobody")?;
        let optional = |key, expression: &Option<Expr>| match expression {
            Some(expression) => names(key, expression, scope).map(Option::unwrap_or_default),
            None => Ok(Vec::new()),
        };
        let (mut assignees, mut groups) = match &status.reassigned {
            Some(to) => (to.assignee.iter().cloned().collect(), to.groups.clone()),
            None => (optional("assignee", &task.assignee)?, optional("candidateGroups", &task.candidate_groups)?),
        };
        let reviewers = status.reassigned.is_none() && task.assignee.is_none() && task.candidate_groups.is_none();
        if assignees.len() > 1 {
            return Err("assignee must give one subject".into());
        }
        if !reviewers && assignees.is_empty() && groups.is_empty() {
            return Err("assignee and candidateGroups give nobody".into());
        }
        groups.extend(status.escalated_to.iter().flatten().cloned());
        groups.sort_unstable();
        groups.dedup();
        let assignee = assignees.pop();
        Ok(Self { assignee, groups, reviewers, claimed_by: status.claimed_by.clone(), excluded, failure: None })
    }

    /// Everyone that the task is offered to, before any claim or exclusion.
    pub fn candidates(&self) -> impl Iterator<Item = Audience<'_>> {
        let named = self.assignee.as_deref().map(Audience::Subject);
        let groups = self.groups.iter().map(|group| Audience::Group(group));
        named.into_iter().chain(groups).chain(self.reviewers.then_some(Audience::Reviewers))
    }

    /// Whether the task is offered to this person, who may hold the `reviewer` grant.
    pub fn is_candidate(&self, subject: &str, groups: &[String], reviewer: bool) -> bool {
        self.candidates().any(|audience| match audience {
            Audience::Subject(name) => name == subject,
            Audience::Group(name) => groups.iter().any(|group| group == name),
            Audience::Reviewers => reviewer,
        })
    }

    /// Whether this subject may not answer, whatever grants they hold.
    pub fn bars(&self, subject: &str) -> bool {
        self.failure.is_some() || self.excluded.iter().any(|excluded| excluded == subject)
    }
}

impl WorkflowDefinition {
    /// For an obligation at a task node, open or stopped by an incident, the subjects that `exclude` is known to bar.
    pub fn excluded_from(&self, state: &CaseState, owed: &Owed) -> Option<Vec<String>> {
        let NodeConfig::Task(task) = &self.node(&owed.node)?.config else { return None };
        let given = task.exclude.as_ref().and_then(|exclude| exclude.value(&state.scope(owed.item.as_ref())).ok());
        let given = if let Some(Value::Array(values)) = given { values } else { given.into_iter().collect() };
        Some(given.into_iter().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).collect())
    }
}

/// The subjects or groups that an expression gives, alone or in a list. `None` where it gives null.
fn names(key: &str, expression: &Expr, scope: &Scope<'_>) -> Result<Option<Vec<String>>, String> {
    let name = |value: Value| match value {
        Value::String(name) if is_name(&name) => Ok(name),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        Value::Null => Err(format!("{key} gives a list with a null in it")),
        _ => Err(format!("{key} must give names of 1 to {MAX_NAME_BYTES} bytes of printable text")),
    };
    match expression.value(scope).map_err(|error| format!("{key}: {error}"))? {
        Value::Null => Ok(None),
        Value::Array(values) if values.len() > MAX_NAMES => Err(format!("{key} gives more than {MAX_NAMES} names")),
        Value::Array(values) => values.into_iter().map(name).collect::<Result<_, _>>().map(Some),
        value => Ok(Some(vec![name(value)?])),
    }
}

/// Whether the text can be a subject or a group.
pub fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}
