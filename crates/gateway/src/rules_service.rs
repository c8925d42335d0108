//! Rules that follow the rules service.

use std::fmt;
use std::path::PathBuf;

use tollgate_engine::TrafficCounter;
use tollgate_engine::source::{FollowedRules, GatewayName, Secrets, ServiceClient};

use crate::{Rules, ServiceError};

/// Where a rules service is. See [`Rules::follow`].
#[derive(Clone)]
#[must_use]
pub struct RulesService {
    url: String,
    token: Token,
    cache_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    name: Option<String>,
    reports_traffic: bool,
}

#[derive(Clone)]
enum Token {
    Fixed(String),
    InFile(PathBuf),
}

impl RulesService {
    /// The service at an `http` or `https` URL, and the token with which gateways read from it.
    pub fn new(url: impl Into<String>, token: impl Into<String>) -> RulesService {
        RulesService::with_defaults(url.into(), Token::Fixed(token.into()))
    }

    /// As [`RulesService::new`], with the token in a file. The file is read again when it changes.
    /// If it has several lines, they are tried in order.
    pub fn with_token_file(url: impl Into<String>, path: impl Into<PathBuf>) -> RulesService {
        RulesService::with_defaults(url.into(), Token::InFile(path.into()))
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

    /// Names this program in the service's list of gateways. The default is its host and process id.
    pub fn name(mut self, name: impl Into<String>) -> RulesService {
        self.name = Some(name.into());
        self
    }

    /// Leaves the counts of requests, and with them clients' ids, out of the reports to the service.
    pub fn no_traffic_reports(mut self) -> RulesService {
        self.reports_traffic = false;
        self
    }

    fn with_defaults(url: String, token: Token) -> RulesService {
        RulesService {
            url,
            token,
            cache_file: None,
            ca_file: None,
            name: None,
            reports_traffic: true,
        }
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
    /// current for as long as they are in use, and another reports their traffic to the service.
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
        let name = match &service.name {
            Some(name) => GatewayName::new(name)?,
            None => GatewayName::on_this_host(std::process::id()),
        };
        let client = ServiceClient::new(&service.url, tokens, service.ca_file.as_deref())?;
        let copy = service.cache_file.as_deref();
        let counter = service.reports_traffic.then(TrafficCounter::new);
        let followed = FollowedRules::start(client, copy, name, counter).await?;
        Ok(Rules {
            live: followed.live,
            reporter: Some(followed.reporter),
        })
    }
}
