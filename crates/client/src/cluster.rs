//! Keeps a cluster's slot table fresh, without waiting to be redirected: a dead node redirects nobody.

use std::sync::{Arc, Weak};
use std::time::Duration;

use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tokio::time::{Instant, sleep, timeout};
use tollgate_protocol::{SLOTS, encode_command};

use crate::endpoint::Endpoint;
use crate::router::Router;

/// Well within the two seconds for which a node that has left goes on redirecting.
const USUAL_INTERVAL: Duration = Duration::from_millis(700);
const OUTAGE_INTERVAL: Duration = Duration::from_millis(100);
/// However many redirects there are.
const LEAST_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) async fn follow(router: Weak<Router>) {
    let (mut installed, mut turn) = (None, fastrand::usize(..1024));
    while let Some(router) = router.upgrade() {
        let (links, all_up) = router.live_links();
        // Each in turn, since one that is cut off would never tell of a change.
        turn += 1;
        let reply = match links.get(turn % links.len().max(1)) {
            Some(link) => link
                .call(
                    encode_command(&[b"CLUSTER", b"SLOTS"]),
                    Instant::now() + router.settings.timeout,
                )
                .await
                .ok(),
            None => None,
        };
        match reply
            .as_ref()
            .and_then(|reply| read_slots(reply, &router.seeds[0]))
        {
            Some((nodes, slots)) if reply != installed || !all_up => router.install(&nodes, slots),
            None if links.is_empty() => router.reseed(),
            _ => {}
        }
        let interval = if all_up && reply.is_some() {
            USUAL_INTERVAL
        } else {
            OUTAGE_INTERVAL
        };
        installed = reply;
        let outdated = Arc::clone(&router.outdated);
        drop((router, links));
        sleep(LEAST_INTERVAL).await;
        let _ = timeout(interval, outdated.notified()).await;
    }
}

/// The nodes in a reply to `CLUSTER SLOTS`, and the index of each slot's, if every slot has one.
pub(crate) fn read_slots(reply: &OwnedFrame, like: &Endpoint) -> Option<(Vec<Endpoint>, Vec<u16>)> {
    use OwnedFrame::{Array, Integer};
    let Array(ranges) = reply else { return None };
    let (mut nodes, mut slots) = (Vec::<Endpoint>::new(), vec![u16::MAX; SLOTS.into()]);
    for range in ranges {
        let Array(range) = range else { return None };
        let [Integer(first), Integer(last), Array(owner), ..] = &range[..] else {
            return None;
        };
        let [host, Integer(port), ..] = &owner[..] else {
            return None;
        };
        let (host, port) = (host.as_str()?, u16::try_from(*port).ok()?);
        let index = nodes
            .iter()
            .position(|node| node.host == host && node.port == port)
            .unwrap_or_else(|| {
                nodes.push(Endpoint {
                    host: host.into(),
                    port,
                    ..like.clone()
                });
                nodes.len() - 1
            });
        slots
            .get_mut(usize::try_from(*first).ok()?..=usize::try_from(*last).ok()?)?
            .fill(index.try_into().ok()?);
    }
    (!slots.contains(&u16::MAX)).then_some((nodes, slots))
}
