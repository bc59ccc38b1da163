//! Equality without conversions, as collections apply it to their members: `1` is `1.0`, but not `'1'`.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::value::{Entries, Items, Val};
use crate::error::Result;
use crate::limits::Budget;

pub(crate) fn same<'a>(a: &Val<'a>, b: &Val<'a>, budget: &mut Budget) -> Result<bool> {
    same_at(a, b, 0, budget)
}

/// Where the first item that is the same as `wanted` stands.
pub(crate) fn position<'a>(
    items: impl Iterator<Item = Val<'a>>,
    wanted: &Val<'a>,
    budget: &mut Budget,
) -> Result<Option<usize>> {
    position_at(items, wanted, 0, budget)
}

pub(crate) fn lookup<'a>(entries: &Entries<'a>, key: &Val<'a>, budget: &mut Budget) -> Result<Option<Val<'a>>> {
    lookup_at(entries, key, 0, budget)
}

fn same_at<'a>(a: &Val<'a>, b: &Val<'a>, depth: usize, budget: &mut Budget) -> Result<bool> {
    let depth = budget.visit(depth)?;
    match (a, b) {
        (Val::Null, Val::Null) => Ok(true),
        (Val::Bool(a), Val::Bool(b)) => Ok(a == b),
        (Val::Number(a), Val::Number(b)) => {
            let (a, b) = (a.simplified(), b.simplified());
            Ok(std::mem::discriminant(&a) == std::mem::discriminant(&b) && a.order(b).is_eq())
        }
        (Val::Text(a), Val::Text(b)) if a.len() == b.len() => budget.scan(a.len()).map(|()| **a == **b),
        (Val::List(a), Val::List(b)) | (Val::Optional(a), Val::Optional(b)) if a.len() == b.len() => {
            all(a.iter().zip(b.iter()), |(a, b)| same_at(&a, &b, depth, budget))
        }
        (Val::Set(a), Val::Set(b)) if a.len() == b.len() => {
            all(a.iter(), |item| Ok(position_at(b.iter(), &item, depth, budget)?.is_some()))
        }
        (Val::Map(a), Val::Map(b)) if a.len() == b.len() => all(a.iter(), |(key, value)| {
            lookup_at(b, &key, depth, budget)?.map_or(Ok(false), |other| same_at(&value, &other, depth, budget))
        }),
        _ => Ok(false),
    }
}

/// `Iterator::all` with a test that can fail.
pub(crate) fn all<T>(items: impl Iterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if !test(item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn position_at<'a>(
    items: impl Iterator<Item = Val<'a>>,
    wanted: &Val<'a>,
    depth: usize,
    budget: &mut Budget,
) -> Result<Option<usize>> {
    for (index, item) in items.enumerate() {
        if same_at(&item, wanted, depth, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn lookup_at<'a>(entries: &Entries<'a>, key: &Val<'a>, depth: usize, budget: &mut Budget) -> Result<Option<Val<'a>>> {
    match (entries, key) {
        (Entries::Json(object), Val::Text(key)) => budget.scan(key.len()).map(|()| object.get(&**key).map(Val::from)),
        (Entries::Json(_), _) => Ok(None),
        (Entries::Built(_), _) => {
            for (candidate, value) in entries.iter() {
                if same_at(&candidate, key, depth, budget)? {
                    return Ok(Some(value));
                }
            }
            Ok(None)
        }
    }
}

/// The first of each group of items that are the same.
pub(crate) fn distinct<'a>(items: impl IntoIterator<Item = Val<'a>>, budget: &mut Budget) -> Result<Items<'a>> {
    let mut seen = Seen::default();
    for item in items {
        seen.insert(item, budget)?;
    }
    Items::new(seen.items, budget)
}

/// A map in which a repeated key keeps its first place and takes its last value.
pub(crate) fn map<'a>(entries: Vec<(Val<'a>, Val<'a>)>, budget: &mut Budget) -> Result<Entries<'a>> {
    let mut keys = Seen::default();
    let mut values = BTreeMap::new();
    for (key, value) in entries {
        values.insert(keys.insert(key, budget)?, value);
    }
    Entries::new(keys.items.into_iter().zip(values.into_values()), budget)
}

/// Distinct values, found by fingerprint so that collecting them takes linear work.
#[derive(Default)]
struct Seen<'a> {
    items: Vec<Val<'a>>,
    places: BTreeMap<u64, Vec<usize>>,
}

impl<'a> Seen<'a> {
    /// The place of `item`, which is added if it is new.
    fn insert(&mut self, item: Val<'a>, budget: &mut Budget) -> Result<usize> {
        let places = self.places.entry(fingerprint(&item, 0, budget)?).or_default();
        if let Some(found) = position(places.iter().map(|place| self.items[*place].clone()), &item, budget)? {
            return Ok(places[found]);
        }
        places.push(self.items.len());
        self.items.push(item);
        Ok(self.items.len() - 1)
    }
}

/// Equal for values that are the same. The hasher has fixed keys, and no result shows a fingerprint or their order.
fn fingerprint(value: &Val, depth: usize, budget: &mut Budget) -> Result<u64> {
    let depth = budget.visit(depth)?;
    let mut unordered = 0_u64;
    let mut hasher = DefaultHasher::new();
    match value {
        Val::Bool(value) => value.hash(&mut hasher),
        Val::Number(number) => number.simplified().to_json().hash(&mut hasher),
        Val::Text(text) => budget.scan(text.len()).map(|()| text.hash(&mut hasher))?,
        Val::List(items) | Val::Optional(items) => {
            for item in items.iter() {
                hasher.write_u64(fingerprint(&item, depth, budget)?);
            }
        }
        Val::Set(items) => {
            for item in items.iter() {
                unordered = unordered.wrapping_add(fingerprint(&item, depth, budget)?);
            }
        }
        Val::Map(entries) => {
            for (key, value) in entries.iter() {
                let (key, value) = (fingerprint(&key, depth, budget)?, fingerprint(&value, depth, budget)?);
                unordered = unordered.wrapping_add(key.rotate_left(1) ^ value);
            }
        }
        Val::Null | Val::Stream(_) | Val::Lambda(_) | Val::Math => {}
    }
    hasher.write_u64(unordered);
    Ok(hasher.finish())
}
