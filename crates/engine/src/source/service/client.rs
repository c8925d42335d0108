//! Calls to the rules service.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, Response, StatusCode, Uri, request};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use tokio::sync::watch;
use tollgate_net::http_client::{self, HttpClient, parse_url, root_cause};
use tollgate_net::{Live, Problem, Secrets};
use tollgate_rules::report::Report;
use tollgate_rules::{ChangeId, FeedFormat, Update};

/// How long the service may send nothing. Its stream has a heartbeat every 5 s.
pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// Traffic gathers meanwhile, so a longer wait would make a spike in the chart.
const REPORT_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_REPLY_BYTES: usize = 1 << 30;

/// Why the rules service cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServiceError {
    /// It may answer later.
    #[error("cannot reach the rules service at {url}: {cause}")]
    #[non_exhaustive]
    Unreachable {
        /// Where it was asked.
        url: String,
        /// What happened.
        cause: String,
    },
    /// It refuses the token, or what it was sent.
    #[error("the rules service refuses: {0}")]
    Refused(String),
    /// Its URL, the token, its rules or their copy on disk cannot be used here.
    #[error("{0}")]
    Unusable(String),
}

impl ServiceError {
    pub(super) fn unusable(cause: impl ToString) -> ServiceError {
        ServiceError::Unusable(cause.to_string())
    }
}

/// What a gateway already has, so that the service sends only the rest.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    /// The last change that it knows of.
    pub(super) last_change: Option<ChangeId>,
    /// The change that made the last rules that it was sent, usable or not.
    pub(super) last_rules: Option<ChangeId>,
    /// The format of the copy that all this is from, until the service has sent an update.
    pub(super) copy_format: Option<FeedFormat>,
}

/// What a gateway reports of its rules.
#[derive(Clone, Default, PartialEq)]
pub(super) struct RulesStatus {
    /// The change that made the rules in force.
    pub(super) in_force: Option<ChangeId>,
    /// Why it does not have all that the service has.
    pub(super) fault: Option<String>,
    pub(super) keeps_clients: bool,
}

/// A rules service. Clones share their connections.
#[derive(Clone)]
pub struct ServiceClient {
    /// With no slash at the end.
    pub(super) url: String,
    tokens: Live<Secrets>,
    client: Live<HttpClient<Full<Bytes>>>,
    /// The clone that follows the service sets it, for the clone that reports.
    pub(super) rules_status: watch::Sender<RulesStatus>,
}

impl ServiceClient {
    /// The service at a URL, which may have a path if a proxy gives it one. It is trusted if
    /// `ca_file`, or else the system, vouches for its certificate.
    pub fn new(
        url: &str,
        tokens: Live<Secrets>,
        ca_file: Option<&Path>,
    ) -> Result<ServiceClient, ServiceError> {
        let url = parse_url(url).ok_or_else(|| {
            ServiceError::unusable("the rules service's URL must be like http://host:port")
        })?;
        credentials(tokens.current().first())?;
        let client = client_for(&url, ca_file)?;
        let url = url.to_string();
        let url = url.trim_end_matches('/').trim_end_matches("/v1/rules");
        Ok(ServiceClient {
            url: url.to_owned(),
            tokens,
            client,
            rules_status: watch::Sender::default(),
        })
    }

    /// What has changed since `position`. It is `None` if the service has no rules yet.
    pub(super) async fn poll(
        &self,
        position: Position,
        timeout: Duration,
    ) -> Result<Option<Update>, ServiceError> {
        // A service that knows only format 1 ignores this, and an update says which format it has.
        let mut query = vec![format!("format={}", FeedFormat::LATEST.number())];
        if let Some(format) = position.copy_format {
            query.push(format!("copy_format={}", format.number()));
        }
        if let Some(change) = position.last_change {
            query.push(format!("since={change}"));
        }
        if let Some(change) = position.last_rules {
            query.push(format!("rules={change}"));
        }
        let request = Request::get(format!("{}/v1/feed?{}", self.url, query.join("&")));
        let response = self.call(request, Bytes::new(), timeout).await?;
        if response.status() == StatusCode::NO_CONTENT {
            return Ok(None);
        }
        let reply = self.read_body(response).await?;
        let update = Update::decode(&reply).ok_or_else(|| self.not_tollgate())?;
        Ok(Some(update))
    }

    /// Calls `on_change` at each change, until the stream ends.
    pub(super) async fn listen(&self, mut on_change: impl FnMut()) -> Result<(), ServiceError> {
        let request = Request::get(format!("{}/v1/feed/stream", self.url));
        let response = self.call(request, Bytes::new(), READ_TIMEOUT).await?;
        let mut body = response.into_body();
        while let Some(bytes) = self.next_chunk(&mut body).await? {
            // An event has a digit, however a proxy splits it, and a heartbeat has none.
            if bytes.iter().any(u8::is_ascii_digit) {
                on_change();
            }
        }
        Ok(())
    }

