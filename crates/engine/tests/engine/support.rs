//! An engine with its rules, and one client that sends requests.

use std::convert::Infallible;
use std::time::Duration;

use http::{HeaderMap, HeaderName, Method, Response, StatusCode, Uri};
use tokio::time::Instant;
use tollgate_client::{Limiter, ManualStore};
use tollgate_engine::{Engine, Refusal, ResponseWatch, Verdict};
use tollgate_node::{Config, Node};
use tollgate_rules::{RequestInfo, RuleSet};

/// Long enough that only a fault reaches it, on the slowest machine.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) const CLIENT_KEY: &str = "rl:ip=192.0.2.1";
pub(crate) const SHARED_KEY: &str = "rl:all";
pub(crate) const MAX_ABANDONED: usize = 2;

pub(crate) struct Fixture {
    engine: Engine,
    rules: RuleSet,
    pub(crate) limiter: Limiter,
}

impl Fixture {
    /// Over a store whose clock stands still.
    pub(crate) fn in_process(rules: &str) -> Fixture {
        Fixture::new(rules, ManualStore::new(16 << 20).limiter())
    }

    pub(crate) fn over(url: &str, rules: &str) -> Fixture {
        let builder = Limiter::builder().timeout(PATIENCE);
        Fixture::new(rules, builder.connect([url]).unwrap())
    }

    pub(crate) fn new(rules: &str, limiter: Limiter) -> Fixture {
        Fixture {
            engine: Engine::new(&limiter, MAX_ABANDONED),
            rules: RuleSet::parse(rules).unwrap(),
            limiter,
        }
    }

    /// As the proxy and the layer do.
    pub(crate) async fn admit(&self, path: &'static str) -> Result<Verdict, Refusal> {
        self.admit_as(path, false).await
    }

    /// As a forward-auth server does.
    pub(crate) async fn check(&self, path: &'static str) -> Result<Verdict, Refusal> {
        self.admit_as(path, true).await
    }

    async fn admit_as(
        &self,
        path: &'static str,
        is_forward_auth: bool,
    ) -> Result<Verdict, Refusal> {
        let uri = Uri::from_static(path);
        let headers = HeaderMap::new();
        let request = RequestInfo {
            peer: Some([192, 0, 2, 1].into()),
            is_forward_auth,
            ..RequestInfo::new(&Method::GET, &uri, &headers)
        };
        self.engine.admit_request(&self.rules, request).await
    }

    /// Admits a request, and answers it with a head. It gives the head as the caller gets it.
    pub(crate) async fn respond(&self, headers: &[&str]) -> (HeaderMap, Option<ResponseWatch>) {
        let mut headers = header_map(headers);
        let verdict = self.admit("/").await.unwrap();
        let watch = verdict.respond(StatusCode::OK, &mut headers).await;
        (headers, watch)
    }

    /// The headers of the response to a request that must be refused.
    pub(crate) async fn refusal(&self, path: &'static str) -> HeaderMap {
        let refusal = self.admit(path).await.err().expect("it is refused");
        let response: Response<String> = refusal.to_response(StatusCode::TOO_MANY_REQUESTS);
        response.into_parts().0.headers
    }

    /// The units in use on all of a key's counters, once the background work has ended.
    pub(crate) async fn used(&self, key: &str) -> u64 {
        self.engine.shut_down(Instant::now() + PATIENCE).await;
        let report = self.limiter.inspect(key).await.unwrap();
        report.counters.iter().map(|counter| counter.used).sum()
    }
}

/// A node whose clock stands still, and its URL.
pub(crate) fn node() -> (Node, String) {
    let mut config = Config::default();
    config.manual_clock = true;
    config.max_memory = 16 << 20;
    let node = Node::start(config).unwrap();
    let url = format!("redis://{}", node.address());
    (node, url)
}

pub(crate) fn response_costing(cost: u64) -> Result<Response<()>, Infallible> {
    Ok(Response::builder().header("x-cost", cost).body(()).unwrap())
}

/// Each line is like `name: value`.
pub(crate) fn header_map(lines: &[&str]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for line in lines {
        let (name, value) = line.split_once(": ").unwrap();
        headers.append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
    }
    headers
}
