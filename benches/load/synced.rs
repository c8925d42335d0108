//! Measures how far clients that count in their own process overshoot a limit that they share.

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{interval, sleep};
use tollgate_client::{Limiter, Request};

const LIMIT: &str = "100000/400d fixed";
const CLIENTS: u32 = 4;
const TICK: Duration = Duration::from_millis(1);
const TICKS: u32 = 3000;
const HITS_PER_TICK: u32 = 20;

/// Prints how many hits were allowed.
pub(crate) async fn run(url: &str, interval_ms: u64) -> anyhow::Result<()> {
    let request = Request::new(LIMIT.parse()?).synced(Duration::from_millis(interval_ms))?;
    let key = format!("synced:{}", fastrand::u64(..));
    let mut tasks = JoinSet::new();
    for _ in 0..CLIENTS {
        let limiter = Limiter::connect([url])?;
        // Real clients do not sync at the same moment.
        let delay = Duration::from_millis(fastrand::u64(..interval_ms));
        tasks.spawn(count_allowed(limiter, key.clone(), request.clone(), delay));
    }
    let mut total_allowed = 0;
    for allowed in tasks.join_all().await {
        total_allowed += allowed?;
    }
    println!("{total_allowed}");
    Ok(())
}

async fn count_allowed(
    limiter: Limiter,
    key: String,
    request: Request,
    start_delay: Duration,
) -> anyhow::Result<u64> {
    sleep(start_delay).await;
    let mut allowed = 0;
    let mut ticks = interval(TICK);
    for _ in 0..TICKS {
        ticks.tick().await;
        for _ in 0..HITS_PER_TICK {
            if limiter.hit(&key, &request).await?.allowed {
                allowed += 1;
            }
        }
    }
    Ok(allowed)
}
