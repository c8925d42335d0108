//! Where a gate's rules come from.

use std::path::PathBuf;
use std::{env, process};

use tollgate_client::FailurePolicy;
use tollgate_engine::TrafficCounter;
use tollgate_engine::source::{
    FollowedRules, GatewayName, Live, Reporter, Secrets, ServiceClient, ServiceError, watch_rules,
};
use tollgate_rules::{RuleSet, Visibility};

use super::LimitRule;
use crate::Error;
use crate::settings::absolute;

/// Where rules come from.
#[derive(Clone)]
pub enum RulesSource {
    /// A file, which is reloaded when it changes.
    File(PathBuf),
    /// The rules service.
    Service(ServiceSettings),
    /// One rule, written in code.
    Limit(LimitRule),
}

/// Where a rules service is.
#[derive(Clone, Default)]
pub struct ServiceSettings {
    /// An `http` or `https` URL.
    pub url: String,
    /// With neither this nor a file, it is `TOLLGATE_RULES_TOKEN`, or else `TOLLGATE_ADMIN_TOKEN`.
    pub token: Option<String>,
    /// The token, in a file that is read again when it changes.
    pub token_file: Option<PathBuf>,
    /// A copy of the rules, to start from while the service is down. Processes may share it.
    pub cache_file: Option<PathBuf>,
    /// Certificates to trust.
    pub ca_file: Option<PathBuf>,
    /// What the service calls the application, in place of its host. Each process adds its id.
    pub name: Option<String>,
    /// Whether reports leave out the counts of requests.
    pub no_traffic_reports: bool,
}

/// Rules that stay current for as long as they are kept.
#[derive(Clone)]
pub(super) struct LoadedRules {
    pub(super) live: Live<RuleSet>,
    _reporter: Option<Reporter>,
}

impl RulesSource {
    pub(super) fn with_absolute_paths(mut self) -> Result<RulesSource, Error> {
        match &mut self {
            RulesSource::File(path) => *path = absolute(path)?,
            RulesSource::Service(service) => {
                let paths = [
                    &mut service.token_file,
                    &mut service.cache_file,
                    &mut service.ca_file,
                ];
                for path in paths.into_iter().flatten() {
                    *path = absolute(path)?;
                }
            }
            RulesSource::Limit(_) => {}
        }
        Ok(self)
    }

    pub(super) fn traffic_counter(&self) -> Option<TrafficCounter> {
        match self {
            RulesSource::Service(service) => {
                (!service.no_traffic_reports).then(TrafficCounter::new)
            }
            RulesSource::File(_) | RulesSource::Limit(_) => None,
        }
    }

    /// Only the service makes it wait. A limit in code takes `policy` for its own.
    pub(super) async fn load(
        &self,
        policy: FailurePolicy,
        counter: Option<TrafficCounter>,
    ) -> Result<LoadedRules, ServiceError> {
        let live = match self {
            RulesSource::File(path) => {
                watch_rules(path, Visibility::RequestsAndResponses).map_err(unusable)?
            }
            RulesSource::Limit(rule) => rule.compile(policy).map_err(unusable)?,
            RulesSource::Service(service) => return service.follow(counter).await,
        };
        Ok(LoadedRules {
            live,
            _reporter: None,
        })
    }
}

impl ServiceSettings {
    /// Checks what needs no network.
    pub(super) fn check(&self) -> Result<(), ServiceError> {
        self.client()?;
        self.gateway_name()?;
        Ok(())
    }

    async fn follow(&self, counter: Option<TrafficCounter>) -> Result<LoadedRules, ServiceError> {
        let client = self.client()?;
        let copy = self.cache_file.as_deref();
        let followed = FollowedRules::start(client, copy, self.gateway_name()?, counter).await?;
        Ok(LoadedRules {
            live: followed.live,
            _reporter: Some(followed.reporter),
        })
    }

    fn client(&self) -> Result<ServiceClient, ServiceError> {
        ServiceClient::new(&self.url, self.tokens()?, self.ca_file.as_deref())
    }

    fn tokens(&self) -> Result<Live<Secrets>, ServiceError> {
        if let Some(path) = &self.token_file {
            return Secrets::watch_tokens(path).map_err(unusable);
        }
        let variable = |name| env::var(name).ok().filter(|token| !token.is_empty());
        let token = self
            .token
            .clone()
            .or_else(|| variable("TOLLGATE_RULES_TOKEN"))
            .or_else(|| variable("TOLLGATE_ADMIN_TOKEN"));
        match token {
            Some(token) => Ok(Secrets::fixed(&token)),
            None => Err(unusable(
                "the rules service needs a token: pass one, or set TOLLGATE_RULES_TOKEN",
            )),
        }
    }

    fn gateway_name(&self) -> Result<GatewayName, ServiceError> {
        match &self.name {
            Some(name) => GatewayName::new(&format!("{name}:{}", process::id())),
            None => Ok(GatewayName::on_this_host(process::id())),
        }
    }
}

fn unusable(cause: impl ToString) -> ServiceError {
    ServiceError::Unusable(cause.to_string())
}
