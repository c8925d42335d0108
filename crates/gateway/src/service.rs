//! Calls to the rules service.

mod copy;
mod follow;
mod replica;

use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, IF_MATCH};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use serde_json::Value;
use tokio::time::timeout;
use tollgate_rules::{ChangeId, Update};

use crate::server::outgoing::{Client, client_for, plain_url, root_cause};

/// How long a service may say nothing. Its stream has a heartbeat every 5 s.
const SILENCE: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 1 << 30;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// It may answer later.
    #[error("cannot reach the rules service at {0}: {1}")]
    Unreachable(String, String),
    /// Something has to be mended.
    #[error("the rules service refuses: {0}")]
    Refused(String),
    /// Its rules, or the way to it, cannot be used here.
    #[error("{0}")]
    Unusable(String),
}

/// A rules service.
pub struct RulesService {
    /// With no slash at the end.
    url: String,
    credentials: HeaderValue,
    client: Client<Full<Bytes>>,
}

impl RulesService {
    /// The service at a URL, which may have a path if a proxy gives it one.
    pub fn new(url: &str, token: &str) -> Result<RulesService, ServiceError> {
        let unusable = |why: &str| ServiceError::Unusable(why.into());
        let url = plain_url(url)
            .ok_or_else(|| unusable("the rules service's URL must be like http://host:port"))?;
        let mut credentials = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| unusable("the token has a control character"))?;
        credentials.set_sensitive(true);
        let client = client_for(&url).map_err(ServiceError::Unusable)?;
        let url = url
            .to_string()
            .trim_end_matches('/')
            .trim_end_matches("/v1/rules")
            .into();
        Ok(RulesService {
            url,
            credentials,
            client,
        })
    }

    /// Puts a rules file in force, if the rules that are have `version`, and gives its version.
    pub async fn apply(&self, file: Vec<u8>, version: Option<u64>) -> Result<u64, ServiceError> {
        let request = Request::put(format!("{}/v1/rules", self.url));
        let request = version.into_iter().fold(request, |request, version| {
            request.header(IF_MATCH, format!("\"{version}\""))
        });
        let reply = self
            .read(self.send(request, file.into(), SILENCE * 4).await?)
            .await?;
        serde_json::from_slice::<Value>(&reply)
            .ok()
            .and_then(|reply| reply["version"].as_u64())
            .ok_or_else(|| self.foreign())
    }

    /// What has changed, unless the service has no rules yet.
    async fn update(
        &self,
        since: Option<ChangeId>,
        rules: Option<ChangeId>,
        patience: Duration,
    ) -> Result<Option<Update>, ServiceError> {
        let held = [("since", since), ("rules", rules)]
            .into_iter()
            .filter_map(|(name, mark)| Some(format!("{name}={}", mark?)));
        let request = Request::get(format!(
            "{}/v1/feed?{}",
            self.url,
            held.collect::<Vec<_>>().join("&")
        ));
        let response = self.send(request, Bytes::new(), patience).await?;
        if response.status() == StatusCode::NO_CONTENT {
            return Ok(None);
        }
        Update::decode(&self.read(response).await?)
            .map(Some)
            .ok_or_else(|| self.foreign())
    }

    /// Calls `hear` at each change, until the stream ends.
    async fn listen(&self, mut hear: impl FnMut()) -> Result<(), ServiceError> {
        let request = Request::get(format!("{}/v1/feed/stream", self.url));
        let mut body = self.send(request, Bytes::new(), SILENCE).await?.into_body();
        while let Some(bytes) = self.next(&mut body).await? {
            // A heartbeat has no digit, and an event has, however a proxy splits it.
            if bytes.iter().any(u8::is_ascii_digit) {
                hear();
            }
        }
        Ok(())
    }

    async fn send(
        &self,
        request: http::request::Builder,
        body: Bytes,
        patience: Duration,
    ) -> Result<Response<Incoming>, ServiceError> {
        let request = request
            .header(AUTHORIZATION, &self.credentials)
            .body(body.into())
            .map_err(|error| self.unreachable(&error))?;
        let response = self.within(patience, self.client.request(request)).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let problem: Value =
            serde_json::from_slice(&self.read(response).await?).unwrap_or_default();
        let detail = problem["detail"]
            .as_str()
            .map(|detail| detail.replace(char::is_control, " "));
        Err(match detail {
            Some(detail) if status.is_client_error() => ServiceError::Refused(detail),
            detail => ServiceError::Unreachable(
                self.url.clone(),
                detail.unwrap_or_else(|| format!("it answers {status}")),
            ),
        })
    }

    async fn read(&self, mut response: Response<Incoming>) -> Result<Vec<u8>, ServiceError> {
        let mut reply = Vec::new();
        while let Some(bytes) = self.next(response.body_mut()).await? {
            reply.extend_from_slice(&bytes);
            if reply.len() > MAX_REPLY_BYTES {
                return Err(self.foreign());
            }
        }
        Ok(reply)
    }

    async fn next(&self, body: &mut Incoming) -> Result<Option<Bytes>, ServiceError> {
        let frame = self
            .within(SILENCE, async { body.frame().await.transpose() })
            .await?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    async fn within<T>(
        &self,
        time: Duration,
        call: impl Future<Output = Result<T, impl std::error::Error + 'static>>,
    ) -> Result<T, ServiceError> {
        let silent =
            |_| ServiceError::Unreachable(self.url.clone(), format!("no answer in {time:?}"));
        timeout(time, call)
            .await
            .map_err(silent)?
            .map_err(|error| self.unreachable(&error))
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> ServiceError {
        ServiceError::Unreachable(self.url.clone(), root_cause(error).to_string())
    }

    fn foreign(&self) -> ServiceError {
        ServiceError::Unreachable(self.url.clone(), "its answer is not Tollgate's".into())
    }
}
