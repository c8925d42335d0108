//! The model of one key: its counters, its reservations, its ban and its strikes.

use std::collections::HashMap;

use tollgate_core::{Algorithm, BanPolicy, Limit, Request, Time};

use super::counter::{Holder, ModelCounter, Serial};
use super::edges::window_ms;
use super::entry::{CounterId, Entry};
use super::search::{Micros, ms_until};

struct Reservation {
    holder: Holder,
    /// When the hold that its hit was given ends.
    held_until: Micros,
    taken: HashMap<CounterId, u64>,
}

/// One counter, as `RL.INSPECT` shows it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ShownCounter {
    pub(crate) name: Vec<u8>,
    pub(crate) algorithm: &'static str,
    pub(crate) window_ms: u64,
    pub(crate) used: u64,
    pub(crate) reset_ms: u64,
}

#[derive(Default)]
pub(crate) struct ModelKey {
    entries: HashMap<CounterId, Entry>,
    /// By id. Those that have lapsed are still here.
    reservations: HashMap<Vec<u8>, Reservation>,
    last_serial: Serial,
    banned_until: Micros,
    strikes: u64,
    strikes_until: Micros,
}

/// The commands on one key. Those that decide are in `decide.rs`.
impl ModelKey {
    /// Returns the milliseconds of ban that the key has left.
    pub(crate) fn ban(&mut self, duration_ms: u64, now: Time) -> u64 {
        self.extend_ban(duration_ms, now.0.into());
        self.ban_ms(now.0.into())
    }

    /// Returns whether the key was banned.
    pub(crate) fn unban(&mut self, now: Time) -> bool {
        let was_banned = self.ban_ms(now.0.into()) > 0;
        self.banned_until = 0;
        self.strikes_until = 0;
        was_banned
    }

    /// Removes the counters with this name, or all, and returns how many were in use.
    pub(crate) fn reset(&mut self, name: Option<&[u8]>, now: Time) -> usize {
        let removed = self
            .entries
            .extract_if(|id, _| name.is_none_or(|name| id.name == name));
        removed
            .filter(|(_, entry)| !entry.is_unused(now.0.into()))
            .count()
    }

    pub(crate) fn settle(&mut self, id: &[u8], true_costs: Option<&Request>, now: Time) -> bool {
        let now = Micros::from(now.0);
        let Some(reservation) = self.end_reservation(id, now) else {
            return false;
        };
        let Some(request) = true_costs else {
            return true;
        };
        for limit in request.limits() {
            if limit.algorithm() == Algorithm::Concurrent || limit.count() == 0 {
                continue;
            }
            let taken = reservation.taken.get(&CounterId::of(limit));
            let taken = u128::from(*taken.unwrap_or(&0));
            let cost = u128::from(request.cost_on(limit));
            let mut entry = self.copy_entry(limit);
            entry.counter.set_rate(limit, now);
            if cost > taken {
                entry.counter.add(limit, cost - taken, None, now);
            } else {
                let serial = reservation.holder.serial;
                entry.counter.give_back(limit, serial, taken - cost, now);
            }
            self.put_entry(entry);
        }
        true
    }

    pub(crate) fn cancel(&mut self, id: &[u8], now: Time) -> bool {
        let now = Micros::from(now.0);
        let Some(reservation) = self.end_reservation(id, now) else {
            return false;
        };
        for (counter_id, units) in reservation.taken {
            if let Some(Entry { limit, counter }) = self.entries.get_mut(&counter_id) {
                counter.give_back(limit, reservation.holder.serial, units.into(), now);
            }
        }
        true
    }

    pub(crate) fn renew(&mut self, id: &[u8], duration_ms: u64, now: Time) -> bool {
        let now = Micros::from(now.0);
        self.move_lapse(id, now + Micros::from(duration_ms) * 1000, now)
    }

    pub(crate) fn ttl_ms(&self, now: Time) -> Option<u64> {
        let ttl_ms = ms_until(now.0.into(), |time| {
            time >= self.banned_until.max(self.strikes_until)
                && self.lapse_times().all(|lapses_at| time >= lapses_at)
                && self.entries.values().all(|entry| entry.is_unused(time))
        });
        if ttl_ms == 0 { None } else { Some(ttl_ms) }
    }

    /// The counters that are in use, sorted.
    pub(crate) fn counters(&self, now: Time) -> Vec<ShownCounter> {
        let now = Micros::from(now.0);
        let mut counters = Vec::new();
        for (id, entry) in &self.entries {
            if !entry.is_unused(now) {
                counters.push(ShownCounter {
                    name: id.name.clone(),
                    algorithm: id.algorithm.name(),
                    window_ms: id.window.map_or(0, |window| window_ms(window, now)),
                    used: entry.used(now),
                    reset_ms: entry.reset_ms(now),
                });
            }
        }
        counters.sort();
        counters
    }

