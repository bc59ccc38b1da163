//! A form's JSON Schema as a list of fields and as an answer to fill in.

use casework_proto as pb;
use serde_json::Value;

use super::{clipped, parsed, word};
use crate::terminal::{Text, text};

pub struct Form(Value);

impl Form {
    pub fn of(schema: Option<&pb::Json>) -> Self {
        Self(parsed(schema))
    }

    /// One line for each field: its name, what it takes, whether it is needed and what it is for.
    pub fn fields(&self) -> Text {
        Text::columns(self.properties().map(|(name, field)| {
            let need = match field.get("default") {
                Some(default) => text!("default {}", clipped(&default.to_string(), 30)).dim(),
                None if self.requires(name) => text!("required").notable(),
                None => text!("optional").dim(),
            };
            let about = ["title", "description"].into_iter().filter_map(|key| field[key].as_str());
            let about = about.filter(|about| about != name).collect::<Vec<_>>().join(": ");
            [name.into(), takes(field).into(), need, clipped(&about, 100).into()]
        }))
    }

    /// The required fields as a quoted JSON object. The values are left open, so that pasting it decides nothing.
    pub fn example(&self) -> String {
        let required = self.properties().filter(|(name, _)| self.requires(name));
        let members: Vec<_> = required.map(|(name, _)| format!("{}: …", Value::from(name.as_str()))).collect();
        word(&format!("{{{}}}", members.join(", ")))
    }

    fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0["properties"].as_object().into_iter().flatten()
    }

    fn requires(&self, name: &str) -> bool {
        self.0["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
    }
}

fn takes(field: &Value) -> String {
    match (&field["enum"], &field["type"]) {
        (Value::Array(options), _) => {
            clipped(&options.iter().map(Value::to_string).collect::<Vec<_>>().join(" | "), 100)
        }
        (_, Value::String(kind)) => kind.clone(),
        (_, Value::Array(kinds)) => kinds.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" or "),
        _ => "any".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_lists_its_options_and_its_example_has_the_required_fields() {
        let form = Form(serde_json::json!({
            "properties": {"verdict": {"enum": ["pay", "deny"], "title": "Verdict"}, "note": {"type": "string"}},
            "required": ["verdict"],
        }));
        let fields = "verdict  \"pay\" | \"deny\"  required  Verdict\nnote     string          optional";
        assert_eq!(form.fields().plain(), fields);
        assert_eq!(form.example(), r#"'{"verdict": …}'"#);
    }
}
