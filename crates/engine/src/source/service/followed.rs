//! Follows the rules service and reports to it, for the layer and the packages' middleware.

use std::path::Path;

use tollgate_net::Live;
use tollgate_rules::{RuleSet, Visibility};

use super::client::{ServiceClient, ServiceError};
use super::reporter::{GatewayName, Reporter};
use crate::TrafficCounter;

/// The service's rules, and the task that reports on them.
pub struct FollowedRules {
    /// They stay current until they are dropped.
    pub live: Live<RuleSet>,
    /// It reports until it is dropped.
    pub reporter: Reporter,
}

impl FollowedRules {
    /// Calls [`ServiceClient::follow`] for a front end that sees responses, and then
    /// [`Reporter::start`].
    pub async fn start(
        service: ServiceClient,
        copy: Option<&Path>,
        name: GatewayName,
        counter: Option<TrafficCounter>,
    ) -> Result<FollowedRules, ServiceError> {
        let visibility = Visibility::RequestsAndResponses;
        let live = service.clone().follow(copy, visibility).await?;
        let reporter = Reporter::start(service, live.clone(), name, counter);
        Ok(FollowedRules { live, reporter })
    }
}
