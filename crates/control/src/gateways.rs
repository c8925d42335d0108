//! The gateways that follow the service. They are kept in memory, since each soon shows itself again.

use std::collections::HashMap;
use std::net::IpAddr;

use parking_lot::Mutex;
use tollgate_rules::ChangeId;
use tollgate_rules::report::{GatewayStatus, Report};

const MAX_GATEWAYS: usize = 5000;
/// A gateway reports every 2 s.
const REPORTER_STALE_SECONDS: i64 = 10;
/// A gateway of the first release polls every 30 s.
const POLLER_STALE_SECONDS: i64 = 75;
const FORGET_SECONDS: i64 = 3600;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum GatewayKey {
    Instance(u64),
    /// Nothing else tells gateways of the first release apart.
    Address(Option<IpAddr>),
}

/// What is known of one gateway. Times are in seconds since 1970.
#[derive(Clone)]
pub(crate) struct Gateway {
    pub(crate) address: Option<IpAddr>,
    pub(crate) last_seen: i64,
    /// The change that made the rules that it has, or that it was last sent if it does not report.
    pub(crate) rules: Option<ChangeId>,
    /// It is `None` for a gateway of the first release.
    pub(crate) status: Option<GatewayStatus>,
    first_seen: i64,
    sequence: u64,
    has_stopped: bool,
}

impl Gateway {
    pub(crate) fn name(&self) -> String {
        match (&self.status, self.address) {
            (Some(status), _) => status.name.clone(),
            (None, Some(address)) => address.to_string(),
            (None, None) => "unknown".to_owned(),
        }
    }

    /// Whether it applies the service's blocks and overrides.
    pub(crate) fn applies_blocks(&self) -> bool {
        self.status.is_some()
    }

    pub(crate) fn keeps_clients(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|status| status.keeps_clients)
    }

    pub(crate) fn is_stale(&self, now: i64) -> bool {
        let allowance = match self.status {
            Some(_) => REPORTER_STALE_SECONDS,
            None => POLLER_STALE_SECONDS,
        };
        now - self.last_seen > allowance
    }

    /// Whether `other` looks like this gateway, restarted or upgraded.
    fn is_replaced_by(&self, other: &Gateway) -> bool {
        let is_same = match (&self.status, &other.status) {
            (Some(own), Some(others)) => own.name == others.name,
            (None, Some(_)) => self.address == other.address,
            (_, None) => false,
        };
        is_same && other.first_seen >= self.last_seen
    }
}

#[derive(Default)]
pub(crate) struct Gateways(Mutex<HashMap<GatewayKey, Gateway>>);

impl Gateways {
    /// Notes a report. It is false if the report has come before.
    pub(crate) fn reported(&self, report: &Report, address: Option<IpAddr>, now: i64) -> bool {
        let key = GatewayKey::Instance(report.gateway.instance);
        let mut gateways = self.0.lock();
        let mut first_seen = now;
        if let Some(known) = gateways.get(&key) {
            if report.sequence <= known.sequence {
                return false;
            }
            first_seen = known.first_seen;
        }
        let gateway = Gateway {
            address,
            last_seen: now,
            rules: report.gateway.rules,
            status: Some(report.gateway.clone()),
            first_seen,
            sequence: report.sequence,
            has_stopped: report.is_last,
        };
        insert(&mut gateways, key, gateway);
        true
    }

    /// Notes a poll by a gateway of the first release.
    pub(crate) fn polled(&self, address: Option<IpAddr>, rules: Option<ChangeId>, now: i64) {
        let gateway = Gateway {
            address,
            last_seen: now,
            rules,
            status: None,
            first_seen: now,
            sequence: 0,
            has_stopped: false,
        };
        insert(&mut self.0.lock(), GatewayKey::Address(address), gateway);
    }

    /// The gateways by name, without those that have stopped in good order or been replaced.
    pub(crate) fn list(&self, now: i64) -> Vec<Gateway> {
        let mut known: Vec<Gateway> = self.0.lock().values().cloned().collect();
        known.retain(|gateway| !gateway.has_stopped && now - gateway.last_seen <= FORGET_SECONDS);
        let (stale, mut listed): (Vec<_>, Vec<_>) =
            known.into_iter().partition(|gateway| gateway.is_stale(now));
        let live_count = listed.len();
        for gateway in stale {
            let live = &listed[..live_count];
            if !live.iter().any(|other| gateway.is_replaced_by(other)) {
                listed.push(gateway);
            }
        }
        listed.sort_by_cached_key(|gateway| (gateway.name(), gateway.first_seen));
        listed
    }

    /// The names of the running gateways that meet a condition.
    pub(crate) fn names_where(&self, condition: impl Fn(&Gateway) -> bool) -> Vec<String> {
        let now = jiff::Timestamp::now().as_second();
        let mut gateways = self.list(now);
        gateways.retain(|gateway| condition(gateway) && !gateway.is_stale(now));
        gateways.iter().map(Gateway::name).collect()
    }
}

/// When the table is full, the gateway that has been silent longest makes room.
fn insert(gateways: &mut HashMap<GatewayKey, Gateway>, key: GatewayKey, gateway: Gateway) {
    gateways.insert(key, gateway);
    if gateways.len() > MAX_GATEWAYS
        && let Some((&oldest, _)) = gateways.iter().min_by_key(|(_, known)| known.last_seen)
    {
        gateways.remove(&oldest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(name: &str, instance: u64, sequence: u64) -> Report {
        let gateway = serde_json::json!({"name": name, "instance": instance, "release": "1"});
        serde_json::from_value(serde_json::json!({"gateway": gateway, "sequence": sequence}))
            .unwrap()
    }

    fn staleness(gateways: &Gateways, now: i64) -> Vec<bool> {
        let listed = gateways.list(now);
        listed.iter().map(|gateway| gateway.is_stale(now)).collect()
    }

    #[test]
    fn a_silent_gateway_is_stale_until_it_is_replaced_or_forgotten() {
        let gateways = Gateways::default();
        gateways.reported(&report("a", 1, 1), None, 0);
        gateways.reported(&report("b", 2, 1), None, 0);
        assert_eq!(staleness(&gateways, 10), [false, false]);
        assert_eq!(staleness(&gateways, 11), [true, true]);
        gateways.reported(&report("a", 3, 1), None, 20);
        assert_eq!(staleness(&gateways, 20), [false, true]);
        assert_eq!(staleness(&gateways, 3601), [true]);
    }

    #[test]
    fn two_gateways_with_one_name_are_both_listed() {
        let gateways = Gateways::default();
        gateways.reported(&report("a", 1, 1), None, 0);
        gateways.reported(&report("a", 2, 1), None, 1);
        gateways.reported(&report("a", 1, 2), None, 2);
        gateways.reported(&report("a", 2, 2), None, 30);
        assert_eq!(staleness(&gateways, 30), [true, false]);
    }

    #[test]
    fn the_table_is_bounded() {
        let gateways = Gateways::default();
        for instance in 0..MAX_GATEWAYS as u64 + 10 {
            gateways.reported(&report("a", instance, 1), None, 0);
        }
        assert_eq!(gateways.list(0).len(), MAX_GATEWAYS);
    }
}
