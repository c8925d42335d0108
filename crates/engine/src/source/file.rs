//! Reads a rules file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tollgate_net::Live;
use tollgate_net::reload::{SingleFile, Watched, watch};
use tollgate_rules::{MAX_FILE_BYTES, RuleSet, RulesError, Visibility};

use super::keys::load_keys;
use crate::telemetry;

/// Enough for the parser to see that a file is too large, after it has dropped a byte order mark.
const MAX_READ_BYTES: u64 = MAX_FILE_BYTES as u64 + 4;

/// Why a rules file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// It cannot be read, or is not UTF-8.
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// It has a fault.
    #[error("{0}: {1}")]
    Faulty(PathBuf, RulesError),
}

/// Reads and compiles a rules file. It loads no keys, so no token has claims under the result.
pub fn load_rules(path: &Path, visibility: Visibility) -> Result<RuleSet, LoadError> {
    let unreadable = |error| LoadError::Unreadable(path.into(), error);
    let file = File::open(path).map_err(unreadable)?;
    let text = io::read_to_string(file.take(MAX_READ_BYTES)).map_err(unreadable)?;
    compile(path, &text, visibility)
}

fn compile(path: &Path, text: &str, visibility: Visibility) -> Result<RuleSet, LoadError> {
    let faulty = |error| LoadError::Faulty(path.into(), error);
    let rules = RuleSet::parse(text).map_err(faulty)?;
    rules.check_usable(visibility).map_err(faulty)?;
    Ok(rules)
}

/// Reads a rules file that is to decide requests, and loads the keys that its `[jwt]` names.
pub fn load_rules_and_keys(path: &Path, visibility: Visibility) -> Result<RuleSet, LoadError> {
    let mut rules = load_rules(path, visibility)?;
    let folder = path.parent().unwrap_or(path);
    load_keys(&mut rules, folder).map_err(|error| LoadError::Faulty(path.into(), error))?;
    Ok(rules)
}

/// Reads a rules file, and [watches](watch) it.
pub fn watch_rules(path: &Path, visibility: Visibility) -> Result<Live<RuleSet>, LoadError> {
    let file = RulesFile {
        path: path.into(),
        visibility,
    };
    let rules = watch(file)?;
    telemetry::rule_set_loaded(&rules.current());
    Ok(rules)
}

struct RulesFile {
    path: PathBuf,
    visibility: Visibility,
}

impl Watched for RulesFile {
    type Value = RuleSet;
    type Error = LoadError;

    fn path(&self) -> &Path {
        &self.path
    }

    fn load(&self) -> Result<RuleSet, LoadError> {
        load_rules_and_keys(&self.path, self.visibility)
    }

    fn as_single_file(&self) -> Option<&dyn SingleFile<RuleSet, LoadError>> {
        Some(self)
    }

    fn report_reloaded(&self, rules: &RuleSet) {
        telemetry::rule_set_reloaded(rules);
    }

    fn report_refused(&self, error: &LoadError) {
        telemetry::rules_refused(error);
    }
}

impl SingleFile<RuleSet, LoadError> for RulesFile {
    fn max_bytes(&self) -> u64 {
        MAX_READ_BYTES
    }

    fn parse(&self, contents: Vec<u8>) -> Result<RuleSet, LoadError> {
        let text = String::from_utf8(contents).map_err(|error| {
            let error = io::Error::new(io::ErrorKind::InvalidData, error.utf8_error());
            LoadError::Unreadable(self.path.clone(), error)
        })?;
        compile(&self.path, &text, self.visibility)
    }
}
