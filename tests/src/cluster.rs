//! A whole Casework: one process, or each service as its own.

use std::path::{Path, PathBuf};
use std::process::Output;

use serde_json::Value;
use tempfile::TempDir;

use crate::process::isolated;
use crate::{Client, Database, Process};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    /// `casework dev`.
    Dev,
    /// The projector, the checks, the executor and the gateway as processes.
    Split,
}

/// How to start a cluster.
#[derive(Debug, Clone)]
pub struct Setup {
    pub binary: PathBuf,
    pub shape: Shape,
    /// A PostgreSQL server's URL. `None` for SQLite.
    pub postgres: Option<String>,
    /// Of each service but the gateway, when split. SQLite has one executor whatever this says.
    pub replicas: usize,
    /// The text of the `--auth` file.
    pub auth: Option<String>,
    /// The text of the `--hooks` file.
    pub hooks: Option<String>,
    /// For every process. Each takes the settings that are its own.
    pub environment: Vec<(String, String)>,
}

/// The fields are dropped in this order: the processes, then their store, then their files.
pub struct Cluster {
    /// Under `dev`, the one process.
    pub executors: Vec<Process>,
    pub projectors: Vec<Process>,
    pub checks: Vec<Process>,
    pub gateway: Option<Process>,
    pub database: Database,
    pub setup: Setup,
    folder: TempDir,
}

impl Setup {
    /// The shape and the store that the environment asks for.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let postgres = std::env::var("CASEWORK_TEST_DATABASE").ok();
        let named = std::env::var("CASEWORK_TEST_SHAPE")
            .map(|name| clap::ValueEnum::from_str(&name, false).expect("the shape is dev or split"));
        let shape = named.unwrap_or(if postgres.is_some() { Shape::Split } else { Shape::Dev });
        Self { binary: binary.into(), shape, postgres, replicas: 1, auth: None, hooks: None, environment: Vec::new() }
    }

    pub fn with(mut self, variable: &str, value: impl ToString) -> Self {
        self.environment.push((variable.into(), value.to_string()));
        self
    }

    pub async fn start(self) -> Cluster {
        let folder = TempDir::new().unwrap();
        let database = Database::create(self.postgres.as_deref(), folder.path()).await;
        let setup = self
            .clone()
            .with("CASEWORK_DATABASE", &database.url)
            .with("CASEWORK_SERVICE_TOKEN", "the-services-own-secret");
        let mut cluster = Cluster {
            executors: Vec::new(),
            projectors: Vec::new(),
            checks: Vec::new(),
            gateway: None,
            database,
            setup,
            folder,
        };
        for (variable, name, text) in
            [("CASEWORK_AUTH", "auth.toml", &self.auth), ("CASEWORK_HOOKS", "hooks.toml", &self.hooks)]
        {
            let path = text.as_ref().map(|text| cluster.file(name, text));
            cluster.setup.environment.extend(path.map(|path| (variable.into(), path)));
        }
        if self.shape == Shape::Dev {
            cluster.executors = vec![cluster.spawn(&["dev"]).await];
            return cluster;
        }
        let several = async |count, arguments: &[&str]| {
            futures::future::join_all((0..count).map(|_| cluster.spawn(arguments))).await
        };
        let (projectors, checks) =
            tokio::join!(several(self.replicas, &["serve", "projector"]), several(self.replicas, &["serve", "checks"]));
        let urls = |processes: &[Process]| processes.iter().map(|process| &*process.url).collect::<Vec<_>>().join(",");
        let executor = ["serve", "executor", "--projector", &urls(&projectors), "--checks", &urls(&checks)];
        let executors = several(if self.postgres.is_some() { self.replicas } else { 1 }, &executor).await;
        cluster.gateway = Some(cluster.spawn(&["serve", "gateway", "--executor", &executors[0].url]).await);
        (cluster.projectors, cluster.checks, cluster.executors) = (projectors, checks, executors);
        cluster
    }
}

impl Cluster {
    /// A client of the first executor, with no credentials.
    pub fn client(&self) -> Client {
        Client::new(&self.executors[0].url)
    }

    /// Where REST, MCP and the console are.
    pub fn gateway_url(&self) -> &str {
        &self.gateway.as_ref().unwrap_or(&self.executors[0]).url
    }

    /// Starts one more process with the cluster's settings.
    pub async fn spawn(&self, arguments: &[&str]) -> Process {
        let (arguments, log) = (
            arguments.iter().map(ToString::to_string).collect(),
            self.folder().join(format!("{:x}.log", fastrand::u64(..))),
        );
        Process::start(&self.setup.binary, arguments, self.setup.environment.clone(), log).await
    }

    pub fn processes(&mut self) -> impl Iterator<Item = &mut Process> {
        self.projectors.iter_mut().chain(&mut self.checks).chain(&mut self.executors).chain(&mut self.gateway)
    }

    /// `kill -9` for every process, and then a fresh start of each.
    pub async fn crash_and_restart(&mut self) {
        self.processes().for_each(Process::kill);
        for process in self.processes() {
            process.restart().await;
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file that lives as long as the cluster, and returns its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.folder().join(name), content).unwrap();
        self.folder().join(name).display().to_string()
    }

    /// The command line, aimed at the first executor.
    pub fn command(&self, arguments: &[&str]) -> tokio::process::Command {
        let mut command = tokio::process::Command::from(isolated(&self.setup.binary));
        command.args(arguments).env("CASEWORK_SERVER", &self.executors[0].url).kill_on_drop(true);
        command
    }

    pub async fn cli(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().await.unwrap()
    }

    /// Runs a command with `--json`. It gives the response, or with an exit of 1, the problem.
    pub async fn cli_json(&self, arguments: &[&str]) -> Result<Value, Value> {
        let Output { status, stdout, stderr } = self.cli(&[arguments, &["--json"]].concat()).await;
        let printed = serde_json::from_slice(&stdout)
            .unwrap_or_else(|_| panic!("{arguments:?} gave no JSON: {}", String::from_utf8_lossy(&stderr)));
        assert!(matches!(status.code(), Some(0 | 1)), "{arguments:?} ended with {status}");
        if status.success() { Ok(printed) } else { Err(printed) }
    }
}
