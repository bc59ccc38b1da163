//! The executor's settings. Each is a flag and an environment variable.

use std::path::PathBuf;
use std::time::Duration;

use casework_core::decide::CaseLimits;
use casework_core::validate::DefinitionLimits;
use casework_service::server::Exposure;
use casework_service::settings::duration;
use clap::builder::RangedU64ValueParser;

use crate::store::Location;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Executor")]
pub struct ExecutorSettings {
    /// The folder for the SQLite store, when there is no --database
    #[arg(long, env = "CASEWORK_DATA", default_value = ".casework", value_name = "DIR")]
    pub data: PathBuf,
    /// A postgres:// or sqlite:// URL. Replicas need PostgreSQL
    #[arg(long, env = "CASEWORK_DATABASE", hide_env_values = true, value_name = "URL")]
    pub database: Option<String>,
    /// The most connections to PostgreSQL
    #[arg(long, env = "CASEWORK_DATABASE_CONNECTIONS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(5..), value_name = "N")]
    pub database_connections: u32,
    /// A TOML file of API keys and OIDC issuers. Without it every caller is an admin, and only loopback is served
    #[arg(long, env = "CASEWORK_AUTH", value_name = "FILE")]
    pub auth: Option<PathBuf>,
    /// About how much memory holds recently used cases
    #[arg(long, env = "CASEWORK_CACHE_MIB", default_value_t = 16, value_name = "MIB")]
    pub cache_mib: u32,
    /// Erase cases this long after they close [default: never]
    #[arg(long, env = "CASEWORK_CASE_RETENTION", value_parser = duration, value_name = "DURATION")]
    pub case_retention: Option<Duration>,
    /// Erase events this long after they arrive, once no open case could look back to them
    #[arg(long, env = "CASEWORK_EVENT_RETENTION", default_value = "30d", value_parser = duration, value_name = "DURATION")]
    pub event_retention: Duration,
    /// A job whose attempt has been leased this many times with no report becomes an incident
    #[arg(long, env = "CASEWORK_MAX_LEASES", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..), value_name = "N")]
    pub max_leases: u32,
    /// The largest case data, and the largest event, in bytes of compact JSON
    #[arg(long, env = "CASEWORK_MAX_DATA_BYTES", default_value_t = CaseLimits::default().max_data_bytes, value_parser = up_to(8 << 20), value_name = "N")]
    pub max_data_bytes: usize,
    /// How deep JSON may nest
    #[arg(long, env = "CASEWORK_MAX_DEPTH", default_value_t = CaseLimits::default().max_depth, value_parser = up_to(100), value_name = "N")]
    pub max_depth: usize,
    /// The most open obligations in one case
    #[arg(long, env = "CASEWORK_MAX_OBLIGATIONS", default_value_t = CaseLimits::default().max_obligations, value_parser = up_to(100_000), value_name = "N")]
    pub max_obligations: usize,
    /// The largest definition, in bytes
    #[arg(long, env = "CASEWORK_MAX_DEFINITION_BYTES", default_value_t = DefinitionLimits::default().max_bytes, value_parser = up_to(16 << 20), value_name = "N")]
    pub max_definition_bytes: usize,
    /// The most nodes in a definition
    #[arg(long, env = "CASEWORK_MAX_NODES", default_value_t = DefinitionLimits::default().max_nodes, value_parser = up_to(100_000), value_name = "N")]
    pub max_nodes: usize,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

impl ExecutorSettings {
    pub fn exposure(&self) -> Exposure {
        let remedy = "Make a key with `casework key new`, and give its file with --auth";
        self.auth.as_ref().map_or(Exposure::Open { remedy }, |_| Exposure::Authenticated)
    }

    /// Where the store is, with no password in it.
    pub fn store_name(&self) -> anyhow::Result<String> {
        Ok(self.location()?.to_string())
    }

    pub(crate) fn location(&self) -> anyhow::Result<Location> {
        self.database.as_deref().map_or_else(|| Ok(Location::Sqlite(self.data.join("casework.db"))), Location::parse)
    }

    pub(crate) fn case_limits(&self) -> CaseLimits {
        CaseLimits {
            max_data_bytes: self.max_data_bytes,
            max_depth: self.max_depth,
            max_obligations: self.max_obligations,
        }
    }

    pub(crate) fn definition_limits(&self) -> DefinitionLimits {
        DefinitionLimits { max_bytes: self.max_definition_bytes, max_nodes: self.max_nodes, max_depth: self.max_depth }
    }
}
