//! What a gateway reports to the rules service, as JSON. A reader skips the fields that it does not
//! know.

use serde::{Deserialize, Serialize};

use crate::feed::ChangeId;

/// The most bytes in a report's JSON.
pub const MAX_REPORT_BYTES: usize = 4 << 20;
/// The most bytes in a gateway's name, a client's id, a rule's name or a policy.
pub const MAX_TEXT_BYTES: usize = 128;
/// The most bytes in a gateway's fault.
pub const MAX_FAULT_BYTES: usize = 1024;
/// The most rows in [`Traffic::counts`].
pub const MAX_COUNTS: usize = 6000;
/// The most rows in [`Traffic::nearly_exhausted`].
pub const MAX_NEARLY_EXHAUSTED: usize = 100;

/// One report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// Who sends it.
    pub gateway: GatewayStatus,
    /// It rises with each of an instance's reports, so one that is sent twice is counted once.
    pub sequence: u64,
    /// How long ago the counts were taken. The two clocks therefore need not agree.
    #[serde(default)]
    pub age_ms: u64,
    /// Whether the gateway is stopping.
    #[serde(default)]
    pub is_last: bool,
    /// The requests since the report before. It is `None` if the gateway does not count them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
}

/// A gateway, and the state of its rules.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatewayStatus {
    /// What its operator calls it.
    pub name: String,
    /// A random number, which is new at each start.
    pub instance: u64,
    /// Its version of Tollgate.
    pub release: String,
    /// The change that made its rules in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<ChangeId>,
    /// Why it cannot use the latest rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Whether it keeps the clients, overrides and blocks of an earlier database.
    #[serde(default)]
    pub keeps_clients: bool,
}

/// What became of some requests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// The totals, the counts by rule, and those of the most active clients.
    #[serde(default)]
    pub counts: Vec<Count>,
    /// The clients that had the least left of a limit.
    #[serde(default)]
    pub nearly_exhausted: Vec<NearlyExhausted>,
}

/// How many requests had one outcome. With no client and no rule, it is the total.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Count {
    /// Their client, or empty for all.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub client: String,
    /// Whether that client is listed, or is named by a verified token or by the application.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_known: bool,
    /// Their rule. It is empty for all rules, and for a client's denial that no rule made.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rule: String,
    /// The limit that denied a client, or why it was refused.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub policy: String,
    /// What became of them.
    pub outcome: Outcome,
    /// How many they were.
    pub count: u64,
}

/// What became of a request. Each has one outcome, and may be `ShadowDenied` as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It went ahead.
    Allowed,
    /// It went ahead under a failure policy.
    Failed,
    /// It went ahead, and a shadow rule would have denied it.
    ShadowDenied,
    /// It was over a limit.
    Denied,
    /// Its key was banned.
    Banned,
    /// Its client was blocked.
    Blocked,
    /// It matched a `[[deny]]`.
    Forbidden,
    /// It was turned away for another cause, such as its size or the `closed` policy.
    Refused,
}

impl Outcome {
    /// Every outcome. The history stores each as its index here, so a new one goes last.
    pub const ALL: [Outcome; 8] = [
        Outcome::Allowed,
        Outcome::Failed,
        Outcome::ShadowDenied,
        Outcome::Denied,
        Outcome::Banned,
        Outcome::Blocked,
        Outcome::Forbidden,
        Outcome::Refused,
    ];

    /// Whether the request was turned away.
    pub fn is_denial(self) -> bool {
        match self {
            Outcome::Allowed | Outcome::Failed | Outcome::ShadowDenied => false,
            Outcome::Denied
            | Outcome::Banned
            | Outcome::Blocked
            | Outcome::Forbidden
            | Outcome::Refused => true,
        }
    }
}

/// A limit of which a client's last request left a tenth or less.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NearlyExhausted {
    /// The client.
    pub client: String,
    /// The limit's rule.
    pub rule: String,
    /// The limit's capacity.
    pub limit: u64,
    /// What was left of it.
    pub remaining: u64,
}

impl NearlyExhausted {
    /// What was left, in millionths of the limit.
    pub fn share_left(&self) -> u128 {
        u128::from(self.remaining) * 1_000_000 / u128::from(self.limit.max(1))
    }
}
