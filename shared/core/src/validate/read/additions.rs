//! Reads what Casework adds to the format under `x-casework`, and looks for additions that would be ignored.

use std::collections::HashSet;

use casework_expr::{Expr, Read};
use serde_json::Value;

use super::Reader;
use super::expressions::Sees;
use crate::definition::{Due, DueAction, DueTime, ForEach, Form, Rule, compile_schema};
use crate::json::Object;
use crate::refusal::FieldError;
use crate::validate::Code;
use crate::validate::field::{Field, clip, quoted};

pub(super) const CASEWORK: &str = "x-casework";

type Keys = &'static [&'static str];

pub(super) const NONE: Keys = &[];
pub(super) const ON_START: Keys = &["rules"];
pub(super) const ON_ACTION: Keys = &["forEach", "timeout", "fallback"];
pub(super) const ON_TASK: Keys = &["assignee", "candidateGroups", "exclude", "due", "rules", "forEach"];
pub(super) const ON_DECLARATION: Keys = &["schema"];

const HOMES: [(&str, Keys); 4] =
    [("the start", ON_START), ("an action", ON_ACTION), ("a task", ON_TASK), ("a declaration", ON_DECLARATION)];

impl Reader<'_> {
    /// Checks the keys in and beside the `x-casework` of an object that takes these additions.
    pub(super) fn additions(&mut self, holder: Field, allowed: Keys) {
        let added = holder.get(CASEWORK);
        self.object(added, Code::InvalidCasework);
        for entry in added.entries().filter(|entry| !allowed.contains(&entry.key())) {
            let homes: Vec<_> = HOMES.iter().filter(|home| home.1.contains(&entry.key())).map(|home| home.0).collect();
            if homes.is_empty() {
                self.unknown_key(entry, allowed);
            } else {
                let hint = format!("it is for {}", homes.join(" or "));
                self.problems
                    .add(Code::MisplacedCaseworkKey, entry, format!("{} is ignored here", entry.name()))
                    .hint(hint);
            }
        }
        for entry in holder.entries().filter(|entry| entry.key() != CASEWORK) {
            let (code, hint) = match entry.key() {
                key if allowed.contains(&key) => (Code::MisplacedCaseworkKey, "move it into `x-casework`"),
                key if resembles_casework(key) => (Code::MisspeltCasework, "did you mean `x-casework`?"),
                _ => continue,
            };
            self.problems.add(code, entry, format!("Casework ignores {}", entry.name())).hint(hint);
        }
    }

    /// Checks an object that has no place for `x-casework`.
    pub(super) fn no_additions(&mut self, holder: Field) {
        for entry in holder.entries().filter(|entry| resembles_casework(entry.key())) {
            let message = format!("{} is ignored here", entry.name());
            let hint = "`x-casework` goes into a node's `config` or into a declaration";
            self.problems.add(Code::MisplacedCaseworkKey, entry, message).hint(hint);
        }
    }

    fn unknown_key(&mut self, entry: Field, allowed: Keys) {
        let nearest = self.problems.suggest(entry.key(), allowed.iter().copied());
        let listed = (!allowed.is_empty()).then(|| format!("the keys here are {}", allowed.join(", ")));
        let message = format!("{} is not a key that Casework knows", entry.name());
        self.problems.add(Code::UnknownCaseworkKey, entry, message).maybe_hint(nearest.or(listed));
    }

    /// An object that takes these keys and no others.
    fn closed_object(&mut self, field: Field, code: Code, allowed: Keys) -> Option<()> {
        self.required_object(field, code)?;
        for entry in field.entries().filter(|entry| !allowed.contains(&entry.key())) {
            self.unknown_key(entry, allowed);
        }
        Some(())
    }

    fn required_expression(&mut self, field: Field, code: Code, sees: Sees) -> Option<Expr> {
        if field.text().is_none() {
            let hint = field.value().filter(|it| it.is_array()).map(|_| "a list is an expression too: \"['a', 'b']\"");
            self.wrong_shape(field, code, "an expression in a string").maybe_hint(hint.map(str::to_owned));
        }
        self.expression(field, code, sees)
    }

    pub(super) fn assignment(&mut self, field: Field, sees: Sees) -> Option<Expr> {
        field.value()?;
        self.required_expression(field, Code::InvalidAssignment, sees)
    }

    /// The node's `forEach`, and what its other expressions see as a result.
    pub(super) fn for_each(&mut self, each: Field) -> (Option<ForEach>, Sees) {
        let (code, sees) = (Code::InvalidForEach, Sees { item: each.is_set(), ..Sees::CASE });
        let read = |_| {
            self.closed_object(each, code, &["items", "key", "into"])?;
            let items = self.required_expression(each.get("items"), code, Sees::CASE);
            let key = self.required_expression(each.get("key"), code, sees);
            let into = self.required_text(each.get("into"), code);
            let (items, key, into) = (items?, key?, into?.to_owned());
            let reads_into = |read: &Read| read.variable == "context" && read.path.first() == Some(&into);
            if items.reads().iter().chain(&key.reads()).any(reads_into) {
                let message = format!("the list is made from {}, which each visit empties first", quoted(&into));
                self.problems.add(code, each.get("into"), message).hint("collect the results under another key");
            }
            Some(ForEach { items, key, into })
        };
        (each.value().and_then(read), sees)
    }

    pub(super) fn due(&mut self, due: Field, form: &Form, sees: Sees) -> Option<Due> {
        let code = Code::InvalidDue;
        due.value()?;
        self.closed_object(due, code, &["after", "at", "escalateTo", "answer"])?;
        let (after, at, groups, answer) = (due.get("after"), due.get("at"), due.get("escalateTo"), due.get("answer"));
        if after.is_set() == at.is_set() {
            self.problems.add(code, due, "`due` needs exactly one of `after` and `at`");
        }
        if groups.is_set() && answer.is_set() {
            self.problems.add(code, due, "`due` may have `escalateTo` or `answer`, but not both");
        }
        let after = self.positive_duration(after, code).map(DueTime::After);
        let at = at.value().and_then(|_| self.required_expression(at, code, sees)).map(DueTime::At);
        let groups = self.groups(groups).map(DueAction::EscalateTo);
        let answer = self.literal_values(answer, code, |values| form.check(values)).map(DueAction::Answer);
        Some(Due { when: after.or(at)?, then: groups.or(answer) })
    }

    fn groups(&mut self, list: Field) -> Option<Vec<String>> {
        if self.array(list, Code::InvalidDue)?.is_empty() {
            self.problems.add(Code::InvalidDue, list, "`escalateTo` must name at least one group");
        }
        let read = |group: Field| {
            self.identifier(group);
            self.required_text(group, Code::InvalidDue).map(str::to_owned)
        };
        Some(list.items().filter_map(read).collect())
    }

    /// Values that stand in for an answer or a result, and so must pass the same check.
    pub(super) fn literal_values(
        &mut self,
        field: Field,
        code: Code,
        check: impl FnOnce(&Object) -> Vec<FieldError>,
    ) -> Option<Object> {
        let values = self.object(field, code)?;
        for error in check(values) {
            let place = error.loc.first().map_or(field, |name| field.get(name));
            let message = format!("the node's `outputs` refuse {}: {}", quoted(&error.loc.join(".")), clip(&error.msg));
            self.problems.add(code, place, message);
        }
        Some(values.clone())
    }

    pub(super) fn rules(&mut self, list: Field, form: &Form, sees: Sees) -> Vec<Rule> {
        let code = Code::InvalidRule;
        if self.array(list, code).is_none() {
            return Vec::new();
        }
        let names: HashSet<&str> = form.fields.iter().map(|field| field.name.as_str()).collect();
        let read = |rule: Field| {
            self.closed_object(rule, code, &["assert", "field", "message"])?;
            let assert = self.required_expression(rule.get("assert"), code, Sees { values: true, ..sees });
            let message = self.required_text(rule.get("message"), code);
            let field = self.string(rule.get("field"), code);
            if let Some(name) = field.filter(|name| !names.contains(name)) {
                let nearest = self.problems.suggest(name, form.fields.iter().map(|field| field.name.as_str()));
                let message = format!("the form has no field {}", quoted(name));
                self.problems.add(code, rule.get("field"), message).maybe_hint(nearest);
            }
            Some(Rule { assert: assert?, field: field.map(str::to_owned), message: message?.to_owned() })
        };
        list.items().filter_map(read).collect()
    }

    pub(super) fn schema(&mut self, field: Field) -> Option<Value> {
        let schema = field.value()?;
        let report = |error: &String| {
            self.problems.add(Code::InvalidSchema, field, format!("not a usable JSON Schema: {}", clip(error)));
        };
        compile_schema(schema).inspect_err(report).ok().map(|_| schema.clone())
    }
}

/// Whether a key is `x-casework` but for case, punctuation and a slip or two.
fn resembles_casework(key: &str) -> bool {
    let letters = || key.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
    (7..=13).contains(&key.len()) && strsim::osa_distance(&letters(), "xcasework") <= 2
}
