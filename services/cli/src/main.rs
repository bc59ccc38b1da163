//! The `casework` binary: the services, their client and the tools for authors.

mod serve;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(name = "casework", version, about)]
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
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Cli::parse().command {
        Command::Dev(command) => command.run().await,
        Command::Serve(command) => command.run().await,
        Command::Key(command) => command.run().await,
    }
}
