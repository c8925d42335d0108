//! Opens a connection to an owner's main port, and logs in as a peer.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use tollgate_net::{Stream, split_address};
use tollgate_protocol::{RespVersion, encode_command};

use super::reply::{self, ReplyScanner};
use crate::access::Access;

const DIAL_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_GREETING_BYTES: u64 = 4096;

/// Returns only once the owner has answered, since the kernel accepts for a frozen process too.
pub(super) async fn dial(
    access: &Access,
    address: &str,
    version: RespVersion,
) -> io::Result<Box<dyn Stream>> {
    timeout(DIAL_TIMEOUT, connect_and_greet(access, address, version)).await?
}

async fn connect_and_greet(
    access: &Access,
    address: &str,
    version: RespVersion,
) -> io::Result<Box<dyn Stream>> {
    let (host, port) = split_address(address).ok_or(io::ErrorKind::InvalidInput)?;
    let mut stream = access.peer_connector().connect(host, port).await?;
    if let Some(login) = access.peer_login() {
        ask(&mut stream, &[b"AUTH", login.as_bytes()]).await?;
    }
    let version = (version as u8).to_string();
    let hello: [&[u8]; 4] = [b"HELLO", version.as_bytes(), b"SETNAME", b"forwarding"];
    ask(&mut stream, &hello).await?;
    Ok(stream)
}

/// Sends a command, and fails if the reply is an error.
async fn ask(stream: &mut Box<dyn Stream>, command: &[&[u8]]) -> io::Result<()> {
    stream.write_all(&encode_command(command)).await?;
    stream.flush().await?;
    let mut reader = stream.take(MAX_GREETING_BYTES);
    let mut input = Vec::new();
    let mut scanner = ReplyScanner::new(1);
    while scanner.scan(&input).map_err(io::Error::other)?.is_none() {
        if reader.read_buf(&mut input).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    match reply::error(&input) {
        Some(text) => Err(io::Error::other(text)),
        None => Ok(()),
    }
}
