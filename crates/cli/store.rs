//! The flags that say where counters are kept.

use std::path::PathBuf;
use std::time::Duration;

use tollgate_client::{Builder, Limiter};

use crate::flags;

#[derive(clap::Args)]
pub(crate) struct NodeFlags {
    /// The nodes, as `redis://[:password@]host:port` or `rediss://...`, with commas between
    // Parsed later, since a message from clap would show the password.
    #[arg(
        long,
        env = "TOLLGATE_STORE",
        hide_env_values = true,
        value_name = "URL",
        value_delimiter = ','
    )]
    pub(crate) store: Vec<String>,
    /// Trust the PEM certificates in this file for rediss://, in place of the system's
    #[arg(long, env = "TOLLGATE_STORE_CA", value_name = "FILE")]
    store_ca: Option<PathBuf>,
}

impl NodeFlags {
    pub(crate) fn builder(&self) -> Builder {
        self.store_ca
            .iter()
            .fold(Limiter::builder(), Builder::ca_file)
    }

    /// Those that were named, or else a node with the defaults.
    pub(crate) fn urls_or_local(&self) -> Vec<String> {
        let local = || vec![format!("redis://127.0.0.1:{}", flags::DEFAULT_PORT)];
        if self.store.is_empty() {
            local()
        } else {
            self.store.clone()
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct StoreFlags {
    #[command(flatten)]
    nodes: NodeFlags,
    /// How long a call to the store may take
    #[arg(long, env = "TOLLGATE_STORE_TIMEOUT", default_value = "50ms", value_name = "TIME", value_parser = flags::duration)]
    store_timeout: Duration,
    /// The memory for counters in this process, which has them all if there is no --store
    #[arg(long, env = "TOLLGATE_MAX_MEMORY", default_value = "256mb", value_name = "SIZE", value_parser = flags::memory)]
    max_memory: usize,
}

impl StoreFlags {
    pub(crate) fn limiter(&self) -> anyhow::Result<Limiter> {
        let builder = self
            .nodes
            .builder()
            .timeout(self.store_timeout)
            .max_memory(self.max_memory);
        Ok(if self.nodes.store.is_empty() {
            builder.in_process()
        } else {
            builder.connect(&self.nodes.store)?
        })
    }
}
