//! Accepts connections and hands them to workers.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, TcpKeepalive, Type};
use tokio::net::{TcpListener, TcpStream};

use crate::clients::Seat;
use crate::connection::Connection;
use crate::shared::Shared;

/// The system lowers this to its own limit.
const BACKLOG: i32 = 65_535;
const KEEPALIVE: Duration = Duration::from_secs(300);

pub(crate) fn bind(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    // Accepted sockets inherit these two.
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

pub(crate) async fn accept(listener: TcpListener, node: Arc<Shared>) {
    let mut quiet_until = Instant::now();
    loop {
        match listener.accept().await.and_then(|(stream, peer)| Ok((stream.into_std()?, peer))) {
            Ok((stream, peer)) => admit(stream, peer, &node),
            Err(error) => {
                if Instant::now() >= quiet_until {
                    tracing::warn!(%error, "cannot accept connections; still trying");
                    quiet_until = Instant::now() + Duration::from_secs(60);
                }
                // Most likely descriptors have run out, and trying again at once would spin.
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }
}

fn admit(mut stream: std::net::TcpStream, peer: SocketAddr, node: &Arc<Shared>) {
    if node.clients.len() >= node.config.max_clients {
        let _ = stream.write(b"-ERR max number of clients reached\r\n");
        return;
    }
    let seat = Seat::take(node.clone(), peer);
    node.workers[seat.worker].runtime.spawn(async move {
        let peer = seat.client.peer;
        if let Err(error) = serve(stream, seat).await {
            tracing::debug!(%peer, %error, "connection lost");
        }
    });
}

async fn serve(stream: std::net::TcpStream, seat: Seat) -> io::Result<()> {
    Connection::new(TcpStream::from_std(stream)?, &seat).serve().await
}
