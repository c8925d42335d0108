//! A client as an operator names it: its id, its deal, and where its counters are.

use std::net::IpAddr;

use http::header::AUTHORIZATION;

use crate::compile::parse_name;
use crate::identity::{CALLER, Source, plain_credentials};
use crate::{ClientId, RuleSet, TierAssignment, key};

/// How a client stands, for support to look at.
#[derive(Debug)]
pub struct Profile {
    /// Its tier and account, listed or not.
    pub member: TierAssignment,
    /// Whether it is counted by its address, because it is not listed.
    pub is_stranger: bool,
    /// Whether no rule limits its tier.
    pub is_unlimited: bool,
    /// The keys that count it alone, or its account. Those that also take another identity are left out.
    pub keys: Vec<String>,
}

impl RuleSet {
    /// The client that an id names: an address, or what a request's `client` source gives.
    pub fn client_id(&self, id: &str) -> ClientId {
        id.trim().parse().map_or_else(
            |_| ClientId::of_name(&self.as_sent(id)),
            ClientId::of_address,
        )
    }

    /// Whether an id's first word is a scheme, as in an `Authorization` header.
    pub fn reads_credentials(&self) -> bool {
        self.client.contains(&Source::Header(AUTHORIZATION))
    }

    fn as_sent(&self, id: &str) -> Vec<u8> {
        match self.reads_credentials() {
            true => plain_credentials(id.trim().as_bytes()).into(),
            false => id.trim().into(),
        }
    }

    /// Checks a tier and an account.
    pub fn member(&self, tier: &str, account: Option<&str>) -> Result<TierAssignment, String> {
        let account = account.map(|name| parse_name(name.trim())).transpose()?;
        Ok(TierAssignment {
            tier: self.tier(tier)?.to_string(),
            account,
        })
    }

    /// The file's entry for a client, unless the service has one.
    pub fn listing(&self, id: ClientId) -> Option<&TierAssignment> {
        self.assigned.get(id).or_else(|| self.listed.get(id))
    }

    /// How a client stands, given the service's entry for it.
    pub fn profile(&self, id: &str, assigned: Option<TierAssignment>) -> Profile {
        let listed = assigned.or_else(|| self.listing(self.client_id(id)).cloned());
        let (address, value) = (
            id.trim().parse::<IpAddr>().ok().map(|it| it.to_canonical()),
            self.as_sent(id),
        );
        let is_stranger = listed.is_none() && address.is_none() && self.strangers_by_address;
        let tier = address
            .and_then(|address| self.networks.get(address))
            .unwrap_or(&self.default_tier);
        let member = listed.unwrap_or_else(|| TierAssignment {
            tier: tier.to_string(),
            account: None,
        });
        let named = self
            .client
            .iter()
            .take_while(|source| **source != Source::Ip);
        let parts_by = |source: &Source| match (source, &member.account, address) {
            (Source::Client, Some(account), _) => vec![key::account(account)],
            (Source::Client | Source::Ip, _, Some(address)) => vec![self.by_address(address)],
            (Source::Client, ..) => named
                .clone()
                .map(Source::label)
                .chain([CALLER])
                .map(|label| key::part(label, &value))
                .collect(),
            (source, _, None) if named.clone().any(|it| it == source) => {
                vec![key::part(source.label(), &value)]
            }
            _ => Vec::new(),
        };
        let mut keys = Vec::new();
        for rule in &self.rules {
            let [source] = &rule.by[..] else { continue };
            let own = rule.has_own_key().then_some(rule.name.as_str());
            keys.extend(
                parts_by(source)
                    .into_iter()
                    .map(|part| key::join(own, vec![part]).to_string()),
            );
        }
        keys.sort_unstable();
        keys.dedup();
        let is_unlimited = self.tier_header.is_none()
            && self
                .rules
                .iter()
                .all(|rule| rule.limits_for(&member.tier).is_empty());
        Profile {
            member,
            is_stranger,
            is_unlimited,
            keys,
        }
    }
}
