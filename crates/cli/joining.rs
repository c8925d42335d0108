//! The flags of `tollgate serve` that make a node part of a cluster.

use std::path::{Path, PathBuf};

use clap::value_parser;
use tollgate_cluster::MAX_REPLICAS;
use tollgate_net::reload::watch_files;
use tollgate_net::tls::{self, ClientConfig, Identity};
use tollgate_net::{Live, SecretFileError, Secrets, TlsError};
use tollgate_node::{ClusterConfig, EtcdConfig, EtcdLogin};

const MAX_NAME_BYTES: usize = 255;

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
    #[arg(
        long,
        env = "TOLLGATE_CLUSTER",
        default_value = "default",
        value_name = "NAME",
        value_parser = parse_name
    )]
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
    #[arg(
        long,
        env = "TOLLGATE_NODE_NAME",
        value_name = "NAME",
        value_parser = parse_name,
        requires = "etcd"
    )]
    node_name: Option<String>,
    /// How many other nodes keep a copy of this node's keys
    #[arg(
        long,
        env = "TOLLGATE_REPLICAS",
        default_value = "1",
        value_name = "N",
        value_parser = value_parser!(u8).range(..=i64::from(MAX_REPLICAS))
    )]
    replicas: u8,
    /// The user, if etcd has authentication on
    #[arg(
        long,
        env = "TOLLGATE_ETCD_USER",
        value_name = "NAME",
        requires = "etcd_secret"
    )]
    etcd_user: Option<String>,
    /// That user's password
    #[arg(
        long,
        env = "TOLLGATE_ETCD_PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "PASSWORD",
        requires = "etcd_user",
        group = "etcd_secret"
    )]
    etcd_password: Option<String>,
    /// Read that password from this file; several lines are tried in order
    #[arg(
        long,
        env = "TOLLGATE_ETCD_PASSWORD_FILE",
        value_name = "FILE",
        requires = "etcd_user",
        group = "etcd_secret"
    )]
    etcd_password_file: Option<PathBuf>,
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

/// Names go into etcd's keys and `INFO`'s lines, so only a few characters are allowed.
fn parse_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
    if text.is_empty() || text.len() > MAX_NAME_BYTES || !text.bytes().all(is_allowed) {
        return Err("expected up to 255 letters, digits, and - _ . :");
    }
    Ok(text.to_owned())
}

impl ClusterFlags {
    /// The cluster to join, if `--etcd` was given.
    pub(crate) fn into_config(self) -> anyhow::Result<Option<ClusterConfig>> {
        if self.etcd.is_empty() {
            return Ok(None);
        }
        let etcd = EtcdConfig {
            tls: self.etcd_tls()?,
            login: self.etcd_login()?,
            urls: self.etcd,
        };
        let mut config = ClusterConfig::new(etcd);
        config.name = self.cluster;
        config.advertise = self.advertise;
        config.node_name = self.node_name;
        config.replicas = self.replicas;
        Ok(Some(config))
    }

    fn etcd_tls(&self) -> Result<Live<ClientConfig>, TlsError> {
        let identity = self.etcd_identity();
        if self.etcd.iter().any(|url| is_https(url)) {
            return watch_tls(self.etcd_ca.clone(), identity);
        }
        if let Some(identity) = identity {
            identity.check()?;
        }
        Ok(Live::new(tls::unused_client_config()))
    }

    fn etcd_identity(&self) -> Option<Identity> {
        Some(Identity {
            cert: self.etcd_cert.clone()?,
            key: self.etcd_key.clone()?,
        })
    }

    fn etcd_login(&self) -> Result<Option<EtcdLogin>, SecretFileError> {
        let passwords = match (&self.etcd_password_file, &self.etcd_password) {
            (Some(path), _) => Secrets::watch(path)?,
            (None, Some(password)) => Secrets::fixed(password),
            (None, None) => return Ok(None),
        };
        let user = self.etcd_user.clone();
        Ok(user.map(|user| EtcdLogin { user, passwords }))
    }
}

fn watch_tls(
    ca: Option<PathBuf>,
    identity: Option<Identity>,
) -> Result<Live<ClientConfig>, TlsError> {
    let mut files = Vec::new();
    if let Some(identity) = &identity {
        files.extend([identity.cert.clone(), identity.key.clone()]);
    }
    files.extend(ca.clone());
    let files: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();
    let load = move || tls::client_config(ca.as_deref(), identity.as_ref());
    match files.split_first() {
        Some((first, others)) => watch_files(first, others, load),
        None => Ok(Live::new(load()?)),
    }
}

fn is_https(url: &str) -> bool {
    url.trim().to_ascii_lowercase().starts_with("https:")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        flags: ClusterFlags,
    }

    fn reads_ca_file(url: &str) -> bool {
        let command = Command::parse_from(["serve", "--etcd", url, "--etcd-ca", "missing.pem"]);
        matches!(command.flags.etcd_tls(), Err(TlsError::NoRoots { .. }))
    }

    #[test]
    fn trusted_certificates_are_read_for_https_in_any_letter_case() {
        assert!(!reads_ca_file("http://127.0.0.1:2379"));
        assert!(reads_ca_file("https://127.0.0.1:2379"));
        assert!(reads_ca_file("HTTPS://127.0.0.1:2379"));
    }
}
