//! Tells an id that no request could have, so that a change to it is not called done.

use std::net::IpAddr;

use crate::key::format_identity;
use crate::ruleset::RuleSet;
use crate::source::Source;
use crate::subject::{Subject, SubjectKind};

const STORE_KEY_STARTS: [&str; 5] = ["rl:", "envoy:", "ip=", "account=", "caller="];

/// Why no request could have an id. No message shows the id, which is often an API key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnusableId {
    /// It is a store key, or a part of one.
    #[error("this is a store key: give the client, address or account that it counts")]
    StoreKey,
    /// It starts as an address, and is none.
    #[error("this is not an address or a network: write it as 192.0.2.7 or 198.51.100.0/24")]
    FaultyNetwork,
    /// It is a name, and all clients are named by claims.
    #[error("these rules name clients by a token's claim: write the id as jwt:VALUE")]
    NotAClaim,
    /// It is a claim, and no client is named by one.
    #[error("these rules name no client by a token's claim")]
    NoClaims,
}

impl RuleSet {
    /// Refuses a client's name that is surely a mistake. Other kinds of id pass.
    pub fn check_could_be_name(&self, subject: &Subject) -> Result<(), UnusableId> {
        if subject.kind != SubjectKind::Client {
            return Ok(());
        }
        if self.is_store_key(&subject.id) {
            return Err(UnusableId::StoreKey);
        }
        if is_faulty_network(&subject.id) {
            return Err(UnusableId::FaultyNetwork);
        }
        let sources = &self.block_sources;
        let reads_claims = sources.iter().any(Source::reads_claim);
        let reads_only_claims = reads_claims && sources.iter().all(Source::reads_claim);
        let is_claim = self.claim_value_of(&subject.id).is_some();
        if is_claim && !reads_claims {
            return Err(UnusableId::NoClaims);
        }
        if !is_claim && reads_only_claims && !subject.is_hashed() {
            return Err(UnusableId::NotAClaim);
        }
        Ok(())
    }

    /// Such as `rl:all`, or `ip=192.0.2.7` as the decision log has it.
    fn is_store_key(&self, id: &str) -> bool {
        let has_label = |source: &Source| id.starts_with(&format_identity(source.label(), b""));
        STORE_KEY_STARTS.iter().any(|start| id.starts_with(start))
            || self.block_sources.iter().any(has_label)
    }
}

/// Such as `198.51.100.0/33`, `10.8.*`, `192.0.2.7:443` or `[2001:db8::1]`.
fn is_faulty_network(id: &str) -> bool {
    if let Some((address, _)) = id.trim_start_matches('[').split_once(['/', ']'])
        && address.trim().parse::<IpAddr>().is_ok()
    {
        return true;
    }
    let is_in_address = |c: char| c.is_ascii_digit() || ".*/:- ".contains(c);
    (id.matches('.').count() >= 3 || id.ends_with(".*")) && id.chars().all(is_in_address)
}
