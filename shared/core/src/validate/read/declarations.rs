//! Reads the declarations of a start's inputs and of an action's or a task's outputs.

use std::collections::HashSet;

use serde_json::Value;

use super::Reader;
use super::additions::{self, CASEWORK};
use crate::definition::{Declaration, SelectOption, ValueType};
use crate::validate::Code;
use crate::validate::code::Pass;
use crate::validate::field::{Field, is_blank, quoted};

const TYPES: [&str; 4] = ["string", "number", "boolean", "object"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    StartInput,
    ActionOutput,
    TaskOutput,
}

impl Reader<'_> {
    pub(super) fn declarations(&mut self, list: Field, role: Role) -> Vec<Declaration> {
        let (list_code, repeat_code) = match role {
            Role::StartInput => (Code::InvalidInputsType, Code::DuplicateInputName),
            _ => (Code::InvalidOutputsType, Code::DuplicateOutputName),
        };
        self.array(list, list_code);
        let mut keys = HashSet::new();
        let read = |entry: Field| {
            let declared = self.declaration(entry, role)?;
            if role == Role::StartInput && is_blank(&declared.name) {
                self.problems.add(Code::InvalidInputDefinition, entry.get("name"), "the input's name is blank");
            } else if !keys.insert(declared.context_key.clone()) {
                let message = format!("an earlier entry is also stored as {}", quoted(&declared.context_key));
                let problem = self.problems.add(repeat_code, entry, message);
                if role == Role::ActionOutput {
                    problem.pass = Pass::Structure;
                }
            }
            Some(declared)
        };
        list.items().filter_map(read).collect()
    }

    fn declaration(&mut self, entry: Field, role: Role) -> Option<Declaration> {
        let code = if role == Role::StartInput { Code::InvalidInputDefinition } else { Code::InvalidOutputDefinition };
        self.required_object(entry, code)?;
        let name = self.required_string(entry.get("name"), code).unwrap_or_default();
        let mut text = |key| self.string(entry.get(key), code).filter(|text| !is_blank(text));
        let (value_type, implied_widget) = match text("type") {
            None | Some("string") => (ValueType::String, "text"),
            Some("number") => (ValueType::Number, "number"),
            Some("boolean") => (ValueType::Boolean, "checkbox"),
            Some("object") => (ValueType::Object, "textarea"),
            Some(_) => (ValueType::Other, "text"),
        };
        let widget = text("widget");
        let (options, default) = (entry.get("options"), entry.get("defaultValue"));
        let declared = Declaration {
            name: name.to_owned(),
            value_type,
            context_key: text("contextKey").filter(|_| role != Role::StartInput).unwrap_or(name).to_owned(),
            label: text("label").unwrap_or(name).to_owned(),
            description: text("description").map(str::to_owned),
            widget: widget.unwrap_or(implied_widget).to_owned(),
            required: self.flag(entry.get("required"), code),
            options: self.options(options, code, role),
            default_value: default.value().cloned(),
            schema: self.schema(entry.get(CASEWORK).get("schema")),
        };
        self.additions(entry, additions::ON_DECLARATION);
        if value_type == ValueType::Other {
            let nearest = self.problems.suggest(entry.get("type").text().unwrap_or_default(), TYPES);
            let message = format!("the type is none of {}, so any value passes", TYPES.join(", "));
            self.problems.add(Code::UnknownType, entry.get("type"), message).maybe_hint(nearest);
        }
        self.near_misses(entry, &["type", "required", "contextKey", "options", "defaultValue"]);

        if role == Role::TaskOutput {
            if widget.is_some() && value_type != ValueType::String {
                let message = "a widget is for an output of type string";
                self.problems.add(Code::WidgetTypeMismatch, entry.get("widget"), message);
            }
            if widget == Some("select") && options.items().len() == 0 {
                self.problems.add(Code::SelectMissingOptions, options, "the select has no options");
            }
            let fits = |it: &Value| if value_type == ValueType::Other { it.is_string() } else { value_type.admits(it) };
            if !default.value().is_none_or(fits) {
                self.problems.add(Code::DefaultValueTypeMismatch, default, "the default is not of the output's type");
            }
        }
        Some(declared)
    }

    fn options(&mut self, list: Field, list_code: Code, role: Role) -> Vec<SelectOption> {
        self.array(list, list_code);
        let read = |option: Field| {
            let code = Code::MalformedOutputOption;
            self.required_object(option, code)?;
            let (label, value) = (option.get("label"), option.get("value"));
            self.string(label, code);
            self.string(value, code);
            if value.text().is_none() && role == Role::TaskOutput {
                self.problems.add(code, value, "the option has no value, so it is not offered");
            }
            Some(SelectOption { value: value.text()?.to_owned(), label: label.text().or(value.text())?.to_owned() })
        };
        list.items().filter_map(read).collect()
    }
}
