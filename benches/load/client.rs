//! Load through client libraries.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::task::JoinSet;
use tollgate_client::{Limiter, Request, Source};

const TASKS: usize = 256;
const RUN: Duration = Duration::from_secs(3);

/// Runs `hit` on random keys from every task, and prints the rate.
async fn rate<F: Future<Output = anyhow::Result<()>> + Send>(
    hit: impl Fn(String) -> F + Clone + Send + 'static,
) -> anyhow::Result<()> {
    let (started, mut tasks) = (Instant::now(), JoinSet::new());
    for hit in std::iter::repeat_n(hit, TASKS) {
        tasks.spawn(async move {
            let mut hits = 0;
            while started.elapsed() < RUN {
                hit(format!("key:{:012}", fastrand::u32(..1_000_000))).await?;
                hits += 1;
            }
            anyhow::Ok(hits)
        });
    }
    let hits = tasks
        .join_all()
        .await
        .into_iter()
        .sum::<anyhow::Result<u64>>()?;
    println!("{}", hits as f64 / started.elapsed().as_secs_f64());
    Ok(())
}

pub(crate) async fn tollgate(url: &str) -> anyhow::Result<()> {
    let limiter = Limiter::builder()
        .timeout(Duration::from_secs(5))
        .connect([url])?;
    let request = Request::new("100/d token".parse()?);
    rate(move |key| {
        let (limiter, request) = (limiter.clone(), request.clone());
        async move {
            let decision = limiter.hit(key, request).await?;
            ensure!(decision.allowed && decision.source == Source::Store);
            Ok(())
        }
    })
    .await
}

pub(crate) async fn redis(url: &str) -> anyhow::Result<()> {
    let connection = redis::Client::open(url)?
        .get_multiplexed_async_connection()
        .await?;
    let script: &redis::Script =
        Box::leak(redis::Script::new(include_str!("../lua/token.lua")).into());
    rate(move |key| {
        let mut connection = connection.clone();
        async move {
            let (allowed, _remaining): (bool, u64) = script
                .key(key)
                .arg(100)
                .arg(86_400)
                .invoke_async(&mut connection)
                .await?;
            ensure!(allowed);
            Ok(())
        }
    })
    .await
}

pub(crate) async fn synced(url: &str, interval_ms: u64) -> anyhow::Result<()> {
    let request =
        Request::new("100000/400d fixed".parse()?).synced(Duration::from_millis(interval_ms))?;
    let (key, mut tasks) = (format!("synced:{}", fastrand::u64(..)), JoinSet::new());
    for _ in 0..4 {
        let (limiter, request, key) = (Limiter::connect([url])?, request.clone(), key.clone());
        tasks.spawn(async move {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..interval_ms))).await;
            let (mut allowed, mut ticks) = (0, tokio::time::interval(Duration::from_millis(1)));
            for _ in 0..3000 {
                ticks.tick().await;
                for _ in 0..20 {
                    allowed += u64::from(limiter.hit(&key, &request).await?.allowed);
                }
            }
            anyhow::Ok(allowed)
        });
    }
    println!(
        "{}",
        tasks
            .join_all()
            .await
            .into_iter()
            .sum::<anyhow::Result<u64>>()?
    );
    Ok(())
}

pub(crate) async fn steady(url: &str) -> anyhow::Result<()> {
    const LIMIT: u64 = 1_000_000_000;
    let (limiter, request) = (
        Limiter::connect([url])?,
        Request::new(format!("{LIMIT}/400d fixed").parse()?),
    );
    let (input, mut tasks) = (
        std::thread::spawn(|| std::io::stdin().lines().count()),
        JoinSet::new(),
    );
    let (input, run) = (std::sync::Arc::new(input), fastrand::u64(..));
    for key in 0..100 {
        let (limiter, request, input, key) = (
            limiter.clone(),
            request.clone(),
            input.clone(),
            format!("steady:{run}:{key}"),
        );
        tasks.spawn(async move {
            let (
                [
                    mut acknowledged,
                    mut counted,
                    mut fallbacks,
                    mut slowest,
                    mut outage,
                ],
                mut served,
            ) = ([0; 5], Instant::now());
            let mut ticks = tokio::time::interval(Duration::from_millis(10));
            while !input.is_finished() {
                ticks.tick().await;
                let (started, decision) = (Instant::now(), limiter.hit(&key, &request).await?);
                slowest = slowest.max(started.elapsed().as_millis() as u64);
                if decision.source == Source::Store {
                    outage = outage.max(
                        std::mem::replace(&mut served, Instant::now())
                            .elapsed()
                            .as_millis() as u64,
                    );
                    (acknowledged, counted) = (acknowledged + 1, LIMIT - decision.remaining);
                } else {
                    fallbacks += 1;
                }
            }
            anyhow::Ok([acknowledged, counted, fallbacks, slowest, outage])
        });
    }
    let each = tasks
        .join_all()
        .await
        .into_iter()
        .collect::<anyhow::Result<Vec<_>>>()?;
    let column = |index: usize| each.iter().map(move |figures| figures[index]);
    let ([acknowledged, counted, fallbacks], [slowest, outage]) = (
        [0, 1, 2].map(|index| column(index).sum::<u64>()),
        [3, 4].map(|index| column(index).max().unwrap_or(0)),
    );
    println!("{acknowledged} {counted} {fallbacks} {slowest} {outage}");
    Ok(())
}
