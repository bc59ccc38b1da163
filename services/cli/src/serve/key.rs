//! `casework key`: API keys, of which the server keeps only hashes.

use casework_executor::{Grant, new_api_key};
use serde_json::json;

use crate::terminal::{self, Text};

#[derive(clap::Subcommand)]
pub enum Key {
    /// Make a key. Its entry for the --auth file goes to standard output, and the key itself to standard error
    #[command(
        after_help = "Example: casework key new payments --grant starter:refund --grant 'worker:payout.*' >> auth.toml"
    )]
    New {
        /// Who history will name for calls with this key
        subject: String,
        /// designer, starter, worker, publisher, viewer, reviewer, editor, agent, delegate, operator or admin; GRANT:SCOPE narrows it
        #[arg(long = "grant", value_name = "GRANT", value_delimiter = ',')]
        grants: Vec<Grant>,
        /// A group that tasks may be offered to
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
        #[arg(long, default_value = "default")]
        tenant: String,
        /// Print the key and its entry as one JSON object
        #[arg(long)]
        json: bool,
    },
}

impl Key {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::New { subject, grants, groups, tenant, json } = self;
        let (key, sha256) = new_api_key();
        let entry = json!({"key": [{"subject": subject, "tenant": tenant, "groups": groups, "grants": grants, "sha256": sha256}]});
        let entry = toml::to_string(&entry)?;
        if json {
            terminal::print_json(&json!({"key": key, "entry": entry}));
        } else {
            terminal::print_document(&format!("\n{entry}"));
            terminal::note(Text::lines([Text::from("The key, which is shown only now:").dim(), key.into()]));
        }
        Ok(())
    }
}
