//! Runs a command on a store and on the model, and gives their answers in one form.

use tollgate_core::{
    Decision, FullDecision, InvalidLimit, MAX_DURATION_MS, Operation, Request, Time,
};
use tollgate_store::{KeyType, PlainCounter, Store};

use crate::action::{Command, Pause};
use crate::naive::decide::{KEY_NAMES, decide, keys_of_limits};
use crate::naive::key::{ModelKey, ShownCounter};
use crate::naive::script::KEYS;

#[derive(Debug, PartialEq)]
pub(crate) enum Reply {
    Decision(Decision),
    Full(Box<FullDecision>),
    Number(u64),
    Plain(Option<PlainCounter>),
}

/// All that `TYPE`, `PTTL` and `RL.INSPECT` show of a key.
#[derive(Debug, PartialEq)]
pub(crate) struct KeyView {
    key_type: Option<KeyType>,
    ttl_ms: Option<u64>,
    pub(crate) counters: Vec<ShownCounter>,
    pub(crate) reservations: u64,
}

pub(crate) fn view(store: &Store, name: &[u8], now: Time) -> KeyView {
    let key = store.key(name);
    let report = store.inspect(key, now);
    let mut counters = Vec::new();
    for counter in report.counters {
        counters.push(ShownCounter {
            name: counter.name,
            algorithm: counter.algorithm.name(),
            window_ms: counter.window_ms,
            used: counter.used,
            reset_ms: counter.reset_ms,
        });
    }
    counters.sort();
    KeyView {
        key_type: store.key_type(key, now),
        ttl_ms: store.ttl_ms(key, now),
        counters,
        reservations: report.reservations,
    }
}

pub(crate) fn run(
    store: &Store,
    name: &[u8],
    command: &Command,
    now: Time,
) -> Result<Reply, InvalidLimit> {
    let key = store.key(name);
    let is_plain = store.key_type(key, now) == Some(KeyType::Plain);
    let number = |is_true: bool| Reply::Number(is_true.into());
    Ok(match command {
        Command::Decide(operation, request) if request.wants_all() => {
            Reply::Full(store.decide_all(key, *operation, request, now)?.into())
        }
        Command::Decide(operation, request) => {
            Reply::Decision(store.decide(key, *operation, request, now)?)
        }
        Command::Settle(id, costs) => {
            number(store.settle(key, id.as_bytes(), costs.as_ref(), now)?)
        }
        Command::Cancel(id) => number(store.cancel(key, id.as_bytes(), now)?),
        Command::Renew(id, ms) => number(store.renew(key, id.as_bytes(), *ms, now)?),
        // The node refuses these before they reach the store.
        Command::Ban(_) | Command::Unban | Command::Reset(_) if is_plain => {
            return Err(InvalidLimit::WrongType);
        }
        Command::Ban(ms) => Reply::Number(store.ban(key, *ms, now)?),
        Command::Unban => number(store.unban(key, now)),
        Command::Reset(name) => {
            Reply::Number(store.reset(key, name.map(str::as_bytes), now) as u64)
        }
        Command::Delete => number(store.delete(key, now)),
        Command::Increment(by) => store.update_plain(key, now, |plain| increment(plain, *by))?,
        Command::Expire(ms) => store.update_plain(key, now, |plain| expire(plain, *ms, now))?,
    })
}

/// Replies with the counter as it was.
fn increment(plain: &mut Option<PlainCounter>, by: i64) -> Reply {
    let before = *plain;
    let counter = plain.get_or_insert(PlainCounter {
        value: 0,
        expires_at_ms: None,
    });
    counter.value = counter.value.saturating_add(by);
    Reply::Plain(before)
}

/// Replies with the counter as it was.
fn expire(plain: &mut Option<PlainCounter>, ms: Option<u64>, now: Time) -> Reply {
    let before = *plain;
    if let Some(counter) = plain {
        counter.expires_at_ms = ms.map(|ms| now.0 / 1000 + ms);
    }
    Reply::Plain(before)
}

#[derive(Default)]
pub(crate) struct ModelKeyspace {
    limits: [ModelKey; KEYS],
    /// Those that have expired are still here.
    plain: [Option<PlainCounter>; KEYS],
}

