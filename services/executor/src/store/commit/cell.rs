//! The values that a commit's statements are given. Texts are borrowed from the writes, so that none is copied on the way.

use std::borrow::Cow;

use crate::store::Kind;

pub enum Cell<'a> {
    Null,
    Number(i64),
    Text(Cow<'a, str>),
}

/// An array of cells.
macro_rules! row {
    ($($value:expr),*) => { [$(Cell::from($value)),*] };
}
pub(super) use row;

impl From<i64> for Cell<'_> {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<u32> for Cell<'_> {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Kind> for Cell<'_> {
    fn from(kind: Kind) -> Self {
        <&str>::from(kind).into()
    }
}

impl<Value: Into<Self>> From<Option<Value>> for Cell<'_> {
    fn from(value: Option<Value>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
