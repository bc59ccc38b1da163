//! The methods that an expression may call: a fixed list, one file for each kind of receiver.

mod collection;
mod math;
mod stream;
mod text;

use crate::error::{Cause, EvalError, Result};
use crate::eval::value::Val;
use crate::eval::{Machine, identity, operators};
use crate::number::Number;

pub(crate) struct Call<'a, 'c> {
    pub receiver: &'c Val<'a>,
    pub name: &'c str,
    pub arguments: &'c [Val<'a>],
    /// Whether a key or another method is applied to the result.
    pub chained: bool,
}

impl Call<'_, '_> {
    fn unknown(&self) -> EvalError {
        let (receiver, arguments) = (self.receiver.type_name(), self.arguments.len());
        Cause::NoMethod { receiver, name: self.name.to_owned(), arguments }.into()
    }
}

pub(crate) fn call<'a>(machine: &mut Machine<'a, '_>, call: &Call<'a, '_>) -> Result<Val<'a>> {
    let budget = &mut *machine.budget;
    budget.spend(1)?;
    match (call.receiver, call.name, call.arguments) {
        (Val::Math, ..) => math::function(call, budget),
        (receiver, "toString", []) => receiver.to_text(budget).map(Val::Text),
        (receiver, "equals", [other]) => identity::same(receiver, other, budget).map(Val::Bool),
        (receiver @ (Val::Bool(_) | Val::Number(_) | Val::Text(_)), "compareTo", [other]) => {
            operators::order(receiver, other, budget).map(|order| Val::Number(Number::Integer(order as i128)))
        }
        (Val::Number(number), ..) => math::method(*number, call),
        (Val::Text(text), ..) => text::method(text, call, budget),
        (Val::List(items), ..) => collection::list_method(items, call, budget),
        (Val::Set(items), ..) => collection::shared_method(items, call, budget),
        (Val::Map(entries), ..) => collection::map_method(entries, call, budget),
        (Val::Stream(items), ..) => stream::method(items, call, machine),
        (Val::Optional(items), ..) => stream::optional_method(items.get(0), call, machine),
        (Val::Null | Val::Bool(_) | Val::Lambda(_), ..) => Err(call.unknown()),
    }
}
