//! The evaluator: a walk over the tree that pays for each node.

mod convert;
pub(crate) mod export;
pub(crate) mod identity;
pub(crate) mod operators;
pub(crate) mod value;

use std::collections::BTreeMap;
use std::rc::Rc;

use self::value::{Closure, Frame, Items, Val};
use crate::error::{Cause, Result};
use crate::limits::{Budget, Limit};
use crate::methods::{self, Call};
use crate::scope::Scope;
use crate::syntax::{Binary, Kind, Literal, Node, Step, Unary};

pub(crate) fn evaluate<'a>(root: &'a Node, scope: &'a Scope<'a>, budget: &mut Budget) -> Result<Val<'a>> {
    Machine { scope, budget, locals: BTreeMap::new(), frame: None, operations: 0, calls: 0 }.eval(root)
}

/// An error ends the evaluation, so nothing here is restored on the way out of one.
pub(crate) struct Machine<'a, 'b> {
    scope: &'a Scope<'a>,
    pub budget: &'b mut Budget,
    /// One set for the whole evaluation. Closures don't capture it, so recursion makes no reference cycle.
    locals: BTreeMap<&'a str, Val<'a>>,
    frame: Option<Rc<Frame<'a>>>,
    operations: usize,
    calls: usize,
}

impl<'a> Machine<'a, '_> {
    fn eval(&mut self, node: &'a Node) -> Result<Val<'a>> {
        self.budget.spend(1)?;
        self.operations = Limit::OperationDepth.check(self.operations + 1)?;
        // One call an arm keeps this frame small in an unoptimised build.
        let result = match &node.kind {
            Kind::Literal(literal) => constant(literal),
            Kind::Variable { name, .. } => self.variable(name),
            Kind::Parameter { up, index } => Ok(self.parameter(*up, *index)),
            Kind::Math => Ok(Val::Math),
            Kind::List(nodes) => self.list(nodes),
            Kind::Set(nodes) => self.set(nodes),
            Kind::Map(entries) => self.map(entries),
            Kind::Path { base, steps } => self.path(base, steps),
            Kind::Unary(operator, operand) => self.unary(*operator, operand),
            Kind::Chain { first, rest } => self.chain(first, rest),
            Kind::Choice { arms, otherwise } => self.choice(arms, otherwise),
            Kind::Lambda(lambda) => Closure::new(lambda, self.frame.clone()).map(Val::Lambda),
            Kind::Assign { target, value } => self.assign(target, value),
            Kind::Sequence(nodes) => nodes.iter().try_fold(Val::Null, |_, node| self.eval(node)),
        };
        self.operations -= 1;
        result
    }

    /// Calls a lambda. Arguments beyond its parameters are ignored.
    pub(crate) fn call(&mut self, closure: &Closure<'a>, arguments: Vec<Val<'a>>) -> Result<Val<'a>> {
        let parameters = closure.lambda.parameters;
        if arguments.len() < parameters {
            return Err(Cause::Arity { parameters, arguments: arguments.len() }.into());
        }
        self.budget.spend(1)?;
        self.calls = Limit::CallDepth.check(self.calls + 1)?;
        let caller = self.frame.replace(closure.frame_for(arguments));
        let result = self.eval(&closure.lambda.body);
        self.frame = caller;
        self.calls -= 1;
        result
    }

    fn variable(&mut self, name: &str) -> Result<Val<'a>> {
        self.budget.scan(name.len())?;
        let value = self.scope.get(name).or_else(|| self.locals.get(name).cloned());
        value.ok_or_else(|| Cause::Undefined(name.to_owned()).into())
    }

    fn parameter(&self, up: usize, index: usize) -> Val<'a> {
        let frame = std::iter::successors(self.frame.as_ref(), |frame| frame.outer.as_ref()).nth(up);
        frame.expect("the parser finds a parameter only inside its lambda").arguments[index].clone()
    }

    fn assign(&mut self, target: &'a Node, value: &'a Node) -> Result<Val<'a>> {
        let name = target.variable().filter(|name| self.scope.get(name).is_none()).ok_or(Cause::ReadOnly)?;
        self.budget.scan(name.len())?;
        let value = self.eval(value)?;
        self.locals.insert(name, value.clone());
        Ok(value)
    }

    fn each(&mut self, nodes: &'a [Node]) -> Result<Vec<Val<'a>>> {
        let mut values = Vec::with_capacity(nodes.len());
        for node in nodes {
            values.push(self.eval(node)?);
        }
        Ok(values)
    }

    fn list(&mut self, nodes: &'a [Node]) -> Result<Val<'a>> {
        Items::new(self.each(nodes)?, self.budget).map(Val::List)
    }

    fn set(&mut self, nodes: &'a [Node]) -> Result<Val<'a>> {
        identity::distinct(self.each(nodes)?, self.budget).map(Val::Set)
    }

    fn map(&mut self, nodes: &'a [(Node, Node)]) -> Result<Val<'a>> {
        let mut entries = Vec::with_capacity(nodes.len());
        for (key, value) in nodes {
            entries.push((self.eval(key)?, self.eval(value)?));
        }
        identity::map(entries, self.budget).map(Val::Map)
    }

    fn path(&mut self, base: &'a Node, steps: &'a [Step]) -> Result<Val<'a>> {
        let mut value = self.eval(base)?;
        for (index, step) in steps.iter().enumerate() {
            if value.is_null() {
                break;
            }
            value = self.step(&value, step, index + 1 < steps.len())?;
        }
        Ok(value)
    }

    fn step(&mut self, value: &Val<'a>, step: &'a Step, chained: bool) -> Result<Val<'a>> {
        if let Step::Key(key) = step {
            return operators::access(value, &self.eval(key)?, self.budget);
        }
        let arguments = self.each(step.operands())?;
        match step {
            Step::Method { name, .. } => {
                methods::call(self, &Call { receiver: value, name, arguments: &arguments, chained })
            }
            _ => self.call(value.to_closure()?, arguments),
        }
    }

    fn unary(&mut self, operator: Unary, operand: &'a Node) -> Result<Val<'a>> {
        operators::unary(operator, &self.eval(operand)?, self.budget)
    }

    fn chain(&mut self, first: &'a Node, rest: &'a [(Binary, Node)]) -> Result<Val<'a>> {
        let mut left = self.eval(first)?;
        for (operator, right) in rest {
            left = match operator {
                Binary::Join => return self.join(&left, rest),
                Binary::Or | Binary::And if left.to_bool()? == (*operator == Binary::Or) => {
                    return Ok(Val::Bool(*operator == Binary::Or));
                }
                _ => binary(&left, *operator, &self.eval(right)?, self.budget)?,
            };
        }
        Ok(left)
    }

    /// A whole chain of `+=` writes into one buffer.
    fn join(&mut self, first: &Val<'a>, rest: &'a [(Binary, Node)]) -> Result<Val<'a>> {
        let mut joined = first.to_text(self.budget)?.to_string();
        for (_, node) in rest {
            match self.eval(node)? {
                Val::Null => return Err(Val::Null.is_not("text")),
                value => export::append_text(&value, &mut joined, self.budget)?,
            }
        }
        Val::text(&joined, self.budget)
    }

    fn choice(&mut self, arms: &'a [(Node, Node)], otherwise: &'a Node) -> Result<Val<'a>> {
        for (condition, result) in arms {
            if self.eval(condition)?.to_bool()? {
                return self.eval(result);
            }
        }
        self.eval(otherwise)
    }
}

fn constant(literal: &Literal) -> Result<Val<'_>> {
    match literal {
        Literal::Null => Ok(Val::Null),
        Literal::Bool(value) => Ok(Val::Bool(*value)),
        Literal::Number(number) => Ok(Val::Number(*number)),
        Literal::Overflow => Err(Cause::Overflow.into()),
        Literal::Text(text) => Ok(Val::from(&**text)),
    }
}

fn binary<'a>(left: &Val<'a>, operator: Binary, right: &Val<'a>, budget: &mut Budget) -> Result<Val<'a>> {
    Ok(Val::Bool(match operator {
        Binary::Arithmetic(operator) => return operators::arithmetic(left, operator, right, budget),
        Binary::Equal => operators::equal(left, right, budget)?,
        Binary::NotEqual => !operators::equal(left, right, budget)?,
        Binary::Order(operator) => operators::ordered(left, operator, right, budget)?,
        // The left side didn't decide.
        Binary::Or | Binary::And => right.to_bool()?,
        Binary::Join => unreachable!("`Machine::join` evaluates a chain of `+=`"),
    }))
}
