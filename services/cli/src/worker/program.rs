//! Running the worker's program for one job.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use casework_proto as pb;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::input::without_mark;
use crate::terminal::{self, text};

/// With the reason before it, this fits in the 2,000 characters that the server keeps of an error.
const STDERR_TAIL: usize = 1500;
const LONGEST_LOG_LINE: u64 = 8192;

/// How long a program has between SIGTERM and SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(2);
/// How long to go on reading after the program has exited, in case something that it started holds its pipes open.
const PIPE_GRACE: Duration = Duration::from_secs(1);

/// What came of one run.
#[derive(Debug, Clone, PartialEq)]
pub enum Attempt {
    /// The text of a JSON object.
    Output(String),
    Failed(String),
}

pub struct Program {
    path: PathBuf,
    arguments: Vec<OsString>,
    max_output: usize,
}

impl Program {
    /// Checks that there is such a program, before any job is taken for it.
    pub fn find(command: Vec<OsString>, max_output: usize) -> anyhow::Result<Self> {
        let mut words = command.into_iter();
        let path = PathBuf::from(words.next().context("name a program after --")?);
        let runs =
            |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        let name = path.display();
        if path.as_os_str().as_encoded_bytes().contains(&b'/') {
            ensure!(path.exists(), "cannot start {name}: there is no such file");
            ensure!(runs(&path), "cannot start {name}: it is not an executable file");
        } else if let Some(folders) = std::env::var_os("PATH") {
            ensure!(
                std::env::split_paths(&folders).any(|folder| runs(&folder.join(&path))),
                "cannot start {name}: no program in PATH has this name. Write ./NAME for a file in this folder, and \
                 sh -c '…' for a line of shell"
            );
        }
        Ok(Self { path, arguments: words.collect(), max_output })
    }

    pub fn cannot_start(&self) -> String {
        format!("cannot start {} (if it is a script, check its #! line); no job was failed", self.path.display())
    }

