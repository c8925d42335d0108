//! The periodic work of the cluster's thread.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;
use tollgate_cluster::{Driver, TICK_INTERVAL_MS};

use super::pacer::Pacer;
use super::runner::Runner;

pub(super) async fn tick_periodically(runner: Rc<Runner>) {
    loop {
        sleep(Duration::from_millis(TICK_INTERVAL_MS)).await;
        let health = runner.update(Driver::tick);
        runner.status().set_health(health);
    }
}

pub(super) async fn purge_when_due(runner: Rc<Runner>) {
    let mut pacer = Pacer::default();
    loop {
        runner.wait_until(Driver::is_purging).await;
        pacer.step(|| runner.update(Driver::continue_purge)).await;
    }
}
