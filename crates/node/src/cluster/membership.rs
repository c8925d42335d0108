//! A node's dealings with etcd: entering, keeping its lease, proposing, and leaving.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tollgate_cluster::etcd::{self, LEASE_SECONDS, Stored, Watch};
use tollgate_cluster::{Fate, MAX_MEMBERS, Machine, Phase};

use super::driver::Driver;
use super::link::is_refusal;
use crate::Error;

const RENEW: Duration = Duration::from_millis(400);
const RETRY: Duration = Duration::from_millis(100);
/// How long a start waits for etcd, which may be starting too.
const ETCD_PATIENCE: Duration = Duration::from_secs(5);
/// How long a name may stay taken and still be a crashed node's.
const NAME_PATIENCE: Duration = Duration::from_secs(LEASE_SECONDS + 3);
/// For each turn. One is within the 30 s after which Kubernetes kills a pod.
const LEAVE_PATIENCE: Duration = Duration::from_secs(22);
/// How long a leaver goes on redirecting. Tollgate's client asks for the slots every second.
const LINGER: Duration = Duration::from_secs(2);

/// Checks all that could harm the running members, and then becomes one.
pub(super) async fn enter(driver: &Rc<Driver>) -> Result<(), Error> {
    let (me, started) = (&driver.me, Instant::now());
    let unfit = |cause| Error::Advertise(me.address.clone(), cause);
    if driver
        .dialer
        .dial(&me.address, me.boot, 0)
        .await
        .map_err(|error| unfit(error.to_string()))?
        .0
        != me.boot
    {
        return Err(unfit("another node answers there".into()));
    }
    let mut watch = loop {
        match driver.etcd.watch().await {
            Err(etcd::Error::Unreachable(_)) if started.elapsed() < ETCD_PATIENCE => {
                sleep(RETRY).await
            }
            watch => break watch?,
        }
    };
    let freed = async {
        while watch.stored.leases.contains_key(&me.name) {
            driver.update(|machine, now| machine.adopt(watch.stored.topology.clone(), now));
            watch.changed().await?;
        }
        Ok::<_, etcd::Error>(())
    };
    timeout(NAME_PATIENCE, freed)
        .await
        .map_err(|_| Error::NameTaken(me.name.clone()))??;
    let Stored {
        topology, leases, ..
    } = &watch.stored;
    if topology.members.len() >= MAX_MEMBERS {
        return Err(Error::Join(
            "the cluster".into(),
            format!("it has {MAX_MEMBERS} nodes, which is the most"),
        ));
    }
    let alive = topology
        .members
        .iter()
        .filter(|member| leases.get(&member.name) == Some(&member.boot));
    // They all share one password, so the first that answers speaks for the rest.
    for member in alive {
        match driver.dialer.dial(&member.address, me.boot, 0).await {
            Err(error) if is_refusal(&error) => {
                return Err(Error::Join(member.address.clone(), error.to_string()));
            }
            Err(_) => {}
            Ok(_) => break,
        }
    }
    let lease = driver.etcd.grant().await?;
    if !driver
        .etcd
        .claim(&me.name, me.boot, lease, &watch.stored)
        .await?
    {
        return Err(Error::NameTaken(me.name.clone()));
    }
    driver.lease.set(Some(lease));
    spawn_local(stay(driver.clone()));
    // Not for ever: from here on, the node can wait out whatever is wrong.
    let _ = timeout(
        ETCD_PATIENCE,
        driver.until(|machine| machine.phase().is_some() && machine.owner(0).is_some()),
    )
    .await;
    Ok(())
}

/// Stays in touch with etcd. While it is out of reach, the last topology holds.
async fn stay(driver: Rc<Driver>) {
    let mut complained = false;
    loop {
        let Err(error) = session(&driver).await;
        driver.update(|machine, now| machine.see_leases(None, now));
        let was_up = std::mem::take(&mut driver.cluster().status.lock().etcd_up);
        if was_up || !complained {
            tracing::warn!("{error}; decisions go on, and changes to the cluster wait");
        }
        complained = true;
        sleep(RETRY).await;
    }
}

async fn session(driver: &Rc<Driver>) -> Result<Infallible, etcd::Error> {
    let lease = match driver.lease.get() {
        Some(lease) if driver.etcd.renew(lease).await? => lease,
        _ => driver.etcd.grant().await?,
    };
    driver.lease.set(Some(lease));
    let watch = driver.etcd.watch().await?;
    let stored = RefCell::new(watch.stored.clone());
    driver.cluster().status.lock().etcd_up = true;
    tokio::select! {
        failed = follow(driver, watch, &stored) => failed,
        failed = propose(driver, lease, &stored) => failed,
        failed = renew(driver, lease) => failed,
    }
}

