//! Reads expressions and templates: their syntax, and whether each variable exists where it is used.

use std::collections::HashSet;

use casework_expr::{Expr, Read, SyntaxError, Template};

use super::Reader;
use crate::definition::{InputBinding, InputSource};
use crate::validate::Code;
use crate::validate::field::{Field, Place, quoted};
use crate::validate::problem::{Focus, Problem};

/// The variables that an expression sees beside `context`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sees {
    /// The case's data and `completedBy`. Without them, `context` is empty.
    pub case: bool,
    pub event: bool,
    pub item: bool,
    pub values: bool,
}

impl Sees {
    pub const CASE: Self = Self { case: true, event: false, item: false, values: false };
    pub const EVENT: Self = Self { event: true, ..Self::CASE };

    /// Why the variable can't be used here, if it can't.
    fn lacks(self, variable: &str) -> Option<&'static str> {
        let (sees, reason) = match variable {
            "context" | "completedBy" => {
                (self.case, "`eventKey` sees the event only; the case is for `subscriptionKey`")
            }
            "event" => (self.event, "only `match`, an event's `outputs` and `eventKey` see `event`"),
            "item" => (self.item, "only a node with `forEach` sees `item`, and not in `items`"),
            "values" => (self.values, "only `rules` see `values`"),
            _ => (false, "case data is read as context.name, and constant text needs inner quotes: \"'text'\""),
        };
        (!sees).then_some(reason)
    }
}

/// What one expression reads of the variables that it sees, each top-level key once.
pub(in crate::validate) struct ReadSite {
    pub place: Place,
    pub reads: Vec<Read>,
}

impl Reader<'_> {
    /// The expression in a string that isn't blank. One that doesn't parse is reported, and fails when evaluated.
    pub(super) fn expression(&mut self, field: Field, code: Code, sees: Sees) -> Option<Expr> {
        let source = field.text()?;
        Some(match Expr::parse(source) {
            Ok(expr) => {
                self.note_reads(field, expr.reads(), sees);
                expr
            }
            Err(error) => {
                self.syntax_error(field.into(), code, &error);
                Expr::unparsable(source, error)
            }
        })
    }

    pub(super) fn title(&mut self, field: Field, sees: Sees) -> Option<Expr> {
        self.string(field, Code::InvalidTaskTitle);
        let hint = "a title is an expression, so constant text needs inner quotes: \"'Review ' += context.id\"";
        let report = |error: &SyntaxError| {
            self.syntax_error(field.into(), Code::InvalidTaskTitleExpression, error).hint(hint);
        };
        let title = Expr::parse(field.text()?).inspect_err(report).ok()?;
        self.note_reads(field, title.reads(), sees);
        Some(title)
    }

    pub(super) fn body(&mut self, field: Field, sees: Sees) -> Option<Template> {
        self.string(field, Code::InvalidTaskBody);
        let body = Template::parse(field.text()?);
        let errors = body.as_ref().map_or_else(|error| vec![error.clone()], Template::syntax_errors);
        // The format has one problem for a body, however many of its placeholders are broken.
        if let Some(error) = errors.first() {
            self.syntax_error(field.into(), Code::InvalidTaskBodyExpression, error);
        }
        body.inspect(|body| self.note_reads(field, body.reads(), sees)).ok()
    }

    /// An `inputs` object, in which a string is an expression and anything else stands for itself.
    pub(super) fn inputs(&mut self, inputs: Field, empty: Code, sees: Sees) -> Vec<InputBinding> {
        self.object(inputs, Code::InvalidInputsType);
        let binding = |input: Field| {
            let literal = input.value().filter(|value| !value.is_string());
            let source = match self.expression(input, Code::InvalidExpression, sees) {
                Some(expr) => InputSource::Expression(expr),
                None => {
                    if literal.is_none() {
                        self.problems.add(empty, input, format!("the input {} is always null", input.name()));
                    }
                    InputSource::Literal(literal.cloned().unwrap_or_default())
                }
            };
            InputBinding { name: input.key().to_owned(), source }
        };
        inputs.entries().map(binding).collect()
    }

    fn syntax_error(&mut self, place: Place, code: Code, error: &SyntaxError) -> &mut Problem {
        let problem = self.problems.add(code, place, format!("the expression doesn't parse: {}", error.message));
        problem.focus(Focus::InString(error.offset)).maybe_hint(error.hint.clone())
    }

    fn note_reads(&mut self, field: Field, mut reads: Vec<Read>, sees: Sees) {
        let place = Place::from(field);
        let mut seen = HashSet::new();
        reads.retain(|read| {
            let lack = sees.lacks(&read.variable);
            let first = seen.insert((read.variable.clone(), read.path.first().filter(|_| lack.is_none()).cloned()));
            if let Some(reason) = lack.filter(|_| first) {
                let known = ["context", "completedBy", "event", "item", "values"];
                let nearest =
                    self.problems.suggest(&read.variable, known.into_iter().filter(|it| sees.lacks(it).is_none()));
                let message = format!("{} has no value here", quoted(&read.variable));
                let problem = self.problems.add(Code::UnknownVariable, place.clone(), message);
                problem.focus(Focus::InString(read.offset)).hint(reason).maybe_hint(nearest);
            }
            first && lack.is_none()
        });
        self.notes.reads.push(ReadSite { place, reads });
    }
}
