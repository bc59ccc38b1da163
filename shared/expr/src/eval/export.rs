//! Values as text and as JSON. A value may share its parts many times over, so both walks pay as they go.

use serde_json::{Map, Value};

use super::value::Val;
use crate::error::{Cause, Result};
use crate::limits::{Budget, Limit};

/// What each value in a JSON result counts toward the size limit, besides its text.
const BYTES_PER_VALUE: usize = 8;

/// Java's `toString`, in which null is `null`.
pub(crate) fn append_text(value: &Val, text: &mut String, budget: &mut Budget) -> Result<()> {
    write(value, text, 0, budget)
}

fn write(value: &Val, out: &mut String, depth: usize, budget: &mut Budget) -> Result<()> {
    let depth = budget.visit(depth)?;
    let separator = |index| if index == 0 { "" } else { ", " };
    match value {
        Val::Null => budget.append(out, "null"),
        Val::Bool(value) => budget.append(out, if *value { "true" } else { "false" }),
        Val::Number(number) => budget.append(out, &number.to_string()),
        Val::Text(text) => budget.append(out, text),
        Val::List(items) | Val::Set(items) => {
            budget.append(out, "[")?;
            for (index, item) in items.iter().enumerate() {
                budget.append(out, separator(index))?;
                write(&item, out, depth, budget)?;
            }
            budget.append(out, "]")
        }
        Val::Map(entries) => {
            budget.append(out, "{")?;
            for (index, (key, value)) in entries.iter().enumerate() {
                budget.append(out, separator(index))?;
                write(&key, out, depth, budget)?;
                budget.append(out, "=")?;
                write(&value, out, depth, budget)?;
            }
            budget.append(out, "}")
        }
        Val::Stream(_) | Val::Optional(_) | Val::Lambda(_) | Val::Math => Err(value.is_not("text")),
    }
}

pub(crate) fn json(value: &Val, budget: &mut Budget) -> Result<Value> {
    Exporter { budget, bytes: 0 }.json(value, 0)
}

struct Exporter<'b> {
    budget: &'b mut Budget,
    bytes: usize,
}

impl Exporter<'_> {
    fn json(&mut self, value: &Val, depth: usize) -> Result<Value> {
        let depth = self.budget.visit(depth)?;
        self.grow(BYTES_PER_VALUE)?;
        Ok(match value {
            Val::Null => Value::Null,
            Val::Bool(value) => Value::Bool(*value),
            Val::Number(number) => {
                Value::Number(number.to_json().ok_or(Cause::Conversion { from: "NaN or infinity", to: "JSON" })?)
            }
            Val::Text(_) => Value::String(self.string(value)?),
            Val::List(items) | Val::Set(items) => {
                let mut array = Vec::new();
                for item in items.iter() {
                    array.push(self.json(&item, depth)?);
                }
                Value::Array(array)
            }
            Val::Map(entries) => {
                let mut object = Map::new();
                for (key, value) in entries.iter() {
                    object.insert(self.string(&key)?, self.json(&value, depth)?);
                }
                Value::Object(object)
            }
            Val::Stream(_) | Val::Optional(_) | Val::Lambda(_) | Val::Math => return Err(value.is_not("JSON")),
        })
    }

    fn string(&mut self, value: &Val) -> Result<String> {
        let text = value.to_text(self.budget)?;
        self.grow(text.len())?;
        Ok(text.to_string())
    }

    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes = Limit::ValueBytes.check(self.bytes + bytes)?;
        Ok(())
    }
}
