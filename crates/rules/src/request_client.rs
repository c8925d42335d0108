//! A request's client, as reports name it.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv6Net};

use crate::client_id::ClientId;
use crate::client_name::FoundClient;
use crate::hashed_id::format_hashed_id;
use crate::report::MAX_TEXT_BYTES;
use crate::ruleset::RuleSet;
use crate::source::Source;
use crate::subject::SubjectKind;

/// A request's client. It is cheap to make, since its id is spelled only for a report.
///
/// It has no `Debug`, since it may hold a secret.
#[derive(Clone, Hash)]
pub struct RequestClient {
    identifier: Identifier,
    /// Whether its source is `hashed`.
    is_secret: bool,
    is_known: bool,
}

#[derive(Clone, Hash)]
enum Identifier {
    Name(Vec<u8>),
    Claim(Vec<u8>),
    Address(IpAddr),
    Network(IpNet),
    /// The id of a name that was too long to keep.
    Hashed(String),
}

impl RequestClient {
    /// It is `None` if the request has no name and no known address.
    pub(crate) fn new(
        rules: &RuleSet,
        found: FoundClient,
        address: Option<IpAddr>,
    ) -> Option<RequestClient> {
        let is_listed = found.entry.assignment.is_some();
        let Some(name) = found.name else {
            let is_secret = rules.is_hashed(&Source::Ip);
            let identifier = match address? {
                // One IPv6 client has a whole network, but only an address can be listed or hashed.
                IpAddr::V6(address) if !is_listed && !is_secret && rules.ipv6_prefix < 128 => {
                    let network = Ipv6Net::new_assert(address, rules.ipv6_prefix);
                    Identifier::Network(network.trunc().into())
                }
                address => Identifier::Address(address),
            };
            return Some(RequestClient {
                identifier,
                is_secret,
                is_known: is_listed,
            });
        };
        let is_known = is_listed || !name.could_be_invented();
        let is_secret = name.source.is_some_and(|source| rules.is_hashed(source));
        let identifier = if name.source.is_some_and(Source::reads_claim) {
            Identifier::Claim(name.value.into_owned())
        } else {
            Identifier::Name(name.value.into_owned())
        };
        Some(RequestClient {
            identifier,
            is_secret,
            is_known,
        })
    }

    /// Whether it is listed, or is named by a verified token or by the application.
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    /// A copy that is small, however long the name is.
    pub fn to_bounded(&self) -> RequestClient {
        let identifier = match &self.identifier {
            Identifier::Name(name) if name.len() > MAX_TEXT_BYTES => {
                Identifier::Hashed(format_hashed_id(name, ClientId::of_name(name)))
            }
            Identifier::Claim(value) if value.len() > MAX_TEXT_BYTES => {
                Identifier::Hashed(format_hashed_id(value, ClientId::of_claim(value)))
            }
            identifier => identifier.clone(),
        };
        RequestClient {
            identifier,
            ..*self
        }
    }
}

impl RuleSet {
    /// A client's id, which the rules service reads as that client and no other.
    pub fn reported_id(&self, client: &RequestClient) -> String {
        let (prefix, value, digest) = match &client.identifier {
            Identifier::Hashed(id) => return id.clone(),
            Identifier::Network(network) => return network.to_string(),
            Identifier::Address(address) if client.is_secret => return hashed_address(*address),
            Identifier::Address(address) => return address.to_string(),
            Identifier::Name(name) => ("", name, ClientId::of_name(name)),
            Identifier::Claim(value) => ("jwt:", value, ClientId::of_claim(value)),
        };
        if !client.is_secret
            && let Ok(text) = str::from_utf8(value)
        {
            // A caller could give another's address as its API key, to have that one blocked.
            let id = format!("{prefix}{text}");
            let is_fit = id.len() <= MAX_TEXT_BYTES && !id.contains(char::is_control);
            if is_fit && self.subject(&id).digest == digest {
                return id;
            }
        }
        format_hashed_id(value, digest)
    }

    /// Every id under which the client with this id may have been reported. It is `None` for an
    /// account or a network, whose clients are reported apart.
    pub fn reported_ids_of(&self, id: &str) -> Option<Vec<String>> {
        let subject = self.subject(id);
        let mut ids = vec![subject.id.clone()];
        match subject.kind {
            SubjectKind::Client if subject.is_hashed() => {}
            SubjectKind::Client => {
                let (prefix, value) = match self.claim_value_of(id) {
                    Some(value) => ("jwt:", value),
                    None => ("", self.normalize_client_name(id)),
                };
                ids.push(format!("{prefix}{}", String::from_utf8_lossy(&value)));
                ids.push(format_hashed_id(&value, subject.digest));
            }
            SubjectKind::Address(address) => {
                ids.push(self.client_network(address));
                ids.push(hashed_address(address));
            }
            SubjectKind::Network(IpNet::V6(network))
                if network.prefix_len() == self.ipv6_prefix => {}
            SubjectKind::Network(_) | SubjectKind::Account(_) => return None,
        }
        ids.sort_unstable();
        ids.dedup();
        Some(ids)
    }
}

fn hashed_address(address: IpAddr) -> String {
    let text = address.to_string();
    format_hashed_id(text.as_bytes(), ClientId::of_address(address))
}
