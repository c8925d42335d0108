//! The periodic work of the cluster's thread.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::time::sleep;
use tollgate_cluster::{Phase, StateMachine};
use tollgate_protocol::SLOTS;
use tollgate_store::Review;

use super::driver::Driver;
use super::pacer::Pacer;
use super::task::Task;

/// How long changes coalesce before they are sent. This is most of what a crash loses, and it sets
/// the size of the last flush that a hand-over waits for.
const FLUSH_INTERVAL: Duration = Duration::from_millis(20);
const TICK_INTERVAL: Duration = Duration::from_millis(50);
/// How long background work is postponed after the routes change, to leave the cores to hand-overs.
const CLEANUP_DELAY: Duration = Duration::from_secs(1);
/// How long a joiner keeps its turn while some member has no link to it.
const UNREACHABLE_JOINER_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn flush_periodically(driver: Rc<Driver>) {
    loop {
        sleep(FLUSH_INTERVAL).await;
        driver.flush();
    }
}

pub(super) async fn tick_periodically(driver: Rc<Driver>) {
    let mut reachability = ReachabilityCheck {
        waiting_since: Instant::now(),
    };
    let mut cleanup = Cleanup::default();
    loop {
        sleep(TICK_INTERVAL).await;
        driver.update(StateMachine::tick);
        report_readiness_and_lag(&driver);
        reachability.tick(&driver);
        cleanup.tick(&driver);
    }
}

fn report_readiness_and_lag(driver: &Driver) {
    let machine = driver.machine();
    let is_ready = machine.is_ready();
    let longest_lag = machine
        .peers()
        .filter(|&peer| machine.is_followed_by(peer))
        .map(|peer| driver.lag(peer))
        .max();
    let mut status = driver.status();
    status.ready = is_ready;
    status.lag = longest_lag.unwrap_or_default();
}

/// Keeps a joiner that some member cannot dial from blocking the joiners behind it.
struct ReachabilityCheck {
    waiting_since: Instant,
}

impl ReachabilityCheck {
    fn tick(&mut self, driver: &Rc<Driver>) {
        let Some(member) = member_blocking_join(driver) else {
            self.waiting_since = Instant::now();
            return;
        };
        if self.waiting_since.elapsed() > UNREACHABLE_JOINER_TIMEOUT {
            tracing::error!(
                member,
                "a member cannot reach this node at {}; check --advertise",
                driver.me.address
            );
            driver.update(|machine, _| machine.yield_turn());
            self.waiting_since = Instant::now();
        }
    }
}

/// The name of a member that has no link to this node, if it is this node's turn to join.
fn member_blocking_join(driver: &Driver) -> Option<String> {
    let machine = driver.machine();
    let topology = machine.topology();
    let turn_holder = topology.turn_holder()?;
    if turn_holder.incarnation != machine.incarnation() || turn_holder.phase != Phase::Joining {
        return None;
    }
    let inbound = driver.inbound.borrow();
    let member = topology
        .ring()
        .find(|member| !inbound.contains_key(&member.incarnation))?;
    Some(member.name.clone())
}

/// Saves a snapshot and purges unneeded keys, once after each change of the routes.
#[derive(Default)]
struct Cleanup {
    /// The time of the last change that has been cleaned up after.
    done_for: Option<Instant>,
    /// A new purge aborts the one before it.
    purge: Option<Task>,
}

impl Cleanup {
    fn tick(&mut self, driver: &Rc<Driver>) {
        let changed_at = driver.routes_changed_at();
        if self.done_for == Some(changed_at) || changed_at.elapsed() <= CLEANUP_DELAY {
            return;
        }
        self.done_for = Some(changed_at);
        // A leaver's snapshot is empty, so its keys are on no disk until their new owner saves.
        driver.node.request_snapshot();
        self.purge = Some(Task::spawn(purge(driver.clone())));
    }
}

/// Drops the keys of slots that this node neither serves nor follows.
async fn purge(driver: Rc<Driver>) {
    let store = driver.node.store();
    let needs_purge = |slot| store.keys_in_slot(slot) > 0 && !driver.machine().keeps(slot);
    if !(0..usize::from(SLOTS)).any(needs_purge) {
        return;
    }
    let review = |slot: u16, _is_stale| {
        if driver.machine().keeps(slot.into()) {
            Review::Keep
        } else {
            Review::Drop
        }
    };
    let mut pacer = Pacer::default();
    for shard in 0..store.shard_count() {
        pacer.step(|| store.review(shard, review)).await;
    }
}
