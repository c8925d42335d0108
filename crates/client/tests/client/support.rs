//! Nodes, and a relay that can spoil the way to one.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tollgate_client::{Builder, Limiter, Request, Source};
use tollgate_node::{Config, Node};

/// Long enough that only a fault reaches it, on the slowest machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A node whose clock stands still.
pub(crate) fn node(change: impl FnOnce(&mut Config)) -> Node {
    let mut config = Config::default();
    config.manual_clock = true;
    config.max_memory = 16 << 20;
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

pub(crate) async fn wait_until_served(limiter: &Limiter) {
    wait_for("the store", async || {
        limiter.peek("probe", request("1/s")).await.unwrap().source == Source::Store
    })
    .await;
}

pub(crate) async fn set_clock(node: &Node, unix_ms: u64) {
    let mut stream = TcpStream::connect(node.address()).await.unwrap();
    let command = format!("RL.CLOCK SET {unix_ms}\r\n");
    stream.write_all(command.as_bytes()).await.unwrap();
    assert_ne!(stream.read_u8().await.unwrap(), b'-');
}

pub(crate) async fn reservations_on(node: &Node, key: &str) -> u64 {
    let direct = patient().connect([url(node.address())]).unwrap();
    direct.inspect(key).await.unwrap().reservations
}

/// Stops tokio's clock until it is dropped. The clock then moves only by `tokio::time::advance`.
pub(crate) struct StoppedClock {
    _ends_task: mpsc::Sender<()>,
}

impl StoppedClock {
    pub(crate) fn new() -> StoppedClock {
        tokio::time::pause();
        // A paused clock jumps to the next timer while sockets are waited for, unless a blocking task runs.
        let (_ends_task, ended) = mpsc::channel();
        tokio::task::spawn_blocking(move || ended.recv());
        StoppedClock { _ends_task }
    }
}

impl Drop for StoppedClock {
    fn drop(&mut self) {
        tokio::time::resume();
    }
}

#[derive(Default)]
pub(crate) struct Relay {
    /// Replies are held back.
    pub(crate) frozen: AtomicBool,
    /// Connections are closed in place of a reply.
    pub(crate) broken: AtomicBool,
    /// The same, for one reply only.
    pub(crate) cuts_next_reply: AtomicBool,
    pub(crate) dials: AtomicUsize,
    pub(crate) commands: AtomicUsize,
}

impl Relay {
    pub(crate) async fn to(node: &Node) -> (Arc<Relay>, String) {
        let relay = Arc::new(Relay::default());
        let target = node.address();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url(listener.local_addr().unwrap());
        let accepting = relay.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                accepting.dials.fetch_add(1, SeqCst);
                tokio::spawn(accepting.clone().carry(client, target));
            }
        });
        (relay, url)
    }

    async fn carry(
        self: Arc<Relay>,
        mut client: TcpStream,
        target: SocketAddr,
    ) -> std::io::Result<()> {
        let mut node = TcpStream::connect(target).await?;
        client.set_nodelay(true)?;
        node.set_nodelay(true)?;
        let mut up = Vec::new();
        let mut down = Vec::new();
        loop {
            tokio::select! {
                read = client.read_buf(&mut up) => {
                    if read? == 0 {
                        return Ok(());
                    }
                    let commands = up.iter().filter(|byte| **byte == b'*').count();
                    self.commands.fetch_add(commands, SeqCst);
                    node.write_all(&std::mem::take(&mut up)).await?;
                }
                read = node.read_buf(&mut down) => {
                    let is_cut = self.cuts_next_reply.swap(false, SeqCst);
                    if read? == 0 || is_cut || self.broken.load(SeqCst) {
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
