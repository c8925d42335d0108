//! `tollgate cluster`.

use std::io::Write;
use std::time::Duration;

use anyhow::ensure;
use futures_util::future::join_all;
use tollgate_protocol::{SLOTS, info_field};

use crate::store::NodeFlags;

const HEADINGS: [&str; 9] = [
    "NAME", "ADDRESS", "PHASE", "READY", "SLOTS", "KEYS", "FOLLOWED", "MEMORY", "LAG",
];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show each node's phase, share of slots, keys, memory and follower lag
    Status(NodeFlags),
}

/// A node's row, from its `INFO`.
fn row(address: &str, info: Option<&str>) -> [String; 9] {
    let field = |name: &str| info_field(info?, name);
    let share = field("served_slots")
        .and_then(|slots| slots.parse::<f64>().ok())
        .map(|slots| slots * 100.0 / f64::from(SLOTS));
    let text = |name| field(name).map(str::to_owned);
    [
        text("node_name"),
        Some(address.into()),
        text("node_phase").or(Some(
            if info.is_some() {
                "lone"
            } else {
                "unreachable"
            }
            .into(),
        )),
        field("node_ready").map(|ready| if ready == "1" { "yes" } else { "no" }.into()),
        share.map(|share| format!("{share:.1}%")),
        text("keys"),
        text("replica_keys"),
        text("used_memory_human"),
        field("follower_lag_ms").map(|ms| format!("{ms} ms")),
    ]
    .map(|cell| cell.unwrap_or_else(|| "-".into()))
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(Command::Status(nodes): Command) -> anyhow::Result<()> {
    let (builder, store) = (
        nodes.builder().timeout(Duration::from_secs(2)),
        nodes.urls_or_local(),
    );
    let lists = join_all(
        store
            .iter()
            .map(|url| builder.ask(url, None, &[b"CLUSTER", b"NODES"])),
    )
    .await;
    let first = lists.iter().position(Result::is_ok).unwrap_or(0);
    let (url, list) = (&store[first], lists[first].clone()?);
    let addresses: Vec<_> = list
        .lines()
        .filter_map(|line| line.split([' ', '@']).nth(1))
        .collect();
    let infos = join_all(
        addresses
            .iter()
            .map(|address| builder.ask(url, Some(address), &[b"INFO"])),
    )
    .await;
    let mut rows: Vec<_> = addresses
        .iter()
        .zip(&infos)
        .map(|(address, info)| row(address, info.as_deref().ok()))
        .collect();
    rows.sort_unstable();
    rows.insert(0, HEADINGS.map(str::to_owned));
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    for row in &rows {
        let cells: Vec<_> = row
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell:0$}", width(column)))
            .collect();
        writeln!(std::io::stdout(), "{}", cells.join("  ").trim_end())?;
    }
    let silent = infos.iter().filter(|info| info.is_err()).count();
    ensure!(
        silent == 0,
        "{silent} of the {} nodes did not answer",
        infos.len()
    );
    Ok(())
}
