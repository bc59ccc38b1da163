//! `casework validate`.

use std::path::PathBuf;

use serde_json::json;

use super::Checked;
use crate::terminal::{self, Reported};

#[derive(clap::Args)]
pub struct Validate {
    /// Workflow-v1 definitions, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the problems as JSON
    #[arg(long)]
    json: bool,
}

impl Validate {
    pub fn run(self) -> anyhow::Result<()> {
        let (mut problems, mut files, mut valid) = (Vec::new(), Vec::new(), true);
        for path in &self.files {
            let checked = Checked::file(path);
            valid &= checked.definition.is_some();
            if !self.json {
                terminal::print(checked.report());
                continue;
            }
            files.push(json!({
                "file": checked.name,
                "valid": checked.definition.is_some(),
                "publishable": checked.is_publishable(),
                "contentRevision": checked.content_revision(),
            }));
            problems.extend(checked.problems);
        }
        if self.json {
            terminal::print_json(&json!({ "valid": valid, "problems": problems, "files": files }));
        }
        Reported::unless(valid)
    }
}
