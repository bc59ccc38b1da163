//! Runs workflow-v1 conformance fixtures against the core, below the checks. `README.md` describes the files.

mod compare;
mod driver;
mod fixtures;
mod report;
pub mod workflow;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use self::driver::Driver;
pub use self::report::Report;

/// What to do with the golden views of behaviour fixtures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goldens {
    Compare,
    Rewrite,
}

/// Runs every JSON file in and below a folder.
pub fn run(folder: &Path, goldens: Goldens) -> Result<Report> {
    let mut files = json_files(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    ensure!(!files.is_empty(), "{} holds no fixtures", folder.display());
    files.sort();
    let names = files.iter().map(|file| file.strip_prefix(folder)).collect::<Result<Vec<_>, _>>()?;
    let run_with_another: Vec<_> = names.iter().filter_map(|name| fixtures::companion(name)).collect();
    let mut report = Report::default();
    for name in names.into_iter().filter(|name| !run_with_another.iter().any(|other| other == name)) {
        report.add(name, fixtures::run(folder, name, goldens));
    }
    Ok(report)
}

fn json_files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(json_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            files.push(path);
        }
    }
    Ok(files)
}
