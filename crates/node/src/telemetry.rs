//! A node's metrics. Workers count by themselves, and the registry is filled in when it is read.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use metrics::{
    Histogram, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};
use tollgate_cluster::Phase;
use tollgate_core::Algorithm;

use crate::cluster::Status;
use crate::shared::Shared;
use crate::tally::Verdict;

const EVICTION_REPORT: Duration = Duration::from_secs(60);

pub(crate) fn latency() -> Histogram {
    describe_histogram!(
        "tollgate_batch_latency_seconds",
        "Time from reading a batch of commands to writing its replies"
    );
    histogram!("tollgate_batch_latency_seconds")
}

fn total(
    name: &'static str,
    help: &'static str,
    labels: &[(&'static str, &'static str)],
    value: u64,
) {
    describe_counter!(name, help);
    counter!(name, labels).absolute(value);
}

fn level(name: &'static str, help: &'static str, value: u64) {
    describe_gauge!(name, help);
    gauge!(name).set(value as f64);
}

fn seconds(name: &'static str, help: &'static str, value: Duration) {
    describe_gauge!(name, help);
    gauge!(name).set(value);
}

pub(crate) fn publish(node: &Shared) {
    for algorithm in Algorithm::ALL {
        for (verdict, outcome) in [
            (Verdict::Allowed, "allowed"),
            (Verdict::Denied, "denied"),
            (Verdict::Banned, "banned"),
        ] {
            let hits = node.total(|tally| tally.hits(algorithm, verdict));
            total(
                "tollgate_decisions_total",
                "Hits decided",
                &[("algorithm", algorithm.name()), ("outcome", outcome)],
                hits,
            );
        }
    }
    let (stats, clients) = (node.store.stats(), &node.clients);
    total(
        "tollgate_commands_total",
        "Commands received",
        &[],
        node.total(|tally| &tally.commands),
    );
    total(
        "tollgate_error_replies_total",
        "Commands refused",
        &[],
        node.total(|tally| &tally.errors),
    );
    let (keys, replica_keys) = node.key_counts();
    level("tollgate_keys", "Keys served", keys);
    node.cluster_status()
        .inspect(|status| publish_cluster(status, replica_keys));
    total(
        "tollgate_expired_keys_total",
        "Keys reclaimed after they expired",
        &[],
        stats.expired,
    );
    total(
        "tollgate_evicted_keys_total",
        "Keys evicted at the memory cap",
        &[],
        stats.evicted,
    );
    level(
        "tollgate_memory_used_bytes",
        "Memory held by keys",
        node.store.bytes() as u64,
    );
    level(
        "tollgate_memory_max_bytes",
        "The memory cap",
        node.store.max_bytes() as u64,
    );
    level(
        "tollgate_buffered_bytes",
        "Memory held by connections",
        node.buffered_bytes.load(Relaxed) as u64,
    );
    level(
        "tollgate_connections",
        "Open connections",
        clients.len() as u64,
    );
    total(
        "tollgate_connections_received_total",
        "Connections accepted",
        &[],
        clients.received(),
    );
    total(
        "tollgate_connections_rejected_total",
        "Connections turned away",
        &[],
        clients.rejected.load(Relaxed),
    );
    let saves = node.saves();
    for (outcome, count) in [("saved", saves.succeeded), ("failed", saves.failed)] {
        total(
            "tollgate_snapshots_total",
            "Snapshots attempted",
            &[("outcome", outcome)],
            count,
        );
    }
    level(
        "tollgate_snapshot_last_success_timestamp_seconds",
        "When a snapshot was last saved",
        saves.last_success_unix_s,
    );
    seconds(
        "tollgate_snapshot_duration_seconds",
        "How long the last snapshot took",
        saves.last_duration,
    );
}

fn publish_cluster(status: &Status, replica_keys: u64) {
    describe_gauge!(
        "tollgate_cluster_phase",
        "1 for the phase that the node is in"
    );
    for phase in [
        Phase::Restoring,
        Phase::Joining,
        Phase::Active,
        Phase::Leaving,
    ]
    .map(Phase::name)
    {
        gauge!("tollgate_cluster_phase", "phase" => phase)
            .set(u8::from(status.phase.map(Phase::name) == Some(phase)));
    }
    level(
        "tollgate_cluster_epoch",
        "The topology's number",
        status.view.epoch,
    );
    level(
        "tollgate_cluster_members",
        "Nodes in the cluster",
        status.view.nodes.len() as u64,
    );
    level(
        "tollgate_cluster_slots",
        "Slots served",
        status.view.served_slots().count() as u64,
    );
    level(
        "tollgate_cluster_replica_keys",
        "Keys held as a follower",
        replica_keys,
    );
    level(
        "tollgate_cluster_etcd_up",
        "1 while etcd answers",
        status.etcd_up.into(),
    );
    seconds(
        "tollgate_cluster_follower_lag_seconds",
        "How far the slowest follower is behind",
        status.lag,
    );
    seconds(
        "tollgate_cluster_longest_hold_seconds",
        "The longest hand-over since the start",
        status.longest_hold,
    );
}

/// Logs evictions when they start, and then at most once a minute.
pub(crate) async fn report_evictions(node: Arc<Shared>) {
    let mut reported = 0;
    loop {
        let evicted = node.store.stats().evicted - reported;
        if evicted > 0 {
            tracing::warn!(
                evicted,
                "keys were evicted at --max-memory, and their usage is forgotten"
            );
            reported += evicted;
        }
        tokio::time::sleep(if evicted > 0 {
            EVICTION_REPORT
        } else {
            Duration::from_secs(1)
        })
        .await;
    }
}
