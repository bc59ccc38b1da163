//! `casework explore`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use casework_core::explore::{Exploration, ExploreLimits, Finding, explore};
use casework_core::json;
use casework_core::validate::Severity;
use serde_json::json;

use super::Checked;
use crate::render::{clipped, counted, word};
use crate::terminal::{self, Reported, Text, text};

const STEPS_SHOWN: usize = 30;

#[derive(clap::Args)]
pub struct Explore {
    /// A workflow-v1 definition, or - for standard input
    file: PathBuf,
    /// Stop after this many states
    #[arg(long, value_name = "N", default_value_t = ExploreLimits::default().max_states)]
    max_states: usize,
    /// Stop after trying about this many steps
    #[arg(long, value_name = "N", default_value_t = ExploreLimits::default().max_work)]
    max_work: usize,
    /// Try at most this many combinations of values on one form in one state
    #[arg(long, value_name = "N", default_value_t = ExploreLimits::default().max_combinations)]
    max_combinations: usize,
    /// Write each finding's scenario into this folder, for `casework test`
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Explore {
    pub fn run(self) -> anyhow::Result<()> {
        let checked = Checked::file(&self.file);
        let Some(definition) = &checked.definition else {
            if self.json {
                terminal::print_json(
                    &json!({ "findings": [], "states": 0, "cutOff": null, "problems": checked.problems }),
                );
            } else {
                terminal::print(checked.report());
            }
            return Err(Reported.into());
        };
        let Self { max_states, max_work, max_combinations, .. } = self;
        let found = explore(definition, &ExploreLimits { max_states, max_work, max_combinations });
        let saved = self.save.as_deref().map(|folder| save(&found.findings, folder)).transpose()?.unwrap_or_default();
        if self.json {
            let mut report = json!(found);
            report["problems"] = json!(checked.problems);
            terminal::print_json(&report);
        } else {
            let findings = found.findings.iter().enumerate();
            let findings = findings.map(|(at, finding)| readable(finding, saved.get(at).and_then(Option::as_deref)));
            terminal::print(Text::blocks(findings.chain([verdict(&checked.name, &found)])));
        }
        Reported::unless(found.findings.iter().all(|finding| finding.severity != Severity::Error))
    }
}

/// Gives the file of each finding that has a scenario.
fn save(findings: &[Finding], folder: &Path) -> anyhow::Result<Vec<Option<PathBuf>>> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let write = |(finding, number): (&Finding, usize)| {
        let Some(scenario) = &finding.scenario else { return Ok(None) };
        let file = folder.join(format!("{number}-{}.json", finding.code));
        std::fs::write(&file, format!("{:#}\n", json!(scenario)))
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok(Some(file))
    };
    findings.iter().zip(1..).map(write).collect()
}

fn readable(finding: &Finding, saved: Option<&Path>) -> Text {
    let label = text!("{}[{}]", finding.severity, finding.code);
    let label = if finding.severity == Severity::Error { label.bad() } else { label.notable() };
    let steps = finding.scenario.iter().flat_map(|scenario| &scenario.steps);
    let actions: Vec<_> = steps.filter_map(|step| step.action.as_ref()).collect();
    let shown = actions.iter().zip(1..).take(STEPS_SHOWN).map(|(action, number)| {
        let kind = <&str>::from(*action);
        let arguments = json!(action).get(kind).map(json::text).unwrap_or_default();
        [text!("{number}.").dim(), kind.into(), clipped(&arguments, 120).into()]
    });
    let rest = (actions.len() > STEPS_SHOWN).then(|| text!("… and {} more", actions.len() - STEPS_SHOWN).dim());
    let replay = saved.map(|file| text!("casework test {}", word(&file.to_string_lossy())).command());
    let path = [Text::columns(shown)].into_iter().chain(rest).chain(replay).filter(|part| !part.is_empty());
    Text::lines([label + text!(": {}", clipped(&finding.message, 600))].into_iter().chain(path.map(Text::indented)))
}

fn verdict(name: &str, found: &Exploration) -> Text {
    let (states, findings) = (counted(found.states, "state"), counted(found.findings.len(), "finding"));
    match &found.cut_off {
        Some(bound) => Text::lines([
            text!("{name}: {findings} in {states}, but ") + text!("the search was cut off").notable(),
            text!("There may be more, since {bound}."),
            text!("To search further, raise --max-states, --max-work or --max-combinations."),
        ]),
        None if found.findings.is_empty() => {
            text!("{name}: ") + text!("no findings").good() + text!(" in all {states}")
        }
        None => text!("{name}: {findings} in {states}"),
    }
}
