//! A balanced search tree in a block, which keeps the sum of the units under each node.
//!
//! It is a [treap](https://en.wikipedia.org/wiki/Treap). Nodes are ordered by id, and their
//! expiries rise with their ids. A node's priority is a secret hash of its index.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use tollgate_core::Time;

use crate::arena::{split_header, words_for};

/// The index of no node. The others count from 1.
const NIL: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Item {
    pub(crate) id: u64,
    pub(crate) expires_at: Time,
    pub(crate) units: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    /// The replicas lack the changes to the items from this id on.
    pub(crate) unsent_from: u64,
    /// Clients cannot know it, so they cannot make the tree deep.
    pub(crate) secret: u64,
    root: u32,
    /// The first of the free nodes, which are linked through `left`.
    first_free: u32,
    /// The nodes after this one have never been used.
    last_used: u32,
    len: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Node {
    id: u64,
    expires_at: u64,
    units: u64,
    /// The units of this node and of all those under it.
    total: u64,
    left: u32,
    right: u32,
}

impl Node {
    fn item(&self) -> Item {
        Item {
            id: self.id,
            expires_at: Time(self.expires_at),
            units: self.units,
        }
    }
}

/// A view of a tree. A zeroed block is an empty one.
pub(crate) struct Treap<'a> {
    pub(crate) header: &'a mut Header,
    nodes: &'a mut [Node],
}

impl<'a> Treap<'a> {
    /// The size of a block for this many items.
    pub(crate) fn words(capacity: usize) -> usize {
        words_for::<Header>(1) + words_for::<Node>(capacity)
    }

