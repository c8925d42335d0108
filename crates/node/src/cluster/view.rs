//! The cluster as workers see it: where each slot's commands go.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use tollgate_cluster::{IncarnationId, Member, Route, StateMachine};
use tollgate_net::split_address;
use tollgate_protocol::SLOTS;
use tollgate_store::Store;

/// A node, as the `CLUSTER` commands describe it.
#[derive(Clone)]
pub(crate) struct NodeInfo {
    pub(crate) id: String,
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) myself: bool,
    /// The slots that it owns, in order.
    pub(crate) ranges: Vec<RangeInclusive<u16>>,
}

impl NodeInfo {
    /// Redis clients expect forty hex digits.
    pub(crate) fn id_of(incarnation: IncarnationId) -> String {
        format!("{incarnation:016x}{:024}", 0)
    }

    /// Its address, spelled as in `MOVED`.
    pub(crate) fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    fn without_slots(member: &Member, me: IncarnationId) -> NodeInfo {
        let (host, port) = split_address(&member.address).unwrap_or_default();
        NodeInfo {
            id: NodeInfo::id_of(member.incarnation),
            host: host.to_owned(),
            port,
            myself: member.incarnation == me,
            ranges: Vec::new(),
        }
    }

    /// Slots must be added in order.
    fn add_slot(&mut self, slot: u16) {
        match self.ranges.last_mut() {
            Some(range) if range.end() + 1 == slot => *range = *range.start()..=slot,
            Some(_) | None => self.ranges.push(slot..=slot),
        }
    }
}

/// A [`Route`] in two bytes, so that the table of all slots stays in the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SlotRoute {
    Here,
    AwaitRoute,
    /// To the node at this index of [`View::nodes`].
    Moved(u8),
}

/// The routes at one moment. Workers share a view, and get a new one for each change.
pub(crate) struct View {
    pub(crate) epoch: u64,
    pub(crate) nodes: Vec<NodeInfo>,
    /// Whether some member speaks only version 1 of the peer protocol.
    pub(crate) has_first_release_member: bool,
    routes: Box<[SlotRoute]>,
    /// The reply to `CLUSTER SLOTS` in RESP2 and in RESP3, since some clients ask on every redirect.
    pub(crate) slots_replies: [OnceLock<Vec<u8>>; 2],
}

/// Until the node has heard from etcd, it holds every command that has a key.
impl Default for View {
    fn default() -> View {
        View {
            epoch: 0,
            nodes: Vec::new(),
            has_first_release_member: false,
            routes: vec![SlotRoute::AwaitRoute; SLOTS.into()].into(),
            slots_replies: Default::default(),
        }
    }
}

impl View {
    pub(super) fn new(machine: &StateMachine) -> View {
        let topology = machine.topology();
        let index_of = |id| {
            let mut members = topology.members.iter();
            let index = members.position(|member| member.incarnation == id);
            index.expect("owners are members")
        };
        let mut view = View {
            epoch: topology.epoch,
            has_first_release_member: machine.first_release_member().is_some(),
            ..View::default()
        };
        for member in &topology.members {
            let node = NodeInfo::without_slots(member, machine.incarnation());
            view.nodes.push(node);
        }
        for slot in 0..SLOTS {
            if let Some(owner) = machine.owner(slot.into()) {
                view.nodes[index_of(owner)].add_slot(slot);
            }
            view.routes[usize::from(slot)] = match machine.route(slot.into()) {
                Route::Here => SlotRoute::Here,
                Route::AwaitRoute => SlotRoute::AwaitRoute,
                Route::Moved(owner) => SlotRoute::Moved(index_of(owner) as u8),
            };
        }
        view
    }

    #[inline]
    pub(crate) fn route(&self, slot: u16) -> SlotRoute {
        self.routes[usize::from(slot)]
    }

    pub(crate) fn has_owners(&self) -> bool {
        self.nodes.iter().any(|node| !node.ranges.is_empty())
    }

    pub(crate) fn served_slots(&self) -> impl Iterator<Item = u16> {
        (0..SLOTS).filter(|&slot| self.route(slot) == SlotRoute::Here)
    }

    /// How many keys this node serves. Those that it follows do not count.
    pub(crate) fn served_keys(&self, store: &Store) -> u64 {
        self.served_slots()
            .map(|slot| store.keys_in_slot(slot.into()))
            .sum()
    }
}
