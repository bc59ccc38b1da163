//! Why a text doesn't parse, and why an evaluation fails.

use thiserror::Error;

use crate::limits::Limit;

/// The text is not an expression or a template. Show the author the place, the message and the hint.
#[derive(Debug, Clone, PartialEq, Eq, Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// Bytes into the source, always on a character boundary.
    pub offset: usize,
    pub message: String,
    /// What the author probably meant to write.
    pub hint: Option<String>,
}

/// An evaluation failed, and will again on the same data. The text never quotes that data, so it is fit for logs.
#[derive(Debug, Clone, PartialEq, Eq, Error)]
#[error(transparent)]
pub struct EvalError(Box<Cause>);

pub(crate) type Result<T, E = EvalError> = std::result::Result<T, E>;

/// A type with its article, such as "a list".
pub(crate) type TypeName = &'static str;

/// Every `String` here is a name from the expression's source.
#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub(crate) enum Cause {
    #[error("the expression does not parse: {0}")]
    Syntax(SyntaxError),
    #[error("{0}")]
    Limit(Limit),
    #[error("the evaluations before this one have used up their shared limit of {0} steps")]
    AllowanceSpent(usize),
    #[error("`{0}` is not defined here")]
    Undefined(String),
    #[error("only a local variable can be assigned; to compare, write `==`")]
    ReadOnly,
    #[error("cannot convert {from} to {to}")]
    Conversion { from: TypeName, to: TypeName },
    #[error("cannot order {0} against {1}")]
    Unordered(TypeName, TypeName),
    #[error("cannot index {base} with {key}")]
    Access { base: TypeName, key: TypeName },
    #[error("{receiver} has no method `{name}` that takes {arguments} argument(s)")]
    NoMethod { receiver: TypeName, name: String, arguments: usize },
    #[error("`Math` has only the constants `PI` and `E`")]
    NoConstant,
    #[error("a lambda with {parameters} parameter(s) was given {arguments} argument(s)")]
    Arity { parameters: usize, arguments: usize },
    #[error("integer overflow: integers run from -2^63 to 2^64 - 1")]
    Overflow,
    #[error("integer division by zero")]
    DivisionByZero,
    #[error("an index or a count is out of range for {0}")]
    OutOfRange(TypeName),
    #[error("the optional is empty; give it a fallback with `orElse`")]
    EmptyOptional,
    #[error("`split` takes a literal separator, not a regular expression; put a backslash before punctuation")]
    Pattern,
}

impl From<Cause> for EvalError {
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

impl From<Limit> for EvalError {
    fn from(limit: Limit) -> Self {
        Cause::Limit(limit).into()
    }
}
