//! `INFO`, under Redis's headers and with the fields that its clients and tools read.

use std::fmt::{Display, Write};
use std::sync::atomic::Ordering::Relaxed;

use tollgate_cluster::Phase;
use tollgate_core::Algorithm;
use tollgate_protocol::Args;

use super::{Call, Outcome, is};
use crate::tally::Verdict;

/// Clients switch features on by this number, so it names the Redis whose handshakes are answered.
pub(super) const REDIS_VERSION: &str = "7.2.0";

struct Report<'a> {
    text: String,
    wanted: Args<'a>,
}

impl Report<'_> {
    fn section(&mut self, name: &str, fields: &[(&str, &dyn Display)]) {
        let names = [name, "all", "default", "everything"];
        if !self.wanted.is_empty()
            && !self
                .wanted
                .iter()
                .any(|arg| names.iter().any(|name| is(arg, name)))
        {
            return;
        }
        let gap = if self.text.is_empty() { "" } else { "\r\n" };
        let _ = write!(self.text, "{gap}# {name}\r\n");
        for (field, value) in fields {
            let _ = write!(self.text, "{field}:{value}\r\n");
        }
    }
}

pub(super) fn info(call: &mut Call, args: Args) -> Outcome {
    let node = call.node;
    let (config, stats, saves) = (&node.config, node.store.stats(), node.saves());
    let (keys, replica_keys) = node.key_counts();
    let buffered = node.buffered_bytes.load(Relaxed);
    let hits = |verdict| -> u64 {
        Algorithm::ALL
            .into_iter()
            .map(|algorithm| node.total(|tally| tally.hits(algorithm, verdict)))
            .sum()
    };
    let mut report = Report {
        text: String::new(),
        wanted: args,
    };
    report.section(
        "Server",
        &[
            ("redis_version", &REDIS_VERSION),
            ("tollgate_version", &env!("CARGO_PKG_VERSION")),
            ("redis_mode", &node.mode()),
            ("process_id", &std::process::id()),
            ("run_id", &node.id()),
            ("tcp_port", &config.address.port()),
            ("uptime_in_seconds", &node.started.elapsed().as_secs()),
            ("threads", &config.threads),
            ("manual_clock", &u8::from(config.manual_clock)),
        ],
    );
    report.section(
        "Clients",
        &[
            ("connected_clients", &node.clients.len()),
            ("blocked_clients", &0),
            ("maxclients", &config.max_clients),
        ],
    );
    report.section(
        "Memory",
        &[
            ("used_memory", &(node.store.bytes() + buffered)),
            (
                "used_memory_human",
                &format_args!(
                    "{:.2}M",
                    (node.store.bytes() + buffered) as f64 / 1_048_576.0
                ),
            ),
            ("used_memory_dataset", &node.store.bytes()),
            ("mem_clients_normal", &buffered),
            ("maxmemory", &config.max_memory),
        ],
    );
    report.section(
        "Persistence",
        &[
            ("loading", &0),
            ("rdb_saves", &saves.succeeded),
            ("rdb_last_save_time", &saves.last_success_unix_s),
            (
                "rdb_last_bgsave_status",
                &if saves.last_failed { "err" } else { "ok" },
            ),
        ],
    );
    report.section(
        "Stats",
        &[
            ("total_connections_received", &node.clients.received()),
            (
                "total_commands_processed",
                &node.total(|tally| &tally.commands),
            ),
            ("rejected_connections", &node.clients.rejected.load(Relaxed)),
            ("total_error_replies", &node.total(|tally| &tally.errors)),
            ("allowed_hits", &hits(Verdict::Allowed)),
            (
                "denied_hits",
                &(hits(Verdict::Denied) + hits(Verdict::Banned)),
            ),
            ("expired_keys", &stats.expired),
            ("evicted_keys", &stats.evicted),
        ],
    );
    report.section(
        "Replication",
        &[("role", &"master"), ("connected_slaves", &0)],
    );
    match node.cluster_status() {
        None => report.section("Cluster", &[("cluster_enabled", &0)]),
        Some(status) => report.section(
            "Cluster",
            &[
                ("cluster_enabled", &1),
                ("node_name", &status.node_name),
                ("node_phase", &status.phase.map_or("outside", Phase::name)),
                ("node_ready", &u8::from(status.ready)),
                ("served_slots", &status.view.served_slots().count()),
                ("served_keys", &keys),
                ("replica_keys", &replica_keys),
                ("follower_lag_ms", &status.lag.as_millis()),
                ("longest_hold_ms", &status.longest_hold.as_millis()),
                ("etcd_up", &u8::from(status.etcd_up)),
            ],
        ),
    }
    report.section(
        "Keyspace",
        &[("db0", &format_args!("keys={0},expires={0},avg_ttl=0", keys))],
    );
    call.out.text(&report.text);
    Ok(())
}