    pub(crate) fn open(block: &'a mut [u64]) -> Treap<'a> {
        let (header, nodes) = split_header(block);
        Treap {
            header,
            nodes: cast_slice_mut(nodes),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.header.len as usize
    }

    pub(crate) fn is_full(&self) -> bool {
        self.len() == self.nodes.len()
    }

    pub(crate) fn units(&self) -> u64 {
        self.total(self.header.root)
    }

    pub(crate) fn get(&self, id: u64) -> Option<Item> {
        let mut index = self.header.root;
        while index != NIL {
            let node = self.node(index);
            if id == node.id {
                return Some(node.item());
            }
            index = if id < node.id { node.left } else { node.right };
        }
        None
    }

    /// The item that holds the `nth` unit, counting from 1.
    pub(crate) fn item_of_unit(&self, mut nth: u64) -> Option<Item> {
        let mut index = self.header.root;
        while index != NIL {
            let node = self.node(index);
            let before = self.total(node.left);
            if nth <= before {
                index = node.left;
            } else if nth <= before + node.units {
                return Some(node.item());
            } else {
                nth -= before + node.units;
                index = node.right;
            }
        }
        None
    }

    pub(crate) fn last(&self) -> Option<Item> {
        let mut last = None;
        let mut index = self.header.root;
        while index != NIL {
            last = Some(self.node(index));
            index = self.node(index).right;
        }
        last.map(Node::item)
    }

    /// The items whose id is at least `first_id`, in order.
    pub(crate) fn items_from(&self, first_id: u64) -> Vec<Item> {
        let mut items = Vec::new();
        self.collect(self.header.root, first_id, &mut items);
        items
    }

    /// Adds an item, or adds its units to the one with its id. The tree must not be full.
    pub(crate) fn add(&mut self, item: Item) {
        self.header.root = self.add_under(self.header.root, item);
    }

    /// Takes up to `units` from an item. An item with none left is removed.
    pub(crate) fn subtract(&mut self, id: u64, units: u64) {
        if let Some(item) = self.get(id) {
            self.header.root = self.subtract_under(self.header.root, id, units.min(item.units));
        }
    }

    /// Drops the items that expire at `now` or earlier.
    pub(crate) fn drop_expired(&mut self, now: Time) {
        if self
            .item_of_unit(1)
            .is_some_and(|first| first.expires_at <= now)
        {
            self.header.root = self.drop_expired_under(self.header.root, now);
        }
    }
}

/// Each of the functions that change a subtree returns its new root.
impl Treap<'_> {
    fn collect(&self, index: u32, first_id: u64, items: &mut Vec<Item>) {
        if index == NIL {
            return;
        }
        let node = self.node(index);
        if node.id >= first_id {
            self.collect(node.left, first_id, items);
            items.push(node.item());
        }
        self.collect(node.right, first_id, items);
    }

    fn add_under(&mut self, index: u32, item: Item) -> u32 {
        if index == NIL {
            return self.new_node(item);
        }
        self.node_mut(index).total += item.units;
        let node = *self.node(index);
        if item.id == node.id {
            self.node_mut(index).units += item.units;
        } else if item.id < node.id {
            let child = self.add_under(node.left, item);
            self.node_mut(index).left = child;
            if child != node.left && self.outranks(child, index) {
                self.node_mut(index).left = self.node(child).right;
                self.node_mut(child).right = index;
                return self.finish_rotation(index, child);
            }
        } else {
            let child = self.add_under(node.right, item);
            self.node_mut(index).right = child;
            if child != node.right && self.outranks(child, index) {
                self.node_mut(index).right = self.node(child).left;
                self.node_mut(child).left = index;
                return self.finish_rotation(index, child);
            }
        }
        index
    }

    fn finish_rotation(&mut self, old_root: u32, new_root: u32) -> u32 {
        self.node_mut(new_root).total = self.node(old_root).total;
        self.update_total(old_root);
        new_root
    }

    /// The subtree has the item, and the item has the units.
    fn subtract_under(&mut self, index: u32, id: u64, units: u64) -> u32 {
        self.node_mut(index).total -= units;
        let node = *self.node(index);
        if id < node.id {
            self.node_mut(index).left = self.subtract_under(node.left, id, units);
        } else if id > node.id {
            self.node_mut(index).right = self.subtract_under(node.right, id, units);
        } else if units < node.units {
            self.node_mut(index).units -= units;
        } else {
            self.free_node(index);
            return self.join(node.left, node.right);
        }
        index
    }

    /// Every id under `low` is less than every id under `high`.
    fn join(&mut self, low: u32, high: u32) -> u32 {
        if low == NIL || high == NIL {
            return low.max(high);
        }
        let total = self.total(low) + self.total(high);
        if self.outranks(low, high) {
            self.node_mut(low).right = self.join(self.node(low).right, high);
            self.node_mut(low).total = total;
            low
        } else {
            self.node_mut(high).left = self.join(low, self.node(high).left);
            self.node_mut(high).total = total;
            high
        }
    }

    fn drop_expired_under(&mut self, index: u32, now: Time) -> u32 {
        if index == NIL {
            return NIL;
        }
        let node = *self.node(index);
        let left = self.drop_expired_under(node.left, now);
        if now.0 < node.expires_at {
            self.node_mut(index).left = left;
            self.update_total(index);
            return index;
        }
        self.free_node(index);
        let right = self.drop_expired_under(node.right, now);
        self.join(left, right)
    }

    fn new_node(&mut self, item: Item) -> u32 {
        let mut index = self.header.first_free;
        if index == NIL {
            self.header.last_used += 1;
            index = self.header.last_used;
        } else {
            self.header.first_free = self.node(index).left;
        }
        self.header.len += 1;
        *self.node_mut(index) = Node {
            id: item.id,
            expires_at: item.expires_at.0,
            units: item.units,
            total: item.units,
            left: NIL,
            right: NIL,
        };
        index
    }

    fn free_node(&mut self, index: u32) {
        self.node_mut(index).left = self.header.first_free;
        self.header.first_free = index;
        self.header.len -= 1;
    }

    fn update_total(&mut self, index: u32) {
        let node = self.node(index);
        self.node_mut(index).total = self.total(node.left) + node.units + self.total(node.right);
    }

    fn outranks(&self, index: u32, other: u32) -> bool {
        let priority =
            |index| fastrand::Rng::with_seed(self.header.secret ^ u64::from(index)).u64(..);
        priority(index) > priority(other)
    }

    fn total(&self, index: u32) -> u64 {
        if index == NIL {
            0
        } else {
            self.node(index).total
        }
    }

    fn node(&self, index: u32) -> &Node {
        &self.nodes[index as usize - 1]
    }

    fn node_mut(&mut self, index: u32) -> &mut Node {
        &mut self.nodes[index as usize - 1]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn depth(treap: &Treap, index: u32) -> usize {
        if index == NIL {
            return 0;
        }
        let node = treap.node(index);
        1 + depth(treap, node.left).max(depth(treap, node.right))
    }

    fn item(id: u64, units: u64) -> Item {
        Item {
            id,
            expires_at: Time(id),
            units,
        }
    }

    #[test]
    fn it_agrees_with_a_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut block = vec![0; Treap::words(200)];
        let mut treap = Treap::open(&mut block);
        let mut map = BTreeMap::<u64, u64>::new();
        for _ in 0..5000 {
            let id = random.u64(..200);
            let units = random.u64(1..4);
            match random.u8(..50) {
                0 => {
                    treap.drop_expired(Time(id));
                    map.retain(|other, _| *other > id);
                }
                1..30 => {
                    treap.add(item(id, units));
                    *map.entry(id).or_default() += units;
                }
                _ => {
                    treap.subtract(id, units);
                    map.entry(id)
                        .and_modify(|left| *left = left.saturating_sub(units));
                    map.retain(|_, left| *left > 0);
                }
            }
            let items: Vec<_> = map.iter().map(|(id, units)| item(*id, *units)).collect();
            assert_eq!(treap.items_from(0), items);
            assert_eq!(treap.len(), items.len());
            assert_eq!(treap.last(), items.last().copied());
            let mut nth = 0;
            for expected in items {
                nth += expected.units;
                assert_eq!(treap.item_of_unit(nth), Some(expected));
            }
            assert_eq!(treap.units(), nth);
        }
    }

    #[test]
    fn it_stays_shallow_when_items_come_and_go_in_order() {
        let mut block = vec![0; Treap::words(20_000)];
        let mut treap = Treap::open(&mut block);
        for id in 0..100_000 {
            treap.subtract(u64::wrapping_sub(id, 20_000), 1);
            treap.add(item(id, 1));
        }
        assert!(depth(&treap, treap.header.root) < 60);
    }
}
