//! Sends each command to the node that has its key.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use futures_util::future::join_all;
use parking_lot::Mutex;
use redis_protocol::resp2::types::OwnedFrame;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};
use tollgate_protocol::{place_slots, slot_of};

use crate::cluster;
use crate::endpoint::Endpoint;
use crate::flight::{Failure, Reply};
use crate::link::{Event, Link, Settings};
use crate::swap::Swap;

/// For each slot, the index of its link. Empty while no node is up.
#[derive(Default)]
struct Table {
    links: Vec<Arc<Link>>,
    slots: Vec<u16>,
}

struct Member {
    link: Arc<Link>,
    down: bool,
}

#[derive(Default)]
struct Members {
    by_name: BTreeMap<String, Member>,
    /// Once a node has said that it is in a cluster, the cluster places the slots.
    clustered: bool,
}

pub(crate) struct Router {
    pub(crate) settings: Arc<Settings>,
    /// The nodes that the caller named: at least one.
    pub(crate) seeds: Vec<Endpoint>,
    /// Says that a cluster's table is out of date.
    pub(crate) outdated: Arc<Notify>,
    members: Mutex<Members>,
    table: Swap<Table>,
}

impl Router {
    pub(crate) fn start(seeds: Vec<Endpoint>, settings: Settings) -> Arc<Router> {
        let (settings, table) = (settings.into(), Swap::new(Table::default()));
        let router = Arc::new(Router {
            settings,
            seeds,
            outdated: Arc::default(),
            members: Mutex::default(),
            table,
        });
        let mut members = router.members.lock();
        router
            .seeds
            .iter()
            .for_each(|seed| _ = router.link_to(&mut members, seed));
        router.place(&members);
        drop(members);
        router
    }

    fn link_to(self: &Arc<Router>, members: &mut Members, endpoint: &Endpoint) -> Arc<Link> {
        let member = members.by_name.entry(endpoint.name()).or_insert_with(|| {
            let (router, name): (Weak<Router>, _) = (Arc::downgrade(self), endpoint.name());
            let notify =
                move |event| _ = router.upgrade().inspect(|router| router.note(&name, event));
            Member {
                link: Link::open(endpoint.clone(), &self.settings, notify).into(),
                down: false,
            }
        });
        member.link.clone()
    }

    fn note(self: &Arc<Router>, name: &str, event: Event) {
        let mut members = self.members.lock();
        if event == Event::Clustered && !std::mem::replace(&mut members.clustered, true) {
            self.settings
                .runtime
                .spawn(cluster::follow(Arc::downgrade(self)));
        }
        let down = event == Event::Down;
        if members
            .by_name
            .get_mut(name)
            .is_some_and(|member| std::mem::replace(&mut member.down, down) != down)
        {
            if members.clustered {
                self.outdated.notify_one()
            } else {
                self.place(&members)
            }
        }
    }

    /// Puts the nodes that are up on the ring, which gives a dead node's keys to the next.
    fn place(&self, members: &Members) {
        let up = members.by_name.iter().filter(|(_, member)| !member.down);
        let (names, links): (Vec<_>, _) =
            up.map(|(name, member)| (name, member.link.clone())).unzip();
        self.table.replace(Table {
            links,
            slots: place_slots(&names),
        });
    }

    /// Takes a cluster's word for which of `nodes` has each slot, and forgets all other nodes.
    pub(crate) fn install(self: &Arc<Router>, nodes: &[Endpoint], slots: Vec<u16>) {
        let mut members = self.members.lock();
        let links = nodes
            .iter()
            .map(|node| self.link_to(&mut members, node))
            .collect();
        self.table.replace(Table { links, slots });
        let names: Vec<_> = nodes.iter().map(Endpoint::name).collect();
        for (_, Member { link, down }) in members
            .by_name
            .extract_if(.., |name, _| !names.contains(name))
        {
            // Calls under way finish first, but not a back-off: the address may soon be a new node's.
            let grace = self.settings.timeout * if down { 0 } else { 2 };
            self.settings
                .runtime
                .spawn(async move { (tokio::time::sleep(grace).await, link.close()) });
        }
    }

    /// The links that are not known to be down, and whether that is all of them.
    pub(crate) fn live_links(&self) -> (Vec<Arc<Link>>, bool) {
        let members = &self.members.lock().by_name;
        let live: Vec<_> = members
            .values()
            .filter(|member| !member.down)
            .map(|member| member.link.clone())
            .collect();
        let all = live.len() == members.len();
        (live, all)
    }

    /// Sends a command to every node that is known, and gives each one's name and reply.
    pub(crate) async fn call_each(&self, command: Vec<u8>) -> Vec<(String, Reply)> {
        let deadline = Instant::now() + self.settings.timeout;
        let links: Vec<_> = self
            .members
            .lock()
            .by_name
            .iter()
            .map(|(name, member)| (name.clone(), member.link.clone()))
            .collect();
        let call = async |(name, link): (String, Arc<Link>)| {
            (name, link.call(command.clone(), deadline).await)
        };
        join_all(links.into_iter().map(call)).await
    }

    /// Dials the seeds again, in case every node that was known has been replaced.
    pub(crate) fn reseed(self: &Arc<Router>) {
        let mut members = self.members.lock();
        self.seeds
            .iter()
            .for_each(|seed| _ = self.link_to(&mut members, seed));
    }

    fn link_for(&self, slot: u16) -> Option<Arc<Link>> {
        self.table.read(|table| {
            table
                .slots
                .get(usize::from(slot))
                .map(|index| table.links[usize::from(*index)].clone())
        })
    }

    /// Sends a command about `key`. It goes to a second node only if the first cannot have run it.
    pub(crate) async fn call(
        self: &Arc<Router>,
        key: &[u8],
        command: impl Fn() -> Vec<u8>,
    ) -> Reply {
        let (slot, deadline) = (slot_of(key), Instant::now() + self.settings.timeout);
        let mut link = self.link_for(slot).ok_or(Failure::NotSent)?;
        let mut reply = link.call(command(), deadline).await;
        loop {
            let next = match &reply {
                Ok(OwnedFrame::Error(text)) if let Some(moved) = text.strip_prefix("MOVED ") => {
                    self.outdated.notify_one();
                    let owner = moved
                        .split_once(' ')
                        .and_then(|(_, address)| self.seeds[0].sibling(address));
                    owner.map(|owner| self.link_to(&mut self.members.lock(), &owner))
                }
                Ok(OwnedFrame::Error(text)) if text.starts_with("CLUSTERDOWN") => None,
                Err(Failure::NotSent) => {
                    self.link_for(slot).filter(|next| !Arc::ptr_eq(next, &link))
                }
                _ => return reply,
            };
            link = next
                .filter(|_| Instant::now() < deadline)
                .ok_or(Failure::NotSent)?;
            // A link expects its deadlines in order, and this one is earlier than its newest.
            reply = timeout_at(deadline, link.call(command(), deadline))
                .await
                .unwrap_or(Err(Failure::Unknown));
        }
    }
}

/// The table may outlive the router for a while, but the connections must not.
impl Drop for Router {
    fn drop(&mut self) {
        self.members
            .get_mut()
            .by_name
            .values()
            .for_each(|member| member.link.close());
    }
}
