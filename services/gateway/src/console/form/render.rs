//! A form's controls, each with what was typed in it and what was refused.

use casework_core::refusal::FieldError;
use maud::{Markup, html};

use super::{Field, Form, Kind, OTHER};
use crate::console::parts::{self, capitalised, plain};
use crate::console::posted::Attempt;

impl Form {
    /// `scope` keeps the ids of this form's controls apart from those of the page's other forms.
    pub fn render(&self, scope: &str, attempt: Option<&Attempt>) -> Markup {
        let trouble = attempt.and_then(|attempt| attempt.trouble.as_ref());
        let errors = trouble.map_or(&[][..], |trouble| &trouble.errors);
        let about = |name: &str| -> Vec<_> {
            errors.iter().filter(|error| error.loc.first().is_some_and(|first| first == name)).collect()
        };
        let has_field = |error: &FieldError| self.fields.iter().any(|field| error.loc.first() == Some(&field.name));
        let other = attempt.map_or("", |attempt| attempt.posted.text(OTHER));
        html! {
            @if let Some(trouble) = trouble {
                (parts::banner("bad", trouble.heading(), html! {
                    @if errors.is_empty() { (trouble.sentence()) }
                    @else { "Nothing was saved. Correct what is marked and send it again." }
                    ul {
                        @for error in errors.iter().filter(|error| !has_field(error)) {
                            li { (capitalised(&error.to_string())) }
                        }
                    }
                }))
            }
            @for (at, field) in self.fields.iter().enumerate() {
                @let typed = attempt.map(|attempt| attempt.posted.text(&field.control()).to_owned());
                @let text = typed.unwrap_or_else(|| field.first_text());
                (field.render(&format!("{scope}-{at}"), &text, &about(&field.name)))
            }
            @if self.takes_other_keys {
                details.field open[!other.is_empty() || self.fields.is_empty()] {
                    summary { @if self.fields.is_empty() { "Data" } @else { "Other data" } ", as a JSON object" }
                    textarea.mono name=(OTHER) rows="3" placeholder="{}" spellcheck="false" aria-label="Other data" {
                        (other)
                    }
                }
            }
        }
    }
}

impl Field {
    fn render(&self, id: &str, text: &str, errors: &[&FieldError]) -> Markup {
        let (name, notes) = (self.control(), format!("{id}-notes"));
        let (invalid, required) = ((!errors.is_empty()).then_some("true"), self.required.then_some("true"));
        let is_long = self.kind == Kind::Json || self.property["x-widget"] == "textarea" || text.contains('\n');
        let label = html! {
            label for=(id) { (self.property["title"].as_str().unwrap_or(&self.name)) }
            @if self.required && self.kind != Kind::Checkbox { span.required aria-hidden="true" { "Required" } }
        };
        html! {
            .field.check[self.kind == Kind::Checkbox] {
                (label)
                @match self.kind {
                    Kind::Checkbox => {
                        input id=(id) name=(name) type="checkbox" value="true" checked[text == "true"]
                            aria-invalid=[invalid] aria-describedby=(notes);
                    }
                    Kind::Select => {
                        select id=(id) name=(name) aria-invalid=[invalid] aria-required=[required]
                            aria-describedby=(notes) {
                            option value="" { "Choose…" }
                            @for option in self.options() {
                                @let value = plain(&option["value"]);
                                option value=(value) selected[value == text] { (plain(&option["label"])) }
                            }
                        }
                    }
                    // A browser drops the first newline of a textarea.
                    _ if is_long => {
                        textarea.mono[self.kind == Kind::Json] id=(id) name=(name)
                            rows=(text.lines().count().clamp(3, 16))
                            aria-invalid=[invalid] aria-required=[required] aria-describedby=(notes) { "\n" (text) }
                    }
                    // A number control would round large integers and throw away what it can't read.
                    _ => {
                        input.number[self.kind == Kind::Number] id=(id) name=(name) type="text" value=(text)
                            autocomplete="off" aria-invalid=[invalid] aria-required=[required] aria-describedby=(notes);
                    }
                }
                .notes id=(notes) {
                    @for error in errors {
                        p.error {
                            @if error.loc.len() > 1 { (error.loc[1..].join(".")) ": " } (capitalised(&error.msg))
                        }
                    }
                    @if let Some(description) = self.property["description"].as_str() { p.hint { (description) } }
                }
            }
        }
    }
}
