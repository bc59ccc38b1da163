//! A PostgreSQL and a pgbouncer of the suite's own, on loopback and in temporary folders.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

const USER: &str = "casework";

/// Neither program runs as root, so root runs them as `nobody`.
const NOBODY: u32 = 65534;

const POLL: Duration = Duration::from_millis(50);
const POLLS: usize = 3600;

#[derive(Debug, Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum PoolMode {
    Session,
    Transaction,
}

#[derive(Clone, Copy)]
pub enum Shutdown {
    Fast,
    Immediate,
}

pub struct Server {
    pub port: u16,
    command: Command,
    /// What ends the program, and its children, at once.
    last_signal: Signal,
    child: Option<Child>,
    folder: TempDir,
}

/// Without TLS, so that the proxy can read the messages.
pub fn url(port: u16) -> String {
    format!("postgres://{USER}@127.0.0.1:{port}/postgres?sslmode=disable")
}

impl Server {
    pub async fn postgres(programs: Option<&Path>) -> anyhow::Result<Self> {
        let (folder, port) = place()?;
        let program = |name| command(&programs.unwrap_or(Path::new("")).join(name), folder.path());
        let made =
            program("initdb")?.args(["-D", "data", "-U", USER, "-A", "trust", "-E", "UTF8", "--no-sync"]).status();
        let made = made.context("cannot run initdb; give PostgreSQL's programs with --postgres-bin")?;
        ensure!(made.success(), "initdb failed:\n{}", fs::read_to_string(folder.path().join("log"))?);
        let mut command = program("postgres")?;
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        Self { port, command, last_signal: Signal::QUIT, child: None, folder }.started().await
    }

    pub async fn pgbouncer(mode: PoolMode, server_port: u16) -> anyhow::Result<Self> {
        let (folder, port) = place()?;
        // The suite's own client sends `extra_float_digits`, and the executor does not. By default pgbouncer would
        // turn clients away for 15 seconds after it has found the server down.
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={server_port} user={USER}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = {mode}\ndefault_pool_size = 30\nserver_login_retry = 1\n\
             ignore_startup_parameters = extra_float_digits\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings)?;
        let mut command = command(Path::new("pgbouncer"), folder.path())?;
        command.arg("pgbouncer.ini");
        Self { port, command, last_signal: Signal::KILL, child: None, folder }.started().await
    }

    /// Starts the program, and waits until a client can log in.
    pub async fn start(&mut self) -> anyhow::Result<()> {
        let name = self.command.get_program().display().to_string();
        let child = self.child.insert(self.command.spawn().with_context(|| format!("cannot run {name}"))?);
        for _ in 0..POLLS {
            if child.try_wait()?.is_some() {
                self.child = None;
                break;
            }
            let mut options = sea_orm::ConnectOptions::new(url(self.port));
            options.acquire_timeout(POLL * 20);
            if let Ok(connection) = sea_orm::Database::connect(options).await {
                return Ok(connection.close().await?);
            }
            tokio::time::sleep(POLL).await;
        }
        bail!("{name} did not start:\n{}", self.log())
    }

    pub async fn stop(&mut self, how: Shutdown) -> anyhow::Result<()> {
        let child = self.child.as_mut().context("the server is not running")?;
        kill_process(Pid::from_child(child), if let Shutdown::Fast = how { Signal::INT } else { Signal::QUIT })?;
        for _ in 0..POLLS {
            if child.try_wait()?.is_some() {
                self.child = None;
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
        bail!("the server did not stop:\n{}", self.log())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    async fn started(mut self) -> anyhow::Result<Self> {
        self.start().await.map(|()| self)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take()
            && kill_process(Pid::from_child(&child), self.last_signal).is_ok()
        {
            child.wait().ok();
        }
    }
}

/// A folder that the server's user owns, and a port that is free.
fn place() -> anyhow::Result<(TempDir, u16)> {
    let folder = TempDir::new()?;
    if geteuid().is_root() {
        std::os::unix::fs::chown(folder.path(), Some(NOBODY), Some(NOBODY))?;
    }
    Ok((folder, TcpListener::bind("127.0.0.1:0")?.local_addr()?.port()))
}

fn command(program: &Path, folder: &Path) -> anyhow::Result<Command> {
    let log = File::options().create(true).append(true).open(folder.join("log"))?;
    let mut command = Command::new(program);
    command.current_dir(folder).env("LC_ALL", "C").stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    Ok(command)
}
