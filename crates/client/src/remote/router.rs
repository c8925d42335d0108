//! Sends each command to the node that has its key.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis_protocol::resp2::types::OwnedFrame;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tollgate_net::{Endpoint, SlotMap, Swap, split_address};
use tollgate_protocol::{ErrorCode, moved_to, place_slots, slot_of};

use super::in_flight::{CallError, Reply};
use super::link::{Link, LinkSettings, LinkState};

/// What every call reads, without a lock.
#[derive(Default)]
struct RoutingTable {
    links: Vec<Arc<Link>>,
    /// For each slot, the index of its link. It is empty while no node is up.
    owners: Vec<u16>,
}

struct KnownNode {
    link: Arc<Link>,
    is_down: bool,
}

/// By `host:port`.
type KnownNodes = BTreeMap<String, KnownNode>;

/// The links to the nodes that are not known to be down.
pub(super) struct LiveLinks {
    pub(super) links: Vec<Arc<Link>>,
    pub(super) is_any_down: bool,
}

/// What tells the poller of a cluster's slots not to wait out its interval.
#[derive(Default)]
pub(super) struct PollHints {
    /// A redirect or a change in a link shows that slots have moved.
    pub(super) slots_outdated: Notify,
    /// A node has said that nobody serves a slot, so that slot will soon move.
    pub(super) slot_unserved: Notify,
}

pub(super) struct Router {
    settings: Arc<LinkSettings>,
    /// The nodes that the caller named: at least one.
    seeds: Vec<Endpoint>,
    nodes: Mutex<KnownNodes>,
    table: Swap<RoutingTable>,
    /// Once a node has said that it is in a cluster, the cluster places the slots, and not the ring.
    is_clustered: watch::Sender<bool>,
    hints: Arc<PollHints>,
}

impl Router {
    pub(super) fn start(seeds: Vec<Endpoint>, settings: LinkSettings) -> Arc<Router> {
        let router = Arc::new(Router {
            settings: Arc::new(settings),
            seeds,
            nodes: Mutex::default(),
            table: Swap::new(RoutingTable::default()),
            is_clustered: watch::Sender::new(false),
            hints: Arc::default(),
        });
        router.redial_seeds();
        router.place_on_ring(&router.nodes.lock());
        router
    }

    /// Sends a command about `key`. It goes to a second node only if the first cannot have run it.
    pub(super) fn call(
        self: &Arc<Router>,
        key: &[u8],
        command: impl Fn() -> Vec<u8>,
    ) -> impl Future<Output = Reply> {
        self.call_on(key, None, self.deadline(), move |_| command())
    }

    /// The same, but on the `pinned` link if there is one. `command` is told each link that it goes to.
    pub(super) async fn call_on(
        self: &Arc<Router>,
        key: &[u8],
        pinned: Option<Arc<Link>>,
        deadline: Instant,
        mut command: impl FnMut(&Arc<Link>) -> Vec<u8>,
    ) -> Reply {
        let slot = slot_of(key);
        let is_pinned = pinned.is_some();
        let mut link = pinned
            .or_else(|| self.link_for(slot))
            .ok_or(CallError::NotSent)?;
        let mut reply = link.call(command(&link), deadline).await;
        loop {
            let next_link = match &reply {
                Ok(OwnedFrame::Error(text)) if ErrorCode::of(text) == ErrorCode::Moved => {
                    self.follow_redirect(text)
                }
                Ok(OwnedFrame::Error(text)) if ErrorCode::of(text) == ErrorCode::ClusterDown => {
                    self.hints.slot_unserved.notify_one();
                    None
                }
                // A forwarding port has no answer from the owner, which may have run the command.
                Ok(OwnedFrame::Error(text)) if ErrorCode::of(text) == ErrorCode::TryAgain => {
                    return Err(CallError::NoReply);
                }
                Err(CallError::NotSent) if is_pinned => None,
                // The link has just gone down, and the slot may have a new owner.
                Err(CallError::NotSent) => {
                    self.link_for(slot).filter(|next| !Arc::ptr_eq(next, &link))
                }
                Ok(_) | Err(CallError::NoReply | CallError::Refused(_)) => return reply,
            };
            link = next_link.ok_or(CallError::NotSent)?;
            if Instant::now() >= deadline {
                return Err(CallError::NotSent);
            }
            // A link expects its deadlines in order, and this one is earlier than its newest.
            // The box keeps the timer out of the future of every call.
            let retry = Box::pin(timeout_at(deadline, link.call(command(&link), deadline)));
            reply = retry.await.unwrap_or(Err(CallError::NoReply));
        }
    }

    /// The link that must take the commands about a reservation that was made on `node`. An
    /// independent node keeps its reservations, but in a cluster they move with their slots.
    pub(super) fn pin(&self, node: Option<&Arc<Link>>) -> Option<Arc<Link>> {
        if self.has_independent_nodes() {
            node.cloned()
        } else {
            None
        }
    }

    pub(super) fn has_independent_nodes(&self) -> bool {
        self.seeds.len() > 1 && !*self.is_clustered.borrow()
    }

