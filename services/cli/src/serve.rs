//! The commands that run services.

/// Run every service in one process, on one port
#[derive(clap::Args)]
pub struct Dev {}

#[derive(clap::Subcommand)]
pub enum Serve {}

#[derive(clap::Subcommand)]
pub enum Key {}

impl Dev {
    pub async fn run(self) -> anyhow::Result<()> {
        anyhow::bail!("this build has no services")
    }
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {}
    }
}

impl Key {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {}
    }
}
