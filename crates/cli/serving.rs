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

pub(crate) fn http_server(address: SocketAddr) -> anyhow::Result<HttpServer> {
    // Each connection may need a second descriptor, for a backend or the database.
    let room = machine::room_for_connections(1)? / 2;
    Ok(HttpServer {
        listener: listen(address)?,
        max_connections: room.clamp(1, MAX_CONNECTIONS) as u32,
    })
}
