//! A sender: one task that has a connection to each node, and sends commands on a schedule.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::task::yield_now;
use tokio::time::{sleep, timeout_at};
use tollgate_net::{Dialer, Endpoint};
use tollgate_protocol::slot_of;

use crate::commands::Commands;
use crate::connection::Connection;
use crate::deadline::Deadline;
use crate::dial::dial_nodes;
use crate::error::Error;
use crate::measurements::Measurements;
use crate::schedule::Schedule;

/// Past this, hits wait to be sent. Their latency still counts from when they were due.
const MAX_IN_FLIGHT: usize = 1 << 16;
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(100);
/// A timer can fire this late, so a sender busy-polls for the end of each wait.
const TIMER_SLACK: Duration = Duration::from_millis(2);

pub(crate) struct Sender {
    dialer: Dialer,
    seeds: Vec<Endpoint>,
    connections: Vec<Connection>,
    /// For each slot, the index of its connection. It is empty if there is only one connection.
    slot_owners: Vec<u16>,
    commands: Commands,
    /// Counts replies, for the progress bar.
    progress: Option<&'static AtomicU64>,
}

impl Sender {
    pub(crate) async fn connect(
        dialer: Dialer,
        seeds: Vec<Endpoint>,
        commands: Commands,
        progress: Option<&'static AtomicU64>,
    ) -> Result<Sender, Error> {
        let mut sender = Sender {
            dialer,
            seeds,
            connections: Vec::new(),
            slot_owners: Vec::new(),
            commands,
            progress,
        };
        sender.reconnect().await?;
        Ok(sender)
    }

    /// Sends until the deadline, and reconnects whenever the nodes change or fail.
    pub(crate) async fn run(
        mut self,
        mut schedule: Schedule,
        deadline: Rc<Deadline>,
        measurements: Rc<RefCell<Measurements>>,
    ) {
        loop {
            if let Err(error) = self.send(&mut schedule, &deadline, &measurements).await {
                let lost = self.in_flight() as u64;
                measurements.borrow_mut().record_errors(lost, error);
            }
            while Instant::now() < deadline.get() && self.reconnect().await.is_err() {
                sleep(RECONNECT_INTERVAL).await;
            }
            if Instant::now() >= deadline.get() {
                return;
            }
        }
    }

    async fn reconnect(&mut self) -> Result<(), Error> {
        let nodes = dial_nodes(&self.dialer, &self.seeds).await?;
        self.slot_owners = if nodes.streams.len() > 1 {
            nodes.slot_owners
        } else {
            Vec::new()
        };
        self.connections = nodes.streams.into_iter().map(Connection::new).collect();
        Ok(())
    }

    /// Sends until the deadline or until a cluster moves a slot, and then waits for the last replies.
    async fn send(
        &mut self,
        schedule: &mut Schedule,
        deadline: &Deadline,
        measurements: &RefCell<Measurements>,
    ) -> io::Result<()> {
        let mut waiting_since = Instant::now();
        let mut is_draining = false;
        loop {
            let now = Instant::now();
            if self.in_flight() == 0 {
                waiting_since = now;
            } else if now - waiting_since > REPLY_TIMEOUT {
                return Err(io::Error::other("a node did not answer for 5 s"));
            }

            let mut next_due = None;
            if !is_draining {
                next_due = self.queue_due_commands(schedule, now.min(deadline.get()));
                is_draining =
                    now >= deadline.get() || self.connections.iter().any(Connection::saw_redirect);
            }
            if is_draining && self.in_flight() == 0 {
                return Ok(());
            }

            let wake_at = match next_due {
                Some(due) if !is_draining => due,
                _ => waiting_since + REPLY_TIMEOUT,
            };
            let busy_poll = wake_at < now + TIMER_SLACK;
            if self.in_flight() == 0 && !busy_poll {
                // At a low rate, the next command may be due long after the run has ended.
                deadline.sleep_until(wake_at - TIMER_SLACK).await;
                continue;
            }
            let replies = self.exchange(wake_at, busy_poll, measurements).await?;
            if replies > 0 {
                waiting_since = Instant::now();
                if let Some(progress) = self.progress {
                    progress.fetch_add(replies as u64, Relaxed);
                }
            }
            if busy_poll {
                yield_now().await;
            }
        }
    }

    /// Queues the commands that are due before `now`. It returns when the next one is due, or `None`
    /// if the next one must wait for replies.
    fn queue_due_commands(&mut self, schedule: &mut Schedule, now: Instant) -> Option<Instant> {
        match schedule {
            Schedule::FlatOut { pipeline } => {
                if self.in_flight() == 0 {
                    for _ in 0..*pipeline {
                        self.queue_command(now);
                    }
                }
                None
            }
            Schedule::Steady(ticks) => {
                for _ in self.in_flight()..MAX_IN_FLIGHT {
                    let due = ticks.peek();
                    if due >= now {
                        return Some(due);
                    }
                    self.queue_command(due);
                    ticks.advance();
                }
                None
            }
        }
    }

    fn queue_command(&mut self, due: Instant) {
        let command = self.commands.next();
        let owner = if self.slot_owners.is_empty() {
            0
        } else {
            self.slot_owners[usize::from(slot_of(command.key))]
        };
        self.connections[usize::from(owner)].queue(command.bytes, due);
    }

    /// Writes and reads until a reply comes or it is nearly `wake_at`. With `busy_poll` it does not
    /// wait at all. It returns how many replies came.
    async fn exchange(
        &mut self,
        wake_at: Instant,
        busy_poll: bool,
        measurements: &RefCell<Measurements>,
    ) -> io::Result<usize> {
        let replies = poll_fn(|cx| {
            let mut measurements = measurements.borrow_mut();
            let mut replies = 0;
            for connection in &mut self.connections {
                replies += connection.exchange(cx, &mut measurements)?;
            }
            if replies == 0 && !busy_poll {
                return Poll::Pending;
            }
            Poll::Ready(Ok(replies))
        });
        match timeout_at((wake_at - TIMER_SLACK).into(), replies).await {
            Ok(result) => result,
            Err(_elapsed) => Ok(0),
        }
    }

    fn in_flight(&self) -> usize {
        self.connections.iter().map(Connection::in_flight).sum()
    }
}
