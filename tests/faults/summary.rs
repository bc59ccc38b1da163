//! What a run prints at its end.

use std::collections::BTreeMap;
use std::time::Duration;

use casework_proto as pb;
use strum::VariantArray;

use crate::Settings;
use crate::faults::{Fault, Kind};
use crate::ledger::{Ledger, Race, Rule};

const EXAMPLES_PER_RULE: usize = 5;

#[derive(Default)]
pub struct Summary {
    pub faults: BTreeMap<Kind, Tally>,
    pub cases: BTreeMap<pb::CaseStatus, usize>,
    pub revisions: usize,
    /// How many open tasks the inbox was checked with.
    pub inbox: usize,
}

#[derive(Default)]
pub struct Tally {
    pub planned: usize,
    pub happened: usize,
    /// From the end of a fault until every executor and the gateway had committed a command again.
    pub longest_recovery: Duration,
}

impl Summary {
    pub fn new(plan: &[Fault]) -> Self {
        let mut summary = Self::default();
        plan.iter().for_each(|fault| summary.faults.entry(fault.kind).or_default().planned += 1);
        summary
    }

    pub fn note(&mut self, kind: Kind, happened: bool, recovery: Duration) {
        let tally = self.faults.entry(kind).or_default();
        tally.happened += usize::from(happened);
        tally.longest_recovery = tally.longest_recovery.max(recovery);
    }

    pub fn print(&self, settings: &Settings, ledger: &Ledger, took: Duration) {
        let pooler = settings.pgbouncer.map(|mode| format!(" behind pgbouncer in {mode} mode")).unwrap_or_default();
        println!("Seed {} on {}{pooler}, {} s", settings.seed, settings.store, took.as_secs());
        println!(
            "{} acknowledged and {} refused; sent again: {:?}",
            ledger.acknowledged, ledger.refused, ledger.retried
        );
        println!("Cases: {:?}, with {} revisions; {} tasks in the inbox", self.cases, self.revisions, self.inbox);

        println!("\n{:<28}{:>8}{:>10}{:>18}", "Fault", "Planned", "Happened", "Longest recovery");
        for (kind, Tally { planned, happened, longest_recovery }) in &self.faults {
            println!("{kind:<28}{planned:>8}{happened:>10}{:>16.1} s", longest_recovery.as_secs_f64());
        }
        println!("\n{:<28}{:>18}", "Race", "Happened");
        for race in Race::VARIANTS {
            println!("{race:<28}{:>18}", ledger.races.get(race).unwrap_or(&0));
        }
        println!();
        for rule in Rule::VARIANTS {
            let Some(findings) = ledger.broken.get(rule) else {
                println!("ok      {rule}");
                continue;
            };
            println!("BROKEN  {rule} ({})", findings.len());
            findings.iter().take(EXAMPLES_PER_RULE).for_each(|how| println!("          {how}"));
        }
    }
}
