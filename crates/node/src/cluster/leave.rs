//! Leaves the cluster: hands the slots over, and then gives the name up.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tollgate_cluster::{ExitReason, Phase, StateMachine};

use super::driver::Driver;

/// How long each leaver's turn may take. One turn fits in the 30 s after which Kubernetes kills a pod.
const TURN_TIMEOUT: Duration = Duration::from_secs(22);
/// How long a node that has left goes on redirecting. Tollgate's client polls the slots more often.
const REDIRECT_PERIOD: Duration = Duration::from_secs(2);
const LAST_FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
const LAST_FLUSH_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Hands the slots over, if etcd and the peers allow it in time.
pub(super) async fn leave(driver: &Rc<Driver>) {
    driver.start_leaving();
    wait_for_exit(driver).await;
    if others_have_the_keys(&driver.machine()) {
        sleep(REDIRECT_PERIOD).await;
        // A snapshot of these keys could bring back usage that has since been reset.
        driver.node.store().clear();
    }
}

async fn wait_for_exit(driver: &Driver) {
    let mut turn_started = Instant::now();
    let mut etcd_last_up = Instant::now();
    let mut fewest_owners = usize::MAX;
    while driver.machine().exit_reason().is_none() {
        if driver.status().etcd_up {
            etcd_last_up = Instant::now();
        }
        // The timeout restarts whenever a node leaves, or all the leavers in line would give up at once.
        let owners = driver.machine().topology().ring().count();
        if owners < fewest_owners {
            fewest_owners = owners;
            turn_started = Instant::now();
        }
        let lease_ttl = driver.status().lease_ttl;
        if turn_started.elapsed() > TURN_TIMEOUT || etcd_last_up.elapsed() > lease_ttl {
            tracing::warn!(
                "cannot leave the cluster in time; followers take over as after a crash"
            );
            return;
        }
        driver.next_update().await;
    }
}

fn others_have_the_keys(machine: &StateMachine) -> bool {
    match machine.exit_reason() {
        Some(ExitReason::HandedOver | ExitReason::Evicted) => true,
        Some(ExitReason::Withdrawn) => false,
        // The hand-over may be complete, with only the last write to etcd missing.
        None => machine.phase() == Some(Phase::Left) && !machine.is_handing_over(),
    }
}

/// Sends followers the last changes, and revokes the lease. The workers must have stopped.
pub(super) async fn end(driver: &Driver) {
    driver.flush();
    let all_sent = async {
        while driver.has_unsent_frames() {
            sleep(LAST_FLUSH_POLL_INTERVAL).await;
        }
    };
    let _ = timeout(LAST_FLUSH_TIMEOUT, all_sent).await;
    if let Some(lease) = driver.lease.get() {
        let _ = driver.etcd.revoke_lease(lease).await;
    }
}
