//! Methods of lists, sets and maps. None of them changes its receiver.

use super::Call;
use crate::error::{Cause, Result};
use crate::eval::identity::{all, lookup, position};
use crate::eval::value::{Entries, Items, Val};
use crate::limits::Budget;

const LIST: &str = "a list";

/// The methods that lists and sets have in common.
pub(super) fn shared_method<'a>(items: &Items<'a>, call: &Call<'a, '_>, budget: &mut Budget) -> Result<Val<'a>> {
    let mut contains = |item: &Val<'a>| Ok(position(items.iter(), item, budget)?.is_some());
    match (call.name, call.arguments) {
        ("size", []) => Ok(Val::count(items.len())),
        ("isEmpty", []) => Ok(Val::Bool(call.receiver.is_empty())),
        ("contains", [item]) => contains(item).map(Val::Bool),
        ("containsAll", [others]) => all(others.to_items()?.iter(), |item| contains(&item)).map(Val::Bool),
        ("stream", []) => Ok(Val::Stream(items.clone())),
        _ => Err(call.unknown()),
    }
}

pub(super) fn list_method<'a>(items: &Items<'a>, call: &Call<'a, '_>, budget: &mut Budget) -> Result<Val<'a>> {
    let present = |item: Option<Val<'a>>| item.ok_or_else(|| Cause::OutOfRange(LIST).into());
    match (call.name, call.arguments) {
        ("get", [index]) => present(items.get(index.to_index(items.len(), LIST, budget)?)),
        ("getFirst", []) => present(items.get(0)),
        ("getLast", []) => present(items.iter().next_back()),
        ("indexOf", [item]) => position(items.iter(), item, budget).map(Val::position),
        ("lastIndexOf", [item]) => {
            let from_end = position(items.iter().rev(), item, budget)?;
            Ok(Val::position(from_end.map(|index| items.len() - 1 - index)))
        }
        ("subList", [start, end]) => {
            let end = end.to_index(items.len(), LIST, budget)?;
            Items::new(items.range(start.to_index(end, LIST, budget)?..end), budget).map(Val::List)
        }
        ("reversed", []) => Items::new(items.iter().rev(), budget).map(Val::List),
        _ => shared_method(items, call, budget),
    }
}

pub(super) fn map_method<'a>(entries: &Entries<'a>, call: &Call<'a, '_>, budget: &mut Budget) -> Result<Val<'a>> {
    let values = || entries.iter().map(|(_, value)| value);
    let mut get = |key: &Val<'a>| lookup(entries, key, budget);
    match (call.name, call.arguments) {
        ("size", []) => Ok(Val::count(entries.len())),
        ("isEmpty", []) => Ok(Val::Bool(call.receiver.is_empty())),
        ("get", [key]) => Ok(get(key)?.unwrap_or(Val::Null)),
        ("getOrDefault", [key, default]) => Ok(get(key)?.unwrap_or_else(|| default.clone())),
        ("containsKey", [key]) => Ok(Val::Bool(get(key)?.is_some())),
        // A member of `entrySet()` is a map with these two keys.
        ("getKey", []) => get(&"key".into())?.ok_or_else(|| call.unknown()),
        ("getValue", []) => get(&"value".into())?.ok_or_else(|| call.unknown()),
        ("containsValue", [value]) => Ok(Val::Bool(position(values(), value, budget)?.is_some())),
        ("keySet", []) => Items::new(entries.iter().map(|(key, _)| key), budget).map(Val::Set),
        ("values", []) => Items::new(values(), budget).map(Val::List),
        ("entrySet", []) => {
            let pair =
                |(key, value)| Entries::new([("key".into(), key), ("value".into(), value)], budget).map(Val::Map);
            let pairs: Vec<Val> = entries.iter().map(pair).collect::<Result<_>>()?;
            Items::new(pairs, budget).map(Val::Set)
        }
        _ => Err(call.unknown()),
    }
}
