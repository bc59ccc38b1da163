//! `casework test`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, ensure};
use casework_core::scenario::{Scenario, ScenarioFailure, WorkflowSource};
use casework_core::validate::DefinitionLimits;
use casework_proto::MAX_MESSAGE_BYTES;
use serde_json::{Value, json};

use super::Checked;
use crate::input;
use crate::render::{self, clipped, counted};
use crate::terminal::{self, Reported, Text, text};

#[derive(clap::Args)]
pub struct Test {
    /// Scenario files, or folders to search for them
    #[arg(required = true, value_name = "SCENARIO")]
    paths: Vec<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

struct Run {
    file: PathBuf,
    name: String,
    fault: Option<Fault>,
}

enum Fault {
    /// The file is not a scenario.
    Unreadable(String),
    Workflow(Rc<Checked>),
    Step(ScenarioFailure),
}

/// The workflows read so far, since many scenarios share one.
type Workflows = HashMap<PathBuf, Rc<Checked>>;

impl Test {
    pub fn run(self) -> anyhow::Result<()> {
        let mut files = Vec::new();
        for path in self.paths {
            let found = if path.is_dir() { scenarios_in(&path)? } else { vec![path.clone()] };
            ensure!(!found.is_empty(), "there is no scenario in {}", path.display());
            files.extend(found);
        }
        let mut workflows = Workflows::new();
        let runs: Vec<_> = files.into_iter().map(|file| Run::of(file, &mut workflows)).collect();
        let failed = runs.iter().filter(|run| run.fault.is_some()).count();
        if self.json {
            let scenarios: Vec<_> = runs.iter().map(Run::json).collect();
            terminal::print_json(&json!({ "passed": runs.len() - failed, "failed": failed, "scenarios": scenarios }));
        } else {
            let all = counted(runs.len(), "scenario");
            let verdict =
                if failed == 0 { text!("{all} passed").good() } else { text!("{failed} of {all} failed").bad() };
            terminal::print(Text::blocks([Text::lines(runs.iter().map(Run::readable)), verdict]));
        }
        Reported::unless(failed == 0)
    }
}

/// The JSON files at any depth, by name, except the workflows that lie among them.
fn scenarios_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut found = Vec::new();
    for entry in entries.with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            found.extend(scenarios_in(&path)?);
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            && !is_workflow(&path)
        {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

fn is_workflow(path: &Path) -> bool {
    let document = input::read_text(path, MAX_MESSAGE_BYTES).ok().and_then(|text| text.parse::<Value>().ok());
    document.is_some_and(|document| document.get("nodes").is_some() && document.get("steps").is_none())
}

fn read(file: &Path) -> anyhow::Result<Scenario> {
    let text = input::read_text(file, MAX_MESSAGE_BYTES).context("cannot read it")?;
    let scenario = Scenario::parse(&text);
    ensure!(scenario.is_ok() || !is_workflow(file), "this is a workflow and not a scenario; try `casework validate`");
    scenario.context("not a scenario")
}

impl Run {
    fn of(file: PathBuf, workflows: &mut Workflows) -> Self {
        let scenario = match read(&file) {
            Ok(scenario) => scenario,
            Err(error) => {
                return Self { file, name: String::new(), fault: Some(Fault::Unreadable(format!("{error:#}"))) };
            }
        };
        let workflow = match &scenario.workflow {
            WorkflowSource::Path(path) => {
                let beside = workflows.entry(file.parent().unwrap_or(&file).join(path));
                beside.or_insert_with_key(|path| Checked::file(path).into()).clone()
            }
            WorkflowSource::Inline(document) => {
                Checked::text(Path::new("(its workflow)"), format!("{document:#}"), &DefinitionLimits::UNLIMITED).into()
            }
        };
        let fault = match &workflow.definition {
            Some(definition) => scenario.run(definition).err().map(Fault::Step),
            None => Some(Fault::Workflow(workflow.clone())),
        };
        Self { file, name: scenario.name, fault }
    }

    fn json(&self) -> Value {
        let failure = self.fault.as_ref().map(|fault| match fault {
            Fault::Unreadable(message) => json!({ "message": message }),
            Fault::Workflow(workflow) => {
                json!({ "message": "the workflow is not valid", "problems": workflow.problems })
            }
            Fault::Step(failure) => {
                let mut fields = json!(failure);
                fields["message"] = failure.to_string().into();
                fields
            }
        });
        json!({ "file": self.file.to_string_lossy(), "name": self.name, "passed": failure.is_none(), "failure": failure })
    }

    fn readable(&self) -> Text {
        let title = text!("{}  ", self.file.display()) + Text::from(clipped(&self.name, 100)).dim();
        let detail = match &self.fault {
            None => return text!("ok    ").good() + title,
            Some(Fault::Unreadable(message)) => clipped(message, 1000).into(),
            Some(Fault::Workflow(workflow)) => workflow.report(),
            Some(Fault::Step(failure)) => render::facts([
                ("step", text!("{}: {}", failure.step, failure.action)),
                ("expected", clipped(&failure.expected, 1000).into()),
                ("found", clipped(&failure.found, 1000).into()),
            ]),
        };
        Text::lines([text!("FAIL  ").bad() + title, detail.indented()])
    }
}
