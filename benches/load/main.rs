//! Load for `scripts/bench`, in the shapes that Redis's generator cannot make. Each prints numbers.

mod http;
mod pipelines;
mod steady;
mod synced;
mod throughput;

use std::net::SocketAddr;

use clap::Parser;

#[derive(Parser)]
enum Load {
    /// Plays pipelines of hits from 50 connections, and prints nothing
    Pipelines(pipelines::Pipelines),
    /// Decisions a second, from 256 tasks that share one Tollgate client
    Tollgate { url: String },
    /// The same through the redis crate's multiplexed connection and a Lua token bucket
    Redis { url: String },
    /// Hits allowed when four clients with a synced limit of 100,000 each send 20,000 a second
    Synced { url: String, interval_ms: u64 },
    /// Hits acknowledged, hits counted, fallbacks, and the slowest call and longest outage in milliseconds, at
    /// 10,000 hits a second until standard input ends
    Steady { url: String },
    /// An HTTP backend that answers at once
    Backend { address: SocketAddr },
    /// The median and 99th percentile latency in microseconds, at a steady 5,000 requests a second
    Http { address: SocketAddr },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Load::parse() {
        Load::Pipelines(pipelines) => pipelines.play(),
        Load::Tollgate { url } => throughput::tollgate(&url).await,
        Load::Redis { url } => throughput::redis(&url).await,
        Load::Synced { url, interval_ms } => synced::run(&url, interval_ms).await,
        Load::Steady { url } => steady::run(&url).await,
        Load::Backend { address } => http::serve_backend(address).await,
        Load::Http { address } => http::measure_latency(address),
    }
}
