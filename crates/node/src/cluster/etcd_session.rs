//! Keeps a node in touch with etcd: renews its lease, follows the changes, and writes its proposals.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;
use tollgate_cluster::{IncarnationId, Topology};

use super::driver::Driver;
use super::etcd::{EtcdError, EtcdState, Lease, Watch};

/// Each check is an entry in etcd's log, so they are rarer than renewals.
const WRITE_CHECK_INTERVAL: Duration = Duration::from_secs(2);
pub(super) const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Starts a new session whenever one fails. Between sessions, the last topology stays in force.
pub(super) async fn maintain_session(driver: Rc<Driver>) {
    loop {
        let Err(error) = run_session(&driver).await;
        driver.update(|machine, _| machine.etcd_lost());
        report_failure(&driver, &error);
        sleep(RETRY_DELAY).await;
    }
}

/// Shows a failure in the status. It is logged once for each outage, and again if it becomes an alarm.
fn report_failure(driver: &Driver, error: &EtcdError) {
    let is_alarm = matches!(error, EtcdError::Alarm(_));
    let mut status = driver.status();
    let is_news = status.etcd_up || (is_alarm && !status.etcd_alarm);
    status.etcd_up = false;
    status.etcd_alarm |= is_alarm;
    drop(status);
    if is_news {
        tracing::warn!("{error}; decisions go on, and changes to the cluster wait");
    }
}

async fn run_session(driver: &Rc<Driver>) -> Result<Infallible, EtcdError> {
    let lease = renew_or_grant_lease(driver).await?;
    driver.lease.set(Some(lease.id));
    driver.status().lease_ttl = lease.ttl;
    let watch = driver.etcd.watch().await?;
    let session = Session {
        driver,
        lease,
        last_seen: RefCell::new(watch.state.clone()),
    };
    tokio::select! {
        failure = session.follow_changes(watch) => failure,
        failure = session.write_proposals() => failure,
        failure = session.keep_lease_alive() => failure,
        never = check_writes(driver) => match never {},
    }
}

/// Keeps the status true while the node has nothing to write. A failure does not end the session,
/// since the lease and the watch may still work.
async fn check_writes(driver: &Driver) -> Infallible {
    loop {
        match driver.etcd.check_writable().await {
            Ok(()) => {
                let mut status = driver.status();
                status.etcd_up = true;
                status.etcd_alarm = false;
            }
            Err(error @ EtcdError::Unreachable(_)) => {
                report_failure(driver, &error);
                sleep(RETRY_DELAY).await;
                continue;
            }
            Err(error) => report_failure(driver, &error),
        }
        sleep(WRITE_CHECK_INTERVAL).await;
    }
}

async fn renew_or_grant_lease(driver: &Driver) -> Result<Lease, EtcdError> {
    if let Some(id) = driver.lease.get()
        && let Some(lease) = driver.etcd.renew_lease(id).await?
    {
        return Ok(lease);
    }
    driver.etcd.grant_lease().await
}

/// One lease and one watch. The first error ends both.
struct Session<'a> {
    driver: &'a Rc<Driver>,
    lease: Lease,
    /// What the machine was last told that etcd holds. Each write is conditional on it.
    last_seen: RefCell<EtcdState>,
}

impl Session<'_> {
    async fn keep_lease_alive(&self) -> Result<Infallible, EtcdError> {
        while let Some(lease) = self.driver.etcd.renew_lease(self.lease.id).await? {
            sleep(lease.renewal_interval()).await;
        }
        let cause = "this node's lease has lapsed".into();
        Err(EtcdError::Unreachable(cause))
    }

    async fn follow_changes(&self, mut watch: Watch) -> Result<Infallible, EtcdError> {
        loop {
            self.last_seen.replace(watch.state.clone());
            self.driver.update(|machine, now_ms| {
                machine.adopt(watch.state.topology.clone(), now_ms);
                machine.set_leases(watch.state.leases.clone(), now_ms);
            });
            watch.next_change().await?;
        }
    }

    /// A write that loses a race is no error, since the watch brings the winner's.
    async fn write_proposals(&self) -> Result<Infallible, EtcdError> {
        let etcd = &self.driver.etcd;
        let name = &self.driver.me.name;
        let mut has_warned = false;
        loop {
            let me = self.driver.machine().incarnation();
            let seen = self.last_seen.borrow().clone();
            match seen.leases.get(name) {
                Some(&holder) if holder == me => {
                    if let Some(next) = self.topology_to_write(&seen) {
                        etcd.write_topology(&next, name, &seen).await?;
                    }
                }
                Some(&holder) if !self.may_take_name_from(holder, &seen) => {
                    if !has_warned {
                        tracing::error!(
                            name,
                            "another node has taken this node's name; this one waits for it"
                        );
                        has_warned = true;
                    }
                }
                Some(_) | None => {
                    etcd.claim_name(name, me, self.lease.id, &seen).await?;
                }
            }
            self.driver.next_update().await;
        }
    }

    fn topology_to_write(&self, seen: &EtcdState) -> Option<Topology> {
        let machine = self.driver.machine();
        if let Some(proposal) = machine.proposal(self.driver.now_ms()) {
            return Some(proposal);
        }
        // An etcd that was wiped or restored from a backup is told what the cluster knows.
        if machine.topology().epoch > seen.topology.epoch {
            return Some(machine.topology().clone());
        }
        None
    }

    fn may_take_name_from(&self, holder: IncarnationId, seen: &EtcdState) -> bool {
        if self.driver.is_own_incarnation(holder) {
            return true;
        }
        // If this node is a member of the latest topology, the holder is not. It is a newcomer, or an
        // old incarnation that a restored etcd has brought back.
        let machine = self.driver.machine();
        machine.phase().is_some() && machine.topology().epoch >= seen.topology.epoch
    }
}
