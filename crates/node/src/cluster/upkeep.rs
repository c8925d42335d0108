//! What the cluster's thread does by the clock.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::time::sleep;
use tollgate_cluster::{Machine, Phase};
use tollgate_protocol::SLOTS;
use tollgate_store::Review;

use super::driver::{Driver, Task};
use super::pace::Pace;

/// How long changes are left to coalesce. It is most of what a crash loses, and it sets the size of
/// the tail that a hand-over waits for.
const FLUSH_INTERVAL: Duration = Duration::from_millis(20);
const TIDY_INTERVAL: Duration = Duration::from_millis(50);
/// How long after a change the work that can wait does, to leave the cores to the hand-over.
const CALM: Duration = Duration::from_secs(1);
/// How long a joiner keeps its turn while some member does not dial it.
const UNHEARD: Duration = Duration::from_secs(10);

pub(super) async fn flush(driver: Rc<Driver>) {
    loop {
        sleep(FLUSH_INTERVAL).await;
        driver.flush();
    }
}

pub(super) async fn tidy(driver: Rc<Driver>) {
    let (mut tidied, mut heard_at) = (None, Instant::now());
    let mut _purging = None;
    loop {
        sleep(TIDY_INTERVAL).await;
        driver.update(Machine::tick);
        report(&driver);
        match unheard_member(&driver) {
            Some(member) if heard_at.elapsed() > UNHEARD => {
                tracing::error!(
                    member,
                    "a member cannot reach this node at {}; check --advertise",
                    driver.me.address
                );
                driver.update(|machine, _| machine.yield_turn());
                heard_at = Instant::now();
            }
            Some(_) => {}
            None => heard_at = Instant::now(),
        }
        let (_, _, since) = driver.published.get();
        if since.elapsed() > CALM && tidied.replace(since) != Some(since) {
            // A leaver's snapshot is empty, so its keys are on no disk until their heir saves.
            driver
                .node
                .saver
                .iter()
                .for_each(|saver| drop(saver.save()));
            _purging = Some(Task::spawn(purge(driver.clone())));
        }
    }
}

fn report(driver: &Driver) {
    let (machine, queues) = (driver.machine(), driver.queues.borrow());
    let followers = machine.peers().filter(|peer| machine.is_followed_by(*peer));
    let lags = followers.map(|peer| {
        queues
            .get(&peer)
            .map_or_else(|| driver.unlinked_for(peer), |queue| queue.lag())
    });
    let (ready, lag) = (machine.is_ready(), lags.max().unwrap_or_default());
    let mut status = driver.cluster().status.lock();
    (status.ready, status.lag) = (ready, lag);
}

/// A member that this node is waiting for as a joiner, and has no link from.
fn unheard_member(driver: &Driver) -> Option<String> {
    let machine = driver.machine();
    machine
        .topology()
        .mover()
        .filter(|mover| mover.boot == machine.boot() && mover.phase == Phase::Joining)?;
    machine
        .topology()
        .ring()
        .find(|member| !driver.inbound.borrow().contains_key(&member.boot))
        .map(|member| member.name.clone())
}

/// Drops the keys of slots that this node neither serves nor follows.
async fn purge(driver: Rc<Driver>) {
    let store = &driver.node.store;
    if (0..SLOTS.into()).all(|slot| store.keys_in_slot(slot) == 0 || driver.machine().keeps(slot)) {
        return;
    }
    let (mut pace, review) = (Pace::default(), |slot: u16, _| {
        if driver.machine().keeps(slot.into()) {
            Review::Keep
        } else {
            Review::Drop
        }
    });
    for index in 0..store.shard_count() {
        pace.step(|| store.review(index, review)).await;
    }
}
