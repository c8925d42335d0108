//! The entries of a `log` or `concurrent` counter, in whichever form the store has them.

use tollgate_core::{Entries, Time};

use crate::item_tree::ItemTree;
use crate::plain_log::PlainLog;

#[derive(Clone, Copy)]
pub(crate) enum StoredEntries<'a> {
    PlainLog(PlainLog<'a>),
    /// A log takes this larger form when a hit with an id joins it, and keeps it until it is empty.
    ReservedLog(ItemTree<'a>),
    Places(ItemTree<'a>),
}

impl Entries for StoredEntries<'_> {
    #[inline(always)]
    fn units(&self) -> u64 {
        match self {
            Self::PlainLog(log) => log.units(),
            Self::ReservedLog(tree) | Self::Places(tree) => tree.units(),
        }
    }

    #[inline(always)]
    fn drop_expired(&mut self, now: Time) {
        match self {
            Self::PlainLog(log) => log.drop_expired(now),
            Self::ReservedLog(tree) | Self::Places(tree) => tree.drop_expired(now),
        }
    }

    #[inline]
    fn expiry_of_unit(&self, nth: u64) -> Time {
        match self {
            Self::PlainLog(log) => log.expiry_of_unit(nth),
            Self::ReservedLog(tree) | Self::Places(tree) => {
                let item = tree.item_of_unit(nth);
                item.expect("there is such a unit").expires_at
            }
        }
    }

    #[inline(always)]
    fn last_expiry(&self) -> Time {
        match self {
            Self::PlainLog(log) => log.newest.expires_at,
            Self::ReservedLog(tree) | Self::Places(tree) => tree.last_expiry(),
        }
    }

    #[inline(always)]
    fn add(&mut self, expires_at: Time, units: u64) {
        match self {
            Self::PlainLog(log) => log.add(expires_at, units),
            Self::ReservedLog(tree) => tree.append(expires_at, units),
            Self::Places(tree) => tree.add_at(expires_at, units),
        }
    }

    fn remove_newest(&mut self, units: u64) {
        match self {
            Self::PlainLog(log) => log.remove_newest(units),
            Self::ReservedLog(tree) | Self::Places(tree) => tree.remove_newest(units),
        }
    }

    /// A plain log's entries have no ids, and no entry has the id 0.
    fn newest_id(&self) -> u64 {
        match self {
            Self::PlainLog(_) => 0,
            Self::ReservedLog(tree) | Self::Places(tree) => tree.last().map_or(0, |item| item.id),
        }
    }

    fn remove(&mut self, id: u64, units: u64) {
        match self {
            Self::PlainLog(_) => {}
            Self::ReservedLog(tree) | Self::Places(tree) => tree.subtract(id, units),
        }
    }
}
