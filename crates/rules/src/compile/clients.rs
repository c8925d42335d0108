//! Checks and compiles the `[clients]` table. No error names a client, since its id may be a secret.

mod row;

use ahash::AHashMap;
use tollgate_core::Start;
use toml::Spanned;
use toml::de::DeValue;

use self::row::{WrittenClient, WrittenOverride, read_client};
use super::document::Rows;
use super::syntax::Text;
use super::terms::TermsCompiler;
use super::time::parse_instant;
use super::value::{CompileError, parse_optional};
use crate::client_id::ClientId;
use crate::client_table::ClientTable;
use crate::error::excerpt;
use crate::rule::Rule;
use crate::ruleset::RuleSet;
use crate::terms::{ClientTerms, Override, Terms, TermsTable, UNSUITED_TO_SYNC};

/// A limit takes about 20 times the size of its text.
const MAX_OVERRIDE_LIMITS: usize = 2_000_000;

/// Adds the clients to rules that have their tiers and settings. `text` is the file.
pub(super) fn compile_clients(
    rows: Rows,
    rule_set: &mut RuleSet,
    text: &str,
) -> Result<(), CompileError> {
    let mut compiler = ClientsCompiler::new(rule_set);
    rows.for_each_row(|id, row| compiler.add(id.get_ref(), &row))?;
    let ClientsCompiler {
        assignments,
        terms,
        requests_only_error,
        ..
    } = compiler;
    rule_set.file_clients = assignments;
    rule_set.terms = Terms::new(terms, TermsTable::default(), &rule_set.rules);
    rule_set.requests_only_error = requests_only_error.map(|error| error.locate(text));
    Ok(())
}

struct ClientsCompiler<'a> {
    rule_set: &'a RuleSet,
    rules_by_name: AHashMap<&'a str, &'a Rule>,
    terms_compiler: TermsCompiler,
    assignments: ClientTable,
    terms: TermsTable,
    override_limit_count: usize,
    /// It points at the first override that forward-auth cannot apply.
    requests_only_error: Option<CompileError>,
}

impl<'a> ClientsCompiler<'a> {
    fn new(rule_set: &'a RuleSet) -> ClientsCompiler<'a> {
        let rules = rule_set.rules.iter();
        ClientsCompiler {
            rule_set,
            rules_by_name: rules.map(|rule| (rule.name.as_str(), &**rule)).collect(),
            terms_compiler: TermsCompiler::default(),
            assignments: ClientTable::default(),
            terms: TermsTable::default(),
            override_limit_count: 0,
            requests_only_error: None,
        }
    }

    fn add(&mut self, id: &str, row: &Spanned<DeValue>) -> Result<(), CompileError> {
        let client = read_client(row)?;
        let tier = client.tier.as_deref();
        let assignment = self
            .rule_set
            .check_assignment(
                tier.unwrap_or(&self.rule_set.default_tier),
                client.account.as_deref(),
            )
            .map_err(|cause| CompileError::at(row, cause))?;
        let id = self.rule_set.client_id(id);
        if self.assignments.get(id).is_some() {
            return Err(CompileError::at(row, "this client is listed twice"));
        }
        if client.billing_start.is_some() || !client.overrides.is_empty() {
            let terms = self.compile_terms(&client, assignment.account.as_deref())?;
            self.terms.insert(id, terms);
        }
        self.assignments.insert(id, assignment);
        Ok(())
    }

    fn compile_terms(
        &mut self,
        client: &WrittenClient,
        account: Option<&str>,
    ) -> Result<ClientTerms, CompileError> {
        let mut billing_start = None;
        if let Some(text) = &client.billing_start {
            let start = self.terms_compiler.billing_start(text)?;
            if let Some(account) = account {
                self.share_billing_start(account, &start, text)?;
            }
            billing_start = Some(start);
        }
        let mut overrides = Vec::with_capacity(client.overrides.len());
        for written in &client.overrides {
            overrides.push(self.compile_override(written)?);
        }
        Ok(ClientTerms::new(billing_start, overrides))
    }

    /// Otherwise an account's period would depend on which of its clients came first in it.
    fn share_billing_start(
        &mut self,
        account: &str,
        start: &Start,
        written: &Text,
    ) -> Result<(), CompileError> {
        let id = ClientId::of_account(account);
        let Some(shared) = self.terms.get(id) else {
            let terms = ClientTerms::new(Some(start.clone()), Vec::new());
            self.terms.insert(id, terms);
            return Ok(());
        };
        if let Some(other) = &shared.billing_start
            && other != start
        {
            let cause = format!("an account has one `billing_start`, and this one's is {other}");
            return Err(CompileError::at(written, cause));
        }
        Ok(())
    }

    fn compile_override(&mut self, written: &WrittenOverride) -> Result<Override, CompileError> {
        let rule_name = written.rule.get_ref();
        let Some(&rule) = self.rules_by_name.get(rule_name.as_str()) else {
            let cause = format!("there is no rule named {:?}", excerpt(rule_name));
            return Err(CompileError::at(&written.rule, cause));
        };
        let limits = self
            .terms_compiler
            .rule_limits(rule_name, &written.limits)?;
        self.override_limit_count += limits.list.len();
        if self.override_limit_count > MAX_OVERRIDE_LIMITS {
            let cause = format!("a file's overrides have at most {MAX_OVERRIDE_LIMITS} limits");
            return Err(CompileError::at(&written.limits, cause));
        }
        if !limits.suits(rule) {
            return Err(CompileError::at(&written.limits, UNSUITED_TO_SYNC));
        }
        if self.requests_only_error.is_none()
            && let Some(cause) = limits.requests_only_cause()
        {
            self.requests_only_error = Some(CompileError::at(&written.limits, cause));
        }
        Ok(Override {
            limits,
            until: parse_optional(&written.until, parse_instant)?,
        })
    }
}
