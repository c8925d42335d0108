//! What the gateway, Envoy's service and the rules service share: a runtime, a port, and readiness.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Context;
use tokio::net::TcpListener;

use crate::{machine, monitoring};

const MAX_CONNECTIONS: usize = 50_000;

pub(crate) fn run(server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let mut runtime = match std::thread::available_parallelism()?.get() {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    runtime.enable_all().build()?.block_on(server)
}

pub(crate) fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = tollgate_node::bind(address).and_then(TcpListener::from_std);
    listener.with_context(|| format!("cannot listen on {address}"))
}

/// Each may need a second descriptor, for a backend or the database.
pub(crate) fn max_connections() -> std::io::Result<u32> {
    Ok((machine::room_for_connections(1)? / 2).clamp(1, MAX_CONNECTIONS) as u32)
}

/// Ready whatever the store's state, since the failure policy answers for it.
impl monitoring::Subject for AtomicBool {
    fn is_ready(&self) -> bool {
        self.load(Relaxed)
    }
}

/// Serves the metrics port, which says ready until `stop`.
pub(crate) fn ready_until(
    metrics: monitoring::Port,
    stop: impl Future<Output = ()>,
) -> impl Future<Output = ()> {
    let ready = Arc::new(AtomicBool::new(true));
    metrics.serve(ready.clone());
    async move {
        stop.await;
        ready.store(false, Relaxed);
    }
}
