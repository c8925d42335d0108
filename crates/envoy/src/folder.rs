//! Finds and reads the configuration's files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tollgate_engine::source::{rules_refused, rules_reloaded};
use tollgate_net::reload::Watched;
use tollgate_rules::OnFailure;

use crate::config::Config;
use crate::yaml::ConfigBuilder;

const MAX_FILES: usize = 10_000;
const MAX_DEPTH: usize = 8;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Why a configuration cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// A file or the folder cannot be read.
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// The folder has nothing to read.
    #[error("{0} has no .yaml or .yml file")]
    NoFiles(PathBuf),
    /// A file has a fault.
    #[error("{0}: {1}")]
    Faulty(PathBuf, String),
}

pub(crate) struct ConfigFolder {
    /// It may also be one file.
    pub(crate) path: PathBuf,
    pub(crate) on_failure: OnFailure,
    pub(crate) merge_domains: bool,
}

impl Watched for ConfigFolder {
    type Value = Config;
    type Error = ConfigError;

    fn path(&self) -> &Path {
        &self.path
    }

    fn files(&self) -> Vec<PathBuf> {
        yaml_files(&self.path).unwrap_or_default()
    }

    fn load(&self) -> Result<Config, ConfigError> {
        let files = yaml_files(&self.path)
            .map_err(|error| ConfigError::Unreadable(self.path.clone(), error))?;
        if files.is_empty() {
            return Err(ConfigError::NoFiles(self.path.clone()));
        }
        let mut builder = ConfigBuilder::new(self.on_failure, self.merge_domains);
        for path in files {
            if let Err(cause) = builder.add_file(&read(&path)?) {
                let cause = cause.replace(char::is_control, " ");
                return Err(ConfigError::Faulty(path, cause));
            }
            for warning in builder.warnings.drain(..) {
                tracing::warn!("{}: {warning}", path.display());
            }
        }
        Ok(builder.config)
    }

    fn report_reloaded(&self, config: &Config) {
        rules_reloaded(config.rule_count);
    }

    fn report_refused(&self, error: &ConfigError) {
        rules_refused(error);
    }
}

fn read(path: &Path) -> Result<String, ConfigError> {
    let unreadable = |error| ConfigError::Unreadable(path.into(), error);
    let file = File::open(path).map_err(unreadable)?;
    let text = io::read_to_string(file.take(MAX_FILE_BYTES + 1)).map_err(unreadable)?;
    if text.len() as u64 > MAX_FILE_BYTES {
        let cause = format!("it is larger than {MAX_FILE_BYTES} bytes");
        return Err(ConfigError::Faulty(path.into(), cause));
    }
    Ok(text)
}

fn yaml_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    add_yaml_files(path, 0, &mut files)?;
    files.sort_unstable();
    Ok(files)
}

fn add_yaml_files(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if depth > MAX_DEPTH || files.len() > MAX_FILES {
        return Err(io::Error::other(format!(
            "it has over {MAX_FILES} files, or folders over {MAX_DEPTH} deep"
        )));
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        // A Kubernetes ConfigMap has each file twice more, in folders whose names start with dots.
        if name.starts_with('.') {
            continue;
        }
        let path = entry.path();
        if path.is_dir() {
            add_yaml_files(&path, depth + 1, files)?;
        } else if name.ends_with(".yaml") || name.ends_with(".yml") {
            files.push(path);
        }
    }
    Ok(())
}
