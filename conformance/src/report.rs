//! What became of each case, and how that is printed.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;

#[derive(Debug)]
pub(crate) enum Verdict {
    Passed,
    /// Casework departs from the fixture on purpose, and did exactly this instead.
    Differs(&'static str),
    Failed(anyhow::Error),
    /// The runner doesn't understand the case, which counts against it like a failure.
    NotRun(anyhow::Error),
}

/// Each case's name and verdict.
pub(crate) type Verdicts = Vec<(String, Verdict)>;

#[derive(Debug, Default)]
pub struct Report {
    files: Vec<(PathBuf, Verdicts)>,
}

impl From<Result<()>> for Verdict {
    fn from(result: Result<()>) -> Self {
        result.map_or_else(Self::Failed, |()| Self::Passed)
    }
}

impl Verdict {
    const LABELS: [&str; 4] = ["passed", "different by design", "failed", "not run"];

    fn label(&self) -> &'static str {
        Self::LABELS[match self {
            Self::Passed => 0,
            Self::Differs(_) => 1,
            Self::Failed(_) => 2,
            Self::NotRun(_) => 3,
        }]
    }
}

impl Report {
    pub(crate) fn add(&mut self, file: &Path, verdicts: Result<Verdicts>) {
        let verdicts = verdicts.unwrap_or_else(|error| vec![("the whole file".into(), Verdict::NotRun(error))]);
        self.files.push((file.into(), verdicts));
    }

    pub fn passed(&self) -> bool {
        self.verdicts().all(|verdict| matches!(verdict, Verdict::Passed | Verdict::Differs(_)))
    }

    fn verdicts(&self) -> impl Iterator<Item = &Verdict> + Clone {
        self.files.iter().flat_map(|(_, verdicts)| verdicts).map(|(_, verdict)| verdict)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.files.iter().map(|(file, _)| file.as_os_str().len()).max().unwrap_or(0);
        for (file, verdicts) in &self.files {
            writeln!(out, "{:width$}  {}", file.display(), tally(verdicts.iter().map(|(_, verdict)| verdict)))?;
            for (name, verdict) in verdicts {
                let label = verdict.label();
                match verdict {
                    Verdict::Passed => {}
                    Verdict::Differs(how) => writeln!(out, "  {label}: {name}: {how}")?,
                    Verdict::Failed(why) | Verdict::NotRun(why) => writeln!(out, "  {label}: {name}: {why:#}")?,
                }
            }
        }
        writeln!(out, "{:width$}  {}", "total", tally(self.verdicts()))
    }
}

fn tally<'a>(verdicts: impl Iterator<Item = &'a Verdict> + Clone) -> String {
    let counts = Verdict::LABELS.map(|label| (verdicts.clone().filter(|it| it.label() == label).count(), label));
    let parts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, label)| format!("{count} {label}"));
    parts.collect::<Vec<_>>().join(", ")
}
