//! A node's metrics. Workers keep their own counters, and the registry is filled in when it is read.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use metrics::{
    Histogram, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};
use tokio::time::sleep;
use tollgate_cluster::Phase;
use tollgate_core::ALGORITHMS;

use crate::cluster::Status;
use crate::saver::SaveStats;
use crate::shared::Shared;
use crate::stats::HitResult;

const EVICTION_POLL_INTERVAL: Duration = Duration::from_secs(1);
const EVICTION_LOG_INTERVAL: Duration = Duration::from_secs(60);
/// The phases that have a gauge. `Left` has the same name as `Leaving`, and shares its gauge.
const PHASES: [Phase; 4] = [
    Phase::Restoring,
    Phase::Joining,
    Phase::Active,
    Phase::Leaving,
];

/// The histogram of how long a connection's turn takes.
pub(crate) fn turn_latency() -> Histogram {
    const NAME: &str = "tollgate_batch_latency_seconds";
    describe_histogram!(
        NAME,
        "Time from reading a batch of commands to writing its replies"
    );
    histogram!(NAME)
}

/// Brings the registry up to date.
pub(crate) fn publish(node: &Shared) {
    let key_counts = node.key_counts();
    publish_commands(node);
    publish_keyspace(node, key_counts.served);
    publish_connections(node);
    publish_snapshots(&node.save_stats());
    if let Some(status) = node.cluster_status() {
        publish_cluster(&status, key_counts.replica);
    }
}

fn publish_commands(node: &Shared) {
    for algorithm in ALGORITHMS {
        for result in HitResult::ALL {
            set_counter(
                "tollgate_decisions_total",
                "Hits decided",
                &[("algorithm", algorithm.name()), ("outcome", result.name())],
                node.total(|stats| stats.hits(algorithm, result)),
            );
        }
    }
    set_counter(
        "tollgate_commands_total",
        "Commands received",
        &[],
        node.total(|stats| &stats.commands),
    );
    set_counter(
        "tollgate_error_replies_total",
        "Commands refused",
        &[],
        node.total(|stats| &stats.error_replies),
    );
}

fn publish_keyspace(node: &Shared, served_keys: u64) {
    let stats = node.store.stats();
    set_gauge("tollgate_keys", "Keys served", served_keys);
    set_counter(
        "tollgate_expired_keys_total",
        "Keys reclaimed after they expired",
        &[],
        stats.expired,
    );
    set_counter(
        "tollgate_evicted_keys_total",
        "Keys evicted at the memory cap",
        &[],
        stats.evicted,
    );
    set_gauge(
        "tollgate_memory_used_bytes",
        "Memory held by keys",
        node.store.bytes() as u64,
    );
    set_gauge(
        "tollgate_memory_max_bytes",
        "The memory cap",
        node.store.max_bytes() as u64,
    );
}

fn publish_connections(node: &Shared) {
    let clients = &node.clients;
    set_gauge(
        "tollgate_buffered_bytes",
        "Memory held by connections",
        node.buffered_bytes.load(Relaxed) as u64,
    );
    set_gauge(
        "tollgate_connections",
        "Open connections",
        clients.open_count() as u64,
    );
    set_counter(
        "tollgate_connections_received_total",
        "Connections accepted",
        &[],
        clients.accepted_count(),
    );
    set_counter(
        "tollgate_connections_rejected_total",
        "Connections turned away",
        &[],
        clients.rejected_count(),
    );
}

fn publish_snapshots(saves: &SaveStats) {
    for (label, count) in [("saved", saves.succeeded), ("failed", saves.failed)] {
        set_counter(
            "tollgate_snapshots_total",
            "Snapshots attempted",
            &[("outcome", label)],
            count,
        );
    }
    set_gauge(
        "tollgate_snapshot_last_success_timestamp_seconds",
        "When a snapshot was last saved",
        saves.last_success_unix_s,
    );
    set_seconds_gauge(
        "tollgate_snapshot_duration_seconds",
        "How long the last snapshot took",
        saves.last_duration,
    );
}

fn publish_cluster(status: &Status, replica_keys: u64) {
    const PHASE_GAUGE: &str = "tollgate_cluster_phase";
    describe_gauge!(PHASE_GAUGE, "1 for the phase that the node is in");
    let current = status.phase.map(Phase::name);
    for name in PHASES.map(Phase::name) {
        gauge!(PHASE_GAUGE, "phase" => name).set(u8::from(current == Some(name)));
    }
    set_gauge(
        "tollgate_cluster_epoch",
        "The topology's number",
        status.view.epoch,
    );
    set_gauge(
        "tollgate_cluster_members",
        "Nodes in the cluster",
        status.view.nodes.len() as u64,
    );
    set_gauge(
        "tollgate_cluster_slots",
        "Slots served",
        status.view.served_slots().count() as u64,
    );
    set_gauge(
        "tollgate_cluster_replica_keys",
        "Keys held as a follower",
        replica_keys,
    );
    set_gauge(
        "tollgate_cluster_etcd_up",
        "1 while etcd answers and takes writes",
        status.etcd_up.into(),
    );
    set_gauge(
        "tollgate_cluster_etcd_alarm",
        "1 while an alarm, such as NOSPACE, makes etcd refuse writes",
        status.etcd_alarm.into(),
    );
    set_seconds_gauge(
        "tollgate_cluster_follower_lag_seconds",
        "How far the slowest follower is behind",
        status.lag(),
    );
    set_gauge(
        "tollgate_cluster_unreplicated_slots",
        "Slots served that a follower has no room for",
        status.health.unreplicated_slots as u64,
    );
    set_gauge(
        "tollgate_cluster_stranded_keys",
        "Keys held that their owners have no room for",
        status.health.stranded_keys,
    );
    set_seconds_gauge(
        "tollgate_cluster_longest_hold_seconds",
        "The longest hand-over since the start",
        status.longest_hold,
    );
}

fn set_counter(
    name: &'static str,
    help: &'static str,
    labels: &[(&'static str, &'static str)],
    value: u64,
) {
    describe_counter!(name, help);
    counter!(name, labels).absolute(value);
}

fn set_gauge(name: &'static str, help: &'static str, value: u64) {
    describe_gauge!(name, help);
    gauge!(name).set(value as f64);
}

fn set_seconds_gauge(name: &'static str, help: &'static str, value: Duration) {
    describe_gauge!(name, help);
    gauge!(name).set(value);
}

/// Logs evictions when they start, and then at most once a minute.
pub(crate) async fn log_evictions(node: Arc<Shared>) {
    let mut logged = 0;
    loop {
        let evicted = node.store.stats().evicted - logged;
        if evicted == 0 {
            sleep(EVICTION_POLL_INTERVAL).await;
            continue;
        }
        tracing::warn!(
            evicted,
            "keys were evicted at --max-memory, and their usage is forgotten"
        );
        logged += evicted;
        sleep(EVICTION_LOG_INTERVAL).await;
    }
}
