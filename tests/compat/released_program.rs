//! A program written against the first release, which uses every item that `tollgate-client` and
//! `tollgate-gateway` documented. `scripts/compat` builds it with each release and with the checkout,
//! so it must compile unchanged with all of them.
//!
//! Its arguments are a node's `host:port` and password.

use std::fmt::Debug;
use std::hash::Hash;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tollgate_client::{
    Algorithm, Builder, Decision, Error, FailurePolicy, InvalidLimit, Limit, Limiter, Request,
    Source, Window,
};
use tollgate_gateway::{
    Caller, LoadError, RateLimit, RateLimitLayer, ResponseBody, Rules, RulesError,
};

const HOUR: Duration = Duration::from_secs(3600);

fn is_handle<T: Clone + Debug + Send + Sync + Unpin + 'static>() {}
fn is_value<T: Copy + Debug + Eq + Send + Sync + 'static>() {}
fn is_hashable<T: Eq + Hash>() {}
fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
fn is_body<T: axum::body::HttpBody + Debug + Send>() {}

fn types_keep_their_traits() {
    is_handle::<(Builder, Limit, Limiter, Request, Error)>();
    is_handle::<(Caller, RateLimit<Router>, RateLimitLayer, Rules, RulesError)>();
    is_value::<(
        Algorithm,
        Decision,
        FailurePolicy,
        InvalidLimit,
        Source,
        Window,
    )>();
    is_hashable::<(Algorithm, Limit, Source, Window)>();
    is_error::<Error>();
    is_error::<InvalidLimit>();
    is_error::<LoadError>();
    is_error::<RulesError>();
    is_body::<ResponseBody<axum::body::Body>>();
}

fn causes_of_invalid_limits() {
    use InvalidLimit::*;
    let causes = [
        Syntax,
        Key,
        Count,
        Window,
        Month,
        Burst,
        BurstAlgorithm,
        BurstRefill,
        Name,
        Cost,
        Units,
        MaxWait,
        MaxWaitAlgorithm,
        Strikes,
        Within,
        BanDuration,
        TooManyLimits,
        SameCounter,
        TooManyCounters,
    ];
    assert!(causes.contains(&"soon".parse::<Limit>().unwrap_err()));
}

fn limits() -> Result<(), Error> {
    let limit = Limit::new(Algorithm::Token, 100, Window::from_millis(60_000)?)?.with_burst(20)?;
    assert_eq!(limit, limit.to_string().parse()?);
    let limit = limit.with_name("tokens")?.with_units(12)?;
    assert_eq!(limit.algorithm().name(), "token");
    assert_eq!(limit.window(), Duration::from_secs(60).try_into()?);
    assert_eq!((limit.count(), limit.capacity()), (100, 20));
    assert_eq!((limit.units(), limit.name()), (Some(12), &b"tokens"[..]));
    assert_eq!(Window::MONTH.as_millis(), None);
    assert_eq!(Window::MONTH.to_string(), "month");
    let others = [
        Algorithm::Fixed,
        Algorithm::Log,
        Algorithm::Sliding,
        Algorithm::Leaky,
    ];
    assert_eq!(
        others.map(|it| it.to_string()),
        ["fixed", "log", "sliding", "leaky"]
    );

    causes_of_invalid_limits();
    Ok(())
}

async fn decisions(limiter: &Limiter) -> Result<(), Error> {
    let limit: Limit = "5/h log".parse()?;
    let first: Decision = limiter.hit("ann", &limit).await?;
    assert!(first.allowed && !first.banned && first.hold.is_zero());
    assert_eq!(
        (first.limit, first.remaining, first.which),
        (5_u64, 4_u64, 0_usize)
    );
    assert_eq!((first.retry_after, first.reset_after), (None, HOUR));
    assert_eq!(first.source, Source::Store);
    assert_eq!(limiter.peek(b"ann", limit.clone()).await?.remaining, 4);

    let dear = Request::new(limit.clone())
        .and("9/h token".parse()?)?
        .cost(4)?;
    assert!(!limiter.charge("ann", &dear).await?.allowed);
    assert!(!limiter.hit("ann", &limit).await?.allowed);
    assert_eq!(limiter.refund("ann", dear).await?.remaining, 4);
    assert_eq!(limiter.reset("ann").await?, 1_u64);

    assert_eq!(limiter.ban("ann", HOUR).await?, HOUR);
    assert!(limiter.hit("ann", &limit).await?.banned);
    assert!(limiter.unban("ann").await?);

    let login = Request::new("1/h log".parse()?).ban_after(1, HOUR, HOUR)?;
    assert!(limiter.until_allowed("login", &login, HOUR).await?.allowed);
    assert!(limiter.hit("login", &login).await?.banned);

    let queue = Request::new("1/h leaky burst 9".parse()?).max_wait(HOUR)?;
    limiter.hit("queue", &queue).await?;
    assert!(limiter.hit("queue", &queue).await?.hold > HOUR / 2);

    let synced = Request::new("900/h log".parse()?).synced(Duration::from_millis(10))?;
    for _ in 0..300 {
        let source = limiter.hit("hot", &synced).await?.source;
        assert!(matches!(source, Source::Store | Source::Synced));
    }
    limiter.flush().await;
    let counted = limiter.peek("hot", "900/h log".parse::<Limit>()?).await?;
    assert_eq!(counted.remaining, 600);

    for name in 0..1024 {
        limiter
            .hit("full", limit.clone().with_name(name.to_string())?)
            .await?;
    }
    let refused = limiter.hit("full", &limit).await;
    assert_eq!(refused, Err(Error::Invalid(InvalidLimit::TooManyCounters)));
    Ok(())
}

