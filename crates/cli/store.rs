//! The flags that say where counters are kept.

use std::path::PathBuf;
use std::time::Duration;

use tollgate_client::Limiter;

use crate::flags;

#[derive(clap::Args)]
pub(crate) struct StoreFlags {
    /// The nodes, as redis://[:password@]host:port or rediss://..., with commas between [default: count in this process]
    // Parsed later, since a message from clap would show the password.
    #[arg(long, env = "TOLLGATE_STORE", hide_env_values = true, value_name = "URL", value_delimiter = ',')]
    store: Vec<String>,
    /// How long a call to the store may take
    #[arg(long, env = "TOLLGATE_STORE_TIMEOUT", default_value = "50ms", value_name = "TIME", value_parser = flags::duration)]
    store_timeout: Duration,
    /// Trust the PEM certificates in this file for rediss://, in place of the system's
    #[arg(long, env = "TOLLGATE_STORE_CA", value_name = "FILE")]
    store_ca: Option<PathBuf>,
    /// The memory that counters in this process may hold
    #[arg(long, env = "TOLLGATE_MAX_MEMORY", default_value = "256mb", value_name = "SIZE", value_parser = flags::memory)]
    max_memory: usize,
}

impl StoreFlags {
    pub(crate) fn limiter(self) -> anyhow::Result<Limiter> {
        let builder = Limiter::builder().timeout(self.store_timeout).max_memory(self.max_memory);
        let builder = self.store_ca.into_iter().fold(builder, |builder, file| builder.ca_file(file));
        Ok(if self.store.is_empty() { builder.in_process() } else { builder.connect(self.store)? })
    }
}
