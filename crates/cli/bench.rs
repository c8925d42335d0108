//! `tollgate bench`.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{bail, ensure};
use clap::builder::BoolishValueParser;
use clap::value_parser;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use tollgate_bench::{KeyDistribution, Load};
use tollgate_client::Limit;
use tollgate_net::Endpoint;

use crate::store::NodeFlags;
use crate::{flags, machine, signals};

const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

static DECISIONS: AtomicU64 = AtomicU64::new(0);

#[derive(clap::Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    nodes: NodeFlags,
    /// Hits a second, sent whether or not replies keep up [default: flat out]
    #[arg(
        long,
        env = "TOLLGATE_RATE",
        value_name = "N",
        value_parser = value_parser!(u32).range(1..)
    )]
    rate: Option<u32>,
    /// How long to run
    #[arg(
        long,
        env = "TOLLGATE_DURATION",
        default_value = "10s",
        value_name = "TIME",
        value_parser = flags::duration
    )]
    duration: Duration,
    /// Connections to each node
    #[arg(
        long,
        env = "TOLLGATE_CONNECTIONS",
        default_value = "4",
        value_name = "N",
        value_parser = value_parser!(u32).range(1..=50_000)
    )]
    connections: u32,
    /// The hits that a connection sends at once, when flat out
    #[arg(
        long,
        env = "TOLLGATE_PIPELINE",
        default_value = "64",
        value_name = "N",
        value_parser = value_parser!(u32).range(1..=65_536),
        conflicts_with = "rate"
    )]
    pipeline: u32,
    /// How many keys to pick from, evenly and at random
    #[arg(
        long,
        env = "TOLLGATE_KEYS",
        default_value = "1000000",
        value_name = "N",
        value_parser = value_parser!(u32).range(1..)
    )]
    keys: u32,
    /// Pick keys by Zipf's law, so that a few get most of the hits
    #[arg(
        long,
        env = "TOLLGATE_ZIPF",
        value_name = "EXPONENT",
        num_args = 0..=1,
        default_missing_value = "1"
    )]
    zipf: Option<f64>,
    /// Take the keys in turn
    #[arg(
        long,
        env = "TOLLGATE_SEQUENTIAL",
        conflicts_with = "zipf",
        value_parser = BoolishValueParser::new()
    )]
    sequential: bool,
    /// What each key starts with, before its ten digits
    #[arg(
        long,
        env = "TOLLGATE_PREFIX",
        default_value = "bench:",
        value_name = "TEXT"
    )]
    prefix: String,
    /// The limit on each key, as in a rules file
    #[arg(long, env = "TOLLGATE_LIMIT", default_value = "100/min token")]
    limit: Limit,
    /// Also time PINGs to this node, which has no load, to show the machine's own delays
    #[arg(
        long,
        env = "TOLLGATE_IDLE",
        value_name = "URL",
        hide_env_values = true
    )]
    idle: Option<String>,
    /// Print the report as JSON
    #[arg(long, env = "TOLLGATE_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
}

impl Flags {
    fn into_load(self) -> anyhow::Result<Load> {
        ensure!(
            (1..=86_400_000).contains(&self.duration.as_millis()),
            "--duration must be from 1 ms to a day"
        );
        let key_distribution = match self.zipf {
            Some(exponent) => KeyDistribution::Zipf(exponent),
            None if self.sequential => KeyDistribution::Sequential,
            None => KeyDistribution::Uniform,
        };
        let seeds = self.nodes.endpoints()?;
        let idle_node = self.idle.as_deref().map(Endpoint::parse).transpose()?;
        let all_nodes: Vec<_> = seeds.iter().chain(&idle_node).cloned().collect();
        Ok(Load {
            dialer: self.nodes.dialer(&all_nodes, DIAL_TIMEOUT)?,
            seeds,
            rate: self.rate,
            duration: self.duration,
            connections: self.connections,
            pipeline: self.pipeline,
            keys: self.keys,
            prefix: self.prefix,
            key_distribution,
            limit: self.limit,
            idle_node,
        })
    }
}

fn progress_bar(duration: Duration) -> anyhow::Result<ProgressBar> {
    let status = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let elapsed = state.elapsed().as_secs_f64();
        let total = duration.as_secs_f64();
        let rate = DECISIONS.load(Relaxed) as f64 / elapsed;
        let _ = write!(
            out,
            "{elapsed:.0} of {total:.0} s, {rate:.0} decisions a second"
        );
    };
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{spinner} {status}")?.with_key("status", status));
    bar.enable_steady_tick(Duration::from_millis(250));
    Ok(bar)
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    let as_json = flags.json;
    let load = flags.into_load()?;
    machine::raise_file_limit()?;
    let progress = progress_bar(load.duration)?;
    let report = load.run(&DECISIONS, signals::stop_requested()?).await;
    progress.finish_and_clear();
    let report = report?;
    if as_json {
        writeln!(io::stdout(), "{:#}", report.to_json())?;
    } else {
        write!(io::stdout(), "{report}")?;
    }
    if let Some(failure) = report.failure() {
        bail!(failure);
    }
    Ok(())
}
