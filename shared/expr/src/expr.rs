//! A parsed expression and the three ways to evaluate it.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::analysis::{self, Comparison, Read};
use crate::error::{Cause, EvalError, SyntaxError};
use crate::eval::value::Val;
use crate::eval::{self, export};
use crate::limits::{Allowance, Budget};
use crate::scope::Scope;
use crate::syntax::{self, Node};

/// An expression, parsed once and cheap to clone.
#[derive(Clone)]
pub struct Expr(Arc<Parsed>);

struct Parsed {
    source: Box<str>,
    body: Body,
}

enum Body {
    Blank,
    Tree(Node),
    Unparsable(SyntaxError),
}

impl Expr {
    /// A blank source parses: it is true as a condition and null as a value.
    pub fn parse(source: &str) -> Result<Expr, SyntaxError> {
        let body = if source.trim().is_empty() { Body::Blank } else { Body::Tree(syntax::parse(source)?) };
        Ok(Self::new(source, body))
    }

    /// Stands in for a source that doesn't parse: every evaluation fails with `error`.
    pub fn unparsable(source: &str, error: SyntaxError) -> Expr {
        Self::new(source, Body::Unparsable(error))
    }

    fn new(source: &str, body: Body) -> Self {
        Self(Arc::new(Parsed { source: source.into(), body }))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The result as JSON. Sets become arrays; NaN, infinity, lambdas, streams and optionals are errors.
    pub fn value(&self, scope: &Scope) -> Result<Value, EvalError> {
        Allowance::pay_for(scope.allowance, |budget| export::json(&self.evaluate(scope, budget)?, budget))
    }

    /// True if the result is boolean true, or the expression is blank. `'true'` and `1` are not true.
    pub fn holds(&self, scope: &Scope) -> Result<bool, EvalError> {
        let result = Allowance::pay_for(scope.allowance, |budget| self.evaluate(scope, budget))?;
        Ok(matches!(result, Val::Bool(true)) || matches!(self.0.body, Body::Blank))
    }

    /// The result converted to text, or `None` for null.
    pub fn text(&self, scope: &Scope) -> Result<Option<String>, EvalError> {
        Allowance::pay_for(scope.allowance, |budget| self.text_within(scope, budget))
    }

    pub(crate) fn text_within(&self, scope: &Scope, budget: &mut Budget) -> Result<Option<String>, EvalError> {
        let result = self.evaluate(scope, budget)?;
        let mut text = String::new();
        export::append_text(&result, &mut text, budget)?;
        Ok((!result.is_null()).then_some(text))
    }

    /// Each use of a free variable (not a lambda's parameter, a local variable or `Math`), in written order.
    pub fn reads(&self) -> Vec<Read> {
        self.tree().map(analysis::reads).unwrap_or_default()
    }

    /// Each place where a path of constant keys is compared with a scalar literal: by an operator, by `equals`, or
    /// by `contains` on a list or set literal.
    pub fn comparisons(&self) -> Vec<Comparison> {
        self.tree().map(analysis::comparisons).unwrap_or_default()
    }

    /// The sides of the first `A == B` or `B == A` in the top-level `&&` chain where `A` reads only the variable
    /// `left` and `B` only `right`, and neither assigns. The whole can hold only if `A == B` does.
    pub fn equality(&self, left: &str, right: &str) -> Option<(Expr, Expr)> {
        analysis::required_equalities(self.tree()?).into_iter().find_map(|(a, b)| {
            // Parsed alone, a side shows the local variables of the whole as free ones.
            let (a, b) = (Self::parse(&self.source()[a]).ok()?, Self::parse(&self.source()[b]).ok()?);
            [(a.clone(), b.clone()), (b, a)]
                .into_iter()
                .find(|(a, b)| a.depends_only_on(left) && b.depends_only_on(right))
        })
    }

    fn depends_only_on(&self, variable: &str) -> bool {
        let reads = self.reads();
        !reads.is_empty()
            && reads.iter().all(|read| read.variable == variable)
            && !self.tree().is_some_and(analysis::assigns)
    }

    fn tree(&self) -> Option<&Node> {
        match &self.0.body {
            Body::Tree(node) => Some(node),
            Body::Blank | Body::Unparsable(_) => None,
        }
    }

    fn evaluate<'a>(&'a self, scope: &'a Scope<'a>, budget: &mut Budget) -> Result<Val<'a>, EvalError> {
        match &self.0.body {
            Body::Blank => Ok(Val::Null),
            Body::Tree(node) => eval::evaluate(node, scope, budget),
            Body::Unparsable(error) => Err(Cause::Syntax(error.clone()).into()),
        }
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Expr").field(&self.source()).finish()
    }
}
