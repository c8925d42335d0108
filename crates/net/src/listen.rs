//! Binds a port, and accepts connections on it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use socket2::{Domain, Socket, TcpKeepalive, Type};
use tokio::net::{TcpListener, TcpStream};

use crate::LogThrottle;

/// The system lowers this to its own limit.
const BACKLOG: i32 = 65_535;
const KEEPALIVE: Duration = Duration::from_secs(300);
const ACCEPT_RETRY: Duration = Duration::from_millis(20);

/// A non-blocking listener with a long backlog. An IPv6 address takes IPv4 connections too.
pub fn bind(address: SocketAddr) -> io::Result<std::net::TcpListener> {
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

/// The next connection and its peer's address. A failure is logged and retried.
pub async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    static LOG: LogThrottle = LogThrottle::new();
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => {
                LOG.error(format_args!("cannot accept connections: {error}"));
                // Most likely descriptors have run out, and retrying at once would spin.
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

/// Makes a socket writable again after a little has been sent. By default a third of a buffer of
/// megabytes must drain first, so that a slow reader seems to have stalled.
#[cfg(any(feature = "http-client", feature = "http-server"))]
pub(crate) fn limit_unsent_bytes(_stream: &TcpStream) {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let _ = socket2::SockRef::from(_stream).set_tcp_notsent_lowat(128 << 10);
}
