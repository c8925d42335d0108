//! A whole rules file, checked and compiled.

use std::sync::Arc;

use ahash::AHashSet;
use http::HeaderName;
use toml::Spanned;

use crate::address::{Networks, parse_network};
use crate::compile::{self, filter, parse_name};
use crate::error::{Checked, Fault, read, read_all};
use crate::file::{self, File};
use crate::identity::{Source, parse_header_name};
use crate::pattern::parse_host;
use crate::roster::Roster;
use crate::routes::Routes;
use crate::{MAX_FILE_BYTES, OnFailure, RequestInfo, Rule, RulesError};

const MAX_RULES: usize = 10_000;

/// What a front end sees of the traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// A forward-auth server is only asked about requests.
    RequestsOnly,
    /// The proxy and the layer also see the backend's responses.
    RequestsAndResponses,
}

/// A rules file, compiled. A clone shares its large parts.
#[derive(Clone)]
pub struct RuleSet {
    pub(crate) client: Vec<Source>,
    pub(crate) proxies: Networks<()>,
    pub(crate) strangers_by_address: bool,
    pub(crate) default_tier: Arc<str>,
    pub(crate) tiers: AHashSet<Arc<str>>,
    pub(crate) tier_header: Option<HeaderName>,
    pub(crate) ipv6_prefix: u8,
    /// The file's clients.
    pub(crate) listed: Roster,
    /// The rules service's clients, which win over the file's.
    pub(crate) assigned: Roster,
    pub(crate) networks: Arc<Networks<Arc<str>>>,
    pub(crate) rules: Vec<Arc<Rule>>,
    pub(crate) routes: Arc<Routes>,
    /// What the `local` policy divides limits by.
    pub(crate) instances: u32,
    /// Whether responses also get `RateLimit` and `RateLimit-Policy`.
    pub(crate) ietf_headers: bool,
    /// The complaint of a front end that sees no responses, if any rule needs them.
    needs_responses: Option<RulesError>,
}

impl RuleSet {
    /// Checks and compiles a rules file.
    pub fn parse(text: &str) -> Result<RuleSet, RulesError> {
        let text = text.trim_start_matches('\u{feff}');
        let checked = || {
            if text.len() > MAX_FILE_BYTES {
                return Err(Fault {
                    offset: 0,
                    cause: format!("the file is larger than {MAX_FILE_BYTES} bytes"),
                });
            }
            RuleSet::compile(toml::from_str(text)?, text)
        };
        checked().map_err(|fault| fault.locate(text))
    }

