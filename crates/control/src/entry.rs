//! A client's entry in the service, checked against the rules.

use tollgate_rules::{AssignmentError, ClientId, RuleSet, TierAssignment, check_billing_start};

pub(crate) const MAX_CLIENTS: usize = 5_000_000;
pub(crate) const MAX_ID_BYTES: usize = 4096;

pub(crate) struct Entry {
    /// The hash of the id, which is all that gateways are sent.
    pub(crate) digest: ClientId,
    pub(crate) id: String,
    pub(crate) assignment: TierAssignment,
    pub(crate) billing_start: Option<String>,
}

/// No message shows the id, which is often an API key.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EntryError {
    #[error("a client's id must have 1 to {MAX_ID_BYTES} bytes, and no control characters")]
    InvalidId,
    /// The rules refuse the tier or the account.
    #[error("{0}")]
    InvalidAssignment(AssignmentError),
    #[error("billing_start: {0}")]
    BillingStart(&'static str),
}

impl Entry {
    /// A blank account counts as none.
    pub(crate) fn new(
        rules: &RuleSet,
        id: &str,
        tier: &str,
        account: Option<&str>,
    ) -> Result<Entry, EntryError> {
        let id = check_id(id)?;
        let account = account.filter(|account| !account.trim().is_empty());
        let assignment = assign_tier(rules, tier, account)?;
        Ok(Entry {
            digest: rules.client_id(id),
            id: id.into(),
            assignment,
            billing_start: None,
        })
    }

    /// A blank start counts as none.
    pub(crate) fn with_billing_start(mut self, start: Option<&str>) -> Result<Entry, EntryError> {
        let start = start.filter(|start| !start.trim().is_empty());
        self.billing_start = start
            .map(check_billing_start)
            .transpose()
            .map_err(EntryError::BillingStart)?;
        Ok(self)
    }

    pub(crate) fn own_billing_start(&self) -> Option<String> {
        own_billing_start(
            self.assignment.account.as_deref(),
            self.billing_start.as_deref(),
        )
    }

    /// Whether both have the same tier, account and billing start.
    pub(crate) fn has_plan_of(&self, other: &Entry) -> bool {
        self.assignment == other.assignment && self.billing_start == other.billing_start
    }

    /// The account that takes this entry's billing start, or its lack of one, when the entry
    /// replaces `old`. A client that never had a start leaves its account's alone.
    pub(crate) fn account_to_update(&self, old: Option<&Entry>) -> Option<&str> {
        let account = &self.assignment.account;
        let had_start = old
            .is_some_and(|old| old.billing_start.is_some() && old.assignment.account == *account);
        if self.billing_start.is_none() && !had_start {
            return None;
        }
        account.as_deref()
    }
}

/// A client in an account has none, since all that share a counter must share its periods.
pub(crate) fn own_billing_start(account: Option<&str>, start: Option<&str>) -> Option<String> {
    match account {
        Some(_) => None,
        None => start.map(str::to_owned),
    }
}

/// Gives the id trimmed.
pub(crate) fn check_id(id: &str) -> Result<&str, EntryError> {
    let id = id.trim();
    if id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        return Err(EntryError::InvalidId);
    }
    Ok(id)
}

/// The tier may be in the wrong case, as long as only one tier matches it.
pub(crate) fn assign_tier(
    rules: &RuleSet,
    tier: &str,
    account: Option<&str>,
) -> Result<TierAssignment, EntryError> {
    let mut assignment = rules.check_assignment(tier, account);
    if assignment.is_err()
        && let Some(tier) = only_tier_ignoring_case(rules, tier)
    {
        assignment = rules.check_assignment(tier, account);
    }
    assignment.map_err(EntryError::InvalidAssignment)
}

fn only_tier_ignoring_case<'a>(rules: &'a RuleSet, name: &str) -> Option<&'a str> {
    let mut matching = rules
        .tiers()
        .filter(|tier| tier.eq_ignore_ascii_case(name.trim()));
    let first = matching.next()?;
    if matching.next().is_some() {
        return None;
    }
    Some(first)
}
