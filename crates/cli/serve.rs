//! `tollgate serve`.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;

use tollgate_node::{Config, Node};

use crate::signals;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The address to listen on
    #[arg(long, env = "TOLLGATE_BIND", default_value = "127.0.0.1", value_name = "IP")]
    bind: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(long, env = "TOLLGATE_PORT", default_value = "6390")]
    port: u16,
    /// Workers that share the keyspace [default: one per core]
    #[arg(long, env = "TOLLGATE_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Start time at 0 and move it only by RL.CLOCK SET, to test limits without waiting
    #[arg(long, env = "TOLLGATE_MANUAL_CLOCK")]
    manual_clock: bool,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    let stop_requested = signals::stop_requested()?;
    let mut config = Config::default();
    config.address = SocketAddr::new(flags.bind, flags.port);
    config.threads = flags.threads.map_or_else(std::thread::available_parallelism, Ok)?;
    config.manual_clock = flags.manual_clock;
    let node = Node::start(config)?;
    tracing::info!("listening on {}", node.address());
    stop_requested.await;
    Ok(node.stop()?)
}
