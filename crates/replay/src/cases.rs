//! Test cases for a rules file: series of requests, with the answers that they should get.

mod case;
mod compile;
mod run;
mod syntax;
mod tokens;
mod value;

use std::sync::Arc;

use tollgate_rules::RuleSet;

use self::case::Case;
use self::tokens::UnsignedTokens;

/// The size of the largest file of cases.
pub const MAX_CASES_BYTES: usize = 16 << 20;

/// An error in a file of cases.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
#[non_exhaustive]
pub struct CasesError {
    /// Its line, from 1.
    pub line: usize,
    /// Its column, in characters from 1.
    pub column: usize,
    /// What is wrong.
    pub cause: String,
}

/// How a case has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case's name.
    pub name: String,
    /// The line on which it starts.
    pub line: usize,
    /// The first request that got another answer than it should, with its line and what happened.
    pub failure: Option<String>,
}

/// A file of cases, with the rules that they test.
pub struct Cases {
    rules: RuleSet,
    cases: Vec<Case>,
}

impl Cases {
    /// Checks a file of cases.
    pub fn parse(text: &str, mut rules: RuleSet) -> Result<Cases, CasesError> {
        let cases = compile::compile(text, &rules)?;
        rules.verify_tokens_with(Arc::new(UnsignedTokens));
        Ok(Cases { rules, cases })
    }

    /// Runs each case, on empty counters.
    pub fn run(&self) -> impl Iterator<Item = CaseResult> {
        self.cases.iter().map(|case| CaseResult {
            name: case.name.clone(),
            line: case.line,
            failure: run::run_case(case, &self.rules).err(),
        })
    }
}
