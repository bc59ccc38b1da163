//! Cases of random workflows under random commands and facts, recorded once for all the properties.

use std::sync::LazyLock;

use casework_conformance::Driver;
use casework_conformance::workflow::load;
use casework_core::case::{Change, Command, Event, Fact, Input, Reassignment, Resolution, Response};
use casework_core::view::{Obligation, ObligationKind, WorkflowView};
use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::graphs::{any_change, any_data, any_workflow, calm_data, pick};
use crate::support::{object, patch};

const SEEDS: u64 = 150;
const TRIES: usize = 50;

/// The steps of each case, with its seed as its place.
pub static WALKS: LazyLock<Vec<Vec<Step>>> = LazyLock::new(|| (0..SEEDS).map(walk).collect());

/// An input that was taken, and what came of it.
pub struct Step {
    pub input: Input,
    pub events: Vec<Event>,
    pub case: Driver,
    pub view: WorkflowView,
}

impl Step {
    fn of(input: Input, case: &mut Driver) -> Self {
        Self { input, events: std::mem::take(&mut case.history), case: case.clone(), view: case.view() }
    }
}

fn walk(seed: u64) -> Vec<Step> {
    let random = &mut Rng::with_seed(seed);
    let mut data = object(calm_data());
    data.extend(object(any_data(random)));
    let mut case = Driver::start(load(&any_workflow(random)).unwrap(), data.clone()).unwrap();
    case.limits.max_data_bytes = 4000;
    let mut steps = vec![Step::of(Input::Command(Command::Start { data }), &mut case)];
    for _ in 0..TRIES {
        let view = &steps[steps.len() - 1].view;
        let Some(open) = random.choice(&view.obligations) else { break };
        let mut next = case.clone();
        next.now += SignedDuration::from_millis(random.i64(0..600_000));
        // Now and then the target is one that was open earlier, as it is for a late or a repeated input.
        let earlier = &steps[random.usize(..steps.len())].view.obligations;
        let target = random.choice(earlier).filter(|_| random.u8(..10) == 0).unwrap_or(open);
        let input = match random.u8(..20) {
            0..2 => any_migration(random, &mut next, &open.node),
            2..6 => Some(Input::Command(any_command(random, view))),
            _ => Some(any_input(random, &mut next, target)),
        };
        let offered =
            |input: &Input| !matches!(input, Input::Command(command) if view.require_offered(command).is_err());
        if let Some(input) = input.filter(offered).filter(|input| next.give(input.clone()).is_ok()) {
            case = next;
            steps.push(Step::of(input, &mut case));
        }
    }
    steps
}

fn any_migration(random: &mut Rng, case: &mut Driver, busy: &str) -> Option<Input> {
    let (changed, renames) = any_change(random, serde_json::from_str(case.definition.text()).unwrap(), busy);
    case.definition = load(&changed).ok()?.into();
    let nodes = renames.into_iter().map(|(old, new)| (old.into(), new.into())).collect();
    Some(Input::Command(Command::Migrate { version: case.revision + 1, nodes }))
}

fn any_command(random: &mut Rng, view: &WorkflowView) -> Command {
    let data = object(any_data(random));
    match (random.u8(..60), random.choice(&view.proposals)) {
        (0, _) => Command::Cancel,
        (1..40, Some(open)) => {
            let accept = |edits| Response::Accept { edits };
            let response =
                pick(random, [accept(data), accept(object(json!({}))), Response::Decline, Response::Withdraw]);
            Command::RespondToProposal { proposal: open.serial, response }
        }
        (1..15, None) => Command::Propose { change: Change::Patch { data }, note: "why not".into() },
        (15..30, None) => patch(calm_data()),
        _ => Command::Patch { data },
    }
}

fn any_input(random: &mut Rng, case: &mut Driver, target: &Obligation) -> Input {
    let (serial, mut data) = (target.serial, object(any_data(random)));
    if random.u8(..25) == 0 {
        data.insert("bulk".into(), "x".repeat(case.limits.max_data_bytes).into());
    }
    if target.wakes_at().is_some() && random.u8(..3) == 0 {
        return wake(case, target);
    }
    let resolve = |resolution| Input::Command(Command::Resolve { incident: target.id.clone(), resolution });
    match (&target.kind, random.u8(..12)) {
        (ObligationKind::Task { .. }, 0..7) => {
            let to = Reassignment { assignee: random.bool().then(|| "cy".into()), groups: vec!["desk".into()] };
            let change = Change::Answer { task: serial, etag: "etag".into(), values: data };
            let propose = Command::Propose { change: change.clone(), note: String::new() };
            let (claim, release) = (Command::Claim { task: serial }, Command::Release { task: serial });
            Input::Command(pick(random, [change.into(), propose, claim, release, Command::Assign { task: serial, to }]))
        }
        (&ObligationKind::Job { attempt, .. }, 0..8) => {
            let facts = [
                Fact::JobCompleted { job: serial, attempt, output: data },
                Fact::JobFailed { job: serial, attempt, error: "it broke".into(), retry: random.u8(..5) > 0 },
                Fact::JobTimedOut { job: serial, attempt },
                Fact::WorkerLost { job: serial, attempt, leases: 3 },
            ];
            Input::Fact(pick(random, facts))
        }
        (ObligationKind::Event { .. }, 0..6) => {
            let mut event = (*case.state.context).clone();
            event.extend(data);
            ping(target, event.into())
        }
        (ObligationKind::Incident { .. }, 0) if random.bool() => resolve(Resolution::Fail),
        (ObligationKind::Incident { .. }, 0..4) => resolve(Resolution::Supply(data)),
        (ObligationKind::Incident { .. }, 4..7) => Input::Command(patch(calm_data())),
        _ => settle(case, target),
    }
}

/// The input that does away with an obligation, as long as the data is calm.
pub fn settle(case: &mut Driver, target: &Obligation) -> Input {
    let serial = target.serial;
    match target.kind {
        ObligationKind::Task { .. } => {
            let task = case.state.owed(serial).and_then(|owed| case.definition.open_task(owed));
            let etag = task.map(|task| task.interaction(&case.case, &case.state).etag).unwrap_or_default();
            Input::Command(Command::Answer { task: serial, etag, values: object(json!({})) })
        }
        ObligationKind::Job { attempt, retry_at: None, .. } => {
            Input::Fact(Fact::JobCompleted { job: serial, attempt, output: object(json!({"n": 1})) })
        }
        ObligationKind::Job { .. } | ObligationKind::Timer { .. } => wake(case, target),
        ObligationKind::Event { .. } => ping(target, calm_data()),
        ObligationKind::Incident { .. } => {
            Input::Command(Command::Resolve { incident: target.id.clone(), resolution: Resolution::Retry })
        }
    }
}

pub fn wake(case: &mut Driver, target: &Obligation) -> Input {
    case.now = case.now.max(target.wakes_at().unwrap());
    Input::Fact(Fact::TimerDue { timer: target.serial })
}

fn ping(target: &Obligation, mut event: Value) -> Input {
    event["type"] = "ping".into();
    Input::Fact(Fact::EventArrived { receiver: target.serial, name: Default::default(), event: object(event).into() })
}
