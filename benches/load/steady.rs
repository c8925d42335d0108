//! Sends hits at a steady rate while nodes fail or change, and measures what the client notices.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::interval;
use tollgate_client::{Limiter, Request, Source};

/// Too high to reach, so that `remaining` tells how many hits the store has counted.
const LIMIT: u64 = 1_000_000_000;
const KEYS: u32 = 100;
const HIT_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Default)]
struct Observations {
    /// The hits that the store answered.
    acknowledged: u64,
    /// The store's own count, as of its last answer.
    counted: u64,
    /// The hits that the failure policy answered.
    fallbacks: u64,
    slowest_call: Duration,
    /// The longest time between two answers from the store for one key.
    longest_outage: Duration,
}

impl Observations {
    fn merge(&mut self, other: &Observations) {
        self.acknowledged += other.acknowledged;
        self.counted += other.counted;
        self.fallbacks += other.fallbacks;
        self.slowest_call = self.slowest_call.max(other.slowest_call);
        self.longest_outage = self.longest_outage.max(other.longest_outage);
    }
}

/// Runs until standard input ends, and then prints the fields of [`Observations`].
pub(crate) async fn run(url: &str) -> anyhow::Result<()> {
    let limiter = Limiter::connect([url])?;
    let request = Request::new(format!("{LIMIT}/400d fixed").parse()?);
    let stdin_reader = Arc::new(thread::spawn(|| std::io::stdin().lines().count()));
    let run_id = fastrand::u64(..);
    let mut tasks = JoinSet::new();
    for number in 0..KEYS {
        let key = format!("steady:{run_id}:{number}");
        tasks.spawn(hit_key(
            limiter.clone(),
            key,
            request.clone(),
            stdin_reader.clone(),
        ));
    }
    let mut total = Observations::default();
    for observations in tasks.join_all().await {
        total.merge(&observations?);
    }
    println!(
        "{} {} {} {} {}",
        total.acknowledged,
        total.counted,
        total.fallbacks,
        total.slowest_call.as_millis(),
        total.longest_outage.as_millis()
    );
    Ok(())
}

async fn hit_key(
    limiter: Limiter,
    key: String,
    request: Request,
    stdin_reader: Arc<JoinHandle<usize>>,
) -> anyhow::Result<Observations> {
    let mut seen = Observations::default();
    let mut last_answer = Instant::now();
    let mut ticks = interval(HIT_INTERVAL);
    while !stdin_reader.is_finished() {
        ticks.tick().await;
        let call_start = Instant::now();
        let decision = limiter.hit(&key, &request).await?;
        seen.slowest_call = seen.slowest_call.max(call_start.elapsed());
        if decision.source == Source::Store {
            seen.acknowledged += 1;
            seen.counted = LIMIT - decision.remaining;
            seen.longest_outage = seen.longest_outage.max(last_answer.elapsed());
            last_answer = Instant::now();
        } else {
            seen.fallbacks += 1;
        }
    }
    Ok(seen)
}
