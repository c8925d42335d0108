//! `[[exempt]]` and `[[deny]]`: the requests that pass, or are refused, with no call to the store.
//!
//! Where a request can be read in several ways, `deny` needs any reading and `exempt` needs all.

use ahash::AHashSet;

use crate::client_id::ClientId;
use crate::error::PlanError;
use crate::host::{Host, host_matches};
use crate::identity::IdentityResolver;
use crate::methods::Methods;
use crate::networks::NetworkMap;
use crate::path::Reading;
use crate::pattern::{PathPattern, match_every_reading};

/// What the entries are matched against, besides who is calling.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) method: &'a [u8],
    pub(crate) hosts: &'a [Host],
    pub(crate) readings: &'a [Reading<'a>],
}

/// One `[[exempt]]` or `[[deny]]` table. An empty list is no condition.
pub(crate) struct AccessEntry {
    pub(crate) paths: Vec<PathPattern>,
    pub(crate) methods: Methods,
    pub(crate) hosts: Vec<Host>,
    pub(crate) networks: Option<NetworkMap<()>>,
    pub(crate) clients: AHashSet<ClientId>,
}

impl AccessEntry {
    fn denies(&self, target: Target, resolver: &mut IdentityResolver) -> Result<bool, PlanError> {
        let has_path = |path: &Reading| self.paths.iter().any(|pattern| pattern.matches(path));
        if !self.methods.matches(target.method)
            || !(self.paths.is_empty() || target.readings.iter().any(has_path))
            || !(self.hosts.is_empty() || target.hosts.iter().any(|host| self.has_host(host)))
        {
            return Ok(false);
        }
        if let Some(networks) = &self.networks {
            let address = resolver.address().ok_or(PlanError::UnknownAddress)?;
            if networks.get(address).is_none() {
                return Ok(false);
            }
        }
        if self.clients.is_empty() || self.has_address(resolver) {
            return Ok(true);
        }
        let ids = resolver.client_ids()?;
        Ok(ids.iter().any(|id| self.has_client(*id)))
    }

    fn exempts(&self, target: Target, resolver: &mut IdentityResolver) -> bool {
        let has_every_host =
            !target.hosts.is_empty() && target.hosts.iter().all(|host| self.has_host(host));
        if !self.methods.matches(target.method)
            || !(self.paths.is_empty() || match_every_reading(&self.paths, target.readings))
            || !(self.hosts.is_empty() || has_every_host)
        {
            return false;
        }
        if let Some(networks) = &self.networks {
            let network = resolver.address().and_then(|address| networks.get(address));
            if network.is_none() {
                return false;
            }
        }
        if self.clients.is_empty() || self.has_address(resolver) {
            return true;
        }
        match resolver.client_ids() {
            Ok(ids) => ids.iter().all(|id| self.has_client(*id)),
            Err(_) => false,
        }
    }

    fn has_host(&self, host: &Host) -> bool {
        self.hosts.iter().any(|pattern| host_matches(pattern, host))
    }

    fn has_client(&self, id: Option<ClientId>) -> bool {
        id.is_some_and(|id| self.clients.contains(&id))
    }

    /// An address in `clients` matches whatever name the request gives.
    fn has_address(&self, resolver: &IdentityResolver) -> bool {
        self.has_client(resolver.address().map(ClientId::of_address))
    }
}

#[derive(Default)]
pub(crate) struct AccessLists {
    pub(crate) exempt: Vec<AccessEntry>,
    pub(crate) deny: Vec<AccessEntry>,
    /// Whether any entry has `hosts`.
    pub(crate) depends_on_host: bool,
}

impl AccessLists {
    pub(crate) fn check_not_denied(
        &self,
        target: Target,
        resolver: &mut IdentityResolver,
    ) -> Result<(), PlanError> {
        for entry in &self.deny {
            if entry.denies(target, resolver)? {
                return Err(PlanError::Forbidden);
            }
        }
        Ok(())
    }

    pub(crate) fn exempts(&self, target: Target, resolver: &mut IdentityResolver) -> bool {
        let mut entries = self.exempt.iter();
        entries.any(|entry| entry.exempts(target, resolver))
    }
}
