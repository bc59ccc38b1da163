//! The fault suite: real processes and a real store under load, a seeded series of faults, and then a checker that
//! holds what the clients were told against what the store holds.

mod cases;
mod checker;
mod doors;
mod faults;
mod feed;
mod ledger;
mod postgres;
mod proxy;
mod stage;
mod summary;
mod workers;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::Parser;
use futures::future::join_all;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};

use self::doors::Doors;
use self::ledger::{Ledger, Rule};
use self::postgres::PoolMode;
use self::stage::{Stage, Store};
use self::summary::Summary;

/// Runs Casework under load and faults, and checks that nothing was lost. Exits with 1 if a rule was broken, and with 2
/// if the run could not be made.
#[derive(Parser)]
pub struct Settings {
    /// The `casework` binary
    #[arg(long, value_name = "PATH")]
    binary: PathBuf,
    /// Fixes the order, the targets and the lengths of the faults
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
    /// How many faults to inject. No kind comes again before every kind has come
    #[arg(long, default_value_t = 16, value_name = "N")]
    faults: usize,
    /// The load goes on until at least this many commands, job results and events are acknowledged
    #[arg(long, default_value_t = 2000, value_name = "N")]
    commands: usize,
    /// How many cases are worked on at a time
    #[arg(long, default_value_t = 24, value_name = "N")]
    clients: usize,
    /// The suite creates either for itself
    #[arg(long, value_enum, default_value = "postgres")]
    store: Store,
    /// Put pgbouncer, from PATH, in front of PostgreSQL
    #[arg(long, value_enum, num_args = 0..=1, default_missing_value = "session", value_name = "MODE")]
    pgbouncer: Option<PoolMode>,
    /// The folder that has `initdb` and `postgres` [default: from PATH]
    #[arg(long, value_name = "DIR")]
    postgres_bin: Option<PathBuf>,
    /// How long to wait for progress, a recovery or the last cases before the run fails
    #[arg(long, default_value = "3m", value_parser = casework_service::settings::duration, value_name = "DURATION")]
    patience: Duration,
}

/// What the clients, the workers and the checker share. They all run on one thread.
pub struct Run {
    doors: Doors,
    ledger: RefCell<Ledger>,
    /// Once set, no case is started and the workers behave.
    calm: Cell<bool>,
    patience: Duration,
}

impl Run {
    /// Gives up on the work when patience runs out, which breaks the rule.
    async fn within<T>(&self, rule: Rule, what: &str, work: impl Future<Output = T>) -> Option<T> {
        let done = tokio::time::timeout(self.patience, work).await.ok();
        if done.is_none() {
            self.ledger.borrow_mut().broke(rule, format!("gave up waiting for {what}"));
        }
        done
    }

    async fn until(&self, holds: impl Fn(&Ledger) -> bool) {
        while !holds(&self.ledger.borrow()) {
            pause(20..=20).await;
        }
    }

    async fn until_acknowledged(&self, count: usize) -> Option<()> {
        loop {
            let so_far = self.ledger.borrow().acknowledged;
            if so_far >= count {
                return Some(());
            }
            self.within(Rule::Progress, "any command to succeed", self.until(|now| now.acknowledged > so_far)).await?;
        }
    }
}

async fn pause(milliseconds: std::ops::RangeInclusive<u64>) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(milliseconds))).await;
}

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Settings::parse();
    // On a signal the run is dropped, which stops every process that it started.
    let interruptible = async {
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            passed = run(&settings) => passed,
            _ = tokio::signal::ctrl_c() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
        }
    };
    match LocalSet::new().run_until(interruptible).await {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

async fn run(settings: &Settings) -> anyhow::Result<bool> {
    let (mut stage, began) = (Stage::set_up(settings).await?, Instant::now());
    fastrand::seed(settings.seed);
    let (doors, patience) = (Doors::of(&stage.cluster), settings.patience);
    let run = Rc::new(Run { doors, ledger: RefCell::default(), calm: Cell::new(false), patience });
    tokio::time::timeout(patience, cases::publish(&run)).await.context("the workflows could not be published")??;
    workers::start(&run);
    spawn_local(feed::read(run.clone()));
    let clients: Vec<_> = (0..settings.clients).map(|_| spawn_local(cases::work_through(run.clone()))).collect();

    let plan = faults::plan(settings);
    let mut summary = Summary::new(&plan);
    for (done, fault) in plan.iter().enumerate() {
        // The faults are spread over the load, and each meets a system that has recovered from the last.
        if run.until_acknowledged(settings.commands * (done + 1) / (plan.len() + 1)).await.is_none() {
            break;
        }
        eprintln!("{:6.1} s  fault {} of {}: {}", began.elapsed().as_secs_f64(), done + 1, plan.len(), fault.kind);
        let happened = fault.inject(&mut stage, &run).await?;
        let (ended, what) = (Instant::now(), format!("every replica to commit again after {}", fault.kind));
        let recovered = run.within(Rule::Progress, &what, cases::probe_every_door(&run)).await;
        summary.note(fault.kind, happened, ended.elapsed());
        if recovered.is_none() {
            break;
        }
    }
    if run.ledger.borrow().broken.is_empty() {
        run.until_acknowledged(settings.commands).await;
    }

    run.calm.set(true);
    eprintln!("{:6.1} s  the faults have stopped", began.elapsed().as_secs_f64());
    run.within(Rule::Finished, "the cases in flight", join_all(clients)).await;
    checker::check_inbox(&run, &mut summary).await;
    cases::finish_parked(&run).await;
    checker::check_cases(&run, &mut summary).await;
    checker::check_run(&run, &summary, &stage.logs());

    let ledger = run.ledger.borrow();
    summary.print(settings, &ledger, began.elapsed());
    if !ledger.broken.is_empty() {
        println!("The logs are in {}", stage.keep_logs()?.display());
    }
    Ok(ledger.broken.is_empty())
}
