//! `tollgate gateway`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Context;
use axum::http::StatusCode;
use clap::value_parser;
use tollgate_gateway::server::{Gateway, Upstream, watch_rules};

use crate::store::StoreFlags;
use crate::{flags, machine, monitoring, signals};

const MAX_CONNECTIONS: usize = 50_000;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The rules file, which is reloaded when it changes
    #[arg(long, env = "TOLLGATE_RULES", value_name = "FILE")]
    rules: PathBuf,
    /// The host:port to listen on
    #[arg(long, env = "TOLLGATE_LISTEN", default_value = "127.0.0.1:8390", value_name = "ADDR", value_parser = flags::address)]
    listen: SocketAddr,
    /// Proxy allowed requests to this backend [default: answer a proxy's forward-auth checks]
    #[arg(long, env = "TOLLGATE_UPSTREAM", hide_env_values = true, value_name = "URL")]
    upstream: Option<String>,
    /// The status of a denial; nginx needs 403
    #[arg(long, env = "TOLLGATE_DENY_STATUS", default_value = "429", value_name = "CODE", value_parser = value_parser!(u16).range(400..600))]
    deny_status: u16,
    #[command(flatten)]
    store: StoreFlags,
    /// Serve /metrics, /healthz and /readyz on this host:port
    #[arg(long, env = "TOLLGATE_METRICS", value_name = "ADDR", value_parser = flags::address)]
    metrics: Option<SocketAddr>,
}

/// Ready whatever the store's state, since the failure policy answers for it.
impl monitoring::Subject for AtomicBool {
    fn is_ready(&self) -> bool {
        self.load(Relaxed)
    }
}

pub(crate) fn run(flags: Flags) -> anyhow::Result<()> {
    let mut runtime = match std::thread::available_parallelism()?.get() {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    runtime.enable_all().build()?.block_on(serve(flags))
}

async fn serve(flags: Flags) -> anyhow::Result<()> {
    let stop_requested = signals::stop_requested()?;
    let ready = Arc::new(AtomicBool::new(false));
    let metrics = monitoring::Port::open(flags.metrics).await?;
    let upstream = flags.upstream.as_deref().map(Upstream::new).transpose().map_err(anyhow::Error::msg)?;
    let rules = watch_rules(&flags.rules, upstream.is_some())?;
    let listener = tollgate_node::bind(flags.listen).and_then(tokio::net::TcpListener::from_std);
    let listener = listener.with_context(|| format!("cannot listen on {}", flags.listen))?;
    // A proxied connection needs a second descriptor for the backend.
    let max_connections = (machine::room_for_connections(1)? / 2).clamp(1, MAX_CONNECTIONS) as u32;
    let mode = if upstream.is_some() { "proxy" } else { "forward-auth" };
    let gateway =
        Gateway::new(rules, flags.store.limiter()?, upstream, StatusCode::from_u16(flags.deny_status)?);
    ready.store(true, Relaxed);
    metrics.serve(ready.clone());
    tracing::info!(mode, "listening on {}", listener.local_addr()?);
    let stop = async {
        stop_requested.await;
        ready.store(false, Relaxed);
    };
    gateway.serve(listener, max_connections, stop).await;
    Ok(())
}