async fn renew(driver: &Driver, lease: i64) -> Result<Infallible, etcd::Error> {
    while driver.etcd.renew(lease).await? {
        sleep(RENEW).await;
    }
    Err(etcd::Error::Unreachable(
        "this node's lease has lapsed".into(),
    ))
}

async fn follow(
    driver: &Rc<Driver>,
    mut watch: Watch,
    stored: &RefCell<Stored>,
) -> Result<Infallible, etcd::Error> {
    loop {
        stored.replace(watch.stored.clone());
        driver.update(|machine, now| {
            machine.adopt(watch.stored.topology.clone(), now);
            machine.see_leases(Some(watch.stored.leases.clone()), now);
        });
        watch.changed().await?;
    }
}

/// Whether this node is a member by the later of the two topologies. Another holder of its name is then
/// a newcomer, or an earlier life that a restored etcd has brought back.
fn has_claim(machine: &Machine, stored: &Stored) -> bool {
    machine.phase().is_some() && machine.topology().epoch >= stored.topology.epoch
}

/// Writes what the machine wants. A write that loses a race is no error: the watch brings the winner.
async fn propose(
    driver: &Driver,
    lease: i64,
    stored: &RefCell<Stored>,
) -> Result<Infallible, etcd::Error> {
    let (name, mut warned) = (&driver.me.name, false);
    loop {
        let (boot, stored) = (driver.machine().boot(), stored.borrow().clone());
        match stored.leases.get(name) {
            Some(holder) if *holder == boot => {
                let known = driver.machine().topology().clone();
                // An etcd that was wiped or restored is told what the cluster knows.
                let restored = Some(known).filter(|known| known.epoch > stored.topology.epoch);
                let next = driver.machine().proposal(driver.now_ms()).or(restored);
                if let Some(next) = next {
                    driver.etcd.propose(&next, name, &stored).await?;
                }
            }
            Some(holder)
                if !driver.boots.borrow().contains(holder)
                    && !has_claim(&driver.machine(), &stored) =>
            {
                if !std::mem::replace(&mut warned, true) {
                    tracing::error!(
                        name,
                        "another node has taken this node's name; this one waits for it"
                    );
                }
            }
            _ => _ = driver.etcd.claim(name, boot, lease, &stored).await?,
        }
        driver.changed.notified().await;
    }
}

/// Hands the slots over, if etcd and the peers allow it in time.
pub(super) async fn leave(driver: &Rc<Driver>) {
    driver.leaving.set(true);
    driver.update(|machine, _| machine.leave());
    let (mut started, mut etcd_seen, mut fewest) = (Instant::now(), Instant::now(), usize::MAX);
    let has_handed_over = || {
        let machine = driver.machine();
        machine.fate() == Some(Fate::HandedOver)
            || (machine.phase() == Some(Phase::Left) && !machine.is_handing_over())
    };
    while driver.machine().fate().is_none() {
        if driver.cluster().status.lock().etcd_up {
            etcd_seen = Instant::now();
        }
        // Leavers take turns, and those in the queue must not all give up at once.
        let owners = driver.machine().topology().ring().count();
        if owners < fewest {
            (started, fewest) = (Instant::now(), owners);
        }
        if started.elapsed() > LEAVE_PATIENCE
            || etcd_seen.elapsed() > Duration::from_secs(LEASE_SECONDS)
        {
            tracing::warn!(
                "cannot leave the cluster in time; followers take over as after a crash"
            );
            break;
        }
        driver.changed.notified().await;
    }
    // A snapshot of keys that others now have could bring back what has since been reset.
    if has_handed_over() || driver.machine().fate() == Some(Fate::Evicted) {
        sleep(LINGER).await;
        driver.node.store.clear();
    }
}

/// Once no more hits can land.
pub(super) async fn end(driver: &Driver) {
    driver.flush();
    let sent = async {
        while !driver
            .queues
            .borrow()
            .values()
            .all(|queue| queue.is_empty())
        {
            sleep(Duration::from_millis(1)).await;
        }
    };
    let _ = timeout(Duration::from_millis(500), sent).await;
    if let Some(lease) = driver.lease.get() {
        let _ = driver.etcd.revoke(lease).await;
    }
}
