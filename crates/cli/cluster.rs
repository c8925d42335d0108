//! `tollgate cluster`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::ensure;
use futures_util::future::join_all;
use redis_protocol::resp2::types::Resp2Frame;
use tollgate_net::{Dialer, Endpoint, NodeError, split_address};
use tollgate_protocol::{SLOTS, info_field};
use tollgate_rules::plural;

use crate::store::NodeFlags;

const TIMEOUT: Duration = Duration::from_secs(2);
const HEADINGS: [&str; 9] = [
    "NAME", "ADDRESS", "PHASE", "READY", "SLOTS", "KEYS", "FOLLOWED", "MEMORY", "LAG",
];

type Row = [String; HEADINGS.len()];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show each node's phase, share of slots, keys, memory and follower lag
    Status(NodeFlags),
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(Command::Status(flags): Command) -> anyhow::Result<()> {
    let seeds = flags.endpoints()?;
    let dialer = flags.dialer(&seeds, TIMEOUT)?;
    let nodes = list_nodes(&dialer, &seeds).await?;
    let infos = join_all(nodes.iter().map(|node| ask(&dialer, node, &[b"INFO"]))).await;

    let mut rows = Vec::new();
    for (node, info) in nodes.iter().zip(&infos) {
        rows.push(row(node.name(), info.as_deref().ok()));
    }
    rows.sort_unstable();
    rows.insert(0, HEADINGS.map(str::to_owned));
    print_table(&rows)?;

    let silent = infos.iter().filter(|info| info.is_err()).count();
    ensure!(
        silent == 0,
        "{silent} of {} did not answer",
        plural(infos.len() as u64, "node")
    );
    Ok(())
}

/// The nodes that the first seed to answer knows of. If none answers, the error is the first's.
async fn list_nodes(dialer: &Dialer, seeds: &[Endpoint]) -> Result<Vec<Endpoint>, NodeError> {
    let command: &[&[u8]] = &[b"CLUSTER", b"NODES"];
    let mut lists = join_all(seeds.iter().map(|seed| ask(dialer, seed, command))).await;
    let index = lists.iter().position(Result::is_ok).unwrap_or(0);
    let list = lists.swap_remove(index)?;
    // A line is like `id host:port@port flags ...`.
    let nodes = list.lines().filter_map(|line| {
        let (host, port) = split_address(line.split([' ', '@']).nth(1)?)?;
        Some(seeds[index].sibling(host, port))
    });
    Ok(nodes.collect())
}

async fn ask(dialer: &Dialer, node: &Endpoint, command: &[&[u8]]) -> Result<String, NodeError> {
    let reply = dialer.dial(node).await?.ask(command).await?;
    Ok(reply.as_str().unwrap_or_default().to_owned())
}

/// A node's row, from its `INFO` if it answered.
fn row(address: String, info: Option<&str>) -> Row {
    let field = |name: &str| info_field(info?, name).map(str::to_owned);
    let phase = match info {
        Some(info) => info_field(info, "node_phase").unwrap_or("lone"),
        None => "unreachable",
    };
    let ready = field("node_ready").map(|ready| if ready == "1" { "yes" } else { "no" });
    let slots = field("served_slots").and_then(|slots| slots.parse::<f64>().ok());
    let cells = [
        field("node_name"),
        Some(address),
        Some(phase.to_owned()),
        ready.map(str::to_owned),
        slots.map(|slots| format!("{:.1}%", slots * 100.0 / f64::from(SLOTS))),
        field("keys"),
        field("replica_keys"),
        field("used_memory_human"),
        field("follower_lag_ms").map(|ms| format!("{ms} ms")),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
}

fn print_table(rows: &[Row]) -> io::Result<()> {
    let mut widths = [0; HEADINGS.len()];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.len().max(*width);
        }
    }
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            line += &format!("{cell:width$}  ");
        }
        writeln!(io::stdout(), "{}", line.trim_end())?;
    }
    Ok(())
}
