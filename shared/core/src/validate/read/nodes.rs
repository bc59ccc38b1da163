//! Reads a node's `config` according to its kind.

use serde_json::Value;

use super::Reader;
use super::additions::{self, CASEWORK};
use super::declarations::Role;
use super::expressions::Sees;
use crate::definition::{ActionConfig, EndConfig, Form, NodeConfig, StartConfig, TaskConfig, WaitConfig, duration};
use crate::validate::Code;
use crate::validate::field::Field;

const KINDS: [&str; 6] = ["start", "end", "action", "human-task", "receive-event", "wait"];

impl Reader<'_> {
    pub(super) fn config(&mut self, kind: Field, config: Field) -> Option<NodeConfig> {
        self.object(config, Code::InvalidNodeConfig);
        let (read, added) = match kind.text().unwrap_or_default() {
            "start" => (NodeConfig::Start(self.start(config)), additions::ON_START),
            "end" => (NodeConfig::End(self.end(config)), additions::NONE),
            "action" => (NodeConfig::Action(self.action(config).into()), additions::ON_ACTION),
            "human-task" => (NodeConfig::Task(self.task(config).into()), additions::ON_TASK),
            "receive-event" => (NodeConfig::Receive(self.event(config).into()), additions::NONE),
            "wait" => (NodeConfig::Wait(self.wait(config)), additions::NONE),
            unknown => {
                let nearest = self.problems.suggest(unknown, KINDS);
                let message = format!("`type` must be one of {}", KINDS.join(", "));
                self.problems.misshapen(Code::InvalidNodeType, kind, message).maybe_hint(nearest);
                return None;
            }
        };
        self.additions(config, added);
        self.near_misses(
            config,
            match read {
                NodeConfig::Action(_) => &["retry"],
                NodeConfig::Receive(_) => &["match", "correlationKey", "lookback", "timeout", "outputs"],
                _ => &[],
            },
        );
        let retry = config.get("retry");
        if retry.is_set() && !matches!(read, NodeConfig::Action(_)) {
            self.problems.add(Code::RetryOnNonActionNode, retry, "only an action is retried, so this has no effect");
        }
        Some(read)
    }

    fn start(&mut self, config: Field) -> StartConfig {
        let declared = config.get("inputs");
        self.notes.writes_unknown_keys = !self.expect(declared, Code::MissingStartInputs, "write [] if it takes none");
        let inputs = Form::open(self.declarations(declared, Role::StartInput));
        StartConfig { rules: self.rules(config.get(CASEWORK).get("rules"), &inputs, Sees::CASE), inputs }
    }

    fn end(&mut self, config: Field) -> EndConfig {
        EndConfig { outcome: self.string(config.get("outcome"), Code::InvalidOutcome).map(str::to_owned) }
    }

    fn action(&mut self, config: Field) -> ActionConfig {
        let action_type = config.get("actionType");
        self.expect(action_type, Code::MissingActionType, "it names the kind of job that workers ask for");
        let action_type = self.type_name(action_type, Code::InvalidActionTypeValue).unwrap_or_default();

        let (inputs, outputs, added) = (config.get("inputs"), config.get("outputs"), config.get(CASEWORK));
        let (for_each, sees) = self.for_each(added.get("forEach"));
        self.expect(inputs, Code::MissingActionInputs, "write {} if it takes none");
        let inputs = self.inputs(inputs, Code::EmptyActionInputExpression, sees);
        let declares = self.expect(outputs, Code::MissingActionOutputs, "write [] if it gives none");
        self.notes.writes_unknown_keys = !declares && for_each.is_none();
        let outputs = Form::open(self.declarations(outputs, Role::ActionOutput));
        ActionConfig {
            retry: self.retry(config.get("retry")).or_else(|| self.default_retry.clone()),
            timeout: self.positive_duration(added.get("timeout"), Code::InvalidActionTimeout),
            fallback: self.literal_values(added.get("fallback"), Code::InvalidFallback, |it| outputs.check_result(it)),
            config_text: config.value().unwrap_or(&Value::Null).to_string(),
            action_type,
            inputs,
            outputs,
            for_each,
        }
    }

    fn task(&mut self, config: Field) -> TaskConfig {
        let (description, outputs, added) = (config.get("description"), config.get("outputs"), config.get(CASEWORK));
        let (for_each, sees) = self.for_each(added.get("forEach"));
        let (title, body) = (self.title(config.get("title"), sees), self.body(config.get("body"), sees));
        if !description.is_written() {
            self.expect(description, Code::MissingTaskDescription, "it tells people what they are asked to do");
        }
        let inputs = self.inputs(config.get("inputs"), Code::EmptyTaskInputExpression, sees);
        self.expect(outputs, Code::MissingTaskOutputs, "write [] if the task is only to be acknowledged");
        let outputs = Form::closed(self.declarations(outputs, Role::TaskOutput));
        TaskConfig {
            description: self.string(description, Code::InvalidTaskDescription).map(str::to_owned),
            assignee: self.assignment(added.get("assignee"), sees),
            candidate_groups: self.assignment(added.get("candidateGroups"), sees),
            exclude: self.assignment(added.get("exclude"), sees),
            due: self.due(added.get("due"), &outputs, sees),
            rules: self.rules(added.get("rules"), &outputs, sees),
            title,
            body,
            inputs,
            outputs,
            for_each,
        }
    }

    fn wait(&mut self, config: Field) -> WaitConfig {
        let (field, code) = (config.get("duration"), Code::InvalidWaitDuration);
        self.expect(field, Code::MissingWaitDuration, "write \"PT0S\" to pass at once");
        let duration = self.string(field, code).and_then(|text| self.duration(field, text, code, duration::lenient));
        WaitConfig { duration: duration.unwrap_or_default() }
    }

    /// Whether the key is set. Reports it if not.
    pub(super) fn expect(&mut self, field: Field, code: Code, hint: &str) -> bool {
        if !field.is_set() {
            self.problems.add(code, field, format!("the node has no {}", field.name())).hint(hint);
        }
        field.is_set()
    }

    /// An `actionType` or an `eventType`.
    pub(super) fn type_name(&mut self, field: Field, code: Code) -> Option<String> {
        self.string(field, code)?;
        self.identifier(field);
        if field.text().is_none() {
            self.problems.add(code, field, format!("{} is blank", field.name()));
        }
        field.text().map(str::to_owned)
    }
}
