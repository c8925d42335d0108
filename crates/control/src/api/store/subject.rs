//! Finds the store keys of the client, or the key, that a request is about.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use tollgate_client::Limit;

use crate::api::state::{ControlState, run_blocking};
use crate::db::clients;
use crate::problem::Problem;
use crate::service::Control;

/// Whose counters a request is about. It is sent as a body, because proxies log URLs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Subject {
    client: Option<String>,
    key: Option<String>,
    /// A percent-encoded key, since a key need not be text.
    encoded_key: Option<String>,
    #[serde(rename = "for")]
    pub(super) ban_duration: Option<String>,
}

pub(super) struct ResolvedSubject {
    pub(super) keys: Vec<Vec<u8>>,
    /// It is `None` if the subject is a key.
    pub(super) client: Option<ClientInfo>,
}

/// How the rules treat a client, as the API shows it.
#[derive(Serialize)]
pub(super) struct ClientInfo {
    pub(super) tier: String,
    account: Option<String>,
    listed_in: Option<ListedIn>,
    pub(super) counted_by_address: bool,
    pub(super) unlimited: bool,
    #[serde(skip)]
    pub(super) limits: Vec<Limit>,
    /// Every tier that the client could be given.
    tiers: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum ListedIn {
    Service,
    File,
}

impl Subject {
    pub(super) async fn resolve(self, control: &ControlState) -> Result<ResolvedSubject, Problem> {
        let key = match (self.client, self.key, self.encoded_key) {
            (Some(id), None, None) => {
                return run_blocking(control, move |control| resolve_client(control, &id)).await;
            }
            (None, Some(key), None) => key.into_bytes(),
            (None, None, Some(encoded)) => percent_decode_str(&encoded).collect(),
            _ => {
                let detail = "give one of client, key and encoded_key";
                return Err(Problem::bad_request(detail));
            }
        };
        Ok(ResolvedSubject {
            keys: vec![key],
            client: None,
        })
    }
}

fn resolve_client(control: &Control, id: &str) -> Result<ResolvedSubject, Problem> {
    let rules = &control.active_rules().rules;
    let digest = rules.client_id(id);
    let assignment = clients::get(&control.open_reader()?, digest)?;
    let listed_in = if assignment.is_some() {
        Some(ListedIn::Service)
    } else if rules.assignment_of(digest).is_some() {
        Some(ListedIn::File)
    } else {
        None
    };
    let mut tiers: Vec<String> = rules.tiers().map(str::to_owned).collect();
    tiers.sort_unstable();
    let profile = rules.profile(id, assignment);
    Ok(ResolvedSubject {
        keys: profile.keys.into_iter().map(String::into_bytes).collect(),
        client: Some(ClientInfo {
            tier: profile.assignment.tier,
            account: profile.assignment.account,
            listed_in,
            counted_by_address: profile.is_counted_by_address,
            unlimited: profile.is_unlimited,
            limits: profile.limits,
            tiers,
        }),
    })
}
