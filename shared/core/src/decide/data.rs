//! Writing case data: outputs, patches, and the limits on both.

use casework_expr::{Expr, Read};

use super::{Run, Step, past_limit};
use crate::case::{Event, Owed};
use crate::definition::Form;
use crate::json::{self, Object};

/// The frozen inputs of the jobs that one decision opens may be this many times the limit on case data.
const INPUTS_PER_DATA_LIMIT: usize = 8;

impl Run<'_> {
    /// Only the lists and deadlines that read a patched key follow, so a note never withdraws a task.
    pub(super) fn patch(&mut self, data: &Object) -> Step {
        let is_patched = |read: &Read| read.may_reach("context", |key| data.contains_key(key));
        let is_affected = |expression: &Expr| expression.reads().iter().any(is_patched);
        self.merge(data.clone())?;
        self.refresh_lists(|each| is_affected(&each.items) || is_affected(&each.key))?;
        self.refresh_deadlines(is_affected);
        Ok(())
    }

    pub(super) fn merge(&mut self, data: Object) -> Step {
        if !data.is_empty() {
            self.require_depth(&data, 0)?;
            self.emit(Event::DataMerged { data: data.into() });
        }
        Ok(())
    }

    /// Stores an action's or a task's outputs: in the case data, or for an item, in its node's collection.
    pub(super) fn store_outputs(&mut self, owed: &Owed, outputs: Object) -> Step {
        let config = &self.node(&owed.node)?.config;
        let data = match config.form() {
            Some(form) => form.rename(outputs),
            None => outputs,
        };
        let Some((item, for_each)) = owed.item.as_ref().zip(config.for_each()) else { return self.merge(data) };
        self.require_depth(&data, 2)?;
        self.emit(Event::ItemCollected { into: for_each.into.clone(), key: item.key.clone(), data: Some(data.into()) });
        Ok(())
    }

    /// Splits off the keys that a job or an event may not write without declaring them.
    pub(super) fn without_protected(&self, sent: &Object, declared: Option<&Form>) -> (Object, Option<Event>) {
        let protected = |key: &str| {
            let definition = self.definition;
            (definition.is_answer_key(key) || definition.is_assignment_key(key) || definition.is_guarded_key(key))
                && declared.is_none_or(|form| form.field(key).is_none())
        };
        let differs = |key: &String| sent.get(key) != self.state.context.get(key);
        let keys: Vec<String> = sent.keys().filter(|key| protected(key) && differs(key)).cloned().collect();
        let mut kept = sent.clone();
        kept.retain(|key, _| !protected(key));
        (kept, (!keys.is_empty()).then_some(Event::DataIgnored { keys }))
    }

    pub(super) fn admit_inputs(&mut self, inputs: &Object) -> Step {
        let (size, limit) = (json::size(inputs), self.occasion.limits.max_data_bytes);
        self.input_bytes += size;
        let total_limit = limit.saturating_mul(INPUTS_PER_DATA_LIMIT);
        if size > limit || self.input_bytes > total_limit {
            return Err(past_limit(format!(
                "job inputs would pass the limit of {limit} bytes each and {total_limit} in all"
            )));
        }
        self.require_depth(inputs, 0)
    }

    /// Refuses data that would nest too deep if it were written this many levels down.
    pub(super) fn require_depth(&self, data: &Object, levels_down: usize) -> Step {
        let limit = self.occasion.limits.max_depth;
        if data.values().any(|value| levels_down + 1 + json::depth(value) > limit) {
            return Err(past_limit(format!("the data would nest deeper than the limit of {limit} levels")));
        }
        Ok(())
    }
}