    /// When each live reservation lapses.
    pub(crate) fn lapses(&self, now: Time) -> Vec<Time> {
        let times = self.lapse_times().map(|time| Time(time as u64));
        times.filter(|time| now < *time).collect()
    }

    fn lapse_times(&self) -> impl Iterator<Item = Micros> {
        let reservations = self.reservations.values();
        reservations.map(|reservation| reservation.holder.lapses_at)
    }

    fn live_reservation(&self, id: &[u8], now: Micros) -> Option<&Reservation> {
        let reservation = self.reservations.get(id)?;
        if now < reservation.holder.lapses_at {
            Some(reservation)
        } else {
            None
        }
    }

    /// Returns whether the reservation was live.
    fn move_lapse(&mut self, id: &[u8], lapses_at: Micros, now: Micros) -> bool {
        if self.live_reservation(id, now).is_none() {
            return false;
        }
        let holder = &mut self.reservations.get_mut(id).unwrap().holder;
        holder.lapses_at = lapses_at;
        for (counter_id, entry) in &mut self.entries {
            if counter_id.algorithm == Algorithm::Concurrent {
                entry.counter.move_lease(holder.serial, lapses_at);
            }
        }
        true
    }

    /// Frees a reservation's places, and removes it.
    fn end_reservation(&mut self, id: &[u8], now: Micros) -> Option<Reservation> {
        if self.move_lapse(id, now, now) {
            self.reservations.remove(id)
        } else {
            None
        }
    }

    fn extend_ban(&mut self, duration_ms: u64, now: Micros) {
        self.banned_until = self
            .banned_until
            .max(now + Micros::from(duration_ms) * 1000);
    }
}

/// What a decision needs of a key.
impl ModelKey {
    pub(super) fn copy_entry(&self, limit: &Limit) -> Entry {
        let counter = match self.entries.get(&CounterId::of(limit)) {
            Some(entry) => entry.counter.clone(),
            None => ModelCounter::default(),
        };
        Entry {
            limit: limit.clone(),
            counter,
        }
    }

    pub(super) fn put_entry(&mut self, entry: Entry) {
        self.entries.insert(CounterId::of(&entry.limit), entry);
    }

    /// What is left of the hold of the live reservation with this id, if there is one.
    pub(super) fn hold_left_ms(&self, id: &[u8], now: Micros) -> Option<u64> {
        let reservation = self.live_reservation(id, now)?;
        Some(ms_until(now, |time| time >= reservation.held_until))
    }

    /// Records what a hit takes from one counter. The hit's first call makes its reservation.
    pub(super) fn reserve(
        &mut self,
        request: &Request,
        limit: &Limit,
        hold_ms: u64,
        now: Micros,
    ) -> Option<Holder> {
        let id = request.id()?;
        if self.live_reservation(id, now).is_none() {
            self.last_serial += 1;
            let reservation = Reservation {
                holder: Holder {
                    serial: self.last_serial,
                    lapses_at: now + Micros::from(reservation_ms(request)) * 1000,
                },
                held_until: now + Micros::from(hold_ms) * 1000,
                taken: HashMap::new(),
            };
            self.reservations.insert(id.to_vec(), reservation);
        }
        let reservation = self.reservations.get_mut(id).unwrap();
        let taken = &mut reservation.taken;
        taken.insert(CounterId::of(limit), request.cost_on(limit));
        Some(reservation.holder)
    }

    pub(super) fn ban_ms(&self, now: Micros) -> u64 {
        ms_until(now, |time| time >= self.banned_until)
    }

    pub(super) fn strike(&mut self, policy: &BanPolicy, now: Micros) {
        if now >= self.strikes_until {
            self.strikes = 0;
            self.strikes_until = now + Micros::from(policy.within_ms()) * 1000;
        }
        self.strikes += 1;
        if self.strikes >= policy.strikes() {
            self.strikes_until = 0;
            self.extend_ban(policy.duration_ms(), now);
        }
    }
}

fn reservation_ms(request: &Request) -> u64 {
    let mut times = Vec::from_iter(request.keep_ms());
    for limit in request.limits() {
        if limit.algorithm() == Algorithm::Concurrent {
            times.extend(limit.window().as_millis());
        }
    }
    times.into_iter().max().unwrap_or(60_000)
}
