//! Everything that a run starts: the services, and the store with what stands in front of it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use casework_tests::{Cluster, Process, Setup, Shape};
use tempfile::TempDir;

use crate::Settings;
use crate::postgres::{Server, url};
use crate::proxy::Proxy;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
pub enum Store {
    #[strum(to_string = "PostgreSQL")]
    Postgres,
    #[strum(to_string = "SQLite")]
    Sqlite,
}

/// The fields are dropped in this order, so the services stop before their store does.
pub struct Stage {
    pub cluster: Cluster,
    postgres: Option<Postgres>,
    _folder: TempDir,
}

/// The executors reach the proxy, which reaches pgbouncer if there is one, and otherwise the server.
pub struct Postgres {
    pub proxy: Proxy,
    _pooler: Option<Server>,
    pub server: Server,
}

impl Stage {
    pub async fn set_up(settings: &Settings) -> anyhow::Result<Self> {
        ensure!(settings.store == Store::Postgres || settings.pgbouncer.is_none(), "pgbouncer needs --store postgres");
        let folder = TempDir::new()?;
        let binary = settings.binary.canonicalize().context("there is no such --binary")?;
        let (binary, postgres) = match settings.store {
            Store::Sqlite => (surviving_file_size_limit(&binary, folder.path())?, None),
            Store::Postgres => {
                let server = Server::postgres(settings.postgres_bin.as_deref()).await?;
                let pooler = match settings.pgbouncer {
                    Some(mode) => Some(Server::pgbouncer(mode, server.port).await?),
                    None => None,
                };
                let proxy = Proxy::start(pooler.as_ref().unwrap_or(&server).port).await?;
                (binary, Some(Postgres { proxy, _pooler: pooler, server }))
            }
        };
        let server = postgres.as_ref().map(|postgres| url(postgres.proxy.port));
        let cluster = Setup { shape: Shape::Split, postgres: server, replicas: 2, ..Setup::new(binary) }.start().await;
        Ok(Self { cluster, postgres, _folder: folder })
    }

    pub fn postgres(&mut self) -> anyhow::Result<&mut Postgres> {
        self.postgres.as_mut().context("this fault needs PostgreSQL")
    }

    /// For one spell the executor's files can't grow past the size of SQLite's log, which tears a write. For another
    /// nothing at all can be written, its own log included. A limit on one process needs no privileges and no mount.
    pub async fn fill_disk_during<Spell: Future>(&self, spell: impl Fn() -> Spell) -> anyhow::Result<()> {
        let executor = self.cluster.executors[0].id().context("the executor is not running")?.to_string();
        let limit = async |bytes: &str| {
            let mut prlimit = tokio::process::Command::new("prlimit");
            let status = prlimit.args(["--pid", &executor, &format!("--fsize={bytes}:")]).status().await;
            ensure!(status.context("cannot run prlimit")?.success(), "prlimit failed");
            Ok(())
        };
        let log_bytes = fs::metadata(self.cluster.folder().join("casework.db-wal"))?.len();
        for bytes in [log_bytes + 1000, 0] {
            limit(&bytes.to_string()).await?;
            spell().await;
        }
        limit("unlimited").await
    }

    /// The name and the log of each process.
    pub fn logs(&mut self) -> Vec<(String, String)> {
        let named = |(at, process): (usize, &mut Process)| (format!("{}-{at}", process.arguments[1]), process.log());
        let database = self.postgres.as_ref().map(|postgres| ("postgres".into(), postgres.server.log()));
        self.cluster.processes().enumerate().map(named).chain(database).collect()
    }

    pub fn keep_logs(&mut self) -> anyhow::Result<PathBuf> {
        let folder = TempDir::with_prefix("casework-faults-")?.keep();
        self.logs().into_iter().try_for_each(|(name, log)| fs::write(folder.join(name + ".log"), log))?;
        Ok(folder)
    }
}

/// Starts a process again as a supervisor would, since its port or its store may not be free at once.
pub async fn start_again(process: &mut Process) -> anyhow::Result<()> {
    let mut last_words = String::new();
    for _ in 0..30 {
        match process.try_restart().await {
            Ok(()) => return Ok(()),
            Err(log) => last_words = log,
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    bail!("`casework {}` does not start again:\n{last_words}", process.arguments.join(" "))
}

/// A wrapper under which a write past the limit fails, as on a full disk, and does not end the process by a signal.
fn surviving_file_size_limit(binary: &Path, folder: &Path) -> anyhow::Result<PathBuf> {
    let wrapper = folder.join("casework");
    std::os::unix::fs::symlink(binary, folder.join("casework.real"))?;
    fs::write(&wrapper, "#!/bin/sh\ntrap '' XFSZ\nexec \"$0.real\" \"$@\"\n")?;
    fs::set_permissions(&wrapper, Permissions::from_mode(0o755))?;
    Ok(wrapper)
}
