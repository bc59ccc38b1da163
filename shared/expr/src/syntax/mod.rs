//! The syntax tree. Whatever repeats without brackets is a flat list, so the nesting limit bounds the tree's height.

mod hints;
mod lexer;
mod parser;

pub(crate) use parser::parse;

use crate::number::{Arithmetic, Number};

pub(crate) type Span = std::ops::Range<usize>;

pub(crate) struct Node {
    pub kind: Kind,
    /// Includes any parentheses around the node.
    pub span: Span,
}

pub(crate) enum Kind {
    Literal(Literal),
    /// A variable of the scope, or a local one.
    Variable {
        name: Box<str>,
        offset: usize,
    },
    /// The parameter at `index` of the lambda that is `up` lambdas out from the nearest.
    Parameter {
        up: usize,
        index: usize,
    },
    Math,
    List(Vec<Node>),
    Set(Vec<Node>),
    Map(Vec<(Node, Node)>),
    Path {
        base: Box<Node>,
        steps: Vec<Step>,
    },
    Unary(Unary, Box<Node>),
    /// Operators of one precedence, applied from the left.
    Chain {
        first: Box<Node>,
        rest: Vec<(Binary, Node)>,
    },
    /// `a ? b : c ? d : e`
    Choice {
        arms: Vec<(Node, Node)>,
        otherwise: Box<Node>,
    },
    Lambda(Lambda),
    Assign {
        target: Box<Node>,
        value: Box<Node>,
    },
    Sequence(Vec<Node>),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Literal {
    Null,
    Bool(bool),
    Number(Number),
    /// An integer that is too large. It parses, and fails if it is evaluated.
    Overflow,
    Text(Box<str>),
}

pub(crate) struct Lambda {
    pub parameters: usize,
    pub body: Box<Node>,
}

pub(crate) enum Step {
    /// `[key]`, or `.name` with the name as a string literal.
    Key(Node),
    Method {
        name: Box<str>,
        arguments: Vec<Node>,
    },
    Call(Vec<Node>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unary {
    Negate,
    Not,
    Empty,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binary {
    Or,
    And,
    Equal,
    NotEqual,
    Order(Order),
    Join,
    Arithmetic(Arithmetic),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Binary {
    /// Higher binds tighter.
    fn precedence(self) -> u8 {
        match self {
            Self::Or => 0,
            Self::And => 1,
            Self::Equal | Self::NotEqual => 2,
            Self::Order(_) => 3,
            Self::Join => 4,
            Self::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => 5,
            Self::Arithmetic(_) => 6,
        }
    }
}

impl Node {
    pub(crate) fn variable(&self) -> Option<&str> {
        match &self.kind {
            Kind::Variable { name, .. } => Some(name),
            _ => None,
        }
    }

    /// In written order.
    pub(crate) fn children(&self) -> Vec<&Node> {
        fn flat(pairs: &[(Node, Node)]) -> impl Iterator<Item = &Node> {
            pairs.iter().flat_map(|(a, b)| [a, b])
        }
        match &self.kind {
            Kind::Literal(_) | Kind::Variable { .. } | Kind::Parameter { .. } | Kind::Math => Vec::new(),
            Kind::List(nodes) | Kind::Set(nodes) | Kind::Sequence(nodes) => nodes.iter().collect(),
            Kind::Map(entries) => flat(entries).collect(),
            Kind::Path { base, steps } => [&**base].into_iter().chain(steps.iter().flat_map(Step::operands)).collect(),
            Kind::Unary(_, node) | Kind::Lambda(Lambda { body: node, .. }) => vec![node],
            Kind::Chain { first, rest } => [&**first].into_iter().chain(rest.iter().map(|(_, node)| node)).collect(),
            Kind::Choice { arms, otherwise } => flat(arms).chain([&**otherwise]).collect(),
            Kind::Assign { target, value } => vec![target, value],
        }
    }

    /// Visits this node and then everything below it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        for child in self.children() {
            child.walk(visit);
        }
    }
}

impl Step {
    pub(crate) fn constant_key(&self) -> Option<&str> {
        match self {
            Self::Key(Node { kind: Kind::Literal(Literal::Text(key)), .. }) => Some(key),
            _ => None,
        }
    }

    pub(crate) fn operands(&self) -> &[Node] {
        match self {
            Self::Key(key) => std::slice::from_ref(key),
            Self::Method { arguments, .. } | Self::Call(arguments) => arguments,
        }
    }
}
