//! The commands for authors, which need no server.

mod checked;
mod excerpt;
mod explore;
mod graph;
mod test;
mod validate;

pub use self::checked::Checked;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check definitions, with no server
    Validate(validate::Validate),
    /// Run scenarios against their definitions, with no server and no waiting
    Test(test::Test),
    /// Search the states that a definition can reach for what can go wrong
    Explore(explore::Explore),
    /// Draw a definition as SVG, as the console does
    Graph(graph::Graph),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Validate(command) => command.run(),
            Self::Test(command) => command.run(),
            Self::Explore(command) => command.run(),
            Self::Graph(command) => command.run(),
        }
    }
}
