//! Methods of streams and optionals. Each operation runs to its end before the next one starts.

use std::cmp::Ordering;

use super::Call;
use crate::error::{Cause, Result};
use crate::eval::value::{Closure, Items, Val};
use crate::eval::{Machine, identity, operators};
use crate::limits::{Budget, Limit};
use crate::number::Arithmetic;

/// The methods that call a lambda. They are on the stack once for each level of a recursion, so they are kept small.
pub(super) fn method<'a>(items: &Items<'a>, call: &Call<'a, '_>, machine: &mut Machine<'a, '_>) -> Result<Val<'a>> {
    let mut stream = Stream { items, machine };
    match (call.name, call.arguments) {
        ("filter", [test]) => stream.filter(test),
        ("map", [mapper]) => stream.map(mapper),
        ("flatMap", [mapper]) => stream.flat_map(mapper),
        ("peek", [action]) => stream.map(action).map(|_| call.receiver.clone()),
        ("forEach", [action]) => stream.map(action).map(|_| Val::Null),
        ("sorted", [] | [_]) => stream.sorted(call.arguments.first()),
        ("min", [] | [_]) => stream.extreme(Ordering::Less, call.arguments.first()),
        ("max", [] | [_]) => stream.extreme(Ordering::Greater, call.arguments.first()),
        ("reduce", [combine]) => stream.reduce(None, combine),
        ("reduce", [seed, combine]) => stream.reduce(Some(seed), combine),
        ("anyMatch" | "allMatch" | "noneMatch", [test]) => stream.matches(test, call),
        _ => plain_method(items, call, machine.budget),
    }
}

fn plain_method<'a>(items: &Items<'a>, call: &Call<'a, '_>, budget: &mut Budget) -> Result<Val<'a>> {
    let mut count = |count: &Val| count.to_index(usize::MAX, "a stream", budget);
    let range = match (call.name, call.arguments) {
        ("limit", [most]) => 0..count(most)?,
        ("skip" | "substream", [start]) => count(start)?..items.len(),
        ("substream", [start, end]) => count(start)?..count(end)?,
        ("distinct", []) => return identity::distinct(items.iter(), budget).map(Val::Stream),
        ("toList" | "toArray", []) => return Ok(Val::List(items.clone())),
        ("count", []) => return Ok(Val::count(items.len())),
        ("findFirst", []) => return Val::optional(items.get(0), budget),
        ("sum", []) => return sum(items, budget),
        ("average", []) => {
            let mean =
                operators::arithmetic(&sum(items, budget)?, Arithmetic::Divide, &Val::count(items.len()), budget)?;
            return Val::optional((items.len() > 0).then_some(mean), budget);
        }
        _ => return Err(call.unknown()),
    };
    Items::new(items.range(range), budget).map(Val::Stream)
}

fn sum<'a>(items: &Items<'a>, budget: &mut Budget) -> Result<Val<'a>> {
    budget.spend(items.len())?;
    items.iter().try_fold(Val::count(0), |total, item| operators::arithmetic(&total, Arithmetic::Add, &item, budget))
}

struct Stream<'s, 'a, 'b> {
    items: &'s Items<'a>,
    machine: &'s mut Machine<'a, 'b>,
}

impl<'a> Stream<'_, 'a, '_> {
    /// A new stream of what `emit` makes of each item and the lambda's result for it.
    fn transform(
        &mut self,
        lambda: &Val<'a>,
        emit: impl Fn(Val<'a>, Val<'a>, &mut Vec<Val<'a>>) -> Result<()>,
    ) -> Result<Val<'a>> {
        let closure = lambda.to_closure()?;
        let mut emitted = Vec::new();
        for item in self.items.iter() {
            let before = emitted.len();
            emit(item.clone(), self.machine.call(closure, vec![item])?, &mut emitted)?;
            // Paid at once, or a recursion could hold many unfinished streams that nothing has paid for.
            self.machine.budget.spend(Limit::Items.check(emitted.len())? - before)?;
        }
        Items::new(emitted, self.machine.budget).map(Val::Stream)
    }

