//! The checks that a definition itself makes of a command: the etag, the form and the author's rules.

use casework_expr::Scope;
use serde_json::Value;

use crate::case::{
    CaseRef, CaseState, Command, Incident, Owed, Reassignment, Resolution, Response, Serial, Stage, TaskStatus,
};
use crate::decide::closed;
use crate::definition::{Declaration, Form, NodeConfig, Rule, WorkflowDefinition};
use crate::json::Object;
use crate::refusal::{FieldError, Reason, Refusal};
use crate::view::{OpenTask, is_name};

impl WorkflowDefinition {
    /// Refuses a command whose values are wrong, naming every bad field at once, or whose task has changed.
    pub fn check(&self, case: &CaseRef, state: Option<&CaseState>, command: &Command) -> Result<(), Refusal> {
        let unstarted = CaseState::default();
        let state = state.unwrap_or(&unstarted);
        let errors = match command {
            Command::Start { data } => self.check_start(data),
            Command::Answer { task, etag, values } => {
                let task = self.task_of(state, *task)?;
                if !etag.is_empty() && task.interaction(case, state).etag != *etag {
                    return Err(Refusal::state(
                        Reason::Changed,
                        "the task has changed since it was read; read it again",
                    ));
                }
                let missing = etag
                    .is_empty()
                    .then(|| FieldError::new(["etag"], "missing", "Send the etag of the task as you read it"));
                missing.into_iter().chain(self.check_outputs(state, task.owed, values)).collect()
            }
            Command::Patch { data } => self.check_patch(data),
            Command::Assign { task, to } => check_assignment(self.task_of(state, *task)?, state, to),
            Command::Resolve { incident, resolution: Resolution::Supply(outputs) } => {
                match state.incident(incident).ok_or_else(|| closed("incident"))? {
                    (owed, incident) if incident.stage.takes_outputs() => self.check_outputs(state, owed, outputs),
                    (owed, Incident { stage: Stage::Route, .. }) => {
                        let form = self.node(&owed.node).and_then(|node| node.config.form());
                        self.check_patch(&form.map_or_else(|| outputs.clone(), |form| form.rename(outputs.clone())))
                    }
                    _ => self.check_patch(outputs),
                }
            }
            Command::Propose { .. } | Command::RespondToProposal { response: Response::Accept { .. }, .. } => {
                return self.check(case, Some(state), &state.wrapped_by(command).ok_or_else(|| closed("proposal"))?);
            }
            _ => Vec::new(),
        };
        Refusal::unless_empty(errors)
    }

    /// What the schemas of other nodes' declarations have against values that land on their keys.
    pub(crate) fn schema_errors(&self, data: &Object, declared: Option<&Form>) -> Vec<FieldError> {
        let strays = data.iter().filter(|(key, _)| declared.is_none_or(|form| form.field(key).is_none()));
        strays.flat_map(|(key, value)| self.check_key(key, value, |field| field.schema.is_some())).collect()
    }

    /// What is wrong with a value for a key of the case data. Where several nodes declare the key, it is enough that
    /// one of them takes the value.
    pub(crate) fn check_key(
        &self,
        key: &str,
        value: &Value,
        applies: impl Fn(&Declaration) -> bool,
    ) -> Vec<FieldError> {
        let declarations = self.declarations_of(key).filter(|(form, at)| applies(&form.fields[*at]));
        let verdicts = declarations.map(|(form, at)| form.check_field(at, Some(value)));
        let mut errors = verdicts.min_by_key(Vec::len).unwrap_or_default();
        errors.iter_mut().flat_map(|error| error.loc.first_mut()).for_each(|name| key.clone_into(name));
        errors
    }

    fn check_start(&self, data: &Object) -> Vec<FieldError> {
        let NodeConfig::Start(start) = &self.nodes[self.start].config else { return Vec::new() };
        let (mut errors, nobody) = (start.inputs.check(data), Object::new());
        errors.extend(self.schema_errors(data, Some(&start.inputs)));
        if !start.rules.is_empty() {
            let values = start.inputs.with_defaults(data.clone());
            let scope = Scope::new().with_object("context", &values).with_object("completedBy", &nobody);
            add_broken_rules(&mut errors, &start.rules, &scope.with_object("values", &values));
        }
        errors
    }

    fn check_outputs(&self, state: &CaseState, owed: &Owed, values: &Object) -> Vec<FieldError> {
        match self.node(&owed.node).map(|node| &node.config) {
            Some(NodeConfig::Task(task)) => {
                let mut errors = task.outputs.check(values);
                if !task.rules.is_empty() {
                    let values = task.outputs.with_defaults(values.clone());
                    let scope = state.scope(owed.item.as_ref()).with_object("values", &values);
                    add_broken_rules(&mut errors, &task.rules, &scope);
                }
                errors
            }
            Some(NodeConfig::Action(action)) => action.outputs.check_result(values),
            _ => self.check_patch(values),
        }
    }

    fn check_patch(&self, data: &Object) -> Vec<FieldError> {
        data.iter().flat_map(|(key, value)| self.check_key(key, value, |_| true)).collect()
    }

    fn task_of<'state>(&self, state: &'state CaseState, task: Serial) -> Result<OpenTask<'_, 'state>, Refusal> {
        state.owed(task).and_then(|owed| self.open_task(owed)).ok_or_else(|| closed("task"))
    }
}

fn check_assignment(task: OpenTask<'_, '_>, state: &CaseState, to: &Reassignment) -> Vec<FieldError> {
    // The task's own assignment may be failing, which is often why it is reassigned, and would then name nobody.
    let status = TaskStatus { reassigned: Some(to.clone()), ..TaskStatus::default() };
    let (task, mut errors) = (OpenTask { status: &status, ..task }, Vec::new());
    match &to.assignee {
        None if to.groups.is_empty() => {
            errors.push(FieldError::new(["assignee"], "missing", "Name an assignee or a group"))
        }
        Some(assignee) if !is_name(assignee) => errors.push(FieldError::new(["assignee"], "invalid", "Not a subject")),
        Some(assignee) if task.assignment(state).excluded.contains(assignee) => {
            errors.push(FieldError::new(["assignee"], "excluded", "The task's exclude rule bars this subject"));
        }
        _ => {}
    }
    if to.groups.len() > 100 || !to.groups.iter().all(|group| is_name(group)) {
        errors.push(FieldError::new(["groups"], "invalid", "Give at most 100 groups, each of printable text"));
    }
    errors
}

/// Adds an error for each rule that doesn't hold. A rule about a field that the form has already refused is left out,
/// since its message would only repeat that or mislead.
fn add_broken_rules(errors: &mut Vec<FieldError>, rules: &[Rule], scope: &Scope<'_>) {
    let refused: Vec<String> = errors.iter().filter_map(|error| error.loc.first().cloned()).collect();
    let involves_refused = |rule: &Rule| {
        let read = rule.assert.reads().into_iter().filter(|read| read.variable == "values");
        let mut involved = read.filter_map(|read| read.path.into_iter().next()).chain(rule.field.clone());
        involved.any(|field| refused.contains(&field))
    };
    for rule in rules.iter().filter(|rule| refused.is_empty() || !involves_refused(rule)) {
        match rule.assert.holds(scope) {
            Ok(true) => {}
            Ok(false) => errors.push(FieldError::new(&rule.field, "rule", &rule.message)),
            Err(error) => {
                errors.push(FieldError::new(&rule.field, "rule_failed", format!("{} ({error})", rule.message)))
            }
        }
    }
}
