//! What the operators do with operands that are already evaluated.

use std::cmp::Ordering;
use std::f64::consts;

use super::identity::{lookup, same};
use super::value::Val;
use crate::error::{Cause, Result};
use crate::limits::Budget;
use crate::number::{Arithmetic, Number, parse_integer};
use crate::syntax::{Order, Unary};

pub(crate) fn unary<'a>(operator: Unary, operand: &Val, budget: &mut Budget) -> Result<Val<'a>> {
    Ok(match operator {
        Unary::Negate => Val::Number(operand.to_number(budget)?.negated()?),
        Unary::Not => Val::Bool(!operand.to_bool()?),
        Unary::Empty => Val::Bool(operand.is_empty()),
    })
}

pub(crate) fn arithmetic<'a>(a: &Val, operator: Arithmetic, b: &Val, budget: &mut Budget) -> Result<Val<'a>> {
    if a.is_null() && b.is_null() {
        return Ok(Val::count(0));
    }
    let float = operator == Arithmetic::Divide || a.looks_like_float() || b.looks_like_float();
    a.to_number_as(float, budget)?.apply(operator, b.to_number_as(float, budget)?).map(Val::Number)
}

/// `equality_key` must follow any change to these rules.
pub(crate) fn equal<'a>(a: &Val<'a>, b: &Val<'a>, budget: &mut Budget) -> Result<bool> {
    match (a, b) {
        (Val::Null, _) | (_, Val::Null) | (Val::Text(_), Val::Text(_)) => same(a, b, budget),
        (Val::Number(_), _) | (_, Val::Number(_)) => numeric_order(a, b, budget).map(Ordering::is_eq),
        (Val::Bool(_), _) | (_, Val::Bool(_)) => Ok(a.to_bool()? == b.to_bool()?),
        (Val::Text(_), _) | (_, Val::Text(_)) => Ok(*a.to_text(budget)? == *b.to_text(budget)?),
        _ => same(a, b, budget),
    }
}

pub(crate) fn ordered<'a>(a: &Val<'a>, operator: Order, b: &Val<'a>, budget: &mut Budget) -> Result<bool> {
    if a.is_null() != b.is_null() {
        return Ok(false);
    }
    let ordering = order(a, b, budget)?;
    Ok(match operator {
        Order::Less => ordering.is_lt(),
        Order::AtMost => ordering.is_le(),
        Order::Greater => ordering.is_gt(),
        Order::AtLeast => ordering.is_ge(),
    })
}

pub(crate) fn order<'a>(a: &Val<'a>, b: &Val<'a>, budget: &mut Budget) -> Result<Ordering> {
    let unordered = || Err(Cause::Unordered(a.type_name(), b.type_name()).into());
    match (a, b) {
        _ if a.is_null() != b.is_null() => unordered(),
        (Val::Number(_), _) | (_, Val::Number(_)) => numeric_order(a, b, budget),
        (Val::Text(_), _) | (_, Val::Text(_)) => {
            Ok(a.to_text(budget)?.encode_utf16().cmp(b.to_text(budget)?.encode_utf16()))
        }
        (Val::Bool(a), Val::Bool(b)) => Ok(a.cmp(b)),
        _ if same(a, b, budget)? => Ok(Ordering::Equal),
        _ => unordered(),
    }
}

/// Unlike in arithmetic, only a real float makes the other side a float, and `''` counts as 0.
fn numeric_order(a: &Val, b: &Val, budget: &mut Budget) -> Result<Ordering> {
    let float = [a, b].iter().any(|side| matches!(side, Val::Number(Number::Float(_))));
    let mut number = |side: &Val| match side {
        Val::Text(text) if text.is_empty() => Ok(Number::Integer(0)),
        _ => side.to_number_as(float, budget),
    };
    Ok(number(a)?.order(number(b)?))
}

/// `base[key]`
pub(crate) fn access<'a>(base: &Val<'a>, key: &Val<'a>, budget: &mut Budget) -> Result<Val<'a>> {
    let refused = || Cause::Access { base: base.type_name(), key: key.type_name() };
    let found = match (base, key) {
        (_, Val::Null) => None,
        (Val::Map(entries), _) => lookup(entries, key, budget)?,
        (Val::List(items), _) => {
            let index = match key {
                Val::Number(number) => number.truncated(),
                Val::Text(_) => parse_integer(&key.to_text(budget)?).ok_or_else(refused)?,
                _ => return Err(refused().into()),
            };
            usize::try_from(index).ok().and_then(|index| items.get(index))
        }
        (Val::Math, Val::Text(name)) => Some(Val::Number(Number::Float(match &**name {
            "PI" => consts::PI,
            "E" => consts::E,
            _ => return Err(Cause::NoConstant.into()),
        }))),
        _ => return Err(refused().into()),
    };
    Ok(found.unwrap_or(Val::Null))
}
