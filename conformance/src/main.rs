//! The fixture runner's command line.

use std::path::PathBuf;
use std::process::ExitCode;

use casework_conformance::Goldens;
use clap::Parser;

/// Runs a folder of workflow-v1 fixtures. Exits 1 unless every case of every JSON file in it runs and passes.
#[derive(Parser)]
struct Arguments {
    /// The folder, such as `conformance`
    dir: PathBuf,
    /// Rewrite the golden views of the behaviour fixtures from what the engine gives now
    #[arg(long)]
    update: bool,
}

fn main() -> ExitCode {
    let Arguments { dir, update } = Arguments::parse();
    match casework_conformance::run(&dir, if update { Goldens::Rewrite } else { Goldens::Compare }) {
        Ok(report) => {
            print!("{report}");
            if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
