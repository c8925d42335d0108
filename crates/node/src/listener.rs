//! Accepts connections and hands them to workers.

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tollgate_protocol::{ErrorCode, ErrorReply, Replies};

use crate::access::Accounts;
use crate::config::Config;
use crate::connection::{Connection, HANDSHAKE_TIMEOUT};
use crate::connection_handle::{ConnectionHandle, Port};
use crate::shared::Shared;

const PROTECTED_MODE: &str = "Tollgate is in protected mode: it has no password, so it serves \
    only loopback. Start it with --password or --password-file, or with --no-protected-mode on a \
    network that you trust.";

pub(crate) async fn accept_loop(listener: TcpListener, port: Port, node: Arc<Shared>) {
    loop {
        let (stream, peer) = tollgate_net::accept(&listener).await;
        if let Err(error) = start_connection(stream, peer, port, &node) {
            tracing::debug!(%peer, %error, "connection lost");
        }
    }
}

/// An idle connection must be woken to find that its user has been removed.
pub(crate) async fn wake_clients_when_users_change(node: Arc<Shared>) {
    let Some(mut changes) = node.access.accounts().subscribe() else {
        return;
    };
    loop {
        node.clients.wake_all();
        if changes.changed().await.is_err() {
            return;
        }
    }
}

/// Starts a connection on a worker, or rejects it with an error reply.
fn start_connection(
    stream: TcpStream,
    peer: SocketAddr,
    port: Port,
    node: &Arc<Shared>,
) -> io::Result<()> {
    // The socket leaves this runtime, to be registered with its worker's.
    let mut stream = stream.into_std()?;
    if let Err(error) = check_admission(
        peer.ip(),
        &node.config,
        node.access.accounts(),
        node.clients.open_count(),
    ) {
        node.clients.record_rejection();
        let mut reply = Replies::default();
        reply.error(&error);
        return stream.write_all(&reply.bytes);
    }
    let handle = ConnectionHandle::register(node.clone(), port, peer, stream.local_addr()?);
    let runtime = handle.worker().runtime.clone();
    runtime.spawn(async move {
        if let Err(error) = serve(stream, &handle).await {
            tracing::debug!(%peer, %error, "connection lost");
        }
    });
    Ok(())
}

fn check_admission(
    peer: IpAddr,
    config: &Config,
    accounts: &Accounts,
    open_count: usize,
) -> Result<(), ErrorReply> {
    let loopback_only = config.protected_mode && accounts.is_open();
    if loopback_only && !peer.to_canonical().is_loopback() {
        return Err(ErrorReply::new(ErrorCode::Denied, PROTECTED_MODE));
    }
    if open_count >= config.max_clients {
        return Err(ErrorReply::new(ErrorCode::TooManyClients, ""));
    }
    Ok(())
}

async fn serve(stream: std::net::TcpStream, handle: &ConnectionHandle) -> io::Result<()> {
    let stream = TcpStream::from_std(stream)?;
    match handle.node.access.acceptor() {
        // The future is boxed, so that plain connections do not carry TLS's kilobytes of state.
        Some(tls) => Box::pin(serve_tls(stream, tls, handle)).await,
        None => Connection::new(stream, handle).serve().await,
    }
}

async fn serve_tls(
    stream: TcpStream,
    tls: TlsAcceptor,
    handle: &ConnectionHandle,
) -> io::Result<()> {
    let stream = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await??;
    Connection::new(stream, handle).serve().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::AccountSources;

    #[test]
    fn with_no_password_only_loopback_is_served() {
        let check = |peer: &str, config: &Config| {
            let sources = AccountSources {
                password: config.password.clone(),
                ..AccountSources::default()
            };
            let accounts = Accounts::watch(sources, false).unwrap();
            check_admission(peer.parse().unwrap(), config, &accounts, 0)
        };
        let protected = Config::default();
        let unprotected = Config {
            protected_mode: false,
            ..Config::default()
        };
        let with_password = Config {
            password: Some("x".into()),
            ..Config::default()
        };
        for peer in ["127.0.0.1", "127.8.9.10", "::1", "::ffff:127.0.0.1"] {
            assert_eq!(check(peer, &protected), Ok(()));
        }
        for peer in ["192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1"] {
            let denied = ErrorReply::new(ErrorCode::Denied, PROTECTED_MODE);
            assert_eq!(check(peer, &protected), Err(denied));
            assert_eq!(check(peer, &unprotected), Ok(()));
            assert_eq!(check(peer, &with_password), Ok(()));
        }
    }
}
