//! What the gateway, Envoy's service and the rules service share: a runtime and a port.

use std::net::SocketAddr;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::runtime::Builder;
use tollgate_net::http_server::HttpServer;

use crate::machine;

const MAX_CONNECTIONS: usize = 50_000;

pub(crate) fn run(server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let mut runtime = if std::thread::available_parallelism()?.get() == 1 {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    runtime.enable_all().build()?.block_on(server)
}

pub(crate) fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    tollgate_net::bind(address)
        .and_then(TcpListener::from_std)
        .with_context(|| format!("cannot listen on {address}"))
}

/// A server that takes as many connections as the limit on open files leaves room for.
pub(crate) fn http_server(
    address: SocketAddr,
    files_per_connection: f64,
) -> anyhow::Result<HttpServer> {
    let files = machine::room_for_connections(1)?;
    let room = (files as f64 / files_per_connection) as usize;
    Ok(HttpServer {
        listener: listen(address)?,
        max_connections: room.clamp(1, MAX_CONNECTIONS) as u32,
    })
}
