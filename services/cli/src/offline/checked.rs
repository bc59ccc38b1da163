//! A definition's file after validation, with each problem placed by line and column.

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{Level, Origin};
use casework_core::definition::{self, WorkflowDefinition};
use casework_core::validate::{self, Code, DefinitionLimits, Severity};
use serde::Serialize;

use super::excerpt::{self, Position};
use crate::input::{self, Unreadable};
use crate::render::{clipped, counted};
use crate::terminal::{Text, escaped, text};

/// Nobody reads further than this. `--json` has them all.
const PROBLEMS_SHOWN: usize = 50;
const MESSAGE_CHARACTERS: usize = 400;

pub struct Checked {
    pub name: String,
    pub problems: Vec<Problem>,
    /// Present when no problem is an error.
    pub definition: Option<WorkflowDefinition>,
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    code: &'static str,
    severity: Severity,
    node_id: Option<String>,
    edge_id: Option<String>,
    path: String,
    message: String,
    hint: Option<String>,
    file: String,
    #[serde(flatten)]
    position: Position,
    #[serde(skip)]
    span: Range<usize>,
    #[serde(skip)]
    blocks_publishing: bool,
}

impl Checked {
    /// Reads and validates a file within the default limits. One that can't be read has that as its only problem.
    pub fn file(path: &Path) -> Self {
        let limits = DefinitionLimits::default();
        input::read_text(path, limits.max_bytes)
            .map_or_else(|cause| Self::unreadable(path, &cause), |text| Self::text(path, text, &limits))
    }

    pub fn text(path: &Path, text: String, limits: &DefinitionLimits) -> Self {
        let name = path.display().to_string();
        let validate::Validation { problems, definition } = validate::validate(&text, limits);
        let spans = validate::spans(&text, &problems);
        let positions = excerpt::positions(&text, &spans);
        let problems = problems.into_iter().zip(spans).zip(positions).map(|((problem, span), position)| Problem {
            blocks_publishing: problem.blocks_publishing(),
            code: problem.code.into(),
            severity: problem.severity,
            node_id: problem.node_id,
            edge_id: problem.edge_id,
            path: problem.path,
            message: problem.message,
            hint: problem.hint,
            file: name.clone(),
            position,
            span,
        });
        Self { problems: problems.collect(), name, definition, text }
    }

    fn unreadable(path: &Path, cause: &Unreadable) -> Self {
        let name = path.display().to_string();
        let (code, line) = match cause {
            Unreadable::Io(_) => ("UNREADABLE_FILE", 1),
            Unreadable::TooLarge(_) => (Code::LimitExceeded.into(), 1),
            Unreadable::Encoded(_) => (Code::InvalidJson.into(), 1),
            Unreadable::NotUtf8 { line, .. } => (Code::InvalidJson.into(), *line),
        };
        let problem = Problem {
            code,
            severity: Severity::Error,
            node_id: None,
            edge_id: None,
            path: "$".to_owned(),
            message: format!("cannot read {name}: {cause}"),
            hint: None,
            file: name.clone(),
            position: Position { line, column: 1 },
            span: 0..0,
            blocks_publishing: true,
        };
        Self { name, problems: vec![problem], definition: None, text: String::new() }
    }

    pub fn is_publishable(&self) -> bool {
        !self.problems.iter().any(|problem| problem.blocks_publishing)
    }

    /// Any JSON object has one, valid or not.
    pub fn content_revision(&self) -> Option<String> {
        serde_json::from_str(&self.text)
            .ok()
            .filter(serde_json::Value::is_object)
            .as_ref()
            .map(definition::content_revision)
    }

    /// The problems as a compiler prints them, the gravest first, and then a verdict.
    pub fn report(&self) -> Text {
        let mut shown: Vec<_> = self.problems.iter().collect();
        shown.sort_by_key(|problem| (problem.severity != Severity::Error, !problem.blocks_publishing));
        shown.truncate(PROBLEMS_SHOWN);
        Text::blocks(shown.into_iter().map(|problem| self.annotated(problem)).chain([self.verdict()]))
    }

    fn annotated(&self, problem: &Problem) -> Text {
        let safe = |text: &str| escaped(&clipped(text, MESSAGE_CHARACTERS));
        let level = if problem.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut report =
            annotate_snippets::Group::with_title(level.primary_title(safe(&problem.message)).id(problem.code));
        if !self.text.is_empty() {
            let Position { line, column } = problem.position;
            report = report.element(Origin::path(safe(&self.name)).line(line).char_column(column));
            report = report.element(excerpt::around(&self.text, &problem.span, line));
        }
        let owner = [("node", &problem.node_id), ("edge", &problem.edge_id)];
        let owner = owner.into_iter().find_map(|(kind, id)| Some(format!(", in {kind} `{}`", id.as_ref()?)));
        let place = (problem.path != "$").then(|| format!("at {}{}", problem.path, owner.unwrap_or_default()));
        let blocks = problem.blocks_publishing && problem.severity != Severity::Error;
        let notes = place.into_iter().chain(blocks.then(|| "publishing is refused until this is fixed".to_owned()));
        let report = report.elements(notes.map(|note| Level::NOTE.message(safe(&note))));
        Text::report(report.elements(problem.hint.iter().map(|hint| Level::HELP.message(safe(hint)))))
    }

    fn verdict(&self) -> Text {
        let errors = self.problems.iter().filter(|problem| problem.severity == Severity::Error).count();
        let warnings = counted(self.problems.len() - errors, "warning");
        let verdict = match self.problems.len() {
            0 => text!("valid").good(),
            all if all == errors => Text::from(counted(errors, "error")).bad(),
            _ if errors > 0 => text!("{} and {warnings}", counted(errors, "error")).bad(),
            _ if self.is_publishable() => text!("valid, with {warnings}").notable(),
            _ => text!("{warnings}; it can't be published").notable(),
        };
        let cut = (self.problems.len() > PROBLEMS_SHOWN).then(|| text!(" (the first {PROBLEMS_SHOWN} are shown)"));
        text!("{}: ", self.name) + verdict + cut.unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(text: &str) -> Checked {
        Checked::text(Path::new("flow.json"), text.to_owned(), &DefinitionLimits::default())
    }

    #[test]
    fn a_syntax_error_is_shown_with_its_line_and_a_caret() {
        let report = checked("{\r\n  \"é\": 1,\r\n  \"ж\": nope\r\n}").report().plain();
        assert!(report.contains("--> flow.json:3:9"), "{report}");
        assert!(report.contains("3 |   \"ж\": nope\n  |         ^\n"), "{report}");
    }

    #[test]
    fn thousands_of_problems_on_one_huge_line_make_a_short_report() {
        let nodes = vec![format!(r#"{{"id":"{}"}}"#, "n".repeat(200)); 2000].join(",");
        let checked = checked(&format!(r#"{{"id":"w","name":"w","nodes":[{nodes}],"edges":[]}}"#));
        assert!(checked.problems.len() >= 2000);
        assert!(checked.report().plain().len() < 60_000);
    }
}
