//! One serving process, which can be killed, paused and started again on the same port.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::eventually;

pub struct Process {
    pub url: String,
    /// What it is started with, apart from `--listen`. A test may change these before starting it again.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    binary: PathBuf,
    log: PathBuf,
    child: Option<Child>,
}

/// A command for the binary that no `CASEWORK_*` or `OTEL_*` variable of the caller's reaches.
pub(crate) fn isolated(binary: &Path) -> Command {
    let mut command = Command::new(binary);
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CASEWORK_") || name.starts_with("OTEL_") || name == "RUST_LOG")
    {
        command.env_remove(name);
    }
    command
}

impl Process {
    pub async fn start(
        binary: &Path,
        arguments: Vec<String>,
        environment: Vec<(String, String)>,
        log: PathBuf,
    ) -> Self {
        let mut process =
            Self { url: "http://127.0.0.1:0".into(), arguments, environment, binary: binary.into(), log, child: None };
        process.restart().await;
        process
    }

    /// Kills the process if it runs, starts it, and waits until it listens.
    pub async fn restart(&mut self) {
        if let Err(log) = self.try_restart().await {
            panic!("`casework {}` did not start:\n{log}", self.arguments.join(" "));
        }
    }

    /// Like [`Self::restart`], but gives what the process wrote if it exits instead.
    pub async fn try_restart(&mut self) -> Result<(), String> {
        self.kill();
        let (seen, log) = (self.log().len(), File::options().create(true).append(true).open(&self.log).unwrap());
        let mut command = isolated(&self.binary);
        command.args(&self.arguments).args(["--listen", self.address()]).envs(self.environment.clone());
        let mut child = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let url_in = |line: &str| {
            let entry =
                serde_json::from_str::<serde_json::Value>(line).ok().filter(|entry| entry["message"] == "listening")?;
            entry["url"].as_str().map(str::to_owned)
        };
        let started = eventually("a process to listen", async || {
            let (exited, log) = (child.try_wait().unwrap(), self.log().split_off(seen));
            log.lines().find_map(url_in).map(Ok).or(exited.map(|_| Err(log)))
        });
        self.url = started.await?;
        self.child = Some(child);
        Ok(())
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn id(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    /// Everything that it has written, in all its lives.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }

    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    pub fn begin_to_stop(&self) {
        self.signal(Signal::TERM);
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn stop(&mut self) -> ExitStatus {
        self.begin_to_stop();
        let status = eventually("a process to stop", async || self.child.as_mut().unwrap().try_wait().unwrap()).await;
        self.child = None;
        status
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().expect("the process runs")), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- casework {}\n{}",
                self.arguments.join(" "),
                &log[log.floor_char_boundary(log.len().saturating_sub(3000))..]
            );
        }
    }
}
