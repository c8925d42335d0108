//! What the store says about a key or a node, for an operator to look at.

use std::time::Duration;

use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tollgate_core::{Algorithm, Time, parse_algorithm};

use crate::Error;

/// All that a key holds. See [`Limiter::inspect`](crate::Limiter::inspect).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyReport {
    /// Its counters that are in use.
    pub counters: Vec<CounterReport>,
    /// Its ban and its strikes, if it has either.
    pub penalty: Option<PenaltyReport>,
    /// How many reservations it has.
    pub reservations: u64,
}

/// One counter of a key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CounterReport {
    /// The limit's name, which is empty if it has none.
    pub name: Vec<u8>,
    /// How it counts.
    pub algorithm: Algorithm,
    /// The length of its window. For a month or a year, it is that of the current one. For
    /// `concurrent`, it is zero.
    pub window: Duration,
    /// Whole units in use.
    pub used: u64,
    /// How long until it is wholly unused.
    pub reset_after: Duration,
}

/// A key's ban and strikes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PenaltyReport {
    /// How much of a ban is left. It is zero if the key is not banned.
    pub ban: Duration,
    /// The denials that count toward a ban.
    pub strikes: u64,
    /// How long until the strikes are forgotten.
    pub strikes_reset_after: Duration,
}

/// How a node is doing. See [`Limiter::node_reports`](crate::Limiter::node_reports).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeReport {
    /// The node's `host:port`.
    pub address: String,
    /// The text of its `INFO`, or why it gave none.
    pub info: Result<String, Error>,
    /// Its ten keys with the most hits in the last minute.
    pub hottest: Vec<KeyRate>,
    /// Its ten keys with the most denials in the last minute.
    pub most_denied: Vec<KeyRate>,
}

/// A key, and how busy it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyRate {
    /// The key.
    pub key: Vec<u8>,
    /// Its hits, or its denials, in a second. It is an estimate from a sample.
    pub per_second: u64,
}

impl KeyReport {
    pub(crate) fn from_store(stored: tollgate_store::KeyReport, now: Time) -> KeyReport {
        let mut report = KeyReport {
            reservations: stored.reservations,
            ..KeyReport::default()
        };
        for counter in stored.counters {
            report.counters.push(CounterReport {
                name: counter.name,
                algorithm: counter.algorithm,
                window: Duration::from_millis(counter.window_ms),
                used: counter.used,
                reset_after: Duration::from_millis(counter.reset_ms),
            });
        }
        let penalty = stored.penalty;
        if now < penalty.expires_at() {
            report.penalty = Some(PenaltyReport {
                ban: Duration::from_millis(now.ms_until(penalty.banned_until)),
                strikes: penalty.live_strikes(now),
                strikes_reset_after: Duration::from_millis(now.ms_until(penalty.strikes_until)),
            });
        }
        report
    }

    /// Reads a reply to `RL.INSPECT`. An entry that only a later release knows is left out.
    pub(crate) fn from_reply(reply: &OwnedFrame) -> Option<KeyReport> {
        let mut report = KeyReport::default();
        for entry in items(reply)? {
            let fields = Fields(items(entry)?);
            if let Some(counter) = read_counter(&fields) {
                report.counters.push(counter);
            } else if let Some(penalty) = read_penalty(&fields) {
                report.penalty = Some(penalty);
            } else if let Some(reservations) = fields.get("reservations") {
                report.reservations = whole_number(reservations)?;
            }
        }
        Some(report)
    }
}

impl KeyRate {
    /// Reads a reply to `RL.TOP`.
    pub(crate) fn from_reply(reply: &OwnedFrame) -> Option<Vec<KeyRate>> {
        let mut rates = Vec::new();
        for entry in items(reply)? {
            let [key, per_second] = items(entry)? else {
                return None;
            };
            rates.push(KeyRate {
                key: key.as_bytes()?.to_vec(),
                per_second: whole_number(per_second)?,
            });
        }
        Some(rates)
    }
}

fn read_counter(fields: &Fields) -> Option<CounterReport> {
    Some(CounterReport {
        name: fields.get("name")?.as_bytes()?.to_vec(),
        algorithm: parse_algorithm(fields.get("algo")?.as_bytes()?)?,
        window: fields.duration("window_ms")?,
        used: whole_number(fields.get("used")?)?,
        reset_after: fields.duration("reset_ms")?,
    })
}

fn read_penalty(fields: &Fields) -> Option<PenaltyReport> {
    Some(PenaltyReport {
        ban: fields.duration("ban_ms")?,
        strikes: whole_number(fields.get("strikes")?)?,
        strikes_reset_after: fields.duration("strikes_reset_ms")?,
    })
}

/// A map as RESP2 has it: names and values in turn.
struct Fields<'a>(&'a [OwnedFrame]);

impl Fields<'_> {
    fn get(&self, wanted: &str) -> Option<&OwnedFrame> {
        let (pairs, _) = self.0.as_chunks();
        let [_, value] = pairs
            .iter()
            .find(|[name, _]| name.as_str() == Some(wanted))?;
        Some(value)
    }

    fn duration(&self, name: &str) -> Option<Duration> {
        whole_number(self.get(name)?).map(Duration::from_millis)
    }
}

fn items(frame: &OwnedFrame) -> Option<&[OwnedFrame]> {
    match frame {
        OwnedFrame::Array(items) => Some(items),
        _ => None,
    }
}

pub(crate) fn whole_number(frame: &OwnedFrame) -> Option<u64> {
    match frame {
        OwnedFrame::Integer(number) => u64::try_from(*number).ok(),
        _ => None,
    }
}
