//! Rules that follow the rules service.

use std::fmt;
use std::path::PathBuf;

use tollgate_engine::source::{Secrets, ServiceClient};
use tollgate_rules::Visibility;

use crate::{Rules, ServiceError};

/// Where a rules service is. See [`Rules::follow`].
#[derive(Clone)]
#[must_use]
pub struct RulesService {
    url: String,
    token: Token,
    cache_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
}

#[derive(Clone)]
enum Token {
    Fixed(String),
    InFile(PathBuf),
}

impl RulesService {
    /// The service at an `http` or `https` URL, and the token with which gateways read from it.
    pub fn new(url: impl Into<String>, token: impl Into<String>) -> RulesService {
        RulesService {
            url: url.into(),
            token: Token::Fixed(token.into()),
            cache_file: None,
            ca_file: None,
        }
    }

    /// As [`RulesService::new`], with the token in a file. The file is read again when it changes.
    /// If it has several lines, they are tried in order.
    pub fn with_token_file(url: impl Into<String>, path: impl Into<PathBuf>) -> RulesService {
        RulesService {
            url: url.into(),
            token: Token::InFile(path.into()),
            cache_file: None,
            ca_file: None,
        }
    }

    /// Keeps a copy of the rules in a file, to start from while the service is down.
    pub fn cache_file(mut self, path: impl Into<PathBuf>) -> RulesService {
        self.cache_file = Some(path.into());
        self
    }

    /// Trusts the PEM certificates in a file for an `https` URL, in place of the system's. The file
    /// is read again when it changes.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> RulesService {
        self.ca_file = Some(path.into());
        self
    }
}

/// It leaves the token out.
impl fmt::Debug for RulesService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RulesService")
            .field("cache_file", &self.cache_file)
            .finish_non_exhaustive()
    }
}

impl Rules {
    /// The rules and clients of a rules service. A task on the current tokio runtime keeps them
    /// current for as long as they are in use.
    ///
    /// It fails if the service cannot be reached and there is no cached copy. After that, an outage
    /// or a faulty change is logged, and the old rules stay.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("rules.cache");
    /// use tollgate_gateway::{Rules, RulesService, ServiceError};
    ///
    /// let service = RulesService::new("http://127.0.0.1:0", "the rules token").cache_file(path);
    /// // Nothing listens there, and nothing is cached yet.
    /// assert!(matches!(Rules::follow(service).await, Err(ServiceError::Unreachable { .. })));
    /// # }
    /// ```
    pub async fn follow(service: RulesService) -> Result<Rules, ServiceError> {
        let tokens = match &service.token {
            Token::Fixed(token) => Secrets::fixed(token),
            Token::InFile(path) => Secrets::watch_tokens(path)
                .map_err(|error| ServiceError::Unusable(error.to_string()))?,
        };
        let client = ServiceClient::new(&service.url, tokens, service.ca_file.as_deref())?;
        let copy = service.cache_file.as_deref();
        let rules = client
            .follow(copy, Visibility::RequestsAndResponses)
            .await?;
        Ok(Rules(rules))
    }
}
