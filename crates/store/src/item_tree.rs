//! Entries that can each be found and changed: a [`Treap`] that grows in the side storage.
//!
//! It holds the entries of a log that has reservations, the places of a `concurrent` counter, and
//! the times at which a key's reservations lapse. In the last two, an entry's id is its time.

use tollgate_core::{MAX_RESERVED_LOG_ENTRIES, Time};

use crate::arena::BlockId;
use crate::side::SideStorage;
use crate::treap::{Item, Treap};

#[derive(Clone, Copy)]
pub(crate) struct ItemTree<'a> {
    side: &'a SideStorage,
    /// An empty tree may have no block.
    block: BlockId,
}

impl<'a> ItemTree<'a> {
    #[inline]
    pub(crate) fn new(side: &'a SideStorage, block: BlockId) -> ItemTree<'a> {
        ItemTree { side, block }
    }

    /// The block, to be stored. An empty tree is freed.
    pub(crate) fn into_block(self) -> BlockId {
        if self.len() > 0 {
            return self.block;
        }
        self.side.with_arena(|arena| arena.free(self.block));
        BlockId::NONE
    }

    pub(crate) fn len(&self) -> usize {
        self.with_treap(|treap| treap.len())
    }

    pub(crate) fn units(&self) -> u64 {
        self.with_treap(|treap| treap.units())
    }

    pub(crate) fn get(&self, id: u64) -> Option<Item> {
        self.with_treap(|treap| treap.get(id))
    }

    pub(crate) fn last(&self) -> Option<Item> {
        self.with_treap(|treap| treap.last())
    }

    pub(crate) fn last_expiry(&self) -> Time {
        self.last().map_or(Time(0), |item| item.expires_at)
    }

    pub(crate) fn item_of_unit(&self, nth: u64) -> Option<Item> {
        self.with_treap(|treap| treap.item_of_unit(nth))
    }

    pub(crate) fn items_from(&self, first_id: u64) -> Vec<Item> {
        self.with_treap(|treap| treap.items_from(first_id))
    }

    pub(crate) fn drop_expired(&mut self, now: Time) {
        self.with_treap(|treap| treap.drop_expired(now));
    }

    /// Takes up to `units` from an entry. The change is not among those of `unsent_from`.
    pub(crate) fn subtract(&mut self, id: u64, units: u64) {
        self.with_treap(|treap| treap.subtract(id, units));
    }

    /// Adds units to the entry whose id is its time.
    pub(crate) fn add_at(&mut self, expires_at: Time, units: u64) {
        self.add(Item {
            id: expires_at.0,
            expires_at,
            units,
        });
    }

    /// Adds a log's newest entry, with a new id.
    pub(crate) fn append(&mut self, expires_at: Time, mut units: u64) {
        if self.len() >= MAX_RESERVED_LOG_ENTRIES
            && let Some(newest) = self.last()
        {
            self.remove_newest(newest.units);
            units += newest.units;
        }
        // Ids that follow the clock are unlikely to be the same in two stores that get merged.
        let id = self.side.next_entry_id(expires_at.0);
        self.add(Item {
            id,
            expires_at,
            units,
        });
    }

    pub(crate) fn add(&mut self, item: Item) {
        self.side.with_arena(|arena| {
            if self.block == BlockId::NONE {
                self.block = arena.allocate(Treap::words(1));
                Treap::open(arena.get_mut(self.block)).header.secret =
                    self.side.seed().hash_one(item.id);
            }
            let treap = Treap::open(arena.get_mut(self.block));
            if treap.is_full() {
                let capacity = treap.len() + treap.len() / 2 + 2;
                arena.resize(self.block, Treap::words(capacity));
            }
            let mut treap = Treap::open(arena.get_mut(self.block));
            treap.add(item);
            treap.header.unsent_from = treap.header.unsent_from.min(item.id);
        });
    }

    /// Removes up to `units` units, from the last entry backward.
    pub(crate) fn remove_newest(&mut self, mut units: u64) {
        self.with_treap(|treap| {
            while units > 0
                && let Some(last) = treap.last()
            {
                treap.subtract(last.id, units);
                treap.header.unsent_from = treap.header.unsent_from.min(last.id);
                units = units.saturating_sub(last.units);
            }
        });
    }

    /// Removes the entries whose id is at least `first_id`.
    pub(crate) fn truncate(&mut self, first_id: u64) {
        let items = self.items_from(first_id);
        self.remove_newest(items.iter().map(|item| item.units).sum());
    }

    /// The replicas' entries from this id on are out of date. It is 0 if they need the whole tree.
    pub(crate) fn unsent_from(&self) -> u64 {
        self.with_treap(|treap| treap.header.unsent_from)
    }

    /// Records that the replicas have every entry.
    pub(crate) fn mark_sent(&self) {
        self.with_treap(|treap| treap.header.unsent_from = u64::MAX);
    }

    /// With no block, it returns the default.
    fn with_treap<T: Default>(&self, operation: impl FnOnce(&mut Treap) -> T) -> T {
        if self.block == BlockId::NONE {
            return T::default();
        }
        self.side
            .with_arena(|arena| operation(&mut Treap::open(arena.get_mut(self.block))))
    }
}
