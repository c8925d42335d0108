//! Keeps a node in touch with etcd: renews its lease, follows the changes, and writes its proposals.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;
use tollgate_cluster::{IncarnationId, Topology};

use super::driver::Driver;
use super::etcd::{EtcdError, EtcdState, LeaseId, Watch};

const RENEW_INTERVAL: Duration = Duration::from_millis(400);
pub(super) const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Starts a new session whenever one fails. Between sessions, the last topology stays in force.
pub(super) async fn maintain_session(driver: Rc<Driver>) {
    let mut has_warned = false;
    loop {
        let Err(error) = run_session(&driver).await;
        driver.update(|machine, _| machine.etcd_lost());
        let was_up = std::mem::replace(&mut driver.status().etcd_up, false);
        if was_up || !has_warned {
            tracing::warn!("{error}; decisions go on, and changes to the cluster wait");
            has_warned = true;
        }
        sleep(RETRY_DELAY).await;
    }
}

async fn run_session(driver: &Rc<Driver>) -> Result<Infallible, EtcdError> {
    let lease = renew_or_grant_lease(driver).await?;
    driver.lease.set(Some(lease));
    let watch = driver.etcd.watch().await?;
    let session = Session {
        driver,
        lease,
        last_seen: RefCell::new(watch.state.clone()),
    };
    driver.status().etcd_up = true;
    tokio::select! {
        failure = session.follow_changes(watch) => failure,
        failure = session.write_proposals() => failure,
        failure = session.keep_lease_alive() => failure,
    }
}

async fn renew_or_grant_lease(driver: &Driver) -> Result<LeaseId, EtcdError> {
    if let Some(lease) = driver.lease.get()
        && driver.etcd.renew_lease(lease).await?
    {
        return Ok(lease);
    }
    driver.etcd.grant_lease().await
}

/// One lease and one watch. The first error ends both.
struct Session<'a> {
    driver: &'a Rc<Driver>,
    lease: LeaseId,
    /// What the machine was last told that etcd holds. Each write is conditional on it.
    last_seen: RefCell<EtcdState>,
}

impl Session<'_> {
    async fn keep_lease_alive(&self) -> Result<Infallible, EtcdError> {
        while self.driver.etcd.renew_lease(self.lease).await? {
            sleep(RENEW_INTERVAL).await;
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
                    etcd.claim_name(name, me, self.lease, &seen).await?;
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
