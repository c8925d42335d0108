//! Nodes, and a relay that can spoil the way to one.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tollgate_client::{Builder, Limiter, Request};
use tollgate_node::{Config, Node};

/// Long enough that only a fault reaches it, on the slowest machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A node whose clock stands still.
pub(crate) fn node(change: impl FnOnce(&mut Config)) -> Node {
    let mut config = Config::default();
    (config.manual_clock, config.max_memory) = (true, 16 << 20);
    change(&mut config);
    Node::start(config).unwrap()
}

pub(crate) fn url(address: SocketAddr) -> String {
    format!("redis://{address}")
}

pub(crate) fn patient() -> Builder {
    Limiter::builder().timeout(PATIENCE)
}

pub(crate) fn request(limit: &str) -> Request {
    Request::new(limit.parse().unwrap())
}

pub(crate) async fn wait_for(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

#[derive(Default)]
pub(crate) struct Relay {
    /// Replies are held back.
    pub(crate) frozen: AtomicBool,
    /// Connections are closed in place of a reply.
    pub(crate) broken: AtomicBool,
    pub(crate) dials: AtomicUsize,
    pub(crate) commands: AtomicUsize,
}

impl Relay {
    pub(crate) async fn to(node: &Node) -> (Arc<Relay>, String) {
        let (relay, target) = (Arc::new(Relay::default()), node.address());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let outcome = (relay.clone(), url(listener.local_addr().unwrap()));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                relay.dials.fetch_add(1, SeqCst);
                tokio::spawn(relay.clone().carry(client, target));
            }
        });
        outcome
    }

    async fn carry(
        self: Arc<Relay>,
        mut client: TcpStream,
        target: SocketAddr,
    ) -> std::io::Result<()> {
        let mut node = TcpStream::connect(target).await?;
        let (mut up, mut down) = (Vec::new(), Vec::new());
        loop {
            tokio::select! {
                read = client.read_buf(&mut up) => {
                    if read? == 0 {
                        return Ok(());
                    }
                    self.commands.fetch_add(up.iter().filter(|byte| **byte == b'*').count(), SeqCst);
                    node.write_all(&std::mem::take(&mut up)).await?;
                }
                read = node.read_buf(&mut down) => {
                    if read? == 0 || self.broken.load(SeqCst) {
                        return Ok(());
                    }
                    while self.frozen.load(SeqCst) {
                        tokio::time::sleep(Duration::from_millis(1)).await;
                    }
                    client.write_all(&std::mem::take(&mut down)).await?;
                }
            }
        }
    }
}
