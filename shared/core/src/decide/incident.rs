//! Incidents: an error stops its own branch and waits for an operator, while the other branches go on.

use super::{Run, Step, closed};
use crate::case::{Event, EventName, Incident, IncidentCode, Name, Outcome, Owed, Resolution, Serial, Stage, Status};
use crate::definition::NodeConfig;
use crate::json::Object;

impl Run<'_> {
    pub(super) fn raise(&mut self, owed: &Owed, code: IncidentCode, message: String, stage: Stage) {
        self.raise_about(owed, code, message, stage, None);
    }

    pub(super) fn raise_about(
        &mut self,
        owed: &Owed,
        code: IncidentCode,
        message: String,
        stage: Stage,
        event: Option<EventName>,
    ) {
        let incident = Incident { number: self.state.incidents_raised + 1, code, message, stage, event };
        self.emit(Event::IncidentRaised(owed.with(Status::Incident(incident))));
    }

    /// Raises an incident about a branch's visit as a whole.
    pub(super) fn raise_on_branch(&mut self, branch: &str, code: IncidentCode, message: String, stage: Stage) {
        if let Some(branch) = self.state.branch(branch) {
            self.raise(&self.new_owed(&branch.id, &branch.node, None, branch.visit), code, message, stage);
        }
    }

    pub(super) fn raise_if_deadlocked(&mut self) {
        // The joins around the innermost one are only waiting for it.
        let depth = |join: &&Name| self.definition.node_index(join).map(|at| self.definition.forks_around(at).count());
        if self.state.owed.is_empty()
            && let Some(join) = self.state.arrivals.keys().max_by_key(depth)
        {
            let visit = self.state.visits.get(join).map_or(1, |visits| visits + 1);
            let owed = self.new_owed(&format!("{join}#join").into(), join, None, visit);
            let message = "the join waits for branches that were never started".to_owned();
            self.raise(&owed, IncidentCode::Deadlock, message, Stage::Join);
        }
    }

    pub(super) fn raise_unappliable(&mut self, target: Serial, reason: &str, event: Option<EventName>) -> Step {
        let owed = self.owed(target, "obligation")?;
        let stage = match &owed.status {
            Status::Incident(_) => return Err(closed("obligation")),
            Status::Job { attempts, .. } | Status::Retry { attempts, .. } => {
                Stage::Open { attempts_begun: attempts.begun }
            }
            waiting => Stage::Resume(Box::new(waiting.clone())),
        };
        self.raise_about(&owed, IncidentCode::Unappliable, reason.to_owned(), stage, event);
        Ok(())
    }

    pub(super) fn resolve(&mut self, id: &Name, resolution: &Resolution) -> Step {
        let (owed, incident) = self.state.incident(id).ok_or_else(|| closed("incident"))?;
        let (owed, Incident { code, stage, event, .. }) = (owed.clone(), incident.clone());
        self.emit(Event::IncidentResolved(owed.subject()));
        match resolution {
            Resolution::Retry => self.retry(&owed, stage),
            Resolution::Supply(outputs) => {
                event.into_iter().for_each(|event| self.emit(Event::received(&owed, event)));
                self.supply(&owed, stage, outputs)
            }
            Resolution::Fail => {
                self.finish(Outcome::Failed { node: owed.node.clone(), code });
                Ok(())
            }
        }
    }

    fn retry(&mut self, owed: &Owed, stage: Stage) -> Step {
        match stage {
            Stage::Open { attempts_begun } => {
                self.open(&Owed { opened_at: self.now(), ..owed.clone() }, attempts_begun)?
            }
            Stage::Resume(status) => {
                let resumed = owed.with(*status);
                self.emit(match resumed.status {
                    Status::Task(_) => Event::TaskOpened(resumed.clone()),
                    Status::Event { .. } => Event::EventAwaited(resumed.clone()),
                    _ => Event::TimerSet(resumed.clone()),
                });
                // A migration may have added or dropped a deadline while the incident stood.
                self.refit_deadline(&resumed, &self.node(&owed.node)?.config);
            }
            Stage::Expand => self.list_items(&owed.branch)?,
            Stage::Route => self.move_on_if_idle(&owed.branch),
            Stage::Join => self.fire_join(self.node(&owed.node)?, None)?,
        }
        Ok(())
    }

    fn supply(&mut self, owed: &Owed, stage: Stage, outputs: &Object) -> Step {
        match stage {
            Stage::Open { .. } | Stage::Resume(_) => {
                let mut outputs = outputs.clone();
                if let NodeConfig::Task(task) = &self.node(&owed.node)?.config {
                    // The operator has given the answer, and a later task's `exclude` must know it.
                    self.emit(Event::TaskAnswered { task: owed.subject(), by: self.occasion.subject.to_owned() });
                    outputs = task.outputs.with_defaults(outputs);
                }
                self.move_on_if_idle(&owed.branch);
                self.store_outputs(owed, outputs)
            }
            Stage::Route => {
                self.store_outputs(owed, outputs.clone())?;
                self.retry(owed, stage)
            }
            Stage::Expand | Stage::Join => {
                self.merge(outputs.clone())?;
                self.retry(owed, stage)
            }
        }
    }
}

impl crate::case::CaseState {
    /// The open incident with this obligation id.
    pub fn incident(&self, id: &str) -> Option<(&std::sync::Arc<Owed>, &Incident)> {
        self.owed.iter().find_map(|owed| match &owed.status {
            Status::Incident(incident) if *owed.id() == *id => Some((owed, incident)),
            _ => None,
        })
    }
}
