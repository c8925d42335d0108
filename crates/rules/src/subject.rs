//! Reads the ids that operators type: of a client, an address, a network or an account.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv6Net};

use crate::blocks::BlockTarget;
use crate::client_id::ClientId;
use crate::hashed_id::{format_hashed_id, parse_hashed_id};
use crate::name::parse_name;
use crate::networks::parse_network;
use crate::ruleset::RuleSet;
use crate::source::Source;

const ACCOUNT_PREFIX: &str = "account:";

/// Whom an id names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// What kind of id it is.
    pub kind: SubjectKind,
    /// The hash by which gateways and the rules service know it.
    pub digest: ClientId,
    /// The id, trimmed. An address or a network has its usual spelling.
    pub id: String,
    /// The id for a log. It hides the value of a `hashed` source.
    pub shown: String,
}

/// What an id names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SubjectKind {
    /// A value of a `client` source, in full or hashed.
    Client,
    /// One address.
    Address(IpAddr),
    /// Several addresses, written as `198.51.100.0/24`.
    Network(IpNet),
    /// The clients of an account, written as `account:NAME`.
    Account(String),
}

impl RuleSet {
    /// Reads an id of any kind.
    pub fn subject(&self, id: &str) -> Subject {
        let id = id.trim();
        if let Some(name) = account_in(id) {
            return Subject::of_account(&name);
        }
        match parse_network(id) {
            Ok(network) if network.prefix_len() < network.max_prefix_len() => {
                let mut subject = Subject::of_network(network);
                if self.is_hashed(&Source::Ip) && self.client_network(network.addr()) == subject.id
                {
                    subject.shown = format_hashed_id(subject.id.as_bytes(), subject.digest);
                }
                subject
            }
            Ok(single) => self.client_subject(&single.addr().to_string()),
            Err(_) => self.client_subject(id),
        }
    }

    /// Reads an id as `[clients]` does, where nothing is a network or an account.
    pub fn client_subject(&self, id: &str) -> Subject {
        let mut id = id.trim().to_owned();
        let mut kind = SubjectKind::Client;
        if let Ok(address) = id.parse::<IpAddr>() {
            id = address.to_canonical().to_string();
            kind = SubjectKind::Address(address.to_canonical());
        }
        let digest = self.client_id(&id);
        let shown = match self.secret_in(&id, &kind) {
            Some(value) => format_hashed_id(&value, digest),
            None => id.clone(),
        };
        Subject {
            kind,
            digest,
            id,
            shown,
        }
    }

    /// Whom a block on an id covers. One IPv6 client has a whole network.
    pub fn subject_to_block(&self, id: &str) -> Subject {
        let subject = self.subject(id);
        if let SubjectKind::Address(IpAddr::V6(address)) = subject.kind {
            let network = Ipv6Net::new_assert(address, self.ipv6_prefix);
            return self.subject(&network.to_string());
        }
        subject
    }

    /// The value in an id, if it could be that of a hashed source.
    fn secret_in(&self, id: &str, kind: &SubjectKind) -> Option<Vec<u8>> {
        if parse_hashed_id(id).is_some() {
            return None;
        }
        if *kind != SubjectKind::Client {
            return self.is_hashed(&Source::Ip).then(|| id.into());
        }
        if let Some(value) = self.claim_value_of(id) {
            let is_secret = self.hashed.iter().any(Source::reads_claim);
            return is_secret.then(|| value.into());
        }
        let is_name = |source: &Source| *source != Source::Ip && !source.reads_claim();
        let is_secret = self.hashed.iter().any(is_name);
        is_secret.then(|| self.normalize_client_name(id).into())
    }
}

impl Subject {
    /// The clients of an account.
    pub fn of_account(name: &str) -> Subject {
        let id = format!("{ACCOUNT_PREFIX}{name}");
        Subject {
            kind: SubjectKind::Account(name.to_owned()),
            digest: ClientId::of_account(name),
            shown: id.clone(),
            id,
        }
    }

    fn of_network(network: IpNet) -> Subject {
        let id = network.to_string();
        Subject {
            kind: SubjectKind::Network(network),
            digest: ClientId::of_network(network),
            shown: id.clone(),
            id,
        }
    }

    /// Its address, or the first of its network.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        match self.kind {
            SubjectKind::Address(address) => Some(address),
            SubjectKind::Network(network) => Some(network.addr()),
            SubjectKind::Client | SubjectKind::Account(_) => None,
        }
    }

    /// How the feed names a block on it.
    pub fn block_target(&self) -> BlockTarget {
        match self.kind {
            SubjectKind::Network(network) => {
                BlockTarget::Network(network.addr(), network.prefix_len())
            }
            SubjectKind::Client | SubjectKind::Address(_) | SubjectKind::Account(_) => {
                BlockTarget::Id(self.digest)
            }
        }
    }

    /// Whether the id has only the start of the client's name, and its hash.
    pub fn is_hashed(&self) -> bool {
        parse_hashed_id(&self.id).is_some()
    }

    /// This subject, and the wider networks that contain it.
    pub fn with_supernets(&self) -> Vec<Subject> {
        let mut subjects = vec![self.clone()];
        let mut network = match self.kind {
            SubjectKind::Address(address) => IpNet::from(address),
            SubjectKind::Network(network) => network,
            SubjectKind::Client | SubjectKind::Account(_) => return subjects,
        };
        while let Some(wider) = network.supernet() {
            subjects.push(Subject::of_network(wider));
            network = wider;
        }
        subjects
    }
}

fn account_in(id: &str) -> Option<String> {
    let (prefix, name) = id.split_at_checked(ACCOUNT_PREFIX.len())?;
    if !prefix.eq_ignore_ascii_case(ACCOUNT_PREFIX) {
        return None;
    }
    parse_name(name.trim()).ok()
}
