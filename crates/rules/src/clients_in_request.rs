//! Which entries of the client table a request could be decided by.

use crate::client_id::ClientId;
use crate::identity::{IdentityResolver, PathMatch};
use crate::path::Path;
use crate::request::RequestInfo;
use crate::ruleset::RuleSet;

impl RuleSet {
    /// The id of a request's address, and of every name that it carries. With only these clients,
    /// the rules treat it as they do with all.
    pub fn clients_in(&self, request: &RequestInfo) -> Vec<ClientId> {
        let Ok(path) = Path::new(request.path()) else {
            return Vec::new();
        };
        let readings = path.readings();
        let mut paths = vec![PathMatch::NONE];
        for route in self.router.find(&self.hosts_to_match(request), &readings) {
            let pattern = self.pattern_of(&route);
            for segments in &readings {
                paths.push(PathMatch { pattern, segments });
            }
        }
        let mut resolver = IdentityResolver::new(self, request);
        let mut ids = Vec::from_iter(resolver.address().map(ClientId::of_address));
        for source in self.block_sources.iter() {
            for &path in &paths {
                // A body that cannot be read names nobody.
                let _ = resolver.for_each_reading(|resolver| {
                    match resolver.value(source, path) {
                        Some(claim) if source.reads_claim() => ids.push(ClientId::of_claim(&claim)),
                        Some(name) => ids.push(ClientId::of_name(&name)),
                        None => {}
                    }
                    Ok(())
                });
            }
        }
        ids.sort_unstable_by_key(|id| id.0);
        ids.dedup();
        ids
    }
}
