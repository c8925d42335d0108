//! Accepts connections and hands them to workers.

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::Config;
use crate::clients::Seat;
use crate::connection::{Connection, HANDSHAKE};
use crate::shared::Shared;

const PROTECTED: &str = "-DENIED Tollgate is in protected mode: it has no password, so it serves only loopback. \
    Start it with --password or --password-file, or with --no-protected-mode on a network that you trust.\r\n";

pub(crate) async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, node: Arc<Shared>) {
    loop {
        let (stream, peer) = tollgate_net::accept(&listener).await;
        match stream.into_std() {
            Ok(stream) => admit(stream, peer, tls.clone(), &node),
            Err(error) => tracing::debug!(%peer, %error, "connection lost"),
        }
    }
}

fn refusal(peer: IpAddr, config: &Config, clients: usize) -> Option<&'static str> {
    if config.protected_mode && config.password.is_none() && !peer.to_canonical().is_loopback() {
        return Some(PROTECTED);
    }
    (clients >= config.max_clients).then_some("-ERR max number of clients reached\r\n")
}

fn admit(
    mut stream: std::net::TcpStream,
    peer: SocketAddr,
    tls: Option<TlsAcceptor>,
    node: &Arc<Shared>,
) {
    if let Some(refusal) = refusal(peer.ip(), &node.config, node.clients.len()) {
        node.clients.rejected.fetch_add(1, Relaxed);
        let _ = stream.write(refusal.as_bytes());
        return;
    }
    let Ok(local) = stream.local_addr() else {
        return;
    };
    let seat = Seat::take(node.clone(), peer, local);
    node.workers[seat.worker].runtime.spawn(async move {
        if let Err(error) = serve(stream, tls, &seat).await {
            tracing::debug!(%peer, %error, "connection lost");
        }
    });
}

async fn serve(
    stream: std::net::TcpStream,
    tls: Option<TlsAcceptor>,
    seat: &Seat,
) -> io::Result<()> {
    let stream = TcpStream::from_std(stream)?;
    let Some(tls) = tls else {
        return Connection::new(stream, seat).serve().await;
    };
    // Boxed, so that plain connections do not carry TLS's kilobytes of state.
    Box::pin(async {
        let stream = tokio::time::timeout(HANDSHAKE, tls.accept(stream)).await??;
        Connection::new(stream, seat).serve().await
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_password_only_loopback_is_served() {
        let verdict = |peer: &str, config: &Config| refusal(peer.parse().unwrap(), config, 0);
        for peer in ["127.0.0.1", "127.8.9.10", "::1", "::ffff:127.0.0.1"] {
            assert_eq!(verdict(peer, &Config::default()), None);
        }
        for peer in ["192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1"] {
            assert_eq!(verdict(peer, &Config::default()), Some(PROTECTED));
            assert_eq!(
                verdict(
                    peer,
                    &Config {
                        protected_mode: false,
                        ..Config::default()
                    }
                ),
                None
            );
            assert_eq!(
                verdict(
                    peer,
                    &Config {
                        password: Some("x".into()),
                        ..Config::default()
                    }
                ),
                None
            );
        }
    }
}