    pub fn start(&self, job: &pb::Job) -> io::Result<Running> {
        let variables = [
            ("CASEWORK_JOB_TYPE", &job.r#type),
            ("CASEWORK_CASE_ID", &job.case_id),
            ("CASEWORK_WORKFLOW_ID", &job.workflow_id),
            ("CASEWORK_NODE_ID", &job.node_id),
            ("CASEWORK_OBLIGATION_ID", &job.obligation_id),
            ("CASEWORK_ATTEMPT", &job.attempt.to_string()),
            ("CASEWORK_IDEMPOTENCY_KEY", &job.idempotency_key),
            ("TRACEPARENT", &job.traceparent),
        ];
        let given = variables.into_iter().filter(|(_, value)| !value.is_empty());
        let child = Command::new(&self.path)
            .args(&self.arguments)
            .env_remove("CASEWORK_TOKEN")
            .env_remove("TRACEPARENT")
            .envs(given.map(|(name, value)| (name, value.replace('\0', "\u{fffd}"))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // In a group of its own, it outlasts the Ctrl-C that drains the worker, and can be stopped with its children.
            .process_group(0)
            .spawn()?;
        Ok(Running { child, max_output: self.max_output })
    }
}

/// A program at work. Dropping it kills the program.
pub struct Running {
    child: Child,
    max_output: usize,
}

impl Running {
    /// Feeds the program and waits for it. Its standard error is logged under `name`.
    pub async fn finish(&mut self, job: &pb::Job, name: &str) -> Attempt {
        let inputs = job.inputs.as_ref().map_or("{}", |inputs| &inputs.text);
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let output = match self.exchange(inputs, name, &mut stdout, &mut stderr).await {
            Ok(status) if status.success() => object(&stdout),
            Ok(status) => Err(format!("the program ended with {status}")),
            Err(error) => Err(error.to_string()),
        };
        let failed =
            |why| Attempt::Failed(format!("{why}\n{}", String::from_utf8_lossy(&stderr)).trim_end().to_owned());
        output.map_or_else(failed, Attempt::Output)
    }

    /// Ends the program and what it started, unless it has ended by itself.
    pub async fn stop(mut self) {
        if let Some(group) = self.group() {
            let _ = kill_process_group(group, Signal::TERM);
            let _ = timeout(STOP_GRACE, self.child.wait()).await;
            let _ = kill_process_group(group, Signal::KILL);
        }
    }

    async fn exchange(
        &mut self,
        inputs: &str,
        name: &str,
        output: &mut Vec<u8>,
        tail: &mut Vec<u8>,
    ) -> io::Result<ExitStatus> {
        let Self { child, max_output } = self;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the program has no pipes"));
        };
        let feed = async move {
            // A program is free not to read its inputs.
            let _ = stdin.write_all(format!("{inputs}\n").as_bytes()).await;
            Ok(())
        };
        let read = async {
            let length = stdout.take((*max_output as u64).saturating_add(1)).read_to_end(output).await?;
            let too_long =
                || io::Error::other(format!("the program printed more than the limit of {max_output} bytes"));
            if length > *max_output { Err(too_long()) } else { Ok(()) }
        };
        let mut pipes = std::pin::pin!(futures::future::try_join3(feed, read, log(stderr, name, tail)));
        tokio::select! {
            closed = &mut pipes => {
                closed?;
                child.wait().await
            }
            status = child.wait() => {
                timeout(PIPE_GRACE, pipes).await.ok().transpose()?;
                status
            }
        }
    }

    /// `None` once the program has been waited for.
    fn group(&self) -> Option<Pid> {
        Pid::from_raw(self.child.id()?.try_into().ok()?)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.group() {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn log(stderr: impl AsyncRead + Unpin, name: &str, tail: &mut Vec<u8>) -> io::Result<()> {
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    while (&mut stderr).take(LONGEST_LOG_LINE).read_until(b'\n', &mut line).await? > 0 {
        terminal::note(text!("{name} | ").dim() + String::from_utf8_lossy(&line).trim_end().replace('\t', "    "));
        tail.append(&mut line);
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL));
        // A program that floods its log must not keep leases from being renewed.
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// The output's own text, if it is a JSON object.
fn object(stdout: &[u8]) -> Result<String, String> {
    let text = without_mark(str::from_utf8(stdout).map_err(|_| "the program's output is not UTF-8")?).trim();
    match serde_json::from_str::<&RawValue>(text) {
        _ if text.is_empty() => Ok("{}".to_owned()),
        Ok(_) if text.starts_with('{') => Ok(text.to_owned()),
        Ok(_) => Err("the program's output is JSON, but not an object".to_owned()),
        Err(error) => Err(format!("the program's output is not a JSON object ({error}); send logs to standard error")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run(script: &str, inputs: &str) -> Attempt {
        let job = pb::Job { inputs: Some(inputs.into()), attempt: 2, ..Default::default() };
        let program = Program::find(["sh", "-c", script].map(OsString::from).into(), 1 << 20).unwrap();
        program.start(&job).unwrap().finish(&job, "test").await
    }

    async fn failure(script: &str) -> String {
        match run(script, "{}").await {
            Attempt::Failed(error) => error,
            output => panic!("{output:?}"),
        }
    }

    #[tokio::test]
    async fn inputs_larger_than_a_pipe_come_back_with_their_text_untouched() {
        let inputs = format!(r#"{{"n": 18446744073709551615, "f": 1.0, "s": "{}"}}"#, "x".repeat(300_000));
        assert_eq!(run("cat", &inputs).await, Attempt::Output(inputs.clone()));
        assert_eq!(run("true", &inputs).await, Attempt::Output("{}".into()));
    }

    #[tokio::test]
    async fn the_job_is_described_in_the_environment() {
        assert_eq!(run(r#"echo "{\"a\":$CASEWORK_ATTEMPT}""#, "{}").await, Attempt::Output(r#"{"a":2}"#.into()));
    }

    #[tokio::test]
    async fn a_failure_carries_the_status_and_standard_error() {
        assert_eq!(failure("echo no funds >&2; exit 3").await, "the program ended with exit status: 3\nno funds");
    }

    #[tokio::test]
    async fn output_that_is_endless_or_not_an_object_fails_the_attempt() {
        assert!(failure("yes 2>/dev/null").await.contains("limit of 1048576 bytes"));
        assert!(failure("echo '[1]'").await.contains("not an object"));
        assert!(failure("echo done; echo '{}'").await.contains("not a JSON object"));
    }

    #[test]
    fn a_missing_program_is_an_error_before_any_job() {
        assert!(Program::find(vec!["./no/such/program".into()], 1).is_err());
        assert!(Program::find(vec!["echo hello".into()], 1).is_err());
    }
}
