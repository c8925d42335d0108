//! Sends a rules file to the rules service, for `tollgate rules apply`.

use std::time::Duration;

use http::header::IF_MATCH;
use http::{Request, StatusCode, request};
use serde_json::Value;

use super::client::{ServiceClient, ServiceError};

/// The service checks a file before it answers, and the file may be large.
const APPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// What putting a rules file in force would do.
#[derive(Debug, serde::Deserialize)]
#[non_exhaustive]
pub struct DryRun {
    /// The version in force.
    pub version: u64,
    /// A unified diff from that version. It is empty if the file is the same.
    pub diff: String,
    /// Every reason why the service would refuse the file.
    pub refusals: Vec<String>,
}

impl ServiceClient {
    /// Puts a rules file in force, and gives its version. With `if_version`, the rules in force must
    /// have that version.
    pub async fn apply(&self, file: Vec<u8>, if_version: Option<u64>) -> Result<u64, ServiceError> {
        let request = Request::put(format!("{}/v1/rules", self.url));
        let request = with_if_match(request, if_version);
        let response = self.call(request, file.into(), APPLY_TIMEOUT).await?;
        let reply = self.read_body(response).await?;
        let reply: Value = serde_json::from_slice(&reply).map_err(|_| self.not_tollgate())?;
        reply["version"].as_u64().ok_or_else(|| self.not_tollgate())
    }

    /// What [`apply`](ServiceClient::apply) would change, and why it would be refused.
    pub async fn dry_run(
        &self,
        file: Vec<u8>,
        if_version: Option<u64>,
    ) -> Result<DryRun, ServiceError> {
        let request = Request::post(format!("{}/v1/rules/dry-run", self.url));
        let request = with_if_match(request, if_version);
        let response = self.send(request, file.into(), APPLY_TIMEOUT).await?;
        if response.status() == StatusCode::NOT_FOUND {
            let cause = "this rules service is too old for a dry run, and has changed nothing";
            return Err(ServiceError::unusable(cause));
        }
        let response = self.require_success(response).await?;
        let reply = self.read_body(response).await?;
        serde_json::from_slice(&reply).map_err(|_| self.not_tollgate())
    }
}

fn with_if_match(request: request::Builder, version: Option<u64>) -> request::Builder {
    match version {
        Some(version) => request.header(IF_MATCH, format!("\"{version}\"")),
        None => request,
    }
}