    /// Whether keys in different slots are known to be on different nodes, now or after a failure.
    pub(super) fn spreads_keys(&self) -> bool {
        self.seeds.len() > 1 || *self.is_clustered.borrow()
    }

    /// The deadline of a call that starts now.
    pub(super) fn deadline(&self) -> Instant {
        Instant::now() + self.settings.timeout
    }

    /// A cluster's other nodes have this one's password and use of TLS.
    pub(super) fn first_seed(&self) -> &Endpoint {
        &self.seeds[0]
    }

    pub(super) fn watch_clustered(&self) -> watch::Receiver<bool> {
        self.is_clustered.subscribe()
    }

    pub(super) fn poll_hints(&self) -> Arc<PollHints> {
        self.hints.clone()
    }

    pub(super) fn all_links(&self) -> Vec<Arc<Link>> {
        let nodes = self.nodes.lock();
        nodes.values().map(|node| node.link.clone()).collect()
    }

    pub(super) fn live_links(&self) -> LiveLinks {
        let nodes = self.nodes.lock();
        let links = live_links(&nodes);
        let is_any_down = links.len() < nodes.len();
        LiveLinks { links, is_any_down }
    }

    /// Dials the seeds that have no link. A cluster may have replaced every node that was known.
    pub(super) fn redial_seeds(self: &Arc<Router>) {
        let mut nodes = self.nodes.lock();
        for seed in &self.seeds {
            self.link_to(&mut nodes, seed);
        }
    }

    /// Routes by a cluster's slots, and forgets the nodes that have none.
    pub(super) fn install(self: &Arc<Router>, map: SlotMap) {
        let mut nodes = self.nodes.lock();
        let links = map
            .nodes
            .iter()
            .map(|endpoint| self.link_to(&mut nodes, endpoint))
            .collect();
        self.table.replace(RoutingTable {
            links,
            owners: map.owners,
        });
        let names: Vec<String> = map.nodes.iter().map(Endpoint::name).collect();
        for (_, node) in nodes.extract_if(.., |name, _| !names.contains(name)) {
            self.close_soon(node);
        }
    }

    /// Calls under way finish first. A link that is down closes at once, since its address may soon
    /// be a new node's.
    fn close_soon(&self, node: KnownNode) {
        let grace = if node.is_down {
            Duration::ZERO
        } else {
            self.settings.timeout * 2
        };
        self.settings.runtime.spawn(async move {
            sleep(grace).await;
            node.link.close();
        });
    }

    pub(super) fn link_for(&self, slot: u16) -> Option<Arc<Link>> {
        self.table.read(|table| {
            let index = *table.owners.get(usize::from(slot))?;
            Some(table.links[usize::from(index)].clone())
        })
    }

    fn follow_redirect(self: &Arc<Router>, reply: &str) -> Option<Arc<Link>> {
        self.hints.slots_outdated.notify_one();
        let (host, port) = split_address(moved_to(reply)?)?;
        let owner = self.first_seed().sibling(host, port);
        Some(self.link_to(&mut self.nodes.lock(), &owner))
    }

    /// The link to a node, which is opened if there is none.
    fn link_to(self: &Arc<Router>, nodes: &mut KnownNodes, endpoint: &Endpoint) -> Arc<Link> {
        let name = endpoint.name();
        let node = nodes.entry(name.clone()).or_insert_with(|| {
            let router = Arc::downgrade(self);
            let on_change = move |state| {
                if let Some(router) = router.upgrade() {
                    router.link_changed(&name, state);
                }
            };
            KnownNode {
                link: Arc::new(Link::open(endpoint.clone(), &self.settings, on_change)),
                is_down: false,
            }
        });
        node.link.clone()
    }

    fn link_changed(&self, name: &str, state: LinkState) {
        let mut nodes = self.nodes.lock();
        if state == LinkState::UpInCluster {
            self.is_clustered.send_replace(true);
        }
        let Some(node) = nodes.get_mut(name) else {
            return;
        };
        let is_down = state == LinkState::Down;
        if node.is_down == is_down {
            return;
        }
        node.is_down = is_down;
        if *self.is_clustered.borrow() {
            self.hints.slots_outdated.notify_one();
        } else {
            self.place_on_ring(&nodes);
        }
    }

    /// Puts the nodes that are up on the ring, which gives a dead node's keys to the next.
    fn place_on_ring(&self, nodes: &KnownNodes) {
        let links = live_links(nodes);
        let names: Vec<&str> = links.iter().map(|link| link.name()).collect();
        let owners = place_slots(&names);
        self.table.replace(RoutingTable { links, owners });
    }
}

fn live_links(nodes: &KnownNodes) -> Vec<Arc<Link>> {
    nodes
        .values()
        .filter(|node| !node.is_down)
        .map(|node| node.link.clone())
        .collect()
}

/// The table may outlive the router for a while, but the connections must not.
impl Drop for Router {
    fn drop(&mut self) {
        for node in self.nodes.get_mut().values() {
            node.link.close();
        }
    }
}
