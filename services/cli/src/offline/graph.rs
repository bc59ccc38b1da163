//! `casework graph`.

use std::path::PathBuf;

use anyhow::Context;

use super::Checked;
use crate::terminal::{self, Reported};

#[derive(clap::Args)]
pub struct Graph {
    /// A workflow-v1 definition, or - for standard input
    file: PathBuf,
    /// Write the SVG to this file, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Graph {
    pub fn run(self) -> anyhow::Result<()> {
        let checked = Checked::file(&self.file);
        let Some(definition) = &checked.definition else {
            terminal::note(checked.report());
            return Err(Reported.into());
        };
        let picture = casework_gateway::graph::svg(definition) + "\n";
        match &self.output {
            Some(path) => std::fs::write(path, picture).with_context(|| format!("cannot write {}", path.display()))?,
            None => terminal::print_document(&picture),
        }
        Ok(())
    }
}
