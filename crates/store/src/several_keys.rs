//! A hit or a peek on several keys. It holds all of their shards from the first step to the last.

use arrayvec::ArrayVec;
use smallvec::SmallVec;
use tollgate_core::{Decision, InvalidLimit, MAX_LIMITS, Request, Time};

use crate::decide::{Decider, Limits};
use crate::key::Key;
use crate::store::Store;

/// One of a request's keys.
struct KeyLimits<'a> {
    key: Key<'a>,
    /// The indexes of its limits in the request.
    indexes: ArrayVec<u8, MAX_LIMITS>,
}

impl KeyLimits<'_> {
    fn limits<'r>(&self, request: &'r Request) -> impl Limits<'r> {
        let indexes = self.indexes.iter().map(|index| usize::from(*index));
        indexes.map(|index| (index, &request.limits()[index]))
    }
}

#[inline(never)]
pub(crate) fn decide<'a>(
    store: &Store,
    mut decider: Decider<'a>,
    first_key: Key<'a>,
    request: &'a Request,
    now: Time,
) -> Result<Decision, InvalidLimit> {
    let groups = group_by_key(store, first_key, request);
    let hashes = groups.iter().map(|group| group.key.hash);
    store.shards().hold(hashes, || {
        for group in &groups {
            store.update(group.key, now, |shard| {
                decider.judge_key(shard, group.key, group.limits(request))
            })?;
        }
        for group in &groups {
            store.update(group.key, now, |shard| {
                decider.conclude_key(shard, group.key, group.limits(request))
            })?;
        }
        Ok(decider.finish())
    })
}

/// Each distinct key of a request, with its limits.
fn group_by_key<'a>(
    store: &Store,
    first_key: Key<'a>,
    request: &'a Request,
) -> SmallVec<[KeyLimits<'a>; 2]> {
    let mut groups = SmallVec::<[KeyLimits; 2]>::new();
    for index in 0..request.limits().len() {
        let other_key = request.other_key_of(index);
        let key = other_key.map_or(first_key, |bytes| store.key(bytes));
        let position = groups.iter().position(|group| group.key.bytes == key.bytes);
        let position = position.unwrap_or_else(|| {
            let indexes = ArrayVec::new();
            groups.push(KeyLimits { key, indexes });
            groups.len() - 1
        });
        groups[position].indexes.push(index as u8);
    }
    groups
}
