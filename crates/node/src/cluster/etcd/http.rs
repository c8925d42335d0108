//! Calls etcd's JSON gateway, which needs no gRPC and no `protoc`. It logs in, and fails over
//! between etcd's members.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Incoming;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tollgate_net::Live;
use tollgate_net::http_client::{self, HttpClient, Keepalive, parse_url, root_cause};
use tollgate_net::tls::ClientConfig;

use super::config::{EtcdConfig, EtcdLogin};
use super::error::EtcdError;
use super::messages::{Authenticate, Call, ErrorReply};

/// Short enough to try another of etcd's members within one lease.
const CALL_TIMEOUT: Duration = Duration::from_millis(900);
/// etcd hashes the password slowly, on purpose.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_LINE_BYTES: usize = 16 << 20;

/// A pool of connections, and the TLS settings that they were made with.
struct Pool {
    client: HttpClient<Full<Bytes>>,
    tls: Arc<ClientConfig>,
}

impl Pool {
    fn new(tls: Arc<ClientConfig>) -> Pool {
        // Without keepalive, an idle watch would not notice that its connection is gone.
        let client = http_client::new(ClientConfig::clone(&tls), Keepalive::On);
        Pool { client, tls }
    }
}

pub(super) struct EtcdHttp {
    tls: Live<ClientConfig>,
    pool: RefCell<Pool>,
    /// The `scheme://host:port` of each of etcd's members. There is at least one.
    origins: Vec<String>,
    /// The index of the origin in use. A failure moves it on.
    current_origin: Cell<usize>,
    login: Option<EtcdLogin>,
    token: RefCell<Option<String>>,
}

impl EtcdHttp {
    pub(super) fn new(config: EtcdConfig) -> Result<EtcdHttp, EtcdError> {
        let Some(origins) = parse_origins(&config.urls) else {
            // The URL is not echoed, since it may hold a password.
            let cause = "a URL must be like http://host:2379, with any password in --etcd-password";
            return Err(EtcdError::Refused(cause.into()));
        };
        Ok(EtcdHttp {
            pool: RefCell::new(Pool::new(config.tls.current())),
            tls: config.tls,
            origins,
            current_origin: Cell::new(0),
            login: config.login,
            token: RefCell::new(None),
        })
    }

    /// Makes a call, and reads its first reply.
    pub(super) async fn call<C: Call>(&self, call: &C) -> Result<C::Reply, EtcdError> {
        let read_first = async |mut replies: Replies<C::Reply>| replies.next().await;
        self.call_and_read(call, read_first).await
    }

    /// Makes a call that streams its replies. Only its start has a timeout.
    pub(super) async fn call_streaming<C: Call>(
        &self,
        call: &C,
    ) -> Result<Replies<C::Reply>, EtcdError> {
        self.call_and_read(call, async |replies| Ok(replies)).await
    }

    async fn call_and_read<C: Call, T>(
        &self,
        call: &C,
        read: impl AsyncFn(Replies<C::Reply>) -> Result<T, EtcdError>,
    ) -> Result<T, EtcdError> {
        let index = self.current_origin.get();
        let origin = &self.origins[index];
        let attempt = async || {
            let token = within(LOGIN_TIMEOUT, origin, self.token(origin)).await?;
            let exchange = async { read(self.post(origin, call, token).await?).await };
            within(CALL_TIMEOUT, origin, exchange).await
        };
        let mut result = attempt().await;
        // A token expires, and is lost when etcd restarts. Neither is an outage, so log in again.
        if let Err(EtcdError::Refused(_)) = result {
            let old_token = self.token.take();
            if old_token.is_some() {
                result = attempt().await;
            }
        }
        if result.is_err() {
            self.current_origin.set((index + 1) % self.origins.len());
        }
        result
    }

    /// The token to send, if there is a login. It logs in if it has none yet.
    async fn token(&self, origin: &str) -> Result<Option<String>, EtcdError> {
        let Some(login) = &self.login else {
            return Ok(None);
        };
        if let Some(token) = self.token.borrow().clone() {
            return Ok(Some(token));
        }
        let log_in = async |password: &str| {
            let name = &login.user;
            let call = Authenticate { name, password };
            self.post(origin, &call, None).await?.next().await
        };
        // etcd has one password for a user, so a rotation lists the old and the new one here.
        let passwords = login.passwords.current();
        let mut reply = log_in(passwords.first()).await;
        for password in passwords.iter().skip(1) {
            if !matches!(reply, Err(EtcdError::Refused(_))) {
                break;
            }
            reply = log_in(password).await;
        }
        let token = reply?.token;
        self.token.replace(token.clone());
        Ok(token)
    }