    fn filter(&mut self, test: &Val<'a>) -> Result<Val<'a>> {
        self.transform(test, |item, keep, out| keep.to_bool().map(|keep| out.extend(keep.then_some(item))))
    }

    fn map(&mut self, mapper: &Val<'a>) -> Result<Val<'a>> {
        self.transform(mapper, |_, mapped, out| {
            out.push(mapped);
            Ok(())
        })
    }

    fn flat_map(&mut self, mapper: &Val<'a>) -> Result<Val<'a>> {
        self.transform(mapper, |_, mapped, out| {
            if !mapped.is_null() {
                out.extend(mapped.to_items()?.iter());
            }
            Ok(())
        })
    }

    fn reduce(&mut self, seed: Option<&Val<'a>>, combine: &Val<'a>) -> Result<Val<'a>> {
        let closure = combine.to_closure()?;
        let mut result = seed.cloned();
        for item in self.items.iter() {
            result = Some(match result {
                Some(so_far) => self.machine.call(closure, vec![so_far, item])?,
                None => item,
            });
        }
        match result {
            Some(result) if seed.is_some() => Ok(result),
            result => Val::optional(result, self.machine.budget),
        }
    }

    /// The standard makes the answer an optional, empty for an empty stream, which as a condition would never be true.
    /// So it is an optional only where the expression goes on to unwrap it.
    fn matches(&mut self, test: &Val<'a>, call: &Call) -> Result<Val<'a>> {
        let closure = test.to_closure()?;
        let expected = call.name == "allMatch";
        let uniform =
            identity::all(
                self.items.iter(),
                |item| Ok(self.machine.call(closure, vec![item])?.to_bool()? == expected),
            )?;
        let answer = Val::Bool(uniform != (call.name == "anyMatch"));
        if call.chained {
            Val::optional((self.items.len() > 0).then_some(answer), self.machine.budget)
        } else {
            Ok(answer)
        }
    }

    fn order(&mut self, a: &Val<'a>, b: &Val<'a>, comparator: Option<&Closure<'a>>) -> Result<Ordering> {
        self.machine.budget.spend(1)?;
        let Some(comparator) = comparator else { return operators::order(a, b, self.machine.budget) };
        let sign = self.machine.call(comparator, vec![a.clone(), b.clone()])?.to_number(self.machine.budget)?;
        Ok(sign.as_float().partial_cmp(&0.0).unwrap_or(Ordering::Equal))
    }

    fn extreme(&mut self, side: Ordering, comparator: Option<&Val<'a>>) -> Result<Val<'a>> {
        let comparator = comparator.map(Val::to_closure).transpose()?;
        let mut best = None;
        for item in self.items.iter() {
            match &best {
                Some(best) if self.order(&item, best, comparator)? != side => {}
                _ => best = Some(item),
            }
        }
        Val::optional(best, self.machine.budget)
    }

    /// A stable merge sort. The standard library's can't stop at an error, and may panic on an inconsistent order.
    fn sorted(&mut self, comparator: Option<&Val<'a>>) -> Result<Val<'a>> {
        let comparator = comparator.map(Val::to_closure).transpose()?;
        self.machine.budget.spend(Limit::Items.check(self.items.len())?)?;
        let mut items: Vec<Val> = self.items.iter().collect();
        let mut width = 1;
        while width < items.len() {
            let mut merged = Vec::with_capacity(items.len());
            for pair in items.chunks(2 * width) {
                let (mut left, mut right) = pair.split_at(width.min(pair.len()));
                while let (Some(a), Some(b)) = (left.first(), right.first()) {
                    let next = if self.order(a, b, comparator)?.is_le() { &mut left } else { &mut right };
                    merged.extend(next.split_off_first().cloned());
                }
                merged.extend(left.iter().chain(right).cloned());
            }
            items = merged;
            width *= 2;
        }
        Items::new(items, self.machine.budget).map(Val::Stream)
    }
}

pub(super) fn optional_method<'a>(
    value: Option<Val<'a>>,
    call: &Call<'a, '_>,
    machine: &mut Machine<'a, '_>,
) -> Result<Val<'a>> {
    match (call.name, call.arguments, value) {
        ("isPresent", [], value) => Ok(Val::Bool(value.is_some())),
        ("isEmpty", [], value) => Ok(Val::Bool(value.is_none())),
        ("get", [], value) => value.ok_or_else(|| Cause::EmptyOptional.into()),
        ("orElse" | "orElseGet", [_], Some(value)) => Ok(value),
        ("orElse", [fallback], None) => Ok(fallback.clone()),
        ("orElseGet", [supplier], None) => machine.call(supplier.to_closure()?, Vec::new()),
        ("map" | "ifPresent", [lambda], value) => {
            let closure = lambda.to_closure()?;
            let mapped = value.map(|value| machine.call(closure, vec![value])).transpose()?;
            if call.name == "map" { Val::optional(mapped, machine.budget) } else { Ok(Val::Null) }
        }
        _ => Err(call.unknown()),
    }
}
