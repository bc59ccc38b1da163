//! The functions of `Math`, and methods of numbers.

use super::Call;
use crate::error::{Cause, Result};
use crate::eval::value::Val;
use crate::limits::Budget;
use crate::number::Number::{self, Float, Integer};

pub(super) fn function<'a>(call: &Call, budget: &mut Budget) -> Result<Val<'a>> {
    let numbers: Vec<Number> = call.arguments.iter().map(|value| value.to_number(budget)).collect::<Result<_>>()?;
    Ok(Val::Number(match (call.name, numbers.as_slice()) {
        ("abs", &[Integer(a)]) => Integer(a.abs()),
        ("round", &[Integer(a)]) => Integer(a),
        // Halves go up. Adding 0.5 first would also round the float just below a half.
        ("round", &[Float(a)]) => whole(Float(if a - a.floor() >= 0.5 { a.ceil() } else { a.floor() }))?,
        ("min", &[a, b]) => min(a, b),
        ("max", &[a, b]) => max(a, b),
        ("clamp", &[a, low, high]) => min(max(a, low), high),
        ("floorDiv", &[a, b]) => Number::integer(floored(a, b)?.0)?,
        ("floorMod", &[a, b]) => Number::integer(floored(a, b)?.1)?,
        ("pow", &[a, b]) => Float(a.as_float().powf(b.as_float())),
        (name, &[a]) => Float(float_function(name).ok_or_else(|| call.unknown())?(a.as_float())),
        _ => return Err(call.unknown()),
    }))
}

fn float_function(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "abs" => f64::abs,
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "rint" => f64::round_ties_even,
        "signum" => |a| if a == 0.0 { a } else { a.signum() },
        "sqrt" => f64::sqrt,
        "exp" => f64::exp,
        "log" => f64::ln,
        "log10" => f64::log10,
        _ => return None,
    })
}

pub(super) fn method<'a>(number: Number, call: &Call) -> Result<Val<'a>> {
    match (call.name, call.arguments) {
        ("intValue" | "longValue", []) => whole(number).map(Val::Number),
        ("doubleValue", []) => Ok(Val::Number(Float(number.as_float()))),
        _ => Err(call.unknown()),
    }
}

fn whole(number: Number) -> Result<Number> {
    if number.as_float().is_nan() {
        return Err(Cause::Conversion { from: "NaN", to: "an integer" }.into());
    }
    Number::integer(number.truncated())
}

fn min(a: Number, b: Number) -> Number {
    chosen(a, b, a.order(b).is_le())
}

fn max(a: Number, b: Number) -> Number {
    chosen(a, b, a.order(b).is_ge())
}

/// One of two numbers: a float if either is one, and NaN if either is that.
fn chosen(a: Number, b: Number, first: bool) -> Number {
    let choice = if first { a } else { b };
    match (a, b) {
        (Integer(_), Integer(_)) => choice,
        _ if a.as_float().is_nan() || b.as_float().is_nan() => Float(f64::NAN),
        _ => Float(choice.as_float()),
    }
}

/// The quotient rounded down, and the remainder that goes with it.
fn floored(a: Number, b: Number) -> Result<(i128, i128)> {
    match (a, b) {
        (Integer(_), Integer(0)) => Err(Cause::DivisionByZero.into()),
        (Integer(a), Integer(b)) => {
            let quotient = (a * b.signum()).div_euclid(b.abs());
            Ok((quotient, a - quotient * b))
        }
        _ => Err(Cause::Conversion { from: "a float", to: "an integer" }.into()),
    }
}
