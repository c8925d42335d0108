//! Keeps a node in touch with etcd: renews its lease, follows the changes, and writes its proposals.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;
use tollgate_cluster::{Driver, EtcdWrite, Host};

use super::etcd::{EtcdError, EtcdState, Lease, Watch};
use super::runner::Runner;

/// Each check is an entry in etcd's log, so they are rarer than renewals.
const WRITE_CHECK_INTERVAL: Duration = Duration::from_secs(2);
pub(super) const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Starts a new session whenever one fails. Between sessions, the last topology stays in force.
pub(super) async fn maintain_session(runner: Rc<Runner>) {
    loop {
        let Err(error) = run_session(&runner).await;
        runner.update(Driver::etcd_lost);
        report_failure(&runner, &error);
        sleep(RETRY_DELAY).await;
    }
}

/// Shows a failure in the status. It is logged once for each outage, and again if it becomes an alarm.
fn report_failure(runner: &Runner, error: &EtcdError) {
    let is_alarm = matches!(error, EtcdError::Alarm(_));
    let mut status = runner.status();
    let is_news = status.etcd_up || (is_alarm && !status.etcd_alarm);
    status.etcd_up = false;
    status.etcd_alarm |= is_alarm;
    drop(status);
    if is_news {
        tracing::warn!("{error}; decisions go on, and changes to the cluster wait");
    }
}

async fn run_session(runner: &Rc<Runner>) -> Result<Infallible, EtcdError> {
    let lease = renew_or_grant_lease(runner).await?;
    runner.lease.set(Some(lease.id));
    runner.status().lease_ttl = lease.ttl;
    let watch = runner.etcd.watch().await?;
    let session = Session {
        runner,
        lease,
        last_seen: RefCell::new(watch.state.clone()),
    };
    tokio::select! {
        failure = session.follow_changes(watch) => failure,
        failure = session.write_proposals() => failure,
        failure = session.keep_lease_alive() => failure,
        never = check_writes(runner) => match never {},
    }
}

/// Keeps the status true while the node has nothing to write. A failure does not end the session,
/// since the lease and the watch may still work.
async fn check_writes(runner: &Runner) -> Infallible {
    loop {
        match runner.etcd.check_writable().await {
            Ok(()) => {
                let mut status = runner.status();
                status.etcd_up = true;
                status.etcd_alarm = false;
            }
            Err(error @ EtcdError::Unreachable(_)) => {
                report_failure(runner, &error);
                sleep(RETRY_DELAY).await;
                continue;
            }
            Err(error) => report_failure(runner, &error),
        }
        sleep(WRITE_CHECK_INTERVAL).await;
    }
}

async fn renew_or_grant_lease(runner: &Runner) -> Result<Lease, EtcdError> {
    if let Some(id) = runner.lease.get()
        && let Some(lease) = runner.etcd.renew_lease(id).await?
    {
        return Ok(lease);
    }
    runner.etcd.grant_lease().await
}

/// One lease and one watch. The first error ends both.
struct Session<'a> {
    runner: &'a Rc<Runner>,
    lease: Lease,
    /// What the driver was last told that etcd holds. Each write is conditional on it.
    last_seen: RefCell<EtcdState>,
}

impl Session<'_> {
    async fn keep_lease_alive(&self) -> Result<Infallible, EtcdError> {
        let runner = self.runner;
        loop {
            let requested_at_ms = runner.host.now_ms();
            let Some(lease) = runner.etcd.renew_lease(self.lease.id).await? else {
                let cause = "this node's lease has lapsed".into();
                return Err(EtcdError::Unreachable(cause));
            };
            runner.update(|driver| driver.lease_renewed(requested_at_ms));
            sleep(lease.renewal_interval()).await;
        }
    }

    async fn follow_changes(&self, mut watch: Watch) -> Result<Infallible, EtcdError> {
        loop {
            self.last_seen.replace(watch.state.clone());
            let EtcdState {
                topology, leases, ..
            } = watch.state.clone();
            self.runner
                .update(|driver| driver.etcd_changed(topology, leases));
            watch.next_change().await?;
        }
    }

    /// A write that loses a race is no error, since the watch brings the winner's.
    async fn write_proposals(&self) -> Result<Infallible, EtcdError> {
        loop {
            let write = self.runner.driver().etcd_write();
            if let Some(write) = write {
                self.write(write).await?;
            }
            self.runner.next_update().await;
        }
    }

    async fn write(&self, write: EtcdWrite) -> Result<bool, EtcdError> {
        let etcd = &self.runner.etcd;
        let name = &self.runner.me.name;
        let seen = self.last_seen.borrow().clone();
        match write {
            EtcdWrite::ClaimName(me) => etcd.claim_name(name, me, self.lease.id, &seen).await,
            EtcdWrite::FreeName(other) => etcd.free_name(&other, &seen).await,
            EtcdWrite::Topology(next) => etcd.write_topology(&next, name, &seen).await,
        }
    }
}