async fn failures(address: &str) -> Result<(), Error> {
    let limit: Limit = "8/h log".parse()?;
    let stranger = Limiter::builder()
        .timeout(HOUR)
        .connect([format!("redis://:no@{address}")])?;
    assert!(matches!(
        stranger.hit("ann", &limit).await,
        Err(Error::Refused(_))
    ));
    let untrusting = Limiter::builder()
        .ca_file("missing.pem")
        .connect(["rediss://localhost"]);
    assert!(matches!(untrusting, Err(Error::Setup(_))));

    let nowhere = ["redis://127.0.0.1:0"];
    assert_eq!(
        Limiter::connect(nowhere)?.reset("ann").await,
        Err(Error::Unavailable)
    );
    for (policy, source, remaining) in [
        (FailurePolicy::Open, Source::FailedOpen, 0),
        (FailurePolicy::Closed, Source::FailedClosed, 0),
        (
            FailurePolicy::Local { instances: 2 },
            Source::FailedLocal,
            3,
        ),
    ] {
        let limiter = Limiter::builder().on_failure(policy).connect(nowhere)?;
        let decision = limiter.hit("ann", &limit).await?;
        assert_eq!((decision.source, decision.remaining), (source, remaining));
        assert_ne!(decision.source, Source::RecentDenial);
    }
    Ok(())
}

async fn fetch(server: SocketAddr) -> std::io::Result<String> {
    let mut stream = TcpStream::connect(server).await?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
    let mut response = String::new();
    stream.read_to_string(&mut response).await?;
    Ok(response)
}

async fn layer(limiter: tollgate_gateway::Limiter) -> anyhow::Result<()> {
    match Rules::watch("missing.toml") {
        Err(LoadError::Unreadable(path, _)) => assert!(path.ends_with("missing.toml")),
        Err(LoadError::Faulty(_, RulesError { cause, .. })) => panic!("{cause}"),
        other => panic!("{other:?}"),
    }
    let rules = Rules::parse("rules = []")?;
    let fault = rules.replace("\nrules = 1").unwrap_err();
    assert_eq!((fault.line, fault.column), (2_usize, 9_usize));
    rules.replace("rules = [{ name = 'api', limits = [], tiers.pro = ['1/h log'] }]")?;

    let limits = RateLimitLayer::new(rules, limiter).peer_address(|_| None);
    let caller = axum::Extension(Caller::new("bob").with_tier("pro"));
    let app = Router::new()
        .route("/", get("hello"))
        .layer(limits)
        .layer(caller);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let server = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, app).into_future());

    let allowed = fetch(server).await?;
    assert!(allowed.contains("x-ratelimit-remaining: 0") && allowed.ends_with("hello"));
    let denied = fetch(server).await?;
    assert!(denied.starts_with("HTTP/1.0 429") && denied.contains("retry-after: "));
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args: Vec<_> = std::env::args().collect();
    let [_, address, password] = &args[..] else {
        anyhow::bail!("expected a node's host:port and password");
    };
    let url = format!("redis://:{password}@{address}");
    let limiter = Limiter::builder().timeout(HOUR).connect([url])?;

    types_keep_their_traits();
    limits()?;
    decisions(&limiter).await?;
    decisions(&Limiter::in_process()).await?;
    decisions(&Limiter::builder().max_memory(16 << 20).in_process()).await?;
    failures(address).await?;
    layer(limiter).await
}
