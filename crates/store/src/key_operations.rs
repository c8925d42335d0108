//! The store's operations on one key. Each locks a shard, and calls the module that does the work.

use arrayvec::ArrayVec;
use tollgate_core::{
    BanPolicy, Decision, FullDecision, InvalidLimit, LimitStatus, MAX_LIMITS, Operation, Request,
    Time, Window, check_id, check_key,
};

use crate::decide::{Decider, Limits, UNJUDGED};
use crate::inspect::{KeyReport, KeyType};
use crate::key::Key;
use crate::plain_counter::PlainCounter;
use crate::shards::NO_TIME;
use crate::store::Store;
use crate::{adjust, edit, inspect, plain_counter, reservations, settlement, several_keys};

impl Store {
    /// Hits, peeks, charges or refunds.
    #[inline(always)]
    pub fn decide(
        &self,
        key: Key,
        operation: Operation,
        request: &Request,
        now: Time,
    ) -> Result<Decision, InvalidLimit> {
        match operation {
            Operation::Hit | Operation::Peek if request.limits().len() == 1 => {
                self.hit_or_peek_one(key, operation, request, now)
            }
            Operation::Hit | Operation::Peek => {
                self.hit_or_peek_any(key, operation, request, now, &mut ArrayVec::new())
            }
            Operation::Charge | Operation::Refund => {
                self.charge_or_refund(key, operation, request, now)
            }
        }
    }

    /// Hits or peeks, and gives the status of every limit. Any other operation is taken as a peek.
    pub fn decide_all(
        &self,
        key: Key,
        operation: Operation,
        request: &Request,
        now: Time,
    ) -> Result<FullDecision, InvalidLimit> {
        let mut limits = ArrayVec::new();
        let decision = self.hit_or_peek_any(key, operation, request, now, &mut limits)?;
        Ok(FullDecision { decision, limits })
    }

    /// The same steps as for any request, compiled without their loops.
    #[inline(never)]
    fn hit_or_peek_one(
        &self,
        key: Key,
        operation: Operation,
        request: &Request,
        now: Time,
    ) -> Result<Decision, InvalidLimit> {
        check_request(key, operation, request)?;
        let mut statuses = [UNJUDGED];
        let decider = Decider::new(operation, request, &mut statuses);
        self.decide_key(decider, key, request.limits()[..1].iter().enumerate(), now)
    }

    /// Gives `statuses`, which must be empty, the status of each limit.
    #[inline(never)]
    fn hit_or_peek_any(
        &self,
        key: Key,
        operation: Operation,
        request: &Request,
        now: Time,
        statuses: &mut ArrayVec<LimitStatus, MAX_LIMITS>,
    ) -> Result<Decision, InvalidLimit> {
        check_request(key, operation, request)?;
        statuses.extend(request.limits().iter().map(|_| UNJUDGED));
        let decider = Decider::new(operation, request, statuses);
        if request.other_keys().len() > 0 {
            return several_keys::decide(self, decider, key, request, now);
        }
        self.decide_key(decider, key, request.limits().iter().enumerate(), now)
    }

