//! Sends each command to the node that has its key.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tollgate_protocol::{place_slots, slot_of};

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

pub(crate) struct Router {
    settings: Arc<Settings>,
    /// By name.
    members: Mutex<BTreeMap<String, Member>>,
    table: Swap<Table>,
}

impl Router {
    pub(crate) fn start(endpoints: Vec<Endpoint>, settings: Settings) -> Arc<Router> {
        let router = Arc::new(Router {
            settings: settings.into(),
            members: Mutex::default(),
            table: Swap::new(Table::default()),
        });
        let mut members = router.members.lock();
        for endpoint in endpoints {
            members.entry(endpoint.name()).or_insert_with(|| router.open(endpoint));
        }
        router.place(&members);
        drop(members);
        router
    }

    fn open(self: &Arc<Router>, endpoint: Endpoint) -> Member {
        let (router, name): (Weak<Router>, _) = (Arc::downgrade(self), endpoint.name());
        let notify = move |event| _ = router.upgrade().inspect(|router| router.note(&name, event));
        Member { link: Link::open(endpoint, &self.settings, notify).into(), down: false }
    }

    fn note(&self, name: &str, event: Event) {
        let mut members = self.members.lock();
        let down = event == Event::Down;
        if members.get_mut(name).is_some_and(|member| std::mem::replace(&mut member.down, down) != down) {
            self.place(&members);
        }
    }

    /// Puts the nodes that are up on the ring, which gives a dead node's keys to the next.
    fn place(&self, members: &BTreeMap<String, Member>) {
        let up = members.iter().filter(|(_, member)| !member.down);
        let (names, links): (Vec<_>, _) = up.map(|(name, member)| (name, member.link.clone())).unzip();
        self.table.replace(Table { links, slots: place_slots(&names) });
    }

    fn link_for(&self, slot: u16) -> Option<Arc<Link>> {
        self.table.read(|table| {
            table.slots.get(usize::from(slot)).map(|index| table.links[usize::from(*index)].clone())
        })
    }

    pub(crate) fn runtime(&self) -> &tokio::runtime::Handle {
        &self.settings.runtime
    }

    /// Sends a command about `key`. It goes to a second node only if the first cannot have run it.
    pub(crate) async fn call(&self, key: &[u8], command: impl Fn() -> Vec<u8>) -> Reply {
        let (slot, deadline) = (slot_of(key), Instant::now() + self.settings.timeout);
        let mut link = self.link_for(slot).ok_or(Failure::NotSent)?;
        let mut reply = link.call(command(), deadline).await;
        while matches!(reply, Err(Failure::NotSent)) && Instant::now() < deadline {
            link = self.link_for(slot).filter(|next| !Arc::ptr_eq(next, &link)).ok_or(Failure::NotSent)?;
            // A link expects its deadlines in order, and this one is earlier than its newest.
            reply =
                timeout_at(deadline, link.call(command(), deadline)).await.unwrap_or(Err(Failure::Unknown));
        }
        reply
    }
}

/// The table may outlive the router for a while, but the connections must not.
impl Drop for Router {
    fn drop(&mut self) {
        self.members.get_mut().values().for_each(|member| member.link.close());
    }
}
