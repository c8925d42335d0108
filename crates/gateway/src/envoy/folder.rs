//! Finds and reads the configuration's files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::matching::Config;
use crate::reload::{Stamp, stamp};

const MAX_FILES: usize = 10_000;
const MAX_DEPTH: usize = 8;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Adds the YAML files at or under a path. Hidden names are passed over: a Kubernetes ConfigMap has
/// each file twice more, in folders whose names begin with two dots.
fn find(path: &Path, depth: usize, found: &mut Vec<PathBuf>) -> io::Result<()> {
    if depth > MAX_DEPTH || found.len() > MAX_FILES {
        return Err(io::Error::other(format!(
            "it has over {MAX_FILES} files, or folders over {MAX_DEPTH} deep"
        )));
    }
    if depth == 0 && path.is_file() {
        found.push(path.into());
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let (name, path) = entry.map(|entry| {
            (
                entry.file_name().to_string_lossy().to_lowercase(),
                entry.path(),
            )
        })?;
        if name.starts_with('.') {
            continue;
        } else if path.is_dir() {
            find(&path, depth + 1, found)?;
        } else if name.ends_with(".yaml") || name.ends_with(".yml") {
            found.push(path);
        }
    }
    Ok(())
}

fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    find(folder, 0, &mut found)?;
    found.sort_unstable();
    Ok(found)
}

pub(super) fn stamps(folder: &Path) -> Vec<(Option<Stamp>, PathBuf)> {
    files(folder)
        .into_iter()
        .flatten()
        .map(|file| (stamp(&file), file))
        .collect()
}

pub(super) fn load(folder: &Path, merge_domains: bool) -> Result<Config, String> {
    let files =
        files(folder).map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
    if files.is_empty() {
        return Err(format!("{} has no .yaml or .yml file", folder.display()));
    }
    let mut config = Config::default();
    for path in files {
        let text =
            File::open(&path).and_then(|file| io::read_to_string(file.take(MAX_FILE_BYTES + 1)));
        let text = text.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let added = match text.len() as u64 {
            0..=MAX_FILE_BYTES => config.add(&text, merge_domains),
            _ => Err(format!("it is larger than {MAX_FILE_BYTES} bytes")),
        };
        let warnings = added.map_err(|cause| {
            format!(
                "{}: {}",
                path.display(),
                cause.replace(char::is_control, " ")
            )
        })?;
        warnings
            .iter()
            .for_each(|warning| tracing::warn!("{}: {warning}", path.display()));
    }
    Ok(config)
}
