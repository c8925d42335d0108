//! Whether a block covers a request.
//!
//! Limits count a request under one name. A block looks at every name that it carries, and at its
//! address, so that adding a header evades nothing.

use ipnet::IpNet;

use super::{BlockEnd, BlockTarget};
use crate::client_id::ClientId;
use crate::error::PlanError;
use crate::identity::{IdentityResolver, PathMatch};
use crate::request::RequestInfo;
use crate::ruleset::RuleSet;
use crate::source::Source;

impl RuleSet {
    /// `paths` are the request's matches, which a `param:` source needs.
    pub(crate) fn check_not_blocked<'a>(
        &'a self,
        request: &RequestInfo,
        paths: impl Iterator<Item = PathMatch<'a>> + Clone,
        resolver: &mut IdentityResolver<'a>,
    ) -> Result<(), PlanError> {
        let Some(last_end) = self.blocks.last_end else {
            return Ok(());
        };
        let now = request.now();
        if last_end <= BlockEnd::At(now) {
            return Ok(());
        }
        match self.latest_block_on(request, paths, resolver) {
            Some(BlockEnd::Never) => Err(PlanError::Blocked { until: None }),
            Some(BlockEnd::At(until)) if now < until => {
                Err(PlanError::Blocked { until: Some(until) })
            }
            Some(BlockEnd::At(_)) | None => Ok(()),
        }
    }

    /// The sources whose values a block on a client is compared with. Where `client` names nobody,
    /// they are those that the rules count by.
    pub(crate) fn find_block_sources(&self) -> Vec<Source> {
        let mut sources = self.client_sources.clone();
        sources.retain(|source| *source.base() != Source::Ip);
        if !sources.is_empty() {
            return sources;
        }
        for source in self.rules.iter().flat_map(|rule| &rule.by) {
            if !matches!(source.base(), Source::Client | Source::Ip) && !sources.contains(source) {
                sources.push(source.clone());
            }
        }
        sources
    }

    fn latest_block_on<'a>(
        &'a self,
        request: &RequestInfo,
        paths: impl Iterator<Item = PathMatch<'a>> + Clone,
        resolver: &mut IdentityResolver<'a>,
    ) -> Option<BlockEnd> {
        let mut end = None;
        if let Some(address) = resolver.address() {
            end = self.blocks.networks.get_all(address).copied().max();
            end = end.max(self.block_on_client(ClientId::of_address(address)));
            if address.is_ipv6() && self.is_hashed(&Source::Ip) {
                // Reports show only the hash of such a client's network.
                let network = IpNet::new_assert(address, self.ipv6_prefix).trunc();
                let target = BlockTarget::Id(ClientId::of_network(network));
                end = end.max(self.blocks.get(target));
            }
        }
        if let Some(caller) = request.caller {
            end = end.max(self.block_on_name(caller.id.as_bytes()));
        }
        for source in self.block_sources.iter() {
            if source.reads_path() {
                for path in paths.clone() {
                    end = end.max(self.block_on_source(source, path, resolver));
                }
            } else if !source.reads_body() || resolver.has_read_body() {
                // No body is read for a block's sake, or one block would buffer every upload.
                end = end.max(self.block_on_source(source, PathMatch::NONE, resolver));
            }
        }
        end
    }

    fn block_on_source<'a>(
        &self,
        source: &'a Source,
        path: PathMatch<'a>,
        resolver: &mut IdentityResolver<'a>,
    ) -> Option<BlockEnd> {
        let mut end = None;
        // A body that cannot be read names nobody. The rules that need it refuse it.
        let _ = resolver.for_each_reading(|resolver| {
            let found = match resolver.value(source, path) {
                Some(claim) if source.reads_claim() => {
                    self.block_on_client(ClientId::of_claim(&claim))
                }
                Some(name) => self.block_on_name(&name),
                None => None,
            };
            end = end.max(found);
            Ok(())
        });
        end
    }

    /// A name can look like another kind of id, as an address in a header does. A block that was
    /// typed in the same way covers it too.
    fn block_on_name(&self, name: &[u8]) -> Option<BlockEnd> {
        let mut end = self.block_on_client(ClientId::of_name(name));
        if let Ok(text) = str::from_utf8(name)
            && text.contains(['.', ':', '+'])
        {
            let typed = self.subject_to_block(text).block_target();
            end = end.max(self.blocks.get(typed));
        }
        end
    }

    /// Its own block, or its account's.
    fn block_on_client(&self, id: ClientId) -> Option<BlockEnd> {
        let mut end = self.blocks.ids.get(id);
        if let Some(assignment) = self.assignment_of(id)
            && let Some(account) = &assignment.account
        {
            end = end.max(self.blocks.ids.get(ClientId::of_account(account)));
        }
        end.copied()
    }
}
