//! The flags that say where counters are kept.

use std::path::PathBuf;
use std::time::Duration;

use tollgate_client::{Builder, Limiter};
use tollgate_net::{CredentialFiles, Dialer, Endpoint, UrlError};

use crate::flags;

#[derive(clap::Args)]
pub(crate) struct NodeFlags {
    /// The nodes, as `redis://[[name]:password@]host:port` or `rediss://...`, with commas between
    // Parsed later, since a message from clap would show the password.
    #[arg(
        long,
        env = "TOLLGATE_STORE",
        hide_env_values = true,
        value_name = "URL",
        value_delimiter = ','
    )]
    store: Vec<String>,
    /// Trust the PEM certificates in this file for rediss://, in place of the system's
    #[arg(long, env = "TOLLGATE_STORE_CA", value_name = "FILE")]
    store_ca: Option<PathBuf>,
    /// Read the nodes' password from this file, in place of the URLs; several lines are tried in order
    #[arg(long, env = "TOLLGATE_STORE_PASSWORD_FILE", value_name = "FILE")]
    store_password_file: Option<PathBuf>,
}

impl NodeFlags {
    /// A limiter over the nodes, if any were named.
    pub(crate) fn connect(&self, mut builder: Builder) -> anyhow::Result<Option<Limiter>> {
        if self.store.is_empty() {
            return Ok(None);
        }
        if let Some(ca_file) = &self.store_ca {
            builder = builder.ca_file(ca_file);
        }
        if let Some(password_file) = &self.store_password_file {
            builder = builder.password_file(password_file);
        }
        Ok(Some(builder.connect(&self.store)?))
    }

    /// The nodes that were named, or else one on this machine with the default port.
    pub(crate) fn endpoints(&self) -> Result<Vec<Endpoint>, UrlError> {
        if self.store.is_empty() {
            return Endpoint::parse_all(["redis://127.0.0.1"]);
        }
        Endpoint::parse_all(&self.store)
    }

    pub(crate) fn dialer(&self, nodes: &[Endpoint], timeout: Duration) -> anyhow::Result<Dialer> {
        let files = CredentialFiles {
            ca: self.store_ca.clone(),
            password: self.store_password_file.clone(),
        };
        Ok(Dialer::new(nodes, &files, timeout)?)
    }
}

#[derive(clap::Args)]
pub(crate) struct StoreFlags {
    #[command(flatten)]
    nodes: NodeFlags,
    /// How long a call to the store may take
    #[arg(
        long,
        env = "TOLLGATE_STORE_TIMEOUT",
        default_value = "50ms",
        value_name = "TIME",
        value_parser = flags::duration
    )]
    store_timeout: Duration,
    /// The memory for counters in this process, which has them all if there is no --store
    #[arg(
        long,
        env = "TOLLGATE_MAX_MEMORY",
        default_value = "256mb",
        value_name = "SIZE",
        value_parser = flags::memory
    )]
    max_memory: usize,
}

impl StoreFlags {
    pub(crate) fn limiter(&self) -> anyhow::Result<Limiter> {
        let builder = Limiter::builder()
            .timeout(self.store_timeout)
            .max_memory(self.max_memory);
        match self.nodes.connect(builder.clone())? {
            Some(limiter) => Ok(limiter),
            None => Ok(builder.in_process()),
        }
    }
}
