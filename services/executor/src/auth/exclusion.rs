//! What keeps a task's `exclude` from being got round: the keys that it rests on, and whom it bars while it is broken.

use casework_core::case::{Owed, Reassignment, TaskStatus};
use casework_core::definition::{NodeConfig, TaskConfig, WorkflowDefinition};
use casework_core::view::OpenTask;

use crate::case::Case;

/// Whether any task's `exclude` reads one of these top-level keys.
pub fn depends_on(definition: &WorkflowDefinition, keys: &[&str]) -> bool {
    keys.iter().any(|key| definition.is_assignment_key(key))
        && definition.nodes.iter().any(|node| matches!(&node.config, NodeConfig::Task(task) if reads(task, keys)))
}

/// Everyone barred from an open task whose `exclude` reads one of these keys.
pub fn barred_through(case: &Case, keys: &[&str]) -> Vec<String> {
    let tasks = case.state.owed.iter().filter_map(|owed| case.definition.open_task(owed));
    let resting_on_keys = tasks.filter(|task| reads(task.config, keys));
    resting_on_keys.filter_map(|task| case.definition.excluded_from(&case.state, task.owed)).flatten().collect()
}

/// Who may not supply the outputs of a task that an incident has stopped. `None` where the node is not a task.
///
/// While `exclude` can't be worked out, it may have meant anyone who has answered in the case, so they are all barred.
pub fn barred_from_stopped(case: &Case, owed: &Owed) -> Option<Vec<String>> {
    let node = case.definition.node(&owed.node)?;
    let NodeConfig::Task(config) = &node.config else { return None };
    let mut barred = case.definition.excluded_from(&case.state, owed)?;
    // With a stand-in for the assignee, only `exclude` can make the assignment fail.
    let to = Reassignment { assignee: Some("anyone".into()), groups: Vec::new() };
    let status = &TaskStatus { reassigned: Some(to), ..TaskStatus::default() };
    if (OpenTask { node, config, owed, status }).assignment(&case.state).failure.is_some() {
        barred.extend(case.state.completed_by.values().filter_map(|by| by.as_str().map(str::to_owned)));
    }
    Some(barred)
}

fn reads(task: &TaskConfig, keys: &[&str]) -> bool {
    let mut reads = task.exclude.as_ref().map(|exclude| exclude.reads()).unwrap_or_default();
    if reads.iter().any(|read| read.variable == "item") {
        reads.extend(task.for_each.iter().flat_map(|each| each.items.reads()));
    }
    !keys.is_empty() && reads.iter().any(|read| read.may_reach("context", |key| keys.contains(&key)))
}
