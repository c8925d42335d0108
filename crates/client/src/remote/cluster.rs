//! Polls a cluster for its slots. Redirects are not enough, since a dead node redirects nobody.

use std::sync::Arc;
use std::time::Duration;

use redis_protocol::resp2::types::OwnedFrame;
use tokio::time::{sleep, timeout};
use tollgate_net::SlotMap;
use tollgate_protocol::encode_command;

use super::router::{PollHints, Router};

/// A node that has left goes on redirecting for 2 s, and a poll must come well within that.
const USUAL_INTERVAL: Duration = Duration::from_millis(700);
/// While a node is down, a slot is unserved, or the last poll got no answer. Two of these are within
/// 200 ms, since the first node to be asked after a failover may not know of it yet.
const OUTAGE_INTERVAL: Duration = Duration::from_millis(70);
/// Each redirect asks for a poll at once, but polls stay this far apart.
const MIN_INTERVAL: Duration = Duration::from_millis(10);

/// Waits until a node says that it is in a cluster, and then polls until the router is dropped.
pub(super) fn follow_slots(router: &Arc<Router>) -> impl Future<Output = ()> + use<> {
    let mut is_clustered = router.watch_clustered();
    let hints = router.poll_hints();
    let router = Arc::downgrade(router);
    async move {
        if is_clustered.wait_for(|is| *is).await.is_err() {
            return;
        }
        let mut poller = Poller {
            turn: fastrand::usize(..1024),
            last_reply: None,
        };
        while let Some(router) = router.upgrade() {
            let interval = poller.poll(&router).await;
            drop(router);
            sleep(MIN_INTERVAL).await;
            let _ = timeout(interval, hinted(&hints)).await;
        }
    }
}

/// Waits for a reason to poll early.
async fn hinted(hints: &PollHints) {
    // Every call to an unserved slot gives that hint, so it must not bring a poll at once.
    let unserved = async {
        sleep(OUTAGE_INTERVAL).await;
        hints.slot_unserved.notified().await;
    };
    tokio::select! {
        () = hints.slots_outdated.notified() => {}
        () = unserved => {}
    }
}

struct Poller {
    /// Nodes are asked in turn, since one that is cut off would never tell of a change.
    turn: usize,
    last_reply: Option<OwnedFrame>,
}

impl Poller {
    /// Asks one node for the slots, and gives how long to wait before the next poll.
    async fn poll(&mut self, router: &Arc<Router>) -> Duration {
        let live = router.live_links();
        let last_reply = self.last_reply.take();
        if live.links.is_empty() {
            router.redial_seeds();
            return OUTAGE_INTERVAL;
        }
        self.turn += 1;
        let link = &live.links[self.turn % live.links.len()];
        let command = encode_command(&[b"CLUSTER", b"SLOTS"]);
        let Ok(reply) = link.call(command, router.deadline()).await else {
            return OUTAGE_INTERVAL;
        };
        // Installing also drops the links to nodes that are down and have no slots.
        let is_news = last_reply.as_ref() != Some(&reply) || live.is_any_down;
        if is_news && let Some(map) = SlotMap::from_cluster_slots(&reply, router.first_seed()) {
            router.install(map);
        }
        self.last_reply = Some(reply);
        if live.is_any_down {
            OUTAGE_INTERVAL
        } else {
            USUAL_INTERVAL
        }
    }
}