impl ModelKeyspace {
    pub(crate) fn run(
        &mut self,
        key: usize,
        command: &Command,
        now: Time,
    ) -> Result<Reply, InvalidLimit> {
        self.check_type(key, command, now)?;
        self.plain[key] = self.live_plain(key, now);
        let existed = self.key_type(key, now).is_some();
        let model = &mut self.limits[key];
        let number = |is_true: bool| Reply::Number(is_true.into());
        Ok(match command {
            Command::Decide(operation, request) => self.decide(key, *operation, request, now),
            Command::Settle(id, costs) => number(model.settle(id.as_bytes(), costs.as_ref(), now)),
            Command::Cancel(id) => number(model.cancel(id.as_bytes(), now)),
            Command::Renew(id, ms) => number(model.renew(id.as_bytes(), *ms, now)),
            Command::Ban(ms) => Reply::Number(model.ban(*ms, now)),
            Command::Unban => number(model.unban(now)),
            Command::Reset(name) => Reply::Number(model.reset(name.map(str::as_bytes), now) as u64),
            Command::Delete => {
                *model = ModelKey::default();
                self.plain[key] = None;
                number(existed)
            }
            Command::Increment(by) => increment(&mut self.plain[key], *by),
            Command::Expire(ms) => expire(&mut self.plain[key], *ms, now),
        })
    }

    pub(crate) fn view(&self, key: usize, now: Time) -> KeyView {
        let ttl_ms = match self.live_plain(key, now) {
            Some(plain) => Some(plain.expires_at_ms.map_or(u64::MAX, |ms| ms - now.0 / 1000)),
            None => self.limits[key].ttl_ms(now),
        };
        KeyView {
            key_type: self.key_type(key, now),
            ttl_ms,
            counters: self.limits[key].counters(now),
            reservations: self.limits[key].lapses(now).len() as u64,
        }
    }

    pub(crate) fn live_keys(&self, now: Time) -> u64 {
        let types = (0..KEY_NAMES.len()).filter_map(|key| self.key_type(key, now));
        types.count() as u64
    }

    /// When a pause ends, if it starts at `now`.
    pub(crate) fn end_of(&self, pause: Pause, key: usize, now: Time) -> Time {
        match pause {
            Pause::Micros(micros) => Time(now.0 + micros),
            Pause::UntilExpiry { early_micros } => {
                let mut expiries = self.limits[key].lapses(now);
                for counter in self.limits[key].counters(now) {
                    expiries.push(now.plus_ms(counter.reset_ms.min(MAX_DURATION_MS)));
                }
                let expiry = expiries.into_iter().min().unwrap_or(now);
                now.max(Time(expiry.0 - early_micros))
            }
        }
    }

    fn decide(&mut self, key: usize, operation: Operation, request: &Request, now: Time) -> Reply {
        let full = decide(&mut self.limits, key, operation, request, now);
        if request.wants_all() {
            Reply::Full(full.into())
        } else {
            Reply::Decision(full.decision)
        }
    }

    fn check_type(&self, key: usize, command: &Command, now: Time) -> Result<(), InvalidLimit> {
        let (keys, wrong_type) = match command {
            Command::Delete => return Ok(()),
            Command::Increment(_) | Command::Expire(_) => (vec![key], KeyType::Limits),
            Command::Decide(_, request) => (keys_of_limits(key, request), KeyType::Plain),
            Command::Settle(..)
            | Command::Cancel(_)
            | Command::Renew(..)
            | Command::Ban(_)
            | Command::Unban
            | Command::Reset(_) => (vec![key], KeyType::Plain),
        };
        for key in keys {
            if self.key_type(key, now) == Some(wrong_type) {
                return Err(InvalidLimit::WrongType);
            }
        }
        Ok(())
    }

    fn key_type(&self, key: usize, now: Time) -> Option<KeyType> {
        if self.live_plain(key, now).is_some() {
            return Some(KeyType::Plain);
        }
        self.limits[key].ttl_ms(now).map(|_| KeyType::Limits)
    }

    fn live_plain(&self, key: usize, now: Time) -> Option<PlainCounter> {
        self.plain[key].filter(|plain| plain.expires_at_ms.is_none_or(|ms| now.0 / 1000 < ms))
    }
}
