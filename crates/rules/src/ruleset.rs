//! A compiled rules file: its settings, rules and clients, and look-ups in them.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use ahash::AHashSet;
use http::{HeaderMap, HeaderName};
use ipnet::Ipv6Net;

use crate::access::AccessLists;
use crate::blocks::Blocks;
use crate::claims::Claims;
use crate::client_id::ClientId;
use crate::client_table::{ClientTable, TierAssignment};
use crate::cors::{AllowedOrigins, CorsAccess};
use crate::error::{AssignmentError, RulesError};
use crate::host::{Host, request_hosts};
use crate::jwt::{Jwt, JwtSettings, TokenError, TokenVerifier};
use crate::key::{format_hashed_identity, format_identity};
use crate::name::parse_name;
use crate::networks::NetworkMap;
use crate::pattern::PathPattern;
use crate::proxies::TrustedProxies;
use crate::request::RequestInfo;
use crate::routes::{Route, Router};
use crate::rule::Rule;
use crate::source::Source;
use crate::terms::Terms;

/// The advice for rules that need more than [`Visibility::RequestsOnly`].
pub(crate) const OTHER_FRONT_ENDS: &str =
    "use --upstream, the tower layer, or the Python or Node.js middleware";

/// What a front end sees of the traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// A forward-auth server is only asked about requests.
    RequestsOnly,
    /// The proxy, the layer and the middleware also see the backend's responses.
    RequestsAndResponses,
}

/// How a client that is not listed is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnknownClients {
    CountByName,
    /// A client then gains nothing by inventing API keys.
    CountByAddress,
}

/// A rules file, compiled. A clone shares its large parts.
#[derive(Clone)]
pub struct RuleSet {
    pub(crate) rules: Vec<Arc<Rule>>,
    pub(crate) router: Arc<Router>,
    pub(crate) access: Arc<AccessLists>,
    pub(crate) max_body: usize,
    /// Whether any request's body may be needed.
    pub(crate) reads_bodies: bool,
    pub(crate) warnings: Vec<RulesError>,

    /// The `client` setting.
    pub(crate) client_sources: Vec<Source>,
    /// The sources whose values keys must not show.
    pub(crate) hashed: Vec<Source>,
    pub(crate) unknown_clients: UnknownClients,
    pub(crate) trusted_proxies: TrustedProxies,
    pub(crate) ipv6_prefix: u8,
    pub(crate) jwt: Option<Jwt>,

    /// The default tier, and every tier that a rule names.
    pub(crate) tiers: AHashSet<Arc<str>>,
    pub(crate) default_tier: Arc<str>,
    pub(crate) tier_header: Option<HeaderName>,
    pub(crate) tier_from: Option<Source>,
    pub(crate) network_tiers: Arc<NetworkMap<Arc<str>>>,
    pub(crate) file_clients: ClientTable,
    /// The rules service's clients, which override the file's.
    pub(crate) service_clients: ClientTable,
    /// Billing starts and overrides.
    pub(crate) terms: Terms,
    pub(crate) blocks: Blocks,
    /// The sources whose values blocks are compared with.
    pub(crate) block_sources: Arc<[Source]>,

    /// What the `local` policy divides limits by.
    pub(crate) instances: u32,
    /// Whether responses also get `RateLimit` and `RateLimit-Policy`.
    pub(crate) ietf_headers: bool,
    pub(crate) cors: Option<Arc<AllowedOrigins>>,
    /// The error for a front end that sees no responses, if a rule needs them.
    pub(crate) requests_only_error: Option<RulesError>,
    /// What the front end that applies these rules sees.
    pub(crate) visibility: Visibility,
}

impl RuleSet {
    /// Refuses rules that a front end cannot apply.
    pub fn check_usable(&self, visibility: Visibility) -> Result<(), RulesError> {
        if visibility == Visibility::RequestsOnly
            && let Some(error) = &self.requests_only_error
        {
            return Err(error.clone());
        }
        Ok(())
    }

    /// These rules for one front end, which passes over the service's overrides that it cannot apply.
    pub fn for_front_end(mut self, visibility: Visibility) -> Result<RuleSet, RulesError> {
        self.check_usable(visibility)?;
        self.visibility = visibility;
        Ok(self)
    }

    /// What the file says but probably does not mean, up to the first 20.
    pub fn warnings(&self) -> &[RulesError] {
        &self.warnings
    }

    /// The rules, in the order of the file.
    pub fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    /// How many clients are listed.
    pub fn client_count(&self) -> usize {
        self.file_clients.len() + self.service_clients.len()
    }

    /// How many clients have an entry at the rules service.
    pub fn service_client_count(&self) -> usize {
        self.service_clients.len()
    }

    /// The tier of a client that nothing else gives one.
    pub fn default_tier(&self) -> &str {
        &self.default_tier
    }

    /// The tiers, in no order.
    pub fn tiers(&self) -> impl Iterator<Item = &str> {
        self.tiers.iter().map(Arc::as_ref)
    }

