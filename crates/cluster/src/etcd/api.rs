//! Calls to etcd's JSON gateway, which needs no gRPC and no `protoc`.

use std::error::Error as _;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use tokio::time::timeout;

/// Short enough to try another endpoint within one lease.
const TIMEOUT: Duration = Duration::from_millis(900);
/// etcd hashes the password slowly, on purpose.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_LINE_BYTES: usize = 16 << 20;

/// How to reach etcd.
pub struct Settings {
    /// Its members' client URLs.
    pub urls: Vec<String>,
    /// For `https` URLs.
    pub tls: rustls::ClientConfig,
    /// A user and a password.
    pub login: Option<(String, String)>,
}

/// Why a call to etcd failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// It may answer later.
    #[error("cannot reach etcd: {0}")]
    Unreachable(String),
    /// Something has to be mended.
    #[error("cannot use etcd: {0}")]
    Refused(String),
}

pub(super) struct Api {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    origins: Vec<String>,
    /// Moves on to the next origin after a failure.
    current: AtomicUsize,
    login: Option<(String, String)>,
    token: Mutex<Option<String>>,
}

/// A response that is one JSON value to a line.
pub(super) struct Lines {
    body: Incoming,
    buffer: Vec<u8>,
}

impl Lines {
    pub(super) async fn next(&mut self) -> Result<Value, Error> {
        let mut ended = false;
        loop {
            let end = self
                .buffer
                .iter()
                .position(|byte| *byte == b'\n')
                .map(|at| at + 1);
            if let Some(end) =
                end.or((ended || self.buffer.len() > MAX_LINE_BYTES).then_some(self.buffer.len()))
            {
                let line: Vec<_> = self.buffer.drain(..end).collect();
                return serde_json::from_slice(&line)
                    .map_err(|_| Error::Unreachable("it sent no JSON".into()));
            }
            match self
                .body
                .frame()
                .await
                .transpose()
                .map_err(|error| Error::Unreachable(error.to_string()))?
            {
                Some(frame) => self.buffer.extend(frame.into_data().unwrap_or_default()),
                None => ended = true,
            }
        }
    }
}

impl Api {
    pub(super) fn new(Settings { urls, tls, login }: Settings) -> Result<Api, Error> {
        let origin = |url: &String| {
            let uri: Uri = if url.contains("://") {
                url.trim().parse()
            } else {
                format!("http://{}", url.trim()).parse()
            }
            .ok()?;
            let (scheme, authority) = (uri.scheme_str()?, uri.authority()?);
            (matches!(scheme, "http" | "https") && !authority.as_str().contains('@'))
                .then(|| format!("{scheme}://{authority}"))
        };
        let origins = urls
            .iter()
            .map(origin)
            .collect::<Option<Vec<_>>>()
            .filter(|origins| !origins.is_empty());
        let faulty = || {
            Error::Refused(
                "a URL must be like http://host:2379, with any password in --etcd-password".into(),
            )
        };
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        // An idle watch would not otherwise notice that its connection is gone.
        connector.set_keepalive(Some(Duration::from_secs(5)));
        connector.set_keepalive_interval(Some(Duration::from_secs(1)));
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(connector);
        let client = Client::builder(TokioExecutor::new()).build(connector);
        Ok(Api {
            client,
            origins: origins.ok_or_else(faulty)?,
            current: AtomicUsize::new(0),
            login,
            token: Mutex::new(None),
        })
    }

    pub(super) async fn call(&self, method: &str, body: Value) -> Result<Value, Error> {
        self.attempt(method, &body, async |mut lines: Lines| lines.next().await)
            .await
    }

    pub(super) async fn stream(&self, method: &str, body: Value) -> Result<Lines, Error> {
        self.attempt(method, &body, async |lines| Ok(lines)).await
    }

    async fn attempt<T>(
        &self,
        method: &str,
        body: &Value,
        read: impl AsyncFn(Lines) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let index = self.current.load(Relaxed);
        let origin = &self.origins[index % self.origins.len()];
        let silent = |_| Error::Unreachable(format!("{origin} does not answer"));
        let attempt = async || {
            let token = timeout(LOGIN_TIMEOUT, self.token(origin))
                .await
                .map_err(silent)??;
            timeout(TIMEOUT, async {
                read(self.post(origin, method, body, token).await?).await
            })
            .await
            .map_err(silent)?
        };
        let mut outcome = attempt().await;
        // A token lapses, and is lost when etcd restarts. Neither is an outage.
        if matches!(outcome, Err(Error::Refused(_)))
            && self.token.lock().expect("never poisoned").take().is_some()
        {
            outcome = attempt().await;
        }
        outcome.inspect_err(|_| self.current.store(index + 1, Relaxed))
    }

    async fn token(&self, origin: &str) -> Result<Option<String>, Error> {
        let known = self.token.lock().expect("never poisoned").clone();
        let (Some((name, password)), None) = (&self.login, &known) else {
            return Ok(known);
        };
        let login = json!({ "name": name, "password": password });
        let token = self
            .post(origin, "auth/authenticate", &login, None)
            .await?
            .next()
            .await?["token"]
            .as_str()
            .map(str::to_owned);
        self.token
            .lock()
            .expect("never poisoned")
            .clone_from(&token);
        Ok(token)
    }

    async fn post(
        &self,
        origin: &str,
        method: &str,
        body: &Value,
        token: Option<String>,
    ) -> Result<Lines, Error> {
        let request = Request::post(format!("{origin}/v3/{method}"))
            .header("grpc-metadata-hasleader", "true");
        let request = token.into_iter().fold(request, |request, token| {
            request.header("authorization", token)
        });
        let request = request
            .body(Full::from(body.to_string()))
            .map_err(|error| Error::Refused(error.to_string()))?;
        let response = self.client.request(request).await.map_err(|error| {
            let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
            Error::Unreachable(format!("{origin}: {}", cause.unwrap_or(&error)))
        })?;
        let status = response.status();
        let mut lines = Lines {
            body: response.into_body(),
            buffer: Vec::new(),
        };
        if status.is_success() {
            return Ok(lines);
        }
        let said = lines
            .next()
            .await
            .ok()
            .and_then(|reply| Some(reply["message"].as_str()?.to_owned()));
        let cause = format!("{origin}: {}", said.unwrap_or_else(|| status.to_string()));
        Err(if status.is_client_error() {
            Error::Refused(cause)
        } else {
            Error::Unreachable(cause)
        })
    }
}
