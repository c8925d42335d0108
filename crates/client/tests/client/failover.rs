//! How soon the client finds a slot's new owner. The nodes are scripted, so that the topology
//! changes at a known time on tokio's stopped clock.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use parking_lot::Mutex;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::advance;
use tollgate_client::{Limiter, Source};
use tollgate_net::take_reply;
use tollgate_protocol::slot_of;

use crate::support::{StoppedClock, patient, request, wait_for};

const STEP: Duration = Duration::from_millis(10);
const LOST_KEY: &str = "b";
const OTHER_KEY: &str = "a";
const HELLO: &str = "*2\r\n+mode\r\n+cluster\r\n";
const ALLOWED: &str = "*7\r\n:1\r\n:9\r\n:8\r\n:0\r\n:0\r\n:0\r\n:0\r\n";

struct Script {
    /// The port of the node that has the lower half of the slots, with `LOST_KEY`.
    lower_owner: u16,
    upper_owner: u16,
    /// A node that has restarted, and has not joined yet.
    restarted: Option<u16>,
}

impl Script {
    fn reply(&self, port: u16, command: &str) -> String {
        let range = |first: u16, last: u16, owner: u16| {
            format!("*3\r\n:{first}\r\n:{last}\r\n*2\r\n+127.0.0.1\r\n:{owner}\r\n")
        };
        match command {
            "HELLO" => HELLO.into(),
            _ if self.restarted == Some(port) => "-CLUSTERDOWN not joined\r\n".into(),
            "CLUSTER" => {
                let lower = range(0, 8191, self.lower_owner);
                let upper = range(8192, 16383, self.upper_owner);
                format!("*2\r\n{lower}{upper}")
            }
            "RL.CHARGE" => "-TRYAGAIN The command may have run.\r\n".into(),
            _ => ALLOWED.into(),
        }
    }
}

async fn serve(listener: TcpListener, script: Arc<Mutex<Script>>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        connections.spawn(answer(stream, script.clone()));
    }
}

async fn answer(mut stream: TcpStream, script: Arc<Mutex<Script>>) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let port = stream.local_addr()?.port();
    let mut input = BytesMut::new();
    while stream.read_buf(&mut input).await? > 0 {
        while let Some(OwnedFrame::Array(command)) = take_reply(&mut input)? {
            let reply = script.lock().reply(port, command[0].as_str().unwrap());
            stream.write_all(reply.as_bytes()).await?;
        }
    }
    Ok(())
}

struct Cluster {
    script: Arc<Mutex<Script>>,
    lower_node: JoinHandle<()>,
    limiter: Limiter,
}

impl Cluster {
    async fn start() -> Cluster {
        assert!(slot_of(LOST_KEY.as_bytes()) < 8192 && slot_of(OTHER_KEY.as_bytes()) >= 8192);
        let lower = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let upper = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let seed = format!("redis://{}", lower.local_addr().unwrap());
        let script = Arc::new(Mutex::new(Script {
            lower_owner: lower.local_addr().unwrap().port(),
            upper_owner: upper.local_addr().unwrap().port(),
            restarted: None,
        }));
        tokio::spawn(serve(upper, script.clone()));
        let lower_node = tokio::spawn(serve(lower, script.clone()));
        let limiter = patient().connect([seed]).unwrap();
        wait_for("the slots", async || {
            limiter.node_reports().await.len() == 2
        })
        .await;
        Cluster {
            script,
            lower_node,
            limiter,
        }
    }

    /// Moves the clock by one step, and says whether the lost key is then served.
    async fn step(&self) -> bool {
        advance(STEP).await;
        // These round trips let a poll that has become due finish before the clock moves again.
        for _ in 0..3 {
            let other = self.limiter.hit(OTHER_KEY, request("9/h")).await.unwrap();
            assert_eq!(other.source, Source::Store);
        }
        let lost = self.limiter.hit(LOST_KEY, request("9/h")).await.unwrap();
        lost.source == Source::Store
    }

    /// Gives the lost slots away after `outage`, and says how much later the client knows.
    async fn fail_over_after(&self, outage: Duration) -> Duration {
        for _ in 0..outage.as_millis() / STEP.as_millis() {
            assert!(!self.step().await);
        }
        let survivor = self.script.lock().upper_owner;
        self.script.lock().lower_owner = survivor;
        let mut delay = STEP;
        while !self.step().await && delay < Duration::from_secs(5) {
            delay += STEP;
        }
        delay
    }
}

/// They fall at different points between two polls.
fn outages() -> impl Iterator<Item = Duration> {
    (50..=950).step_by(90).map(Duration::from_millis)
}

#[tokio::test]
async fn a_dead_nodes_keys_are_found_within_200_ms_of_the_failover() {
    for outage in outages() {
        let mut cluster = Cluster::start().await;
        let _clock = StoppedClock::new();
        // A link that closes as soon as it opens backs off, which a stopped clock would never end.
        advance(Duration::from_millis(100)).await;
        cluster.lower_node.abort();
        let _ = (&mut cluster.lower_node).await;
        let delay = cluster.fail_over_after(outage).await;
        assert!(delay.as_millis() <= 200, "{delay:?} after {outage:?}");
    }
}

#[tokio::test]
async fn so_are_the_keys_of_a_node_that_restarted_at_once() {
    for outage in outages() {
        let cluster = Cluster::start().await;
        let _clock = StoppedClock::new();
        let port = cluster.script.lock().lower_owner;
        cluster.script.lock().restarted = Some(port);
        let delay = cluster.fail_over_after(outage).await;
        assert!(delay.as_millis() <= 200, "{delay:?} after {outage:?}");
    }
}

#[tokio::test]
async fn tryagain_is_an_outage_and_not_a_refusal() {
    let cluster = Cluster::start().await;
    let charge = cluster.limiter.charge(OTHER_KEY, request("9/h")).await;
    assert_eq!(charge.unwrap().source, Source::FailedOpen);
}
