//! The conversions that operators and methods apply to their operands.

use super::export::append_text;
use super::value::{Closure, Items, Text, Val};
use crate::error::{Cause, EvalError, Result, TypeName};
use crate::limits::Budget;
use crate::number::{Number, parse_float, parse_integer};

impl<'a> Val<'a> {
    pub(crate) fn is_not(&self, wanted: TypeName) -> EvalError {
        Cause::Conversion { from: self.type_name(), to: wanted }.into()
    }

    pub(crate) fn to_bool(&self) -> Result<bool> {
        match self {
            Self::Null => Ok(false),
            Self::Bool(value) => Ok(*value),
            Self::Text(text) => Ok(text.eq_ignore_ascii_case("true")),
            _ => Err(self.is_not("a boolean")),
        }
    }

    /// Whether arithmetic on this value is done in floats.
    pub(crate) fn looks_like_float(&self) -> bool {
        match self {
            Self::Text(text) => text.contains(['.', 'e', 'E']),
            _ => matches!(self, Self::Number(Number::Float(_))),
        }
    }

    /// A number as it is, null as 0, and a string read as a float or as an integer.
    pub(crate) fn to_number_as(&self, float: bool, budget: &mut Budget) -> Result<Number> {
        match self {
            Self::Null => Ok(Number::Integer(0)),
            Self::Number(number) => Ok(*number),
            Self::Text(text) => {
                budget.scan(text.len())?;
                if float {
                    parse_float(text).map(Number::Float).ok_or_else(|| self.is_not("a float"))
                } else {
                    Number::integer(parse_integer(text).ok_or_else(|| self.is_not("an integer"))?)
                }
            }
            _ => Err(self.is_not("a number")),
        }
    }

    pub(crate) fn to_number(&self, budget: &mut Budget) -> Result<Number> {
        self.to_number_as(self.looks_like_float(), budget)
    }

    /// An index or a count from 0 to `most`, for a method of `receiver`.
    pub(crate) fn to_index(&self, most: usize, receiver: TypeName, budget: &mut Budget) -> Result<usize> {
        let index = usize::try_from(self.to_number_as(false, budget)?.truncated());
        index.ok().filter(|index| *index <= most).ok_or_else(|| Cause::OutOfRange(receiver).into())
    }

    /// Null is an error. The caller gets to read the text once for what this spends.
    pub(crate) fn to_text(&self, budget: &mut Budget) -> Result<Text<'a>> {
        match self {
            Self::Null => Err(self.is_not("text")),
            Self::Text(text) => budget.scan(text.len()).map(|()| text.clone()),
            _ => {
                let mut text = String::new();
                append_text(self, &mut text, budget)?;
                Ok(Text::Built(text.into()))
            }
        }
    }

    pub(crate) fn to_items(&self) -> Result<&Items<'a>> {
        match self {
            Self::List(items) | Self::Set(items) | Self::Stream(items) => Ok(items),
            _ => Err(self.is_not("a collection")),
        }
    }

    pub(crate) fn to_closure(&self) -> Result<&Closure<'a>> {
        if let Self::Lambda(closure) = self { Ok(closure) } else { Err(self.is_not("a lambda")) }
    }
}
