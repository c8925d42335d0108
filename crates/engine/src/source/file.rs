//! Reads a rules file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tollgate_rules::{MAX_FILE_BYTES, RuleSet, RulesError, Visibility};

use super::{Live, Watched, watch};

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

/// Reads and compiles a rules file.
pub fn load_rules(path: &Path, visibility: Visibility) -> Result<RuleSet, LoadError> {
    let unreadable = |error| LoadError::Unreadable(path.into(), error);
    let faulty = |error| LoadError::Faulty(path.into(), error);
    let file = File::open(path).map_err(unreadable)?;
    let text = io::read_to_string(file.take(MAX_READ_BYTES)).map_err(unreadable)?;
    let rules = RuleSet::parse(&text).map_err(faulty)?;
    rules.check_usable(visibility).map_err(faulty)?;
    Ok(rules)
}

/// Reads a rules file, and [watches](watch) it.
pub fn watch_rules(path: &Path, visibility: Visibility) -> Result<Live<RuleSet>, LoadError> {
    let file = RulesFile {
        path: path.into(),
        visibility,
    };
    watch(file, |error| LoadError::Unreadable(path.into(), error))
}

struct RulesFile {
    path: PathBuf,
    visibility: Visibility,
}

impl Watched for RulesFile {
    type Rules = RuleSet;
    type Error = LoadError;

    fn files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn load(&self) -> Result<RuleSet, LoadError> {
        load_rules(&self.path, self.visibility)
    }

    fn count(rules: &RuleSet) -> usize {
        rules.rules().len()
    }
}
