//! The expression language of workflow-v1. This is the interface only: nothing parses or evaluates yet.

use serde_json::{Map, Value};

#[derive(Debug, Clone)]
pub struct Expr(std::sync::Arc<str>);
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Read {
    pub variable: String,
    pub path: Vec<String>,
    pub offset: usize,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comparison {
    pub variable: String,
    pub path: Vec<String>,
    pub literal: Value,
}
#[derive(Debug, Clone, Copy, Default)]
pub struct Scope<'a>(std::marker::PhantomData<&'a Value>);
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub offset: usize,
    pub message: String,
    pub hint: Option<String>,
}
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("there is no evaluator")]
pub struct EvalError(());
#[derive(Debug, Clone)]
pub struct Template(());

impl Expr {
    pub fn parse(source: &str) -> Result<Expr, SyntaxError> {
        Ok(Expr(source.into()))
    }
    pub fn unparsable(source: &str, _: SyntaxError) -> Expr {
        Expr(source.into())
    }
    pub fn source(&self) -> &str {
        &self.0
    }
    pub fn value(&self, _: &Scope) -> Result<Value, EvalError> {
        Err(EvalError(()))
    }
    pub fn holds(&self, _: &Scope) -> Result<bool, EvalError> {
        Err(EvalError(()))
    }
    pub fn text(&self, _: &Scope) -> Result<Option<String>, EvalError> {
        Err(EvalError(()))
    }
    pub fn reads(&self) -> Vec<Read> {
        Vec::new()
    }
    pub fn comparisons(&self) -> Vec<Comparison> {
        Vec::new()
    }
    pub fn equality(&self, _: &str, _: &str) -> Option<(Expr, Expr)> {
        None
    }
}
impl<'a> Scope<'a> {
    pub fn new() -> Self {
        Self::default()
    }
    pub fn with_object(self, _: &'static str, _: &'a Map<String, Value>) -> Self {
        self
    }
    pub fn with(self, _: &'static str, _: &'a Value) -> Self {
        self
    }
}
impl Template {
    pub fn parse(_: &str) -> Result<Template, SyntaxError> {
        Ok(Template(()))
    }
    pub fn syntax_errors(&self) -> Vec<SyntaxError> {
        Vec::new()
    }
    pub fn render(&self, _: &Scope) -> String {
        String::new()
    }
    pub fn reads(&self) -> Vec<Read> {
        Vec::new()
    }
}
pub fn equality_key(_: &Value) -> Option<String> {
    None
}
