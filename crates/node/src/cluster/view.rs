//! The cluster as workers see it: where each slot's commands go.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use tollgate_cluster::{Boot, Machine, Route};
use tollgate_protocol::SLOTS;
use tollgate_store::Store;

/// A node, as clients are told of it.
#[derive(Clone)]
pub(crate) struct Shown {
    pub(crate) id: String,
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) myself: bool,
    pub(crate) ranges: Vec<RangeInclusive<u16>>,
}

impl Shown {
    /// Clients expect forty hex digits.
    pub(crate) fn id_of(boot: Boot) -> String {
        format!("{boot:016x}{:024}", 0)
    }
}

/// Where a slot's commands go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Here,
    Hold,
    /// To the node with this index.
    Moved(u8),
}

pub(crate) struct View {
    pub(crate) epoch: u64,
    pub(crate) nodes: Vec<Shown>,
    places: Box<[Place]>,
    /// The reply to `CLUSTER SLOTS` in RESP2 and in RESP3, since some clients ask on every redirect.
    pub(crate) slots_replies: [OnceLock<Vec<u8>>; 2],
}

/// Until the node has heard from etcd, it holds everything.
impl Default for View {
    fn default() -> View {
        View {
            epoch: 0,
            nodes: Vec::new(),
            places: vec![Place::Hold; SLOTS.into()].into(),
            slots_replies: Default::default(),
        }
    }
}

impl View {
    pub(super) fn new(machine: &Machine) -> View {
        let members = &machine.topology().members;
        let index_of = |boot| {
            members
                .iter()
                .position(|member| member.boot == boot)
                .expect("owners are members")
        };
        let shown = members.iter().map(|member| {
            let (host, port) = super::link::split_address(&member.address).unwrap_or_default();
            Shown {
                id: Shown::id_of(member.boot),
                host: host.into(),
                port,
                myself: member.boot == machine.boot(),
                ranges: Vec::new(),
            }
        });
        let mut nodes: Vec<_> = shown.collect();
        for (slot, owner) in (0..SLOTS).filter_map(|slot| Some((slot, machine.owner(slot.into())?)))
        {
            let ranges = &mut nodes[index_of(owner)].ranges;
            let start = ranges
                .pop_if(|range| range.end() + 1 == slot)
                .map_or(slot, |range| *range.start());
            ranges.push(start..=slot);
        }
        let place = |slot: u16| match machine.route(slot.into()) {
            Route::Here => Place::Here,
            Route::Hold => Place::Hold,
            Route::Moved(owner) => Place::Moved(index_of(owner) as u8),
        };
        View {
            epoch: machine.topology().epoch,
            nodes,
            places: (0..SLOTS).map(place).collect(),
            ..View::default()
        }
    }

    #[inline]
    pub(crate) fn place(&self, slot: u16) -> Place {
        self.places[usize::from(slot)]
    }

    pub(crate) fn has_owners(&self) -> bool {
        self.nodes.iter().any(|node| !node.ranges.is_empty())
    }

    pub(crate) fn served_slots(&self) -> impl Iterator<Item = u16> {
        (0..SLOTS).filter(|slot| self.place(*slot) == Place::Here)
    }

    /// The keys that this node serves, without those that it follows.
    pub(crate) fn served_keys(&self, store: &Store) -> u64 {
        self.served_slots()
            .map(|slot| store.keys_in_slot(slot.into()))
            .sum()
    }
}
