//! Values during an evaluation: views of the JSON in scope, or shared results. Cloning one never copies data.

use std::ops::Deref;
use std::rc::Rc;

use serde_json::{Map, Value};

use crate::error::{Result, TypeName};
use crate::limits::{Budget, Limit};
use crate::number::Number;
use crate::syntax::Lambda;

#[derive(Clone)]
pub(crate) enum Val<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(Text<'a>),
    List(Items<'a>),
    /// Distinct items, in order of first appearance.
    Set(Items<'a>),
    Map(Entries<'a>),
    Stream(Items<'a>),
    /// At most one item, which is not null.
    Optional(Items<'a>),
    Lambda(Closure<'a>),
    Math,
}

#[derive(Clone)]
pub(crate) enum Text<'a> {
    Borrowed(&'a str),
    Built(Rc<str>),
}

#[derive(Clone)]
pub(crate) enum Items<'a> {
    Json(&'a [Value]),
    Built(Rc<Built<Val<'a>>>),
}

#[derive(Clone)]
pub(crate) enum Entries<'a> {
    Json(&'a Map<String, Value>),
    Built(Rc<Built<(Val<'a>, Val<'a>)>>),
}

pub(crate) struct Built<T> {
    members: Vec<T>,
    depth: usize,
}

#[derive(Clone)]
pub(crate) struct Closure<'a> {
    pub lambda: &'a Lambda,
    pub frame: Option<Rc<Frame<'a>>>,
}

/// The arguments of a call, and those of the lambdas around the one called.
pub(crate) struct Frame<'a> {
    pub arguments: Vec<Val<'a>>,
    pub outer: Option<Rc<Frame<'a>>>,
    depth: usize,
}

impl<'a> Val<'a> {
    pub(crate) fn text(text: &str, budget: &mut Budget) -> Result<Self> {
        budget.scan(Limit::ValueBytes.check(text.len())?)?;
        Ok(Self::Text(Text::Built(text.into())))
    }

    pub(crate) fn count(count: usize) -> Self {
        Self::Number(Number::Integer(count as i128))
    }

    /// The answer of an `indexOf`.
    pub(crate) fn position(position: Option<usize>) -> Self {
        position.map_or(Self::Number(Number::Integer(-1)), Self::count)
    }

    pub(crate) fn optional(value: Option<Self>, budget: &mut Budget) -> Result<Self> {
        Items::new(value.into_iter().filter(|value| !value.is_null()), budget).map(Self::Optional)
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The `empty` operator.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.is_empty(),
            Self::List(items) | Self::Set(items) => items.len() == 0,
            Self::Map(entries) => entries.len() == 0,
            _ => false,
        }
    }

    pub(crate) fn type_name(&self) -> TypeName {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(Number::Integer(_)) => "an integer",
            Self::Number(Number::Float(_)) => "a float",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) => "a map",
            Self::Stream(_) => "a stream",
            Self::Optional(_) => "an optional",
            Self::Lambda(_) => "a lambda",
            Self::Math => "`Math`",
        }
    }

    /// How far dropping this value can recurse. Borrowed JSON is not dropped, so it counts for nothing.
    fn depth(&self) -> usize {
        match self {
            Self::List(items) | Self::Set(items) | Self::Stream(items) | Self::Optional(items) => match items {
                Items::Json(_) => 0,
                Items::Built(built) => built.depth,
            },
            Self::Map(Entries::Built(built)) => built.depth,
            Self::Lambda(closure) => closure.depth(),
            _ => 0,
        }
    }
}

impl<'a> From<&'a Value> for Val<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => Self::Number(number.into()),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => Self::List(Items::Json(items)),
            Value::Object(entries) => Self::Map(Entries::Json(entries)),
        }
    }
}

impl<'a> From<&'a str> for Val<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Text::Borrowed(text))
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Built(text) => text,
        }
    }
}

impl<T> Built<T> {
    fn new(source: impl IntoIterator<Item = T>, depth: fn(&T) -> usize, budget: &mut Budget) -> Result<Rc<Self>> {
        let members: Vec<T> = source.into_iter().take(crate::limits::ITEMS + 1).collect();
        budget.spend(1 + Limit::Items.check(members.len())?)?;
        let depth = Limit::ValueDepth.check(1 + members.iter().map(depth).max().unwrap_or(0))?;
        Ok(Rc::new(Self { members, depth }))
    }
}

impl<'a> Items<'a> {
    pub(crate) fn new(items: impl IntoIterator<Item = Val<'a>>, budget: &mut Budget) -> Result<Self> {
        Built::new(items, Val::depth, budget).map(Self::Built)
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(items) => items.len(),
            Self::Built(built) => built.members.len(),
        }
    }

    pub(crate) fn get(&self, index: usize) -> Option<Val<'a>> {
        match self {
            Self::Json(items) => items.get(index).map(Val::from),
            Self::Built(built) => built.members.get(index).cloned(),
        }
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = Val<'a>> {
        self.range(0..self.len())
    }

    /// Cut short at the end of the items.
    pub(crate) fn range(&self, range: std::ops::Range<usize>) -> impl DoubleEndedIterator<Item = Val<'a>> {
        (range.start..range.end.min(self.len())).filter_map(|index| self.get(index))
    }
}

impl<'a> Entries<'a> {
    /// The keys must be distinct.
    pub(crate) fn new(entries: impl IntoIterator<Item = (Val<'a>, Val<'a>)>, budget: &mut Budget) -> Result<Self> {
        Built::new(entries, |(key, value)| key.depth().max(value.depth()), budget).map(Self::Built)
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(entries) => entries.len(),
            Self::Built(built) => built.members.len(),
        }
    }

    pub(crate) fn iter(&self) -> Box<dyn Iterator<Item = (Val<'a>, Val<'a>)> + '_> {
        match self {
            Self::Json(entries) => Box::new(entries.iter().map(|(key, value)| (key.as_str().into(), value.into()))),
            Self::Built(built) => Box::new(built.members.iter().cloned()),
        }
    }
}

impl<'a> Closure<'a> {
    /// A closure keeps its frame alive, so a chain of closures is as deep as nested lists are.
    pub(crate) fn new(lambda: &'a Lambda, frame: Option<Rc<Frame<'a>>>) -> Result<Self> {
        let closure = Self { lambda, frame };
        Limit::ValueDepth.check(closure.depth())?;
        Ok(closure)
    }

    pub(crate) fn frame_for(&self, arguments: Vec<Val<'a>>) -> Rc<Frame<'a>> {
        let depth = 1 + arguments.iter().map(Val::depth).fold(self.depth(), usize::max);
        Rc::new(Frame { arguments, outer: self.frame.clone(), depth })
    }

    fn depth(&self) -> usize {
        self.frame.as_ref().map_or(0, |frame| frame.depth)
    }
}
