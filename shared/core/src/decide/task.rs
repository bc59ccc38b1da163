//! Human tasks: opening, answering, claiming, reassigning and falling due.

use std::sync::Arc;

use casework_expr::Expr;
use jiff::Timestamp;

use super::{Run, Step, TIMER_SUBJECT, closed};
use crate::case::{Event, IncidentCode, Owed, Reassignment, Serial, Stage, Status, TaskStatus, shifted};
use crate::definition::{DueAction, DueTime, TaskConfig};
use crate::json::Object;
use crate::refusal::{Reason, Refusal};
use crate::view::{Assignment, OpenTask, resolve_inputs};

impl<'a> Run<'a> {
    pub(super) fn open_task(&mut self, owed: &Owed, task: &TaskConfig) {
        match self.first_status(owed, task) {
            Ok(status) => self.emit(Event::TaskOpened(owed.with(Status::Task(status)))),
            Err((code, message)) => self.raise(owed, code, message, Stage::Open { attempts_begun: 0 }),
        }
    }

    fn first_status(&self, owed: &Owed, task: &TaskConfig) -> Result<TaskStatus, (IncidentCode, String)> {
        let scope = self.scope(owed.item.as_ref());
        if let Some(failure) = resolve_inputs(&task.inputs, &scope).1.first() {
            return Err((IncidentCode::InputResolution, failure.to_string()));
        }
        if let Some(failure) = Assignment::of(task, &TaskStatus::default(), &scope).failure {
            return Err((IncidentCode::Assignment, failure));
        }
        let due_at = self.due_at(owed, task).map_err(|message| (IncidentCode::Due, message))?;
        Ok(TaskStatus { due_at, ..TaskStatus::default() })
    }

    pub(super) fn due_at(&self, owed: &Owed, task: &TaskConfig) -> Result<Option<Timestamp>, String> {
        match task.due.as_ref().map(|due| &due.when) {
            None => Ok(None),
            Some(DueTime::After(duration)) => Ok(Some(shifted(owed.opened_at, *duration))),
            Some(DueTime::At(instant)) => {
                let text = instant.text(&self.scope(owed.item.as_ref())).map_err(|error| format!("due.at: {error}"))?;
                let instant = text.and_then(|text| text.parse::<Timestamp>().ok());
                let instant = instant.ok_or("due.at must give an RFC 3339 instant, such as 2030-01-31T17:00:00Z")?;
                Ok(Some(instant.max(Timestamp::UNIX_EPOCH)))
            }
        }
    }

    pub(super) fn answer(&mut self, task: Serial, values: &Object, by: &str) -> Step {
        let (owed, config, _) = self.task(task)?;
        self.close(&owed, Event::TaskAnswered { task: owed.subject(), by: by.to_owned() })?;
        self.store_outputs(&owed, config.outputs.with_defaults(values.clone()))
    }

    pub(super) fn claim(&mut self, task: Serial) -> Step {
        let (owed, _, mut status) = self.task(task)?;
        if let Some(holder) = status.claimed_by.replace(self.occasion.subject.to_owned()) {
            return Err(Refusal::state(Reason::Conflict, format!("{holder} has claimed the task")));
        }
        self.emit(Event::TaskClaimed(owed.with(Status::Task(status))));
        Ok(())
    }

    pub(super) fn release(&mut self, task: Serial) -> Step {
        let (owed, _, status) = self.task(task)?;
        self.emit(Event::TaskReleased(owed.with(Status::Task(TaskStatus { claimed_by: None, ..status }))));
        Ok(())
    }

    pub(super) fn assign(&mut self, task: Serial, to: &Reassignment) -> Step {
        let (owed, _, status) = self.task(task)?;
        // The escalation stays fired, but its groups give way to the operator's choice like all the others.
        let escalated_to = status.escalated_to.as_ref().map(|_| Vec::new());
        let status = TaskStatus { claimed_by: None, reassigned: Some(to.clone()), escalated_to, ..status };
        self.emit(Event::TaskAssigned(owed.with(Status::Task(status))));
        Ok(())
    }

    pub(super) fn fall_due(&mut self, task: Serial) -> Step {
        let (owed, config, status) = self.task(task)?;
        match config.due.as_ref().and_then(|due| due.then.as_ref()).ok_or_else(|| closed("timer"))? {
            DueAction::Answer(values) => self.answer(task, values, TIMER_SUBJECT),
            DueAction::EscalateTo(groups) => {
                // A claim would keep the task from the very groups that it now goes to.
                let status = TaskStatus { escalated_to: Some(groups.clone()), claimed_by: None, ..status };
                self.emit(Event::TaskEscalated(owed.with(Status::Task(status))));
                Ok(())
            }
        }
    }

    /// Moves each such `due.at` that has not fired to where the case data now puts it.
    pub(super) fn refresh_deadlines(&mut self, which: impl Fn(&Expr) -> bool) {
        for owed in self.state.owed.clone() {
            if let Some(OpenTask { config, status, .. }) = self.definition.open_task(&owed)
                && status.escalated_to.is_none()
                && matches!(config.due.as_ref().map(|due| &due.when), Some(DueTime::At(instant)) if which(instant))
                && let Ok(due_at) = self.due_at(&owed, config)
                && due_at != status.due_at
            {
                self.emit(Event::DeadlineMoved(owed.with(Status::Task(TaskStatus { due_at, ..status.clone() }))));
            }
        }
    }

    fn task(&self, serial: Serial) -> Result<(Arc<Owed>, &'a TaskConfig, TaskStatus), Refusal> {
        let owed = self.owed(serial, "task")?;
        let OpenTask { config, status, .. } = self.definition.open_task(&owed).ok_or_else(|| closed("task"))?;
        let status = status.clone();
        Ok((owed, config, status))
    }
}
