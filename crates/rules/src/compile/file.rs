//! Checks and compiles the top level of a rules file: its settings, rules, networks and clients.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use toml::Spanned;

use super::access::compile_access;
use super::clients::compile_clients;
use super::document::Document;
use super::jwt::{compile_jwt, parse_tier_source};
use super::networks::compile_networks;
use super::response::{ResponseCompiler, compile_cors};
use super::rule::compile_rule;
use super::sources::{check_max_body, compile_hashed, reads_bodies};
use super::syntax;
use super::value::{CompileError, parse_each, parse_optional, parse_optional_list};
use super::visibility::requests_only_error;
use super::warnings::find_warnings;
use crate::blocks::Blocks;
use crate::client_table::ClientTable;
use crate::host::parse_host;
use crate::name::{parse_header_name, parse_name};
use crate::networks::{NetworkMap, parse_network};
use crate::proxies::{AddressFrom, TrustedProxies};
use crate::routes::Router;
use crate::rule::{OnFailure, Rule};
use crate::ruleset::{RuleSet, UnknownClients, Visibility};
use crate::source::Source;
use crate::terms::Terms;

const DEFAULT_TIER: &str = "default";
const DEFAULT_IPV6_PREFIX: u8 = 64;
const DEFAULT_INSTANCES: u32 = 1;

/// `text` is what `document` was read from.
pub(super) fn compile_file(document: Document, text: &str) -> Result<RuleSet, CompileError> {
    let file = &document.file;
    let Some(written_rules) = &file.rules else {
        let cause = "there are no [[rules]]; to have none, write `rules = []` at the top";
        return Err(CompileError::at_start(cause));
    };
    let on_failure = parse_optional(&file.on_failure, OnFailure::parse)?;
    let responses = ResponseCompiler::new(&file.response, written_rules)?;
    let (rules, router) = compile_rules(
        written_rules,
        on_failure.unwrap_or(OnFailure::Open),
        responses,
    )?;
    let default_tier = parse_optional(&file.default_tier, parse_name)?;
    let default_tier = Arc::from(default_tier.as_deref().unwrap_or(DEFAULT_TIER));

    let mut rule_set = RuleSet {
        client_sources: parse_optional_list(&file.client, parse_client_source)?,
        trusted_proxies: TrustedProxies::new(
            parse_each(&file.trusted_proxies, parse_network)?,
            parse_optional(&file.address_from, AddressFrom::parse)?.unwrap_or_default(),
        ),
        hashed: compile_hashed(&file.hashed)?,
        max_body: check_max_body(&file.max_body)?,
        reads_bodies: false,
        access: Arc::default(),
        warnings: Vec::new(),
        unknown_clients: parse_optional(&file.unknown_clients, parse_unknown_clients)?
            .unwrap_or(UnknownClients::CountByName),
        tier_header: parse_optional(&file.tier_header, parse_header_name)?,
        jwt: compile_jwt(file, text)?,
        tier_from: parse_optional(&file.tier_from, parse_tier_source)?,
        ipv6_prefix: check_ipv6_prefix(&file.ipv6_prefix)?,
        instances: check_instances(&file.instances)?,
        ietf_headers: file.ietf_headers,
        cors: compile_cors(&file.response.cors)?,
        requests_only_error: None,
        tiers: all_tiers(&rules, &default_tier),
        default_tier,
        rules,
        router: Arc::new(router),
        network_tiers: Arc::new(NetworkMap::new(AHashMap::new())),
        file_clients: ClientTable::default(),
        service_clients: ClientTable::default(),
        blocks: Blocks::default(),
        block_sources: Arc::default(),
        visibility: Visibility::RequestsAndResponses,
        terms: Terms::default(),
    };
    // These two tables are checked against the tiers and settings above.
    rule_set.network_tiers = Arc::new(compile_networks(document.networks, &rule_set)?);
    compile_clients(document.clients, &mut rule_set, text)?;
    rule_set.access = Arc::new(compile_access(file, &rule_set)?);
    rule_set.block_sources = rule_set.find_block_sources().into();
    rule_set.reads_bodies = reads_bodies(&rule_set);
    rule_set.warnings = find_warnings(file, &rule_set, text);
    if let Some(error) = requests_only_error(file, &rule_set, text) {
        rule_set.requests_only_error = Some(error);
    }
    Ok(rule_set)
}

fn compile_rules(
    written_rules: &[syntax::Rule],
    default_on_failure: OnFailure,
    mut responses: ResponseCompiler,
) -> Result<(Vec<Arc<Rule>>, Router), CompileError> {
    let mut rules = Vec::new();
    let mut router = Router::default();
    let mut names = AHashSet::new();
    for (index, written) in written_rules.iter().enumerate() {
        let mut rule = compile_rule(written, index, default_on_failure)?;
        responses.complete(&mut rule, written)?;
        let is_new_name = names.insert(rule.name.clone());
        if !is_new_name {
            let cause = format!("there are two rules named {:?}", rule.name);
            return Err(CompileError::at(&written.name, cause));
        }
        let hosts = parse_optional_list(&written.hosts, parse_host)?;
        router.add_rule(index, &hosts, &rule.paths);
        rules.push(Arc::new(rule));
    }
    Ok((rules, router))
}

fn parse_client_source(text: &str) -> Result<Source, &'static str> {
    let source = Source::parse(text)?;
    if source == Source::Client {
        return Err("this list is what defines `client`");
    }
    Ok(source)
}

fn parse_unknown_clients(text: &str) -> Result<UnknownClients, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "own" => Ok(UnknownClients::CountByName),
        "ip" => Ok(UnknownClients::CountByAddress),
        _ => Err("expected own or ip"),
    }
}

fn check_ipv6_prefix(written: &Option<Spanned<u8>>) -> Result<u8, CompileError> {
    let Some(prefix) = written else {
        return Ok(DEFAULT_IPV6_PREFIX);
    };
    if !(1..=128).contains(prefix.get_ref()) {
        let cause = "`ipv6_prefix` must be from 1 to 128";
        return Err(CompileError::at(prefix, cause));
    }
    Ok(*prefix.get_ref())
}

fn check_instances(written: &Option<Spanned<u32>>) -> Result<u32, CompileError> {
    let Some(instances) = written else {
        return Ok(DEFAULT_INSTANCES);
    };
    if *instances.get_ref() == 0 {
        let cause = "`instances` must be at least 1";
        return Err(CompileError::at(instances, cause));
    }
    Ok(*instances.get_ref())
}

fn all_tiers(rules: &[Arc<Rule>], default_tier: &Arc<str>) -> AHashSet<Arc<str>> {
    let mut tiers = AHashSet::new();
    tiers.insert(Arc::clone(default_tier));
    for rule in rules {
        for tier in rule.tiers.keys() {
            tiers.insert(Arc::from(tier.as_str()));
        }
    }
    tiers
}
