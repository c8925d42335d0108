//! Requests in flight: each admitted hit holds its places until its reservation ends.

use crate::entries::{Entries, fits_at};
use crate::meter::Meter;
use crate::{Limit, Receipt, Time, Window};

/// The state of a `concurrent` counter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Concurrent<E> {
    /// The places that are held, by the time at which they lapse.
    pub places: E,
    /// When the places of the hit being decided would lapse. It need not be stored.
    pub(crate) next_lapse: Time,
}

impl<E> Concurrent<E> {
    /// A counter with these places held.
    #[inline]
    pub fn new(places: E) -> Concurrent<E> {
        Concurrent {
            places,
            next_lapse: Time(0),
        }
    }
}

impl<E: Entries> Meter for Concurrent<E> {
    fn advance(&mut self, _: Window, now: Time) {
        self.places.drop_expired(now);
    }

    fn used(&self, _: Window, _: Time) -> u64 {
        self.places.units()
    }

    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        fits_at(&self.places, limit, cost, now)
    }

    fn add(&mut self, _: &Limit, cost: u64, _: Time) {
        if cost > 0 {
            self.places.add(self.next_lapse, cost);
        }
    }

    /// Does nothing, because only its own reservation frees a place.
    fn refund(&mut self, _: &Limit, _: u64, _: Time) {}

    fn receipt(&self) -> Receipt {
        Receipt::Places(self.next_lapse)
    }

    fn give_back(&mut self, receipt: Receipt, units: u64, _: Window, _: Time) {
        if let Receipt::Places(lapses_at) = receipt {
            self.places.remove(lapses_at.0, units);
        }
    }

    fn expires_at(&self, _: Window) -> Time {
        self.places.last_expiry()
    }
}
