//! `tollgate serve`.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use clap::value_parser;
use tokio::task::spawn_blocking;
use tollgate_net::tls::Identity;
use tollgate_net::{DEFAULT_PORT, MAX_SECRET_BYTES};
use tollgate_node::{Config, Monitor, Node, TlsFiles};

use crate::certificate::CertificateFlags;
use crate::joining::ClusterFlags;
use crate::monitoring::{MetricsPort, Monitored};
use crate::{flags, machine, signals};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The address to listen on
    #[arg(
        long,
        env = "TOLLGATE_BIND",
        default_value = "127.0.0.1",
        value_name = "HOST",
        value_parser = flags::host
    )]
    bind: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(
        long,
        env = "TOLLGATE_PORT",
        default_value_t = DEFAULT_PORT,
        value_parser = flags::port
    )]
    port: u16,
    /// Also listen on this port, and answer there for the whole cluster as one standalone Redis
    #[arg(long, env = "TOLLGATE_FORWARD_PORT", value_name = "PORT", value_parser = flags::port)]
    forward_port: Option<u16>,
    /// Workers that share the keyspace [default: one per core]
    #[arg(
        long,
        env = "TOLLGATE_THREADS",
        value_name = "N",
        value_parser = value_parser!(u16).range(1..=1024)
    )]
    threads: Option<u16>,
    /// The memory that keys may hold, such as 512mb or 2gb [default: half of the machine's or cgroup's]
    #[arg(long, env = "TOLLGATE_MAX_MEMORY", value_name = "SIZE", value_parser = flags::memory)]
    max_memory: Option<usize>,
    /// The most connections at once, if the limit on open files allows
    #[arg(
        long,
        env = "TOLLGATE_MAX_CLIENTS",
        default_value = "20000",
        value_name = "N"
    )]
    max_clients: NonZeroUsize,
    /// Keep snapshots in this folder, and load the last one at start
    #[arg(long, env = "TOLLGATE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The password that clients must give
    #[arg(
        long,
        env = "TOLLGATE_PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    password: Option<String>,
    /// Accept each line of this file as that password
    #[arg(
        long,
        env = "TOLLGATE_PASSWORD_FILE",
        value_name = "FILE",
        conflicts_with = "password"
    )]
    password_file: Option<PathBuf>,
    /// Read named users, with their roles and keys, from this TOML file
    #[arg(long, env = "TOLLGATE_USERS", value_name = "FILE")]
    users: Option<PathBuf>,
    /// Let peers in only with a line of this file, and present its first line to them
    #[arg(long, env = "TOLLGATE_CLUSTER_SECRET_FILE", value_name = "FILE")]
    cluster_secret_file: Option<PathBuf>,
    /// Serve other machines even with no password
    #[arg(long, env = "TOLLGATE_NO_PROTECTED_MODE", value_parser = BoolishValueParser::new())]
    no_protected_mode: bool,
    #[command(flatten)]
    certificate: CertificateFlags,
    /// Trust the PEM certificates in this file in peers, in place of the system's
    #[arg(
        long,
        env = "TOLLGATE_TLS_CA",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_ca: Option<PathBuf>,
    /// Serve /metrics, /healthz and /readyz on this host:port
    #[arg(long, env = "TOLLGATE_METRICS", value_name = "ADDR", value_parser = flags::address)]
    metrics: Option<SocketAddr>,
    /// Start time at 0 and move it only by RL.CLOCK SET, to test limits without waiting
    #[arg(long, env = "TOLLGATE_MANUAL_CLOCK", value_parser = BoolishValueParser::new())]
    manual_clock: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Flags {
    fn into_config(self) -> anyhow::Result<Config> {
        let mut config = Config::default();
        config.address = SocketAddr::new(self.bind, self.port);
        config.forward_port = self.forward_port;
        config.threads = self.threads()?;
        config.max_memory = self.max_memory()?;
        let room = machine::room_for_connections(config.threads.get())?;
        config.max_clients = self.max_clients.get().min(room);
        config.password = self.password()?;
        config.password_file = self.password_file;
        config.users_file = self.users;
        config.cluster_secret_file = self.cluster_secret_file;
        config.data_dir = self.data_dir;
        config.protected_mode = !self.no_protected_mode;
        if let Some(Identity { cert, key }) = self.certificate.into_identity() {
            let ca = self.tls_ca;
            config.tls = Some(TlsFiles { cert, key, ca });
        }
        config.manual_clock = self.manual_clock;
        config.cluster = self.cluster.into_config()?;
        Ok(config)
    }

    fn threads(&self) -> io::Result<NonZeroUsize> {
        match self.threads {
            Some(threads) => Ok(NonZeroUsize::new(threads.into()).expect("the flag is at least 1")),
            None => std::thread::available_parallelism(),
        }
    }

    fn max_memory(&self) -> anyhow::Result<usize> {
        if let Some(bytes) = self.max_memory {
            return Ok(bytes);
        }
        let total = machine::memory_bytes()
            .context("cannot tell how much memory there is: give --max-memory")?;
        Ok(total / 2)
    }

    fn password(&self) -> anyhow::Result<Option<String>> {
        let Some(password) = self.password.clone() else {
            return Ok(None);
        };
        ensure!(
            (1..=MAX_SECRET_BYTES).contains(&password.len()),
            "the password must have 1 to {MAX_SECRET_BYTES} bytes"
        );
        Ok(Some(password))
    }
}

/// Empty while the node loads its snapshot.
impl Monitored for OnceLock<Monitor> {
    fn is_ready(&self) -> bool {
        self.get().is_some_and(Monitor::is_ready)
    }

    fn publish_metrics(&self) {
        if let Some(monitor) = self.get() {
            monitor.publish_metrics();
        }
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    let stop_requested = signals::stop_requested()?;
    // This comes first, because making the config starts the metrics of etcd's files.
    let metrics = MetricsPort::open(flags.metrics)?;
    let config = flags.into_config()?;
    let Config {
        threads,
        max_memory,
        max_clients,
        ..
    } = config;
    let monitor = Arc::new(OnceLock::new());
    metrics.serve(monitor.clone());
    let node = spawn_blocking(|| Node::start(config)).await??;
    monitor.get_or_init(|| node.monitor());
    if let Some(address) = node.forward_address() {
        tracing::info!("forwarding on {address}");
    }
    tracing::info!(
        threads,
        max_memory,
        max_clients,
        "listening on {}",
        node.address()
    );
    stop_requested.await;
    Ok(spawn_blocking(|| node.stop()).await??)
}