    #[inline(always)]
    fn decide_key<'a>(
        &self,
        mut decider: Decider<'a>,
        key: Key<'a>,
        limits: impl Limits<'a>,
        now: Time,
    ) -> Result<Decision, InvalidLimit> {
        self.update(
            key,
            now,
            #[inline(always)]
            |shard| decider.decide_key(shard, key, limits),
        )?;
        Ok(decider.finish())
    }

    fn charge_or_refund(
        &self,
        key: Key,
        operation: Operation,
        request: &Request,
        now: Time,
    ) -> Result<Decision, InvalidLimit> {
        check_request(key, operation, request)?;
        self.update(key, now, |shard| {
            adjust::charge_or_refund(shard, key, operation, request)
        })
    }

    /// Ends a reservation, frees its places, and gives each limit of `true_costs` that cost.
    ///
    /// Returns false, and changes nothing, if there is no such reservation.
    pub fn settle(
        &self,
        key: Key,
        id: &[u8],
        true_costs: Option<&Request>,
        now: Time,
    ) -> Result<bool, InvalidLimit> {
        check_key(key.bytes)?;
        check_id(id)?;
        if true_costs.is_some_and(|request| request.other_keys().len() > 0) {
            return Err(InvalidLimit::KeyOperation);
        }
        self.update(key, now, |shard| {
            settlement::settle(shard, key, id, true_costs)
        })
    }

    /// Ends a reservation, and gives everything back. Returns whether there was one.
    pub fn cancel(&self, key: Key, id: &[u8], now: Time) -> Result<bool, InvalidLimit> {
        check_key(key.bytes)?;
        check_id(id)?;
        self.update(key, now, |shard| settlement::cancel(shard, key, id))
    }

    /// Makes a reservation lapse `duration_ms` from now. Returns whether there was one.
    pub fn renew(
        &self,
        key: Key,
        id: &[u8],
        duration_ms: u64,
        now: Time,
    ) -> Result<bool, InvalidLimit> {
        check_key(key.bytes)?;
        check_id(id)?;
        Window::from_millis(duration_ms).map_err(|_| InvalidLimit::Renewal)?;
        self.update(key, now, |shard| {
            inspect::record_with_limits(shard, key)?;
            let lapses_at = shard.now().plus_ms(duration_ms);
            Ok(reservations::renew(shard, key, id, lapses_at))
        })
    }

    /// Runs `change` on a plain counter, as one atomic step, and stores what it leaves.
    ///
    /// `None` is a key that does not exist. So is a counter whose expiry is not after now.
    pub fn update_plain<T>(
        &self,
        key: Key,
        now: Time,
        change: impl FnOnce(&mut Option<PlainCounter>) -> T,
    ) -> Result<T, InvalidLimit> {
        check_key(key.bytes)?;
        self.update(key, now, |shard| plain_counter::update(shard, key, change))
    }

    /// Bans a key, and returns the milliseconds of ban that it has left.
    pub fn ban(&self, key: Key, duration_ms: u64, now: Time) -> Result<u64, InvalidLimit> {
        check_key(key.bytes)?;
        BanPolicy::check_duration_ms(duration_ms)?;
        self.update(key, now, |shard| {
            inspect::record_with_limits(shard, key)?;
            Ok(edit::ban(shard, key, duration_ms))
        })
    }

    /// Removes a key's ban and strikes, and returns whether it was banned.
    pub fn unban(&self, key: Key, now: Time) -> bool {
        self.update(key, now, |shard| edit::unban(shard, key))
    }

    /// Removes a key's counters, or only those with this name, and returns how many there were.
    ///
    /// It visits each of the key's reservations.
    pub fn reset(&self, key: Key, name: Option<&[u8]>, now: Time) -> usize {
        self.update(key, now, |shard| edit::reset(shard, key, name))
    }

    /// Removes a key, including its ban, and returns whether it existed.
    pub fn delete(&self, key: Key, now: Time) -> bool {
        self.update(key, now, |shard| edit::delete(shard, key))
    }

    /// What kind of key it is, if it exists.
    pub fn key_type(&self, key: Key, now: Time) -> Option<KeyType> {
        self.update(key, now, |shard| inspect::key_type(shard, key))
    }

    /// How long until a key expires, if it exists. It is `u64::MAX` if it never does.
    pub fn ttl_ms(&self, key: Key, now: Time) -> Option<u64> {
        self.update(key, now, |shard| inspect::ttl_ms(shard, key))
    }

    /// How many bytes a command on this key may have to search. A log's entries are not among them.
    pub fn record_bytes(&self, key: Key) -> usize {
        self.update(key, NO_TIME, |shard| inspect::record_bytes(shard, key))
    }

    /// How many live reservations a key has.
    pub fn reservation_count(&self, key: Key, now: Time) -> u64 {
        self.update(key, now, |shard| {
            reservations::ledger_of(shard, shard.record_of(key)).count()
        })
    }

    /// All that a key holds.
    pub fn inspect(&self, key: Key, now: Time) -> KeyReport {
        self.update(key, now, |shard| inspect::inspect(shard, key))
    }
}

#[inline(always)]
fn check_request(key: Key, operation: Operation, request: &Request) -> Result<(), InvalidLimit> {
    check_key(key.bytes)?;
    if request.is_simple() {
        return Ok(());
    }
    request.check(operation, key.bytes)
}
