//! The current keys of a source: a secret, a file that is watched, or a URL that is polled.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Weak};
use std::{env, process};

use parking_lot::Mutex;
use tollgate_net::Live;
use tollgate_net::reload::{Watched, watch};
use tollgate_rules::KeySource;

use super::key_set::{KeySet, MAX_SET_BYTES};
use super::{fetch, telemetry};

/// RFC 7518 asks for a secret as long as the hash.
const MIN_SAFE_SECRET_BYTES: usize = 32;

/// The keys that any rules in this process use. New rules are loaded while the old are still in
/// force, and so find their keys here, however they arrive.
static IN_USE: Mutex<Vec<Weak<Keys>>> = Mutex::new(Vec::new());

/// Whatever keeps them current ends when they are dropped.
pub(super) struct Keys {
    source: KeySource,
    /// A child of this process lacks the thread that keeps them current, and so loads its own.
    process_id: u32,
    set: Live<KeySet>,
    /// Only a URL has one.
    refresh_requests: Option<SyncSender<()>>,
}

impl Keys {
    /// The keys that are in use for a source, or else new ones.
    pub(super) fn shared(source: KeySource) -> Result<Arc<Keys>, String> {
        if let Some(keys) = find_in_use(&source) {
            return Ok(keys);
        }
        let keys = Arc::new(Keys::load(source)?);
        let mut in_use = IN_USE.lock();
        in_use.retain(|keys| keys.strong_count() > 0);
        in_use.push(Arc::downgrade(&keys));
        Ok(keys)
    }

    pub(super) fn current(&self) -> Arc<KeySet> {
        self.set.current()
    }

    /// Asks for an early fetch, and does not wait for it.
    pub(super) fn request_refresh(&self) {
        if let Some(requests) = &self.refresh_requests {
            // If the channel is full, one has been asked for already.
            let _ = requests.try_send(());
        }
    }

    fn load(source: KeySource) -> Result<Keys, String> {
        let mut refresh_requests = None;
        let set = match &source {
            KeySource::SecretEnv(name) => Live::new(read_secret(name)?),
            KeySource::File(path) => {
                let file = KeyFile(path.clone());
                let set = watch(file.clone())?;
                file.report_reloaded(&set.current());
                set
            }
            KeySource::Url(url) => {
                let set = Live::new(KeySet::default());
                refresh_requests = Some(fetch::start(url, set.publisher())?);
                set
            }
        };
        Ok(Keys {
            source,
            process_id: process::id(),
            set,
            refresh_requests,
        })
    }
}

fn find_in_use(source: &KeySource) -> Option<Arc<Keys>> {
    let in_use = IN_USE.lock();
    let mut alive = in_use.iter().filter_map(Weak::upgrade);
    alive.find(|keys| keys.source == *source && keys.process_id == process::id())
}

fn read_secret(name: &str) -> Result<KeySet, String> {
    let secret = env::var_os(name).unwrap_or_default();
    let Some(set) = KeySet::of_secret(secret.as_encoded_bytes()) else {
        return Err(format!(
            "`secret_env` names the environment variable {name}, which is not set or is empty"
        ));
    };
    if secret.len() < MIN_SAFE_SECRET_BYTES {
        tracing::warn!("{name} has under {MIN_SAFE_SECRET_BYTES} bytes, so it may be guessed");
    }
    Ok(set)
}

#[derive(Clone)]
struct KeyFile(PathBuf);

impl Watched for KeyFile {
    type Value = KeySet;
    type Error = String;

    fn path(&self) -> &Path {
        &self.0
    }

    fn load(&self) -> Result<KeySet, String> {
        let name = self.0.display();
        let mut json = Vec::new();
        File::open(&self.0)
            .and_then(|file| file.take(MAX_SET_BYTES as u64 + 1).read_to_end(&mut json))
            .map_err(|error| format!("cannot read the keys in {name}: {error}"))?;
        KeySet::parse(&json).map_err(|error| format!("cannot use the keys in {name}: {error}"))
    }

    fn report_reloaded(&self, set: &KeySet) {
        telemetry::keys_loaded(&self.0.display().to_string(), set);
    }
}
