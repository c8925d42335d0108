//! The flags of `tollgate serve` that make a node part of a cluster.

use std::path::PathBuf;

use clap::value_parser;
use tollgate_cluster::{MAX_REPLICAS, etcd};
use tollgate_node::{ClusterConfig, TlsFiles};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterFlags {
    /// Join the cluster that this etcd knows of: its client URLs, with commas between
    #[arg(
        long,
        env = "TOLLGATE_ETCD",
        hide_env_values = true,
        value_name = "URL",
        value_delimiter = ','
    )]
    etcd: Vec<String>,
    /// Keeps clusters that share an etcd apart
    #[arg(long, env = "TOLLGATE_CLUSTER", default_value = "default", value_name = "NAME", value_parser = name)]
    cluster: String,
    /// Where clients and peers reach this node [default: where it listens]
    #[arg(
        long,
        env = "TOLLGATE_ADVERTISE",
        value_name = "HOST:PORT",
        requires = "etcd"
    )]
    advertise: Option<String>,
    /// What places this node on the ring [default: its advertised address]
    #[arg(long, env = "TOLLGATE_NODE_NAME", value_name = "NAME", value_parser = name, requires = "etcd")]
    node_name: Option<String>,
    /// How many other nodes keep a copy of this node's keys
    #[arg(long, env = "TOLLGATE_REPLICAS", default_value = "1", value_name = "N", value_parser = value_parser!(u8).range(..=i64::from(MAX_REPLICAS)))]
    replicas: u8,
    /// The user, if etcd has authentication on
    #[arg(
        long,
        env = "TOLLGATE_ETCD_USER",
        value_name = "NAME",
        requires = "etcd_password"
    )]
    etcd_user: Option<String>,
    /// That user's password
    #[arg(
        long,
        env = "TOLLGATE_ETCD_PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "PASSWORD",
        requires = "etcd_user"
    )]
    etcd_password: Option<String>,
    /// Trust the PEM certificates in this file for an https etcd, in place of the system's
    #[arg(long, env = "TOLLGATE_ETCD_CA", value_name = "FILE")]
    etcd_ca: Option<PathBuf>,
    /// Show etcd this PEM client certificate
    #[arg(
        long,
        env = "TOLLGATE_ETCD_CERT",
        value_name = "FILE",
        requires = "etcd_key"
    )]
    etcd_cert: Option<PathBuf>,
    /// The client certificate's PEM private key
    #[arg(
        long,
        env = "TOLLGATE_ETCD_KEY",
        value_name = "FILE",
        requires = "etcd_cert"
    )]
    etcd_key: Option<PathBuf>,
}

/// Names go into etcd's keys and `INFO`'s lines.
fn name(text: &str) -> Result<String, &'static str> {
    let fits = (1..=255).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    fits.then(|| text.into())
        .ok_or("expected up to 255 letters, digits, and - _ . :")
}

impl ClusterFlags {
    pub(crate) fn into_config(self) -> anyhow::Result<Option<ClusterConfig>> {
        if self.etcd.is_empty() {
            return Ok(None);
        }
        let uses_tls = self.etcd.iter().any(|url| url.trim().starts_with("https:"));
        let tls = tollgate_protocol::tls::trusting(self.etcd_ca.as_deref(), uses_tls)
            .map_err(anyhow::Error::msg)?;
        let tls = match self
            .etcd_cert
            .zip(self.etcd_key)
            .map(|(cert, key)| {
                TlsFiles {
                    cert,
                    key,
                    ca: None,
                }
                .read()
            })
            .transpose()?
        {
            Some((chain, key)) => tls.with_client_auth_cert(chain, key)?,
            None => tls.with_no_client_auth(),
        };
        let mut config = ClusterConfig::new(etcd::Settings {
            urls: self.etcd,
            tls,
            login: self.etcd_user.zip(self.etcd_password),
        });
        (
            config.name,
            config.advertise,
            config.node_name,
            config.replicas,
        ) = (self.cluster, self.advertise, self.node_name, self.replicas);
        Ok(Some(config))
    }
}
