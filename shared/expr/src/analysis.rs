//! What can be told about an expression without evaluating it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::number::Number;
use crate::syntax::{Binary, Kind, Literal, Node, Span, Step, Unary};

/// One use of a free variable.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Read {
    pub variable: String,
    /// The constant string keys that follow, up to the first index, computed key or call.
    pub path: Vec<String>,
    /// Where the variable's name starts, in bytes.
    pub offset: usize,
}

impl Read {
    /// Whether this may read one of a variable's top-level keys. With no constant key, it may read any.
    pub fn may_reach(&self, variable: &str, is_key: impl FnOnce(&str) -> bool) -> bool {
        self.variable == variable && self.path.first().is_none_or(|key| is_key(key))
    }
}

/// One place where the value at a path is compared with a literal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comparison {
    pub variable: String,
    pub path: Vec<String>,
    /// Null, a boolean, a number or a string.
    pub literal: Value,
}

pub(crate) fn reads(root: &Node) -> Vec<Read> {
    let mut reader = Reader::default();
    root.walk(&mut |node| reader.locals.extend(assigned_name(node)));
    reader.visit(root, &[], false);
    reader.reads
}

#[derive(Default)]
struct Reader<'a> {
    /// Every name that is assigned somewhere. A lambda may run after any assignment.
    locals: BTreeSet<&'a str>,
    assigned_so_far: BTreeSet<&'a str>,
    reads: Vec<Read>,
}

impl<'a> Reader<'a> {
    fn visit(&mut self, node: &'a Node, following: &[Step], in_lambda: bool) {
        match (&node.kind, assigned_name(node)) {
            (Kind::Variable { name, offset }, _) => {
                let locals = if in_lambda { &self.locals } else { &self.assigned_so_far };
                if !locals.contains(&**name) {
                    self.reads.push(Read { variable: name.to_string(), path: keys(following), offset: *offset });
                }
            }
            (Kind::Assign { value, .. }, Some(name)) => {
                self.visit(value, &[], in_lambda);
                self.assigned_so_far.insert(name);
            }
            (Kind::Path { base, steps }, _) => {
                self.visit(base, steps, in_lambda);
                for operand in steps.iter().flat_map(Step::operands) {
                    self.visit(operand, &[], in_lambda);
                }
            }
            (kind, _) => {
                for child in node.children() {
                    self.visit(child, &[], in_lambda || matches!(kind, Kind::Lambda(_)));
                }
            }
        }
    }
}

fn assigned_name(node: &Node) -> Option<&str> {
    let Kind::Assign { target, .. } = &node.kind else { return None };
    target.variable()
}

pub(crate) fn assigns(root: &Node) -> bool {
    let mut found = false;
    root.walk(&mut |node| found |= matches!(node.kind, Kind::Assign { .. }));
    found
}

fn keys(steps: &[Step]) -> Vec<String> {
    steps.iter().map_while(Step::constant_key).map(str::to_owned).collect()
}

/// A node as a base and the steps after it, which a method call can cut short to name its receiver.
#[derive(Clone, Copy)]
struct Operand<'a> {
    base: &'a Node,
    steps: &'a [Step],
}

impl<'a> From<&'a Node> for Operand<'a> {
    fn from(node: &'a Node) -> Self {
        match &node.kind {
            Kind::Path { base, steps } => Self { base, steps },
            _ => Self { base: node, steps: &[] },
        }
    }
}

pub(crate) fn comparisons(root: &Node) -> Vec<Comparison> {
    let reads = reads(root);
    let comparison = |path: Operand, literal: Operand| {
        let Kind::Variable { offset, .. } = path.base.kind else { return None };
        let literal = scalar(literal.base).filter(|_| literal.steps.is_empty())?;
        let read = &reads[reads.binary_search_by_key(&offset, |read| read.offset).ok()?];
        (read.path.len() == path.steps.len()).then(|| Comparison {
            variable: read.variable.clone(),
            path: read.path.clone(),
            literal,
        })
    };
    let mut found = Vec::new();
    root.walk(&mut |node| {
        found.extend(compared(node).into_iter().filter_map(|(a, b)| comparison(a, b).or_else(|| comparison(b, a))));
    });
    found
}

/// The pairs of operands that this node itself compares.
fn compared(node: &Node) -> Vec<(Operand<'_>, Operand<'_>)> {
    match &node.kind {
        Kind::Chain { first, rest } => match rest.first() {
            Some((Binary::Equal | Binary::NotEqual | Binary::Order(_), second)) => {
                vec![((&**first).into(), second.into())]
            }
            _ => Vec::new(),
        },
        Kind::Path { base, steps } => {
            let (before, after) = steps.split_at(steps.iter().map_while(Step::constant_key).count());
            let Some(Step::Method { name, arguments }) = after.first() else { return Vec::new() };
            match (&**name, arguments.as_slice(), &base.kind) {
                ("equals", [argument], _) => vec![(Operand { base, steps: before }, argument.into())],
                ("contains", [argument], Kind::List(items) | Kind::Set(items)) if before.is_empty() => {
                    items.iter().map(|item| (argument.into(), item.into())).collect()
                }
                _ => Vec::new(),
            }
        }
        _ => Vec::new(),
    }
}

fn scalar(node: &Node) -> Option<Value> {
    let number = |number: Number| number.to_json().map(Value::Number);
    match &node.kind {
        Kind::Literal(Literal::Null) => Some(Value::Null),
        Kind::Literal(Literal::Bool(value)) => Some(Value::Bool(*value)),
        Kind::Literal(Literal::Text(text)) => Some(Value::from(&**text)),
        Kind::Literal(Literal::Number(value)) => number(*value),
        Kind::Unary(Unary::Negate, operand) => number(Number::from(scalar(operand)?.as_number()?).negated().ok()?),
        _ => None,
    }
}

/// The two sides of each `==` that must be true for `node` to be true, in written order.
pub(crate) fn required_equalities(node: &Node) -> Vec<(Span, Span)> {
    let Kind::Chain { first, rest } = &node.kind else { return Vec::new() };
    match rest.split_last() {
        Some(((Binary::And, _), _)) => node.children().into_iter().flat_map(required_equalities).collect(),
        Some(((Binary::Equal, last), before)) => {
            let end = before.last().map_or(first.span.end, |(_, operand)| operand.span.end);
            vec![(first.span.start..end, last.span.clone())]
        }
        _ => Vec::new(),
    }
}