    /// Whether a request's peer is a trusted proxy.
    pub fn trusts_peer(&self, request: &RequestInfo) -> bool {
        self.trusted_proxies.trusts_peer(request)
    }

    /// What `cors` gives a request with these headers. It is `None` if the file has no `cors`.
    pub fn cors_access(&self, request_headers: &HeaderMap) -> Option<CorsAccess> {
        Some(self.cors.as_ref()?.access(request_headers))
    }

    /// Whether `cors` makes a request exempt.
    pub(crate) fn is_preflight(&self, request: &RequestInfo) -> bool {
        self.cors
            .as_ref()
            .is_some_and(|cors| cors.is_preflight(request))
    }

    /// The `[jwt]` table.
    pub fn jwt_settings(&self) -> Option<&JwtSettings> {
        Some(&self.jwt.as_ref()?.settings)
    }

    /// Sets what verifies tokens, if there is a `[jwt]` table. Until then, no token has claims.
    pub fn verify_tokens_with(&mut self, verifier: Arc<dyn TokenVerifier>) {
        if let Some(jwt) = &mut self.jwt {
            jwt.verifier = Some(verifier);
        }
    }

    /// A token's claims. It is `None` if there is no `[jwt]` table.
    pub fn verify_token(
        &self,
        token: &[u8],
        now: SystemTime,
    ) -> Option<Result<Arc<Claims>, TokenError>> {
        Some(self.jwt.as_ref()?.verify(token, now))
    }

    /// Makes an assignment, if the tier exists and the account's name is valid.
    pub fn check_assignment(
        &self,
        tier: &str,
        account: Option<&str>,
    ) -> Result<TierAssignment, AssignmentError> {
        let account = match account {
            Some(name) => Some(parse_name(name.trim())?),
            None => None,
        };
        let tier = self.find_tier(tier)?.to_string();
        Ok(TierAssignment { tier, account })
    }

    /// A client's entry at the rules service, or else in the file.
    pub fn assignment_of(&self, id: ClientId) -> Option<&TierAssignment> {
        self.service_clients
            .get(id)
            .or_else(|| self.file_clients.get(id))
    }

    pub(crate) fn find_tier(&self, name: &str) -> Result<&Arc<str>, AssignmentError> {
        let name = name.trim();
        self.tiers
            .get(name)
            .ok_or_else(|| AssignmentError::UnknownTier(name.to_owned()))
    }

    /// The tier of a client that is not listed: its network's, or else the default.
    pub(crate) fn unlisted_tier(&self, address: Option<IpAddr>) -> &str {
        if let Some(address) = address
            && let Some(tier) = self.network_tiers.get(address)
        {
            return tier;
        }
        &self.default_tier
    }

    /// The `client` sources that can name a client. The sources after `ip` are never reached.
    pub(crate) fn client_name_sources(&self) -> impl Iterator<Item = &Source> {
        self.client_sources
            .iter()
            .take_while(|source| !matches!(source.base(), Source::Ip))
    }

    /// Whether a rule reads a source of some kind, itself or through `client`.
    pub(crate) fn reads(&self, rule: &Rule, is_of_kind: fn(&Source) -> bool) -> bool {
        let resolves_client = self.limits_vary_by_client(rule) || rule.by.contains(&Source::Client);
        rule.sources().any(is_of_kind)
            || (resolves_client && self.client_name_sources().any(is_of_kind))
    }

    pub(crate) fn is_hashed(&self, source: &Source) -> bool {
        self.hashed.contains(source.base())
    }

    /// How a store key spells a source's value, such as `header.x-api-key=key-7f3a`.
    pub(crate) fn source_identity(&self, source: &Source, value: &[u8]) -> String {
        if self.is_hashed(source) {
            format_hashed_identity(source.label(), value)
        } else {
            format_identity(source.label(), value)
        }
    }

    /// An IPv4 address, or the network of an IPv6 address. One IPv6 client has a whole network.
    pub(crate) fn client_network(&self, address: IpAddr) -> String {
        match address {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => {
                let network = Ipv6Net::new_assert(address, self.ipv6_prefix);
                network.trunc().to_string()
            }
        }
    }

    /// How a store key spells an address, such as `ip=192.0.2.1`.
    pub(crate) fn address_identity(&self, address: IpAddr) -> String {
        self.source_identity(&Source::Ip, self.client_network(address).as_bytes())
    }

    /// The path pattern that a route stands for.
    pub(crate) fn pattern_of(&self, route: &Route) -> &PathPattern {
        &self.rules[route.rule_index].paths[route.path_index]
    }

    /// The request's hosts. They are not read if nothing has `hosts`.
    pub(crate) fn hosts_to_match(&self, request: &RequestInfo) -> Vec<Host> {
        if !self.router.depends_on_host() && !self.access.depends_on_host {
            return Vec::new();
        }
        request_hosts(request, &self.trusted_proxies)
    }
}
