//! Connections over pipes, on a paused clock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::Connection;
use crate::connection_handle::{ConnectionHandle, Port};
use crate::shared::Shared;
use crate::{Config, Node};

/// Gives the client's end, and the task that serves it.
fn connect(node: &Arc<Shared>) -> (DuplexStream, JoinHandle<Instant>) {
    let (client, server) = duplex(64 << 10);
    let address = node.config.address;
    let handle = ConnectionHandle::register(node.clone(), Port::Main, address, address);
    let closed_at = tokio::spawn(async move {
        let _ = Connection::new(server, &handle).serve().await;
        Instant::now()
    });
    (client, closed_at)
}

#[tokio::test(start_paused = true)]
async fn clients_that_never_read_are_closed_at_30_s_and_harm_nobody() {
    let node = Node::start(Config::default()).unwrap();
    let started = Instant::now();
    let request = format!("ECHO {}\r\n", "x".repeat(8000));
    let mut closings = Vec::new();
    for number in 0..8 {
        let (mut client, closed_at) = connect(node.shared());
        closings.push(closed_at);
        let request = request.clone();
        tokio::spawn(async move {
            while client.write_all(request.as_bytes()).await.is_ok() {
                // One never stops being read, since it is too slow to reach its limit.
                if number == 0 {
                    sleep(Duration::from_millis(20)).await;
                }
            }
        });
    }
    sleep(Duration::from_secs(1)).await;
    assert!(node.shared().buffered_bytes.load(Relaxed) > 90 << 20);

    // Another client writes a transaction of 24 MB before it reads anything.
    let (mut client, _) = connect(node.shared());
    let key = "k".repeat(1000);
    let commands = format!("EXISTS {key}\r\n").repeat(24_000);
    let transaction = format!("MULTI\r\n{commands}DISCARD\r\nQUIT\r\n");
    client.write_all(transaction.as_bytes()).await.unwrap();
    let mut replies = String::new();
    client.read_to_string(&mut replies).await.unwrap();
    let queued = "+QUEUED\r\n".repeat(24_000);
    assert!(replies == format!("+OK\r\n{queued}+OK\r\n+OK\r\n"));
    assert_eq!(started.elapsed().as_secs(), 1);

    for closed_at in closings {
        assert_eq!((closed_at.await.unwrap() - started).as_secs(), 30);
    }
}
