//! Numbers: exact integers and floats, their arithmetic, their order and their text.

use std::cmp::Ordering;
use std::fmt;
use std::ops::RangeInclusive;

use crate::error::{Cause, Result};

const INTEGERS: RangeInclusive<i128> = i64::MIN as i128..=u64::MAX as i128;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Number {
    /// Always within `INTEGERS`.
    Integer(i128),
    Float(f64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Number {
    pub(crate) fn integer(value: i128) -> Result<Self> {
        if INTEGERS.contains(&value) { Ok(Self::Integer(value)) } else { Err(Cause::Overflow.into()) }
    }

    pub(crate) fn as_float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Toward zero, saturating; NaN gives 0.
    pub(crate) fn truncated(self) -> i128 {
        match self {
            Self::Integer(value) => value,
            Self::Float(value) => value as i128,
        }
    }

    /// The integer that a whole float stands for exactly, or else the number itself.
    pub(crate) fn simplified(self) -> Self {
        Self::integer(self.truncated()).ok().filter(|whole| whole.order(self).is_eq()).unwrap_or(self)
    }

    pub(crate) fn negated(self) -> Result<Self> {
        match self {
            Self::Integer(value) => Self::integer(-value),
            Self::Float(value) => Ok(Self::Float(-value)),
        }
    }

    pub(crate) fn apply(self, operator: Arithmetic, other: Self) -> Result<Self> {
        let exact = match (self, operator, other) {
            (Self::Integer(_), Arithmetic::Remainder, Self::Integer(0)) => return Err(Cause::DivisionByZero.into()),
            (Self::Integer(a), Arithmetic::Remainder, Self::Integer(b)) => a % b,
            (Self::Integer(a), Arithmetic::Add, Self::Integer(b)) => a + b,
            (Self::Integer(a), Arithmetic::Subtract, Self::Integer(b)) => a - b,
            (Self::Integer(a), Arithmetic::Multiply, Self::Integer(b)) => a.saturating_mul(b),
            _ => {
                let (a, b) = (self.as_float(), other.as_float());
                return Ok(Self::Float(match operator {
                    Arithmetic::Add => a + b,
                    Arithmetic::Subtract => a - b,
                    Arithmetic::Multiply => a * b,
                    Arithmetic::Divide => a / b,
                    Arithmetic::Remainder => a % b,
                }));
            }
        };
        Self::integer(exact)
    }

    /// Floats are ordered as in Java: `-0.0` is below `0.0`, and NaN, whatever its sign, is above everything.
    pub(crate) fn order(self, other: Self) -> Ordering {
        if let (Self::Integer(a), Self::Integer(b)) = (self, other) {
            return a.cmp(&b);
        }
        let (a, b) = (self.as_float(), other.as_float());
        if a.is_nan() || b.is_nan() { a.is_nan().cmp(&b.is_nan()) } else { a.total_cmp(&b) }
    }

    /// None for NaN and the infinities.
    pub(crate) fn to_json(self) -> Option<serde_json::Number> {
        match self {
            Self::Integer(value) => serde_json::Number::from_i128(value),
            Self::Float(value) => serde_json::Number::from_f64(value),
        }
    }
}

impl From<&serde_json::Number> for Number {
    fn from(number: &serde_json::Number) -> Self {
        let integer = number.as_i128().filter(|value| INTEGERS.contains(value));
        integer.map_or_else(|| Self::Float(number.as_f64().unwrap_or(f64::NAN)), Self::Integer)
    }
}

/// Java's `toString`.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(value) => write!(out, "{value}"),
            Self::Float(value) if value.is_nan() => out.write_str("NaN"),
            Self::Float(value) if value.is_infinite() => {
                out.write_str(if value < 0.0 { "-Infinity" } else { "Infinity" })
            }
            Self::Float(value) if value == 0.0 || (1e-3..1e7).contains(&value.abs()) => {
                if value.fract() == 0.0 {
                    write!(out, "{value:.1}")
                } else {
                    write!(out, "{value}")
                }
            }
            Self::Float(value) => {
                let shortest = format!("{value:E}");
                if shortest.contains('.') { out.write_str(&shortest) } else { write!(out, "{value:.1E}") }
            }
        }
    }
}

/// An optional sign and digits. Too many digits saturate, which [`Number::integer`] then refuses.
pub(crate) fn parse_integer(text: &str) -> Option<i128> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let saturated = if text.starts_with('-') { i128::MIN } else { i128::MAX };
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().unwrap_or(saturated))
}

/// Decimal or exponent notation between optional spaces; not `inf` or `NaN`, which Rust would read.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let text = text.trim_matches(|c| c <= ' ');
    text.parse().ok().filter(|_| text.ends_with(|c: char| c.is_ascii_digit() || c == '.'))
}
