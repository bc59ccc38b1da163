//! `forEach`: one obligation for each item of a list, kept in step with the list while the node is open.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Run, Step, past_limit};
use crate::case::{Branch, Event, IncidentCode, Item, ItemMark, Name, Owed, Stage, Status};
use crate::definition::ForEach;
use crate::digest;
use crate::json::Object;
use crate::refusal::Refusal;

const MAX_KEY_BYTES: usize = 200;

impl Run<'_> {
    pub(super) fn begin_items(&mut self, branch: &Name, for_each: &ForEach) -> Step {
        self.merge(Object::from_iter([(for_each.into.clone(), Object::new().into())]))?;
        self.list_items(branch)
    }

    /// Brings these open `forEach` nodes into line with the case data. One that is stopped by an incident of its own waits
    /// for an operator's retry.
    pub(super) fn refresh_lists(&mut self, which: impl Fn(&ForEach) -> bool) -> Step {
        let stopped = |owed: &Owed| owed.item.is_none() && matches!(owed.status, Status::Incident(_));
        let stopped: BTreeSet<Name> =
            self.state.owed.iter().filter(|owed| stopped(owed)).map(|owed| owed.branch.clone()).collect();
        let is_meant = |branch: &&Branch| {
            self.definition.node(&branch.node).and_then(|node| node.config.for_each()).is_some_and(&which)
        };
        let open: Vec<Name> = self.state.branches.iter().filter(is_meant).map(|branch| branch.id.clone()).collect();
        open.iter().filter(|branch| !stopped.contains(*branch)).try_for_each(|branch| self.list_items(branch))
    }

    pub(super) fn list_items(&mut self, id: &Name) -> Step {
        let Some(branch) = self.state.branch(id).cloned() else { return Ok(()) };
        let Some(for_each) = self.node(&branch.node)?.config.for_each() else { return Ok(()) };
        match self.items(for_each)? {
            Ok(items) => self.align(&branch, for_each, items)?,
            Err(message) => self.raise_on_branch(id, IncidentCode::ForEach, message, Stage::Expand),
        }
        self.move_on_if_idle(id);
        Ok(())
    }

    fn align(&mut self, branch: &Branch, for_each: &ForEach, items: Vec<Item>) -> Step {
        let listed: BTreeSet<Name> = items.iter().map(|item| item.key.clone()).collect();
        let gone = branch.items.iter().filter(|(key, mark)| mark.digest.is_some() && !listed.contains(*key));
        let mut marks: BTreeMap<Name, ItemMark> =
            gone.map(|(key, mark)| (key.clone(), ItemMark { visit: mark.visit, digest: None })).collect();
        let mut opened = Vec::new();
        for item in items {
            let (before, digest) = (branch.items.get(&item.key), Some(digest::of_data(Some(&item.value))));
            if before.is_none_or(|mark| mark.digest != digest) {
                let visit = before.map_or(0, |mark| mark.visit + 1).max(branch.visit);
                marks.insert(item.key.clone(), ItemMark { visit, digest });
                opened.push((item, visit));
            }
        }
        if marks.is_empty() {
            return Ok(());
        }
        self.withdraw(|owed| {
            owed.branch == branch.id && owed.item.as_ref().is_some_and(|item| marks.contains_key(&item.key))
        });
        for key in marks.keys() {
            if self.state.context.get(&for_each.into).is_some_and(|collected| collected.get(&**key).is_some()) {
                self.emit(Event::ItemCollected { into: for_each.into.clone(), key: key.clone(), data: None });
            }
        }
        self.emit(Event::ItemsListed { branch: branch.id.clone(), node: branch.node.clone(), items: marks });
        opened.into_iter().try_for_each(|(item, visit)| self.open_new(&branch.id, &branch.node, Some(item), visit))
    }

    /// The list's items, or what is wrong with it. A list past the limit refuses the whole input.
    fn items(&self, for_each: &ForEach) -> Result<Result<Vec<Item>, String>, Refusal> {
        let limit = self.occasion.limits.max_obligations;
        let values = match for_each.items.value(&self.scope(None)) {
            Ok(Value::Array(values)) if values.len() > limit => {
                return Err(past_limit(format!(
                    "a forEach of {} items is past the limit of {limit} obligations",
                    values.len()
                )));
            }
            Ok(Value::Array(values)) => values,
            Ok(_) => return Ok(Err("forEach.items must give a list".into())),
            Err(error) => return Ok(Err(format!("forEach.items: {error}"))),
        };
        let mut places = BTreeMap::new();
        let item = |(at, value): (usize, Value)| {
            let key = for_each.key.text(&self.scope(None).with("item", &value));
            let key = key.map_err(|error| format!("forEach.key of item {at}: {error}"))?.unwrap_or_default();
            if key.is_empty() || key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
                return Err(format!("forEach.key of item {at} must give 1 to {MAX_KEY_BYTES} bytes of printable text"));
            }
            let key = Name::from(key);
            match places.insert(key.clone(), at) {
                Some(first) => Err(format!("items {first} and {at} have the same forEach.key")),
                None => Ok(Item { key, value }),
            }
        };
        Ok(values.into_iter().enumerate().map(item).collect())
    }
}
