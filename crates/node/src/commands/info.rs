//! `INFO`, under Redis's headers and with the fields that its clients and tools read.

use std::fmt::{Display, Write};
use std::sync::atomic::Ordering::Relaxed;

use tollgate_cluster::Phase;
use tollgate_core::ALGORITHMS;
use tollgate_protocol::Args;

use super::call::{Call, CommandResult};
use super::keyword::is_keyword;
use crate::shared::Shared;
use crate::stats::HitResult;

/// Clients switch features on by this number, so it names the Redis whose handshakes are answered.
pub(super) const REDIS_VERSION: &str = "7.2.0";
/// Each of these asks for every section.
const ALL_SECTIONS: [&str; 3] = ["all", "default", "everything"];
const MEBIBYTE: f64 = (1 << 20) as f64;

type WriteSection = fn(&mut Report, &Call);

const SECTIONS: [(&str, WriteSection); 8] = [
    ("Server", server),
    ("Clients", clients),
    ("Memory", memory),
    ("Persistence", persistence),
    ("Stats", stats),
    ("Replication", replication),
    ("Cluster", cluster),
    ("Keyspace", keyspace),
];

#[derive(Default)]
struct Report {
    text: String,
}

impl Report {
    fn header(&mut self, name: &str) {
        if !self.text.is_empty() {
            self.text.push_str("\r\n");
        }
        let _ = write!(self.text, "# {name}\r\n");
    }

    fn field(&mut self, name: &str, value: impl Display) {
        let _ = write!(self.text, "{name}:{value}\r\n");
    }
}

/// `INFO [section]...`.
pub(super) fn info(call: &mut Call, args: Args) -> CommandResult {
    let is_named = |name| args.iter().any(|arg| is_keyword(arg, name));
    let wants_all = args.is_empty() || ALL_SECTIONS.into_iter().any(is_named);
    let mut report = Report::default();
    for (name, write_section) in SECTIONS {
        if wants_all || is_named(name) {
            report.header(name);
            write_section(&mut report, call);
        }
    }
    call.out.text(&report.text);
    Ok(())
}

fn server(report: &mut Report, call: &Call) {
    let node = call.node;
    report.field("redis_version", REDIS_VERSION);
    report.field("tollgate_version", env!("CARGO_PKG_VERSION"));
    report.field("redis_mode", call.mode());
    report.field("process_id", std::process::id());
    report.field("run_id", node.id());
    report.field("tcp_port", call.client.local_address.port());
    report.field("uptime_in_seconds", node.started_at.elapsed().as_secs());
    report.field("threads", node.config.threads);
    report.field("manual_clock", u8::from(node.config.manual_clock));
}

fn clients(report: &mut Report, call: &Call) {
    let node = call.node;
    report.field("connected_clients", node.clients.open_count());
    report.field("blocked_clients", 0);
    report.field("maxclients", node.config.max_clients);
}

fn memory(report: &mut Report, call: &Call) {
    let node = call.node;
    let key_bytes = node.store.bytes();
    let buffered_bytes = node.buffered_bytes.load(Relaxed);
    let used_bytes = key_bytes + buffered_bytes;
    let used_mebibytes = used_bytes as f64 / MEBIBYTE;
    report.field("used_memory", used_bytes);
    report.field("used_memory_human", format_args!("{used_mebibytes:.2}M"));
    report.field("used_memory_dataset", key_bytes);
    report.field("mem_clients_normal", buffered_bytes);
    report.field("maxmemory", node.config.max_memory);
}

fn persistence(report: &mut Report, call: &Call) {
    let node = call.node;
    let saves = node.save_stats();
    let last_status = if saves.last_failed { "err" } else { "ok" };
    report.field("loading", 0);
    report.field("rdb_saves", saves.succeeded);
    report.field("rdb_last_save_time", saves.last_success_unix_s);
    report.field("rdb_last_bgsave_status", last_status);
}

fn stats(report: &mut Report, call: &Call) {
    let node = call.node;
    let commands = node.total(|stats| &stats.commands);
    let error_replies = node.total(|stats| &stats.error_replies);
    let denied_hits = count_hits(node, HitResult::Denied) + count_hits(node, HitResult::Banned);
    let store_stats = node.store.stats();
    report.field("total_connections_received", node.clients.accepted_count());
    report.field("total_commands_processed", commands);
    report.field("rejected_connections", node.clients.rejected_count());
    report.field("total_error_replies", error_replies);
    report.field("allowed_hits", count_hits(node, HitResult::Allowed));
    report.field("denied_hits", denied_hits);
    report.field("expired_keys", store_stats.expired);
    report.field("evicted_keys", store_stats.evicted);
}

fn replication(report: &mut Report, _: &Call) {
    report.field("role", "master");
    report.field("connected_slaves", 0);
}

fn cluster(report: &mut Report, call: &Call) {
    let node = call.node;
    let Some(status) = node.cluster_status() else {
        report.field("cluster_enabled", 0);
        return;
    };
    let key_counts = node.key_counts();
    report.field("cluster_enabled", u8::from(call.shows_cluster()));
    report.field("node_name", &status.node_name);
    report.field("node_phase", status.phase.map_or("outside", Phase::name));
    report.field("node_ready", u8::from(status.is_ready()));
    report.field("served_slots", status.view.served_slots().count());
    report.field("served_keys", key_counts.served);
    report.field("replica_keys", key_counts.replica);
    report.field("follower_lag_ms", status.lag().as_millis());
    report.field("longest_hold_ms", status.longest_hold.as_millis());
    report.field("etcd_up", u8::from(status.etcd_up));
}

fn keyspace(report: &mut Report, call: &Call) {
    // Clients send `INFO` as they connect, and counting one user's keys is slow.
    if !call.user().has_every_key() {
        return;
    }
    let node = call.node;
    let keys = node.key_counts().served;
    report.field("db0", format_args!("keys={keys},expires={keys},avg_ttl=0"));
}

/// The hits with this result, over all algorithms.
fn count_hits(node: &Shared, result: HitResult) -> u64 {
    ALGORITHMS
        .into_iter()
        .map(|algorithm| node.total(|stats| stats.hits(algorithm, result)))
        .sum()
}
