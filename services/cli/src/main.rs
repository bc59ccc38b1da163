//! The `casework` binary: the services, their client and the tools for authors.

mod client;
mod input;
mod offline;
mod render;
mod serve;
mod terminal;
mod worker;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FIRST_STEPS: &str = "\
To begin, run `casework dev --demo`. Commands that call a server take --server, --token and --json;
`casework help COMMAND` lists the rest.";

#[derive(Parser)]
#[command(name = "casework", version, about, after_help = FIRST_STEPS, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run every service in one process, on one port
    Dev(serve::Dev),
    /// Run one service
    #[command(subcommand)]
    Serve(serve::Serve),
    /// Make API keys
    #[command(subcommand)]
    Key(serve::Key),
    #[command(flatten)]
    Offline(offline::Command),
    #[command(flatten)]
    Client(Box<client::Command>),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let outcome = match Cli::parse_from(command_first(std::env::args_os().collect())).command {
        Command::Dev(command) => serving(command.threads(), command.run()),
        Command::Serve(command) => serving(None, command.run()),
        Command::Key(command) => calling(command.run()),
        Command::Offline(command) => command.run(),
        Command::Client(command) => calling(command.run()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "casework", &mut script);
            terminal::print_document(&String::from_utf8_lossy(&script));
            Ok(())
        }
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if !error.is::<terminal::Reported>() {
        terminal::error(&format!("{error:#}"));
    }
    ExitCode::FAILURE
}

/// Lets flags stand before the command that they belong to, as in `casework --server URL case list`.
fn command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut at = 1;
    while let Some(flag) = arguments.get(at).and_then(|it| it.to_str()).filter(|it| it.starts_with("--")) {
        at += if flag == "--json" || flag.contains('=') { 1 } else { 2 };
    }
    arguments.get_mut(1..=at).into_iter().for_each(|leading| leading.rotate_right(1));
    arguments
}

fn serving(threads: Option<usize>, command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if let Some(threads) = threads {
        runtime.worker_threads(threads);
    }
    runtime.enable_all().build()?.block_on(command)
}

/// A client starts no threads, so that a command in a script's loop stays cheap.
fn calling(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parses(line: &str) -> bool {
        Cli::try_parse_from(command_first(line.split(' ').map(Into::into).collect())).is_ok()
    }

    #[test]
    fn the_command_tree_is_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn client_flags_go_anywhere_in_a_client_command_and_in_no_other() {
        assert!(parses("casework --json --as task --server=http://127.0.0.1:1 case show c1"));
        assert!(parses("casework case --json show c1 --server http://127.0.0.1:1"));
        assert!(parses("casework worker --token t pay --concurrency 2 -- pay.sh --json"));
        assert!(!parses("casework validate --server http://127.0.0.1:1 flow.json"));
        assert!(!parses("casework dev --as ann"));
    }

    #[test]
    fn resolving_takes_exactly_one_resolution() {
        assert!(parses("casework case resolve c1 --retry"));
        assert!(!parses("casework case resolve c1"));
        assert!(!parses("casework case resolve c1 --retry --fail"));
    }

    #[test]
    fn an_empty_variable_cannot_widen_a_filter() {
        assert!(!parses("casework bulk cancel --node review --workflow="));
    }
}
