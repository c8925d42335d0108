//! Polls a URL for its JWK set.
//!
//! It has a thread and a runtime of its own, since rules can be loaded before the application has one.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{ACCEPT, CONNECTION, USER_AGENT};
use http::{Request, StatusCode, Uri};
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use tokio::runtime::{self, Runtime};
use tokio::time::timeout;
use tollgate_net::Publisher;
use tollgate_net::http_client::{self, HttpClient, root_cause};

use super::key_set::{KeySet, KeySetError, KeySetId, MAX_SET_BYTES};
use super::telemetry;

/// How long loading the rules waits for the first fetch.
const START_WAIT: Duration = Duration::from_secs(2);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_secs(60);
/// It doubles with each failure in a row, up to `MAX_RETRY`.
const FIRST_RETRY: Duration = Duration::from_millis(500);
const MAX_RETRY: Duration = Duration::from_secs(10);
/// Anybody can send a token that asks for a fetch, so such fetches are at least this far apart.
const MIN_REFRESH_INTERVAL: Duration = Duration::from_secs(5);

/// Starts polling, and waits briefly for the first attempt to end. A message to the result asks for
/// an early fetch, and dropping it ends the polling.
pub(super) fn start(url: &Uri, publisher: Publisher<KeySet>) -> Result<SyncSender<()>, String> {
    let name = without_query(url);
    let cannot_start = |error: &dyn std::error::Error| format!("cannot fetch {name}: {error}");
    let client = http_client::for_server(url).map_err(|error| cannot_start(&error))?;
    let mut poller = Poller {
        url: url.clone(),
        name: name.clone(),
        client,
        publisher,
        published: None,
        failures: 0,
    };
    let (refresh_requests, requested) = mpsc::sync_channel(1);
    let (report_attempt, attempted) = mpsc::channel();
    let run = move || match runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            poller.poll(&runtime);
            let _ = report_attempt.send(Ok(()));
            poller.poll_until_dropped(&runtime, &requested);
        }
        Err(error) => drop(report_attempt.send(Err(error))),
    };
    let thread = thread::Builder::new().name("jwks".into());
    thread.spawn(run).map_err(|error| cannot_start(&error))?;
    match attempted.recv_timeout(START_WAIT) {
        Ok(started) => started.map_err(|error| cannot_start(&error))?,
        Err(_) => tracing::warn!("{name} has not answered yet; until it does, no token has claims"),
    }
    Ok(refresh_requests)
}

struct Poller {
    url: Uri,
    /// The URL as logs and metrics show it.
    name: String,
    client: HttpClient<Empty<Bytes>>,
    publisher: Publisher<KeySet>,
    published: Option<KeySetId>,
    /// How many of the last fetches have failed.
    failures: u32,
}

impl Poller {
    fn poll_until_dropped(&mut self, runtime: &Runtime, requested: &Receiver<()>) {
        let mut next_refresh = Instant::now();
        loop {
            let next_poll = Instant::now() + self.interval();
            match requested.recv_timeout(self.interval()) {
                Ok(()) => {
                    let due = next_refresh.min(next_poll);
                    thread::sleep(due.saturating_duration_since(Instant::now()));
                    // This fetch also serves a request that came during the sleep.
                    let _ = requested.try_recv();
                    next_refresh = Instant::now() + MIN_REFRESH_INTERVAL;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            self.poll(runtime);
        }
        telemetry::polling_ended(&self.name);
    }

    fn interval(&self) -> Duration {
        if self.failures == 0 {
            return POLL_INTERVAL;
        }
        let factor = 2_u32.saturating_pow(self.failures - 1);
        FIRST_RETRY.saturating_mul(factor).min(MAX_RETRY)
    }

    fn poll(&mut self, runtime: &Runtime) {
        let fetched = runtime.block_on(async {
            let too_slow = |_| format!("no whole answer came in {FETCH_TIMEOUT:?}");
            let within_timeout = timeout(FETCH_TIMEOUT, self.fetch()).await;
            within_timeout.map_err(too_slow)?
        });
        let is_ok = fetched.is_ok();
        match fetched {
            Ok(set) => self.record_success(set),
            Err(cause) => self.record_failure(&cause),
        }
        telemetry::keys_fetched(&self.name, is_ok);
    }

    fn record_success(&mut self, set: KeySet) {
        if self.failures > 0 {
            tracing::info!("{} answers again", self.name);
        }
        self.failures = 0;
        if self.published != Some(set.id) {
            self.published = Some(set.id);
            let set = Arc::new(set);
            self.publisher.publish(Arc::clone(&set));
            telemetry::keys_loaded(&self.name, &set);
        }
    }

    fn record_failure(&mut self, cause: &str) {
        self.failures = self.failures.saturating_add(1);
        // A long outage is logged ever more seldom.
        if self.failures.is_power_of_two() {
            let effect = match self.published {
                Some(_) => "the last keys stay",
                None => "until they come, no token has claims",
            };
            tracing::warn!("cannot fetch the keys at {}: {cause}; {effect}", self.name);
        }
    }

    async fn fetch(&self) -> Result<KeySet, String> {
        let request = Request::get(&self.url)
            .header(ACCEPT, "application/jwk-set+json, application/json")
            .header(USER_AGENT, "tollgate")
            // The runtime stands still between fetches, and could not look after an idle connection.
            .header(CONNECTION, "close")
            .body(Empty::new())
            .expect("the URL and the headers are valid");
        let response = self.client.request(request).await;
        let response = response.map_err(|error| root_cause(&error).to_string())?;
        if response.status() != StatusCode::OK {
            return Err(format!("the answer was {}", response.status()));
        }
        let body = Limited::new(response.into_body(), MAX_SET_BYTES);
        let set = match body.collect().await {
            Ok(body) => KeySet::parse(&body.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => Err(KeySetError::TooLarge),
            Err(error) => return Err(root_cause(&*error).to_string()),
        };
        set.map_err(|error| error.to_string())
    }
}

/// A query may have a secret in it.
fn without_query(url: &Uri) -> String {
    let mut text = url.to_string();
    text.truncate(text.find('?').unwrap_or(text.len()));
    text
}
