//! Answers one call: plan, admit, respond.

use std::path::Path;

use tokio::time::Instant;
use tollgate_client::Limiter;
use tollgate_engine::source::{Live, rules_loaded};
use tollgate_engine::{DecisionLog, Engine, Options, Order};
use tollgate_net::reload::watch;
use tollgate_rules::{OnFailure, Plan};
use tonic::Status;

use crate::config::Config;
use crate::folder::{ConfigError, ConfigFolder};
use crate::proto::{RateLimitRequest, RateLimitResponse};
use crate::{plan, response};

/// How the service decides.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// What a descriptor gets when the store cannot answer.
    pub on_failure: OnFailure,
    /// What the `local` policy divides limits by.
    pub instances: u32,
    /// Whether every hit is counted, allowed or not.
    pub count_denied: bool,
    /// Whether files with the same domain are put together, and not refused.
    pub merge_domains: bool,
}

/// The rate limit service.
pub struct Envoy {
    config: Live<Config>,
    settings: Settings,
    pub(crate) engine: Engine,
}

impl Envoy {
    /// Reads the YAML files in a folder, and reads them again when they change.
    pub fn new(folder: &Path, limiter: &Limiter, settings: Settings) -> Result<Envoy, ConfigError> {
        let engine = Engine::without_backend(limiter);
        let files = ConfigFolder {
            path: folder.into(),
            on_failure: settings.on_failure,
            merge_domains: settings.merge_domains,
        };
        let config = watch(files)?;
        rules_loaded(config.current().rule_count);
        Ok(Envoy {
            config,
            settings,
            engine,
        })
    }

    /// Logs its decisions, if `log` is given.
    #[must_use]
    pub fn with_decision_log(mut self, log: Option<DecisionLog>) -> Envoy {
        self.engine = self.engine.with_decision_log(log);
        self
    }

    pub(crate) async fn should_rate_limit(
        &self,
        request: &RateLimitRequest,
        deadline: Option<Instant>,
    ) -> Result<RateLimitResponse, Status> {
        let planned = plan::plan(&self.config.current(), request, self.settings)?;
        let plan = Plan {
            steps: planned.steps,
            instances: self.settings.instances,
            ietf_headers: false,
        };
        let options = Options {
            order: Order::Together,
            count_denied: self.settings.count_denied || planned.reports_usage,
            keep_if_cancelled: true,
            expects_report: false,
            deadline,
        };
        let verdict = self.engine.admit(plan, options).await;
        let response = response::response_for(request, planned.matches, &verdict);
        verdict.commit();
        Ok(response)
    }
}
