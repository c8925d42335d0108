//! Closes a connection whose caller may still be sending.

use std::io;
use std::net::Shutdown;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::socket::SocketHandle;

/// How long a closing connection is read from, in all and with nothing coming.
const LINGER_TIME: Duration = Duration::from_secs(30);
const LINGER_PAUSE: Duration = Duration::from_secs(5);

/// Reads and discards what the caller still sends. Closing with unread bytes would reset the
/// connection, and a caller that sends its whole body before it reads would never see the response.
pub(super) async fn linger(handle: &SocketHandle) {
    handle.activity.restart_idle();
    tokio::select! {
        _ = timeout(LINGER_TIME, discard_input(handle)) => {}
        () = handle.activity.until_cut() => {}
    }
}

async fn discard_input(handle: &SocketHandle) -> io::Result<()> {
    let stream = handle.stream();
    let _ = SockRef::from(stream).shutdown(Shutdown::Write);
    let mut buffer = vec![0; 16 << 10];
    while timeout(LINGER_PAUSE, read(stream, &mut buffer)).await?? > 0 {
        handle.activity.restart_idle();
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}

async fn read(stream: &TcpStream, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        stream.readable().await?;
        match stream.try_read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            result => return result,
        }
    }
}