    /// Sends a report, and gives the answer's status with its detail, if it has one.
    pub(super) async fn report(
        &self,
        report: &Report,
    ) -> Result<(StatusCode, String), ServiceError> {
        let json = serde_json::to_vec(report).expect("it has only strings and numbers");
        let request = Request::post(format!("{}/v1/reports", self.url))
            .header(CONTENT_TYPE, "application/json");
        let response = self.send(request, json.into(), REPORT_TIMEOUT).await?;
        let status = response.status();
        let detail = Problem::read_detail(&self.read_body(response).await?);
        Ok((status, detail.unwrap_or_default()))
    }

    /// A response that is not a success is an error.
    pub(super) async fn call(
        &self,
        request: request::Builder,
        body: Bytes,
        timeout: Duration,
    ) -> Result<Response<Incoming>, ServiceError> {
        let response = self.send(request, body, timeout).await?;
        self.require_success(response).await
    }

    pub(super) async fn require_success(
        &self,
        response: Response<Incoming>,
    ) -> Result<Response<Incoming>, ServiceError> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.read_body(response).await?;
        Err(match Problem::read_detail(&body) {
            Some(detail) if status.is_client_error() => ServiceError::Refused(detail),
            Some(detail) => self.unreachable(detail),
            None => self.unreachable(format!("it answers {status}")),
        })
    }

    /// During a rotation, the service may not have the first token yet.
    pub(super) async fn send(
        &self,
        request: request::Builder,
        body: Bytes,
        timeout: Duration,
    ) -> Result<Response<Incoming>, ServiceError> {
        let request = request
            .body(body.into())
            .map_err(|error| self.unreachable(root_cause(&error)))?;
        let tokens = self.tokens.current();
        let mut response = self.send_with(tokens.first(), &request, timeout).await?;
        for token in tokens.iter().skip(1) {
            if response.status() != StatusCode::UNAUTHORIZED {
                break;
            }
            response = self.send_with(token, &request, timeout).await?;
        }
        Ok(response)
    }

    async fn send_with(
        &self,
        token: &str,
        request: &Request<Full<Bytes>>,
        timeout: Duration,
    ) -> Result<Response<Incoming>, ServiceError> {
        let mut request = request.clone();
        request
            .headers_mut()
            .insert(AUTHORIZATION, credentials(token)?);
        self.within(timeout, self.client.current().request(request))
            .await
    }

    pub(super) async fn read_body(
        &self,
        mut response: Response<Incoming>,
    ) -> Result<Vec<u8>, ServiceError> {
        let mut body = Vec::new();
        while let Some(bytes) = self.next_chunk(response.body_mut()).await? {
            body.extend_from_slice(&bytes);
            if body.len() > MAX_REPLY_BYTES {
                return Err(self.not_tollgate());
            }
        }
        Ok(body)
    }

    async fn next_chunk(&self, body: &mut Incoming) -> Result<Option<Bytes>, ServiceError> {
        let frame = async { body.frame().await.transpose() };
        let frame = self.within(READ_TIMEOUT, frame).await?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    async fn within<T, E: Error + 'static>(
        &self,
        timeout: Duration,
        call: impl Future<Output = Result<T, E>>,
    ) -> Result<T, ServiceError> {
        match tokio::time::timeout(timeout, call).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => Err(self.unreachable(root_cause(&error))),
            Err(_) => Err(self.unreachable(format!("no answer in {timeout:?}"))),
        }
    }

    fn unreachable(&self, cause: impl ToString) -> ServiceError {
        ServiceError::Unreachable {
            url: self.url.clone(),
            cause: cause.to_string(),
        }
    }

    pub(super) fn not_tollgate(&self) -> ServiceError {
        self.unreachable("its answer is not Tollgate's")
    }
}

fn client_for(
    url: &Uri,
    ca_file: Option<&Path>,
) -> Result<Live<HttpClient<Full<Bytes>>>, ServiceError> {
    let client = match ca_file {
        None => http_client::for_server(url).map(Live::new),
        Some(path) if url.scheme_str() == Some("https") => http_client::trusting(path),
        Some(_) => {
            let cause = "there is a CA file, so the rules service's URL must start with https://";
            return Err(ServiceError::unusable(cause));
        }
    };
    client.map_err(ServiceError::unusable)
}

fn credentials(token: &str) -> Result<HeaderValue, ServiceError> {
    let mut credentials = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| ServiceError::unusable("the token has a control character"))?;
    credentials.set_sensitive(true);
    Ok(credentials)
}
