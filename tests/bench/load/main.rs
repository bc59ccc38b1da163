//! Measures Casework alone, from a Rust client: its ceiling, and how its costs grow. Each measurement starts its own
//! server on an empty store, which is SQLite unless `CASEWORK_TEST_DATABASE` names a PostgreSQL.

mod growth;
mod interfaces;
mod measure;
mod pressure;
mod throughput;

use std::path::PathBuf;

use casework_tests::Setup;
use clap::Parser;

#[derive(Parser)]
#[command(about = "Measures a release build of Casework")]
struct Arguments {
    #[arg(long, default_value = "target/release/casework")]
    binary: PathBuf,
    #[command(subcommand)]
    measurement: Measurement,
}

#[derive(clap::Subcommand)]
enum Measurement {
    /// Three-step cases a second, their latency, and how many revisions share a commit
    Steps {
        #[arg(default_values_t = [1, 64])]
        callers: Vec<usize>,
        #[arg(long, default_value_t = 10)]
        seconds: u64,
    },
    /// The rate and the memory of each minute under steady load, and the CPU of an idle server after it
    Soak {
        #[arg(default_value_t = 10)]
        minutes: u64,
    },
    /// What each call costs with this many waiting cases stored
    Stored {
        #[arg(default_values_t = [10_000, 1_000_000])]
        cases: Vec<usize>,
    },
    /// What a case costs by its revision, the length of a forEach and the size of its data
    Curves,
    /// A person's latency while this many timers are due at a restart
    Timers {
        #[arg(default_value_t = 100_000)]
        timers: usize,
    },
    /// A person's latency while this many incidents are retried in bulk
    Outage {
        #[arg(default_value_t = 5000)]
        incidents: usize,
    },
    /// A start and a read through gRPC, REST and the command line, with small and large data
    Interfaces,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let Arguments { binary, measurement } = Arguments::parse();
    let setup = Setup::new(binary);
    println!("{}, {:?}", if setup.postgres.is_some() { "PostgreSQL" } else { "SQLite" }, setup.shape);
    match measurement {
        Measurement::Steps { callers, seconds } => throughput::steps(setup, &callers, seconds).await,
        Measurement::Soak { minutes } => throughput::soak(setup, minutes).await,
        Measurement::Stored { cases } => growth::stored(setup, &cases).await,
        Measurement::Curves => growth::curves(setup).await,
        Measurement::Timers { timers } => pressure::timers(setup, timers).await,
        Measurement::Outage { incidents } => pressure::outage(setup, incidents).await,
        Measurement::Interfaces => interfaces::compare(setup).await,
    }
}
