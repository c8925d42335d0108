//! Measures how many decisions a second one client makes, for Tollgate's client and for Redis's.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::task::JoinSet;
use tollgate_client::{Limiter, Request, Source};

const TASKS: usize = 256;
const KEYS: u32 = 1_000_000;
const DURATION: Duration = Duration::from_secs(3);
const HITS_PER_DAY: u32 = 100;
const SECONDS_PER_DAY: u32 = 86_400;

pub(crate) async fn tollgate(url: &str) -> anyhow::Result<()> {
    let limiter = Limiter::builder()
        .timeout(Duration::from_secs(5))
        .connect([url])?;
    let request = Request::new(format!("{HITS_PER_DAY}/d token").parse()?);
    print_rate(move |key| {
        let limiter = limiter.clone();
        let request = request.clone();
        async move {
            let decision = limiter.hit(key, request).await?;
            ensure!(decision.allowed && decision.source == Source::Store);
            Ok(())
        }
    })
    .await
}

pub(crate) async fn redis(url: &str) -> anyhow::Result<()> {
    let client = redis::Client::open(url)?;
    let connection = client.get_multiplexed_async_connection().await?;
    let script = redis::Script::new(include_str!("../lua/token.lua"));
    // Leaked, so that the tasks share it at no cost for each hit.
    let script: &redis::Script = Box::leak(Box::new(script));
    print_rate(move |key| {
        let mut connection = connection.clone();
        async move {
            let (allowed, _remaining): (bool, u64) = script
                .key(key)
                .arg(HITS_PER_DAY)
                .arg(SECONDS_PER_DAY)
                .invoke_async(&mut connection)
                .await?;
            ensure!(allowed);
            Ok(())
        }
    })
    .await
}

/// Calls `hit` with random keys from every task, and prints the calls a second.
async fn print_rate<F>(hit: impl Fn(String) -> F + Clone + Send + 'static) -> anyhow::Result<()>
where
    F: Future<Output = anyhow::Result<()>> + Send,
{
    let start = Instant::now();
    let mut tasks = JoinSet::new();
    for _ in 0..TASKS {
        let hit = hit.clone();
        tasks.spawn(async move {
            let mut hits: u64 = 0;
            while start.elapsed() < DURATION {
                hit(format!("key:{:012}", fastrand::u32(..KEYS))).await?;
                hits += 1;
            }
            anyhow::Ok(hits)
        });
    }
    let mut total_hits = 0;
    for hits in tasks.join_all().await {
        total_hits += hits?;
    }
    println!("{}", total_hits as f64 / start.elapsed().as_secs_f64());
    Ok(())
}
