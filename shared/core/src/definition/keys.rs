//! Which nodes write and which assignments read each top-level key of the case data.

use std::collections::{HashMap, HashSet};

use casework_expr::Read;

use super::{Node, NodeConfig, NodeIndex, TaskConfig};

#[derive(Debug, Default)]
pub(super) struct Keys {
    pub answered: HashSet<String>,
    pub assigning: HashSet<String>,
    /// Whether some assignment reads a key that is only known at run time.
    pub any_assigns: bool,
    /// The node and the place in its form of each declaration.
    pub declared: HashMap<String, Vec<(NodeIndex, usize)>>,
    /// Whether some task has an `exclude`.
    pub four_eyes: bool,
}

impl Keys {
    pub fn of(nodes: &[Node]) -> Self {
        let mut keys = Self::default();
        for (at, node) in nodes.iter().enumerate() {
            if let (Some(form), None) = (node.config.form(), node.config.for_each()) {
                for (place, field) in form.fields.iter().enumerate() {
                    keys.declared.entry(field.context_key.clone()).or_default().push((at, place));
                }
            }
            if let NodeConfig::Task(task) = &node.config {
                keys.four_eyes |= task.exclude.is_some();
                keys.answered.extend(node.config.written_keys().into_iter().map(str::to_owned));
                for read in assignment_reads(task).into_iter().filter(|read| read.variable == "context") {
                    keys.any_assigns |= read.path.is_empty();
                    keys.assigning.extend(read.path.into_iter().next());
                }
            }
        }
        keys
    }
}

impl NodeConfig {
    /// The top-level keys of the case data that the node says it writes.
    pub fn written_keys(&self) -> Vec<&str> {
        match (self, self.for_each()) {
            (_, Some(each)) => vec![&each.into],
            (Self::Receive(event), _) => event.mappings.iter().flatten().map(|it| it.context_key.as_str()).collect(),
            _ => self.form().into_iter().flat_map(|form| &form.fields).map(|it| it.context_key.as_str()).collect(),
        }
    }
}

fn assignment_reads(task: &TaskConfig) -> Vec<Read> {
    let expressions = [&task.assignee, &task.candidate_groups, &task.exclude];
    let mut reads: Vec<Read> = expressions.into_iter().flatten().flat_map(|expr| expr.reads()).collect();
    // Whoever can write the list decides what `item` is.
    if reads.iter().any(|read| read.variable == "item") {
        reads.extend(task.for_each.iter().flat_map(|each| each.items.reads()));
    }
    reads
}
