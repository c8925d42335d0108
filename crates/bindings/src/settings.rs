//! How a limiter is set up.

use std::path::{self, Path, PathBuf};
use std::time::Duration;

use tollgate_client::{FailurePolicy, Limiter};
use tollgate_rules::OnFailure;

use crate::Error;

/// The options of [`tollgate_client::Builder`]. What is `None` has its default.
#[derive(Clone, Default)]
pub struct Settings {
    /// The nodes. With `None`, counters live in the process.
    pub urls: Option<Vec<String>>,
    /// How long a node may take to answer.
    pub timeout: Option<Duration>,
    /// What answers when it does not.
    pub policy: Option<FailurePolicy>,
    /// Whether calls give [`Error::Unavailable`] in an outage. A gate still answers by the policy.
    pub without_fallback: bool,
    /// For counters in the process, in bytes.
    pub max_memory: Option<usize>,
    /// Certificates to trust.
    pub ca_file: Option<PathBuf>,
    /// The nodes' password.
    pub password_file: Option<PathBuf>,
}

/// The policy that is named `open`, `closed` or `local`. Only `local` uses `instances`.
pub fn parse_policy(name: &str, instances: u32) -> Result<FailurePolicy, Error> {
    if instances == 0 {
        return Err(Error::invalid("instances must be at least 1"));
    }
    let policy = OnFailure::parse(name)
        .map_err(|error| Error::Invalid(format!("failure policy {name:?}: {error}")))?;
    Ok(match policy {
        OnFailure::Open => FailurePolicy::Open,
        OnFailure::Closed => FailurePolicy::Closed,
        OnFailure::Local => FailurePolicy::Local { instances },
    })
}

impl Settings {
    pub(crate) fn with_absolute_paths(mut self) -> Result<Settings, Error> {
        for path in [&mut self.ca_file, &mut self.password_file]
            .into_iter()
            .flatten()
        {
            *path = absolute(path)?;
        }
        Ok(self)
    }

    /// It must be called within the runtime.
    pub(crate) fn build(&self) -> Result<Limiter, Error> {
        let uses_tls = |url: &String| url.trim().to_ascii_lowercase().starts_with("rediss:");
        if self.ca_file.is_some() && !self.urls.iter().flatten().any(uses_tls) {
            return Err(Error::invalid(
                "a CA file needs a rediss:// URL, and there is none",
            ));
        }
        let mut builder = Limiter::builder();
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout);
        }
        if let Some(policy) = self.policy {
            builder = builder.on_failure(policy);
        }
        if let Some(bytes) = self.max_memory {
            builder = builder.max_memory(bytes);
        }
        if let Some(path) = &self.ca_file {
            builder = builder.ca_file(path);
        }
        if let Some(path) = &self.password_file {
            builder = builder.password_file(path);
        }
        let limiter = match &self.urls {
            Some(urls) => builder.connect(urls)?,
            None => builder.in_process(),
        };
        if self.without_fallback {
            return Ok(limiter.without_fallback());
        }
        Ok(limiter)
    }
}

/// Files are read again later, when the program may be in another folder.
pub(crate) fn absolute(path: &Path) -> Result<PathBuf, Error> {
    path::absolute(path).map_err(|error| Error::Invalid(format!("{path:?}: {error}")))
}
