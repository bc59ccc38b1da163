//! The variables that an evaluation can see.

use serde_json::{Map, Value};

use crate::eval::value::{Entries, Val};
use crate::limits::Allowance;

/// Up to six borrowed variables. Binding a name again replaces its value.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scope<'a> {
    variables: [Option<(&'static str, Binding<'a>)>; 6],
    pub(crate) allowance: Option<&'a Allowance>,
}

#[derive(Debug, Clone, Copy)]
enum Binding<'a> {
    Object(&'a Map<String, Value>),
    Value(&'a Value),
}

impl<'a> Scope<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    /// Like [`Scope::with`], for an object that is not wrapped in a `Value`.
    #[must_use]
    pub fn with_object(self, name: &'static str, object: &'a Map<String, Value>) -> Self {
        self.bind(name, Binding::Object(object))
    }

    /// # Panics
    ///
    /// On a seventh name. Names are constants of the program, so no input can cause this.
    #[must_use]
    pub fn with(self, name: &'static str, value: &'a Value) -> Self {
        self.bind(name, Binding::Value(value))
    }

    /// Charges each expression that is evaluated in this scope to the allowance.
    #[must_use]
    pub fn drawing_on(self, allowance: &'a Allowance) -> Self {
        Self { allowance: Some(allowance), ..self }
    }

    fn bind(mut self, name: &'static str, binding: Binding<'a>) -> Self {
        let slot = self.variables.iter_mut().find(|slot| slot.is_none_or(|(bound, _)| bound == name));
        *slot.expect("a scope holds at most six variables") = Some((name, binding));
        self
    }

    pub(crate) fn get(&self, name: &str) -> Option<Val<'a>> {
        let (_, binding) = self.variables.iter().flatten().find(|(bound, _)| *bound == name)?;
        Some(match *binding {
            Binding::Object(object) => Val::Map(Entries::Json(object)),
            Binding::Value(value) => value.into(),
        })
    }
}