    /// The client for the current TLS files. Calls under way keep their connections.
    fn client(&self) -> HttpClient<Full<Bytes>> {
        let tls = self.tls.current();
        let mut pool = self.pool.borrow_mut();
        if !Arc::ptr_eq(&pool.tls, &tls) {
            *pool = Pool::new(tls);
        }
        pool.client.clone()
    }

    async fn post<C: Call>(
        &self,
        origin: &str,
        call: &C,
        token: Option<String>,
    ) -> Result<Replies<C::Reply>, EtcdError> {
        let body = serde_json::to_vec(call).expect("a request has only strings as keys");
        // With this header, a member of etcd that has no leader fails the call and does not hang.
        let mut request = Request::post(format!("{origin}/v3/{}", C::PATH))
            .header("grpc-metadata-hasleader", "true");
        if let Some(token) = token {
            request = request.header("authorization", token);
        }
        let request = request
            .body(Full::from(body))
            .map_err(|error| EtcdError::Refused(error.to_string()))?;
        let response = match self.client().request(request).await {
            Ok(response) => response,
            Err(error) => {
                let cause = format!("{origin}: {}", root_cause(&error));
                return Err(EtcdError::Unreachable(cause));
            }
        };

        let status = response.status();
        let mut replies = Replies {
            origin: origin.to_owned(),
            body: response.into_body(),
            buffer: Vec::new(),
            reply: PhantomData,
        };
        if status.is_success() {
            return Ok(replies);
        }
        let line = replies.next_line().await.unwrap_or_default();
        match serde_json::from_slice(&line) {
            Ok(reply) => Err(EtcdError::from_reply(origin, reply)),
            Err(_) => Err(EtcdError::from_http(origin, status, &line)),
        }
    }
}

async fn within<T>(
    limit: Duration,
    origin: &str,
    call: impl Future<Output = Result<T, EtcdError>>,
) -> Result<T, EtcdError> {
    match timeout(limit, call).await {
        Ok(result) => result,
        Err(_) => Err(EtcdError::Unreachable(format!("{origin} does not answer"))),
    }
}

fn parse_origins(urls: &[String]) -> Option<Vec<String>> {
    if urls.is_empty() {
        return None;
    }
    urls.iter().map(|url| parse_origin(url)).collect()
}

/// A path or a query is ignored.
fn parse_origin(text: &str) -> Option<String> {
    let (text, _query) = text.split_once('?').unwrap_or((text, ""));
    let url = if text.contains("://") {
        parse_url(text)?
    } else {
        parse_url(&format!("http://{}", text.trim()))?
    };
    Some(format!("{}://{}", url.scheme_str()?, url.authority()?))
}

/// A response body with one reply on each line.
pub(super) struct Replies<T> {
    origin: String,
    body: Incoming,
    buffer: Vec<u8>,
    reply: PhantomData<T>,
}

impl<T: DeserializeOwned> Replies<T> {
    pub(super) async fn next(&mut self) -> Result<T, EtcdError> {
        let line = self.next_line().await?;
        let origin = &self.origin;
        if line.is_empty() {
            let cause = format!("{origin} has ended its reply");
            return Err(EtcdError::Unreachable(cause));
        }
        if let Ok(reply) = serde_json::from_slice::<ErrorReply>(&line) {
            return Err(EtcdError::from_reply(origin, reply));
        }
        // serde's message is left out, since it may quote a token.
        serde_json::from_slice(&line)
            .map_err(|_| EtcdError::Unreachable(format!("{origin} does not answer as etcd does")))
    }

    /// The end of the body also ends a line, and so does the limit on its length.
    async fn next_line(&mut self) -> Result<Vec<u8>, EtcdError> {
        loop {
            if let Some(newline) = self.buffer.iter().position(|&byte| byte == b'\n') {
                return Ok(self.buffer.drain(..=newline).collect());
            }
            if self.buffer.len() > MAX_LINE_BYTES {
                break;
            }
            match self.body.frame().await {
                Some(Ok(frame)) => self.buffer.extend(frame.into_data().unwrap_or_default()),
                Some(Err(error)) => {
                    let cause = format!("{}: {}", self.origin, root_cause(&error));
                    return Err(EtcdError::Unreachable(cause));
                }
                None => break,
            }
        }
        Ok(std::mem::take(&mut self.buffer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_cut_down_to_its_origin() {
        for (url, origin) in [
            ("etcd:2379", "http://etcd:2379"),
            (" https://etcd:2379/v3?x=1 ", "https://etcd:2379"),
            ("HTTPS://etcd:2379", "https://etcd:2379"),
        ] {
            assert_eq!(parse_origin(url).as_deref(), Some(origin));
        }
        for url in ["", "ftp://etcd", "http://root:secret@etcd:2379"] {
            assert_eq!(parse_origin(url), None, "{url}");
        }
    }
}
