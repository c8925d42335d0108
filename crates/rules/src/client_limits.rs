//! Which limits a rule puts on one client: those of its override or its tier, from its billing start.

use std::borrow::Cow;
use std::time::SystemTime;

use tollgate_core::{Limit, Start};

use crate::client_id::ClientId;
use crate::client_table::TierAssignment;
use crate::rule::Rule;
use crate::ruleset::{RuleSet, Visibility};

/// What the rules know of a client.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClientEntry<'a> {
    /// It is `None` if there was nothing to look up.
    pub(crate) id: Option<ClientId>,
    pub(crate) assignment: Option<&'a TierAssignment>,
}

impl RuleSet {
    /// Making an id costs a SHA-256 hash, so it is skipped if no client is listed.
    pub(crate) fn look_up(&self, make_id: impl FnOnce() -> ClientId) -> ClientEntry<'_> {
        if self.client_count() == 0 && self.terms.is_empty() {
            return ClientEntry::default();
        }
        let id = make_id();
        ClientEntry {
            id: Some(id),
            assignment: self.assignment_of(id),
        }
    }

    /// Whether a rule needs to know the client to pick its limits.
    pub(crate) fn limits_vary_by_client(&self, rule: &Rule) -> bool {
        !rule.tiers.is_empty() || self.terms.is_overridden(rule) || rule.limits.follows_billing()
    }

    /// A rule's limits for a client. There are none if it is unlimited.
    pub(crate) fn client_limits<'a>(
        &'a self,
        rule: &'a Rule,
        tier: &str,
        client: ClientEntry,
        now: impl Fn() -> SystemTime,
    ) -> Cow<'a, [Limit]> {
        let mut list = rule.limit_list_for(tier);
        // Forward-auth cannot hold places, so those alone would leave the client unlimited.
        if self.terms.is_overridden(rule)
            && let Some(id) = client.id
            && let Some(own_list) = self.terms.override_of(id, rule, now)
            && (self.visibility == Visibility::RequestsAndResponses || !own_list.has_only_places())
        {
            list = own_list;
        }
        list.with_billing_start(|| self.billing_start(client))
    }

    /// The clients of an account share counters, so the account's start comes first.
    pub(crate) fn billing_start(&self, client: ClientEntry) -> Option<&Start> {
        if let Some(assignment) = client.assignment
            && let Some(account) = &assignment.account
            && let Some(start) = self.terms.billing_start(ClientId::of_account(account))
        {
            return Some(start);
        }
        self.terms.billing_start(client.id?)
    }
}
