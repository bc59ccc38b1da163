//! Places in a workflow's JSON, and a cursor that knows its place without allocating.

use std::sync::Arc;

use serde_json::Value;

/// A path shows this many characters of a key, so that a huge one isn't repeated in every problem below it.
const SHOWN_CHARS: usize = 200;

/// One step down into an object or an array.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step<Key> {
    Key(Key),
    Index(usize),
}

/// The node or the edge, by its id, that a problem is about.
#[derive(Debug, Clone, Copy)]
pub(super) enum Subject<'a> {
    Workflow,
    Node(&'a str),
    Edge(&'a str),
}

#[derive(Debug, Clone)]
pub(super) struct Place {
    pub node_id: Option<String>,
    pub edge_id: Option<String>,
    pub steps: Arc<[Step<String>]>,
}

impl Place {
    /// The place as a JSON path, such as `$.nodes[2].config.inputs['Loan Amount']`.
    pub fn path(&self) -> String {
        let step = |step: &Step<String>| match step {
            Step::Index(at) => format!("[{at}]"),
            Step::Key(key) => {
                let key = clip(key);
                let word = key.chars().all(|symbol| symbol.is_ascii_alphanumeric() || symbol == '_');
                if word && key.starts_with(|first: char| !first.is_ascii_digit()) {
                    format!(".{key}")
                } else {
                    format!("['{}']", key.escape_debug())
                }
            }
        };
        format!("${}", self.steps.iter().map(step).collect::<String>())
    }
}

pub(super) fn clip(text: &str) -> &str {
    text.char_indices().nth(SHOWN_CHARS).map_or(text, |(end, _)| &text[..end])
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// A place in the document and the value there, if there is one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Field<'a> {
    written: Option<&'a Value>,
    parent: Option<(&'a Field<'a>, Step<&'a str>)>,
    subject: Subject<'a>,
}

impl<'a> Field<'a> {
    /// A document with no content, from which to name places.
    pub const ROOT: Field<'static> = Field { written: None, parent: None, subject: Subject::Workflow };

    pub fn root(document: &'a Value) -> Self {
        Self { written: Some(document), ..Field::ROOT }
    }

    pub fn about(self, subject: Subject<'a>) -> Self {
        Self { subject, ..self }
    }

    pub fn get(&'a self, key: &'a str) -> Self {
        Self { written: self.written.and_then(|it| it.get(key)), parent: Some((self, Step::Key(key))), ..*self }
    }

    pub fn at(&'a self, index: usize) -> Self {
        Self { written: self.written.and_then(|it| it.get(index)), parent: Some((self, Step::Index(index))), ..*self }
    }

    /// The items of an array, and nothing for any other value.
    pub fn items(&'a self) -> impl ExactSizeIterator<Item = Self> {
        (0..self.written.and_then(Value::as_array).map_or(0, Vec::len)).map(|index| self.at(index))
    }

    /// The entries of an object, and nothing for any other value.
    pub fn entries(&'a self) -> impl Iterator<Item = Self> {
        self.written.and_then(Value::as_object).into_iter().flat_map(|it| it.keys()).map(|key| self.get(key))
    }

    /// The value. A null counts as absent.
    pub fn value(&self) -> Option<&'a Value> {
        self.written.filter(|value| !value.is_null())
    }

    pub fn is_set(&self) -> bool {
        self.value().is_some()
    }

    /// Whether the key is there at all, if only with a null.
    pub fn is_written(&self) -> bool {
        self.written.is_some()
    }

    /// The string here, unless it is blank.
    pub fn text(&self) -> Option<&'a str> {
        self.value()?.as_str().filter(|text| !is_blank(text))
    }

    /// The key that leads here. Empty for an item of an array and for the root.
    pub fn key(&self) -> &'a str {
        if let Some((_, Step::Key(key))) = self.parent { key } else { "" }
    }

    /// What a message calls this field.
    pub fn name(&self) -> String {
        match self.parent {
            None => "a workflow".to_owned(),
            Some((_, Step::Key(key))) => quoted(key),
            Some((list, Step::Index(_))) => format!("each entry of {}", list.name()),
        }
    }
}

/// A name from the document, fit to print in a message.
pub(super) fn quoted(name: &str) -> String {
    let printable = |symbol: char| if symbol.is_control() { symbol.escape_debug().to_string() } else { symbol.into() };
    format!("`{}`", clip(name).chars().map(printable).collect::<String>())
}

impl From<Field<'_>> for Place {
    fn from(field: Field<'_>) -> Self {
        let upward = std::iter::successors(field.parent, |(parent, _)| parent.parent);
        let own = |(_, step): (_, Step<&str>)| match step {
            Step::Key(key) => Step::Key(key.to_owned()),
            Step::Index(index) => Step::Index(index),
        };
        let mut steps: Vec<_> = upward.map(own).collect();
        steps.reverse();
        let (node_id, edge_id) = match field.subject {
            Subject::Workflow => (None, None),
            Subject::Node(id) => (Some(clip(id).to_owned()), None),
            Subject::Edge(id) => (None, Some(clip(id).to_owned())),
        };
        Self { node_id, edge_id, steps: steps.into() }
    }
}
