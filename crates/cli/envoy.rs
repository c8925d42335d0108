//! `tollgate envoy`.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use tollgate_envoy::{Envoy, Settings};
use tollgate_rules::OnFailure;

use crate::decision_log::DecisionLogFlags;
use crate::monitoring::MetricsPort;
use crate::store::StoreFlags;
use crate::{flags, machine, serving, signals};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The folder of YAML files, which are reloaded when they change
    #[arg(long, env = "TOLLGATE_CONFIG", value_name = "DIR")]
    config: PathBuf,
    /// The host:port to listen on
    #[arg(
        long,
        env = "TOLLGATE_LISTEN",
        default_value = "127.0.0.1:8081",
        value_name = "ADDR",
        value_parser = flags::address
    )]
    listen: SocketAddr,
    /// What decides when the store cannot: open, closed or local
    #[arg(
        long,
        env = "TOLLGATE_ON_FAILURE",
        default_value = "open",
        value_name = "POLICY",
        value_parser = OnFailure::parse
    )]
    on_failure: OnFailure,
    /// What the local policy divides limits by
    #[arg(
        long,
        env = "TOLLGATE_INSTANCES",
        default_value = "1",
        value_name = "N"
    )]
    instances: NonZeroU32,
    /// Count as envoyproxy/ratelimit does: denied hits too, and a hits_addend of 0 is over only past the limit
    #[arg(long, env = "TOLLGATE_COUNT_DENIED", value_parser = BoolishValueParser::new())]
    count_denied: bool,
    /// Put files with the same domain together
    #[arg(long, env = "TOLLGATE_MERGE_DOMAINS", value_parser = BoolishValueParser::new())]
    merge_domains: bool,
    #[command(flatten)]
    store: StoreFlags,
    #[command(flatten)]
    decision_log: DecisionLogFlags,
    /// Serve /metrics, /healthz and /readyz on this host:port
    #[arg(long, env = "TOLLGATE_METRICS", value_name = "ADDR", value_parser = flags::address)]
    metrics: Option<SocketAddr>,
}

pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    let metrics = MetricsPort::open(flags.metrics)?;
    let settings = Settings {
        on_failure: flags.on_failure,
        instances: flags.instances.get(),
        count_denied: flags.count_denied,
        merge_domains: flags.merge_domains,
    };
    let envoy = Envoy::new(&flags.config, &flags.store.limiter()?, settings)?;
    let envoy = envoy.with_decision_log(flags.decision_log.open()?);
    let listener = serving::listen(flags.listen)?;
    machine::raise_file_limit()?;
    let stop = metrics.serve_ready_until(stop);
    tracing::info!("listening on {}", listener.local_addr()?);
    Ok(tollgate_envoy::serve(envoy, listener, stop).await?)
}
