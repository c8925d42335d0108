//! The query of an import.

use serde::Deserialize;

/// Each of the columns is a heading in the file. Without one, the column has its usual name, unless
/// the file is foreign.
#[derive(Default, Deserialize)]
pub(crate) struct ImportOptions {
    pub(super) client: Option<String>,
    pub(super) tier: Option<String>,
    /// If it is empty, no column is read as the account.
    pub(super) account: Option<String>,
    /// If it is empty, no column is read as the billing start.
    pub(super) billing_start: Option<String>,
    pub(super) blank: Option<Blank>,
}

impl ImportOptions {
    /// Whether another program wrote the file. Its `Account` may then mean anything, and its lack of
    /// one says nothing.
    pub(super) fn is_foreign(&self) -> bool {
        self.client.is_some() || self.tier.is_some()
    }
}

/// What to do with a row that has no tier. With either, a row that has no client is skipped.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Blank {
    Skip,
    /// Give it the rules' default tier.
    Default,
}
