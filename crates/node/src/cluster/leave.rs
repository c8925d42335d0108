//! Leaves the cluster: hands the slots over, and then gives the name up.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tollgate_cluster::{Driver, ExitReason, Host};

use super::runner::Runner;

/// How long a node that has left goes on redirecting. Tollgate's client polls the slots more often.
const REDIRECT_PERIOD: Duration = Duration::from_secs(2);
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
const FLUSH_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Hands the slots over, if etcd and the peers allow it in time.
pub(super) async fn leave(runner: &Rc<Runner>) -> ExitReason {
    // If the whole cluster is stopping, its links end at once. A replica that lacked a reset or a
    // settlement would then be saved, and undo it in the merge at the next start.
    flush(runner).await;
    let etcd_timeout_ms = runner.status().lease_ttl.as_millis() as u64;
    runner.update(|driver| driver.leave(etcd_timeout_ms));
    let reason = loop {
        if let Some(reason) = runner.driver().exit_reason() {
            break reason;
        }
        runner.next_update().await;
    };
    match reason {
        ExitReason::HandedOver => {
            sleep(REDIRECT_PERIOD).await;
            // A snapshot of these keys could bring back usage that has since been reset.
            runner.host.store().clear();
        }
        ExitReason::NoRoom | ExitReason::Evicted => sleep(REDIRECT_PERIOD).await,
        ExitReason::Withdrawn => {}
        ExitReason::TimedOut => {
            tracing::warn!(
                "cannot leave the cluster in time; followers take over as after a crash"
            );
        }
    }
    reason
}

/// Sends followers the last changes, and revokes the lease. The workers must have stopped.
pub(super) async fn end(runner: &Rc<Runner>) {
    flush(runner).await;
    if let Some(lease) = runner.lease.get() {
        let _ = runner.etcd.revoke_lease(lease).await;
    }
}

/// Waits until the followers have every change so far, unless one is too slow.
async fn flush(runner: &Rc<Runner>) {
    runner.update(Driver::start_flush);
    let all_applied = async {
        while !runner.driver().is_flushed() {
            sleep(FLUSH_POLL_INTERVAL).await;
        }
    };
    let _ = timeout(FLUSH_TIMEOUT, all_applied).await;
}