    /// Refuses rules that a front end cannot apply.
    pub fn check_usable(&self, visibility: Visibility) -> Result<(), RulesError> {
        match &self.needs_responses {
            Some(error) if visibility == Visibility::RequestsOnly => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// The rules, in the order of the file.
    pub fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    /// How many clients are listed.
    pub fn client_count(&self) -> usize {
        self.listed.len() + self.assigned.len()
    }

    /// The tiers, in no order.
    pub fn tiers(&self) -> impl Iterator<Item = &str> {
        self.tiers.iter().map(|tier| &**tier)
    }

    /// Whether a request's peer is a trusted proxy.
    pub fn trusts_peer(&self, facts: &RequestInfo) -> bool {
        facts
            .peer
            .is_some_and(|peer| self.proxies.trusts(peer, facts))
    }

    fn compile(file: File, text: &str) -> Checked<RuleSet> {
        let missing = || Fault {
            offset: 0,
            cause: "there are no [[rules]]; to have none, write `rules = []` at the top".into(),
        };
        let written = file.rules.as_deref().ok_or_else(missing)?;
        let (rules, routes) = compile_rules(
            written,
            compile::on_failure(file.on_failure.as_ref(), OnFailure::Open)?,
        )?;
        let watcher = written
            .iter()
            .zip(&rules)
            .find(|(_, rule)| rule.watches_responses());
        let blind = "`cost_header` and `refund_on_status` need a front end that sees responses: use --upstream, or the layer";

        let default_tier: Arc<str> = file
            .default_tier
            .map_or(Ok("default".into()), |tier| read(&tier, parse_name))?
            .into();
        let named = rules
            .iter()
            .flat_map(|rule| rule.tiers.keys())
            .map(|tier| tier.as_str().into());
        let tiers: AHashSet<Arc<str>> = named.chain([default_tier.clone()]).collect();
        let client_source = |text: &str| {
            Some(Source::parse(text)?)
                .filter(|source| *source != Source::Client)
                .ok_or("this list is what defines `client`")
        };
        let strangers = |text: &str| match text.to_ascii_lowercase().as_str() {
            "ip" => Ok(true),
            "own" => Ok(false),
            _ => Err("expected own or ip"),
        };
        let mut set = RuleSet {
            client: filter(file.client.as_ref(), client_source)?,
            proxies: read_all(&file.trusted_proxies, parse_network)?
                .into_iter()
                .map(|network| (network, ()))
                .collect(),
            strangers_by_address: file
                .unknown_clients
                .map_or(Ok(false), |text| read(&text, strangers))?,
            tier_header: file
                .tier_header
                .map(|text| read(&text, parse_header_name))
                .transpose()?,
            ipv6_prefix: bounded(
                file.ipv6_prefix,
                1..=128,
                "`ipv6_prefix` must be from 1 to 128",
            )?
            .unwrap_or(64),
            instances: bounded(
                file.instances,
                1..=u32::MAX,
                "`instances` must be at least 1",
            )?
            .unwrap_or(1),
            ietf_headers: file.ietf_headers,
            networks: Arc::new(Networks::from_iter([])),
            needs_responses: watcher
                .map(|(written, _)| Fault::at(&written.name, blind).locate(text)),
            listed: Roster::default(),
            assigned: Roster::default(),
            tiers,
            default_tier,
            rules,
            routes: routes.into(),
        };
        let network = |(network, name): (&file::Text, &file::Text)| {
            let tier = set
                .tier(name.get_ref())
                .map_err(|cause| Fault::at(name, cause));
            Ok((read(network, parse_network)?, tier?.clone()))
        };
        set.networks = Arc::new(file.networks.iter().map(network).collect::<Checked<_>>()?);
        for (id, client) in &file.clients {
            set.enrol(id, client.get_ref())
                .map_err(|cause| Fault::at(client, cause))?;
        }
        Ok(set)
    }

    pub(crate) fn tier(&self, name: &str) -> Result<&Arc<str>, String> {
        let shown = || name.trim().chars().take(80).collect::<String>();
        let unknown = || {
            format!(
                "the tier {:?} is neither the default nor in any rule",
                shown()
            )
        };
        self.tiers.get(name.trim()).ok_or_else(unknown)
    }

    /// No message names the client, whose id may be a secret.
    fn enrol(&mut self, id: &str, client: &file::Client) -> Result<(), String> {
        let (tier, account) = match client {
            file::Client::Tier(tier) => (Some(tier.as_str()), None),
            file::Client::Full { tier, account } => (tier.as_deref(), account.as_deref()),
        };
        let member = self.member(tier.unwrap_or(&self.default_tier), account)?;
        let was_listed = self.listed.set(self.client_id(id), Some(member));
        if was_listed {
            Err("this client is listed twice".into())
        } else {
            Ok(())
        }
    }
}

fn bounded<T: Copy + PartialOrd>(
    number: Option<Spanned<T>>,
    range: std::ops::RangeInclusive<T>,
    cause: &str,
) -> Checked<Option<T>> {
    match number {
        Some(number) if !range.contains(number.get_ref()) => Err(Fault::at(&number, cause)),
        number => Ok(number.map(Spanned::into_inner)),
    }
}

fn compile_rules(
    written: &[file::Rule],
    usual_policy: OnFailure,
) -> Checked<(Vec<Arc<Rule>>, Routes)> {
    if let Some(excess) = written.get(MAX_RULES) {
        return Err(Fault::at(
            &excess.name,
            format_args!("a file has at most {MAX_RULES} rules"),
        ));
    }
    let (mut rules, mut routes, mut names) = (Vec::new(), Routes::default(), AHashSet::new());
    for (index, written) in written.iter().enumerate() {
        let rule = compile::rule(written, usual_policy)?;
        if !names.insert(rule.name.clone()) {
            return Err(Fault::at(
                &written.name,
                format_args!("there are two rules named {:?}", rule.name),
            ));
        }
        let hosts = filter(written.hosts.as_ref(), parse_host)?;
        for host in hosts
            .iter()
            .map(|host| Some(&host[..]))
            .chain(hosts.is_empty().then_some(None))
        {
            rule.paths
                .iter()
                .enumerate()
                .for_each(|(number, path)| routes.add(host, path, (index, number)));
        }
        rules.push(Arc::new(rule));
    }
    Ok((rules, routes))
}
