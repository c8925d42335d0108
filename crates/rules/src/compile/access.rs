//! Checks and compiles `[[exempt]]` and `[[deny]]`.

use ahash::AHashSet;
use toml::Spanned;

use super::hashed_ids::parse_listed_id;
use super::syntax::{Entry, File, List, Text};
use super::value::{CompileError, parse_each, parse_optional_list};
use crate::access::{AccessEntry, AccessLists};
use crate::client_id::ClientId;
use crate::host::parse_host;
use crate::methods::{Methods, parse_method};
use crate::networks::{NetworkMap, parse_network};
use crate::pattern::PathPattern;
use crate::ruleset::RuleSet;
use crate::source::Source;

/// A request is compared with each entry in turn.
const MAX_ENTRIES: usize = 256;
/// Networks and clients are looked up by hash, so their lists can be long.
const MAX_CALLERS: usize = 100_000;

pub(super) fn compile_access(file: &File, rule_set: &RuleSet) -> Result<AccessLists, CompileError> {
    let exempt = compile_entries(&file.exempt, rule_set)?;
    let deny = compile_entries(&file.deny, rule_set)?;
    let depends_on_host = exempt
        .iter()
        .chain(&deny)
        .any(|entry| !entry.hosts.is_empty());
    Ok(AccessLists {
        exempt,
        deny,
        depends_on_host,
    })
}

fn compile_entries(
    written: &[Spanned<Entry>],
    rule_set: &RuleSet,
) -> Result<Vec<AccessEntry>, CompileError> {
    if let Some(excess) = written.get(MAX_ENTRIES) {
        let cause = format!("a file has at most {MAX_ENTRIES} of these tables: merge their lists");
        return Err(CompileError::at(excess, cause));
    }
    let entries = written.iter().map(|entry| compile_entry(entry, rule_set));
    entries.collect()
}

fn compile_entry(entry: &Spanned<Entry>, rule_set: &RuleSet) -> Result<AccessEntry, CompileError> {
    let written = entry.get_ref();
    let conditions = [
        &written.paths,
        &written.methods,
        &written.hosts,
        &written.networks,
        &written.clients,
    ];
    if conditions.iter().all(|list| list.is_none()) {
        let cause = "this table needs `paths`, `methods`, `hosts`, `networks` or `clients`";
        return Err(CompileError::at(entry, cause));
    }
    Ok(AccessEntry {
        paths: parse_optional_list(&written.paths, PathPattern::parse)?,
        methods: Methods::new(parse_optional_list(&written.methods, parse_method)?),
        hosts: parse_optional_list(&written.hosts, parse_host)?,
        networks: written
            .networks
            .as_ref()
            .map(compile_networks)
            .transpose()?,
        clients: match &written.clients {
            Some(list) => compile_clients(list, rule_set)?,
            None => AHashSet::new(),
        },
    })
}

fn compile_networks(list: &List) -> Result<NetworkMap<()>, CompileError> {
    let networks = parse_each(check_len(list)?, parse_network)?;
    let entries = networks.into_iter().map(|network| (network, ()));
    Ok(NetworkMap::new(entries.collect()))
}

/// No error message names the client, since its id may be a secret.
fn compile_clients(list: &List, rule_set: &RuleSet) -> Result<AHashSet<ClientId>, CompileError> {
    if rule_set.client_name_sources().any(Source::reads_path) {
        let cause = "`clients` cannot be matched when `client` has a param: source; use `paths`";
        return Err(CompileError::at(list, cause));
    }
    let mut ids = AHashSet::new();
    for text in check_len(list)? {
        let id = text.get_ref().trim();
        if id.is_empty() {
            return Err(CompileError::at(text, "a client's id cannot be empty"));
        }
        if id.contains('/') && parse_network(id).is_ok() {
            return Err(CompileError::at(text, "a network goes in `networks`"));
        }
        ids.insert(parse_listed_id(id, rule_set));
    }
    Ok(ids)
}

fn check_len(list: &List) -> Result<&[Text], CompileError> {
    let texts = list.get_ref();
    if texts.is_empty() || texts.len() > MAX_CALLERS {
        let cause = format!("this list must have 1 to {MAX_CALLERS} entries, or be left out");
        return Err(CompileError::at(list, cause));
    }
    Ok(texts)
}
