//! When each reservation next needs a command. One worker serves all of them, in order of time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;

/// A lease of a few milliseconds must not keep a worker spinning.
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_millis(10);

/// What tells one reservation from all others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ReservationName {
    pub(crate) key: Arc<[u8]>,
    pub(crate) id: Arc<[u8]>,
}

/// A third of the lease, so that a reservation outlives an outage of up to two thirds.
pub(crate) fn renewal_interval(lease: Duration) -> Duration {
    (lease / 3).max(MIN_RENEWAL_INTERVAL)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn<Time> {
    due: Time,
    /// Keeps equal times apart.
    serial: u64,
}

struct Entry<Time, Job> {
    job: Job,
    /// `None` from when the job is taken until it is set again.
    turn: Option<Turn<Time>>,
}

pub(crate) struct Schedule<Time, Job> {
    entries: AHashMap<ReservationName, Entry<Time, Job>>,
    turns: BTreeMap<Turn<Time>, ReservationName>,
    next_serial: u64,
    /// When the worker next looks. Removing a job leaves it, so short-lived jobs rarely wake the worker.
    alarm: Option<Time>,
}

impl<Time: Copy + Ord, Job: Clone> Schedule<Time, Job> {
    pub(crate) fn new() -> Schedule<Time, Job> {
        Schedule {
            entries: AHashMap::new(),
            turns: BTreeMap::new(),
            next_serial: 0,
            alarm: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn get(&self, name: &ReservationName) -> Option<&Job> {
        Some(&self.entries.get(name)?.job)
    }

    pub(crate) fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.entries.values().map(|entry| &entry.job)
    }

    /// Adds or replaces a job, and says whether the worker must be woken.
    pub(crate) fn insert(&mut self, name: &ReservationName, job: Job, due: Time) -> bool {
        self.remove(name);
        self.entries.insert(name.clone(), Entry { job, turn: None });
        self.set_due(name, due)
    }

    /// Sets the time of a job, unless it has been removed, and says whether the worker must be woken.
    pub(crate) fn set_due(&mut self, name: &ReservationName, due: Time) -> bool {
        let Some(entry) = self.entries.get_mut(name) else {
            return false;
        };
        let turn = Turn {
            due,
            serial: self.next_serial,
        };
        self.next_serial += 1;
        if let Some(old_turn) = entry.turn.replace(turn) {
            self.turns.remove(&old_turn);
        }
        self.turns.insert(turn, name.clone());
        let is_earliest = self.alarm.is_none_or(|alarm| due < alarm);
        if is_earliest {
            self.alarm = Some(due);
        }
        is_earliest
    }

    pub(crate) fn remove(&mut self, name: &ReservationName) {
        if let Some(entry) = self.entries.remove(name)
            && let Some(turn) = entry.turn
        {
            self.turns.remove(&turn);
        }
    }

    /// The earliest job that is due. It stays, but is not due again until [`Schedule::set_due`].
    pub(crate) fn take_due(&mut self, now: Time) -> Option<(ReservationName, Job)> {
        let first = self.turns.first_entry()?;
        if first.key().due > now {
            return None;
        }
        let name = first.remove();
        let entry = self.entries.get_mut(&name)?;
        entry.turn = None;
        Some((name, entry.job.clone()))
    }

    /// When the worker should look again, if it is not woken before.
    pub(crate) fn next_alarm(&mut self, now: Time) -> Option<Time> {
        if self.alarm.is_none_or(|alarm| alarm <= now) {
            self.alarm = self.turns.keys().next().map(|turn| turn.due);
        }
        self.alarm
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(id: &str) -> ReservationName {
        ReservationName {
            key: b"k"[..].into(),
            id: id.as_bytes().into(),
        }
    }

    #[test]
    fn jobs_come_in_order_and_a_removed_one_stays_removed() {
        let mut schedule = Schedule::new();
        for (id, due) in [("late", 30), ("early", 10), ("middle", 20)] {
            schedule.insert(&name(id), id, due);
        }
        assert_eq!(schedule.take_due(9), None);
        assert_eq!(schedule.take_due(25), Some((name("early"), "early")));
        schedule.remove(&name("early"));
        schedule.set_due(&name("early"), 11);
        assert_eq!(schedule.take_due(25), Some((name("middle"), "middle")));
        assert_eq!(schedule.take_due(25), None);
        assert_eq!(schedule.next_alarm(25), Some(30));
    }

    #[test]
    fn short_lived_jobs_wake_the_worker_once() {
        let mut schedule = Schedule::new();
        let mut wakes = 0;
        for now in 0..100 {
            wakes += u32::from(schedule.insert(&name("a"), (), now + 1000));
            schedule.remove(&name("a"));
            assert_eq!(schedule.next_alarm(now), Some(1000));
        }
        assert_eq!(wakes, 1);
        assert_eq!(schedule.next_alarm(1000), None);
    }
}
