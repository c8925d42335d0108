//! Finds the store keys of the client, or the key, that a request is about.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use tollgate_rules::{ClientPlan, Counted};

use crate::api::nodes::load_plan;
use crate::api::state::ControlState;
use crate::client_state::ClientState;
use crate::problem::Problem;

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
    pub(super) client: Option<ResolvedClient>,
}

pub(super) struct ResolvedClient {
    pub(super) state: ClientState,
    pub(super) plan: ClientPlan,
}

impl Subject {
    pub(super) async fn resolve(self, control: &ControlState) -> Result<ResolvedSubject, Problem> {
        let key = match (self.client, self.key, self.encoded_key) {
            (Some(id), None, None) => {
                let (state, plan) = load_plan(control, &id).await?;
                return Ok(ResolvedSubject {
                    keys: own_keys(&plan),
                    client: Some(ResolvedClient { state, plan }),
                });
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

/// The keys that count only a client or its account.
fn own_keys(plan: &ClientPlan) -> Vec<Vec<u8>> {
    let mut keys = BTreeSet::new();
    for own in &plan.rules {
        if !matches!(own.counted, Counted::WithEveryone(_)) {
            keys.extend(
                own.counted
                    .keys()
                    .iter()
                    .map(|key| key.to_string().into_bytes()),
            );
        }
    }
    keys.into_iter().collect()
}
