//! A connection to each node, and the schedule on which they are used.

use std::cell::{Cell, RefCell};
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

use crate::Error;
use crate::commands::Commands;
use crate::connect::{Connections, connect};
use crate::report::Tally;
use crate::wire::Wire;

/// Past this, hits wait to be sent. Their time still runs from when they were due.
const MAX_WAITING: usize = 1 << 16;
const MAX_SILENCE: Duration = Duration::from_secs(5);
/// A timer may be this late, so the last of a wait is spent polling.
const TIMER_SLACK: Duration = Duration::from_millis(2);

pub(crate) enum Schedule {
    /// Every `stride`th of `rate` hits a second.
    Steady {
        start: Instant,
        rate: u32,
        next: u64,
        stride: u64,
    },
    FlatOut {
        depth: u32,
    },
}

impl Schedule {
    fn next_due(&self) -> Option<Instant> {
        let Schedule::Steady {
            start, rate, next, ..
        } = self
        else {
            return None;
        };
        Some(*start + Duration::from_nanos((*next as f64 * 1e9 / f64::from(*rate)) as u64))
    }
}

pub(crate) struct Lane {
    dialer: Dialer,
    seeds: Vec<Endpoint>,
    wires: Vec<Wire>,
    slots: Vec<u16>,
    commands: Commands,
    progress: Option<&'static AtomicU64>,
}

impl Lane {
    pub(crate) async fn connect(
        dialer: Dialer,
        seeds: Vec<Endpoint>,
        commands: Commands,
        progress: Option<&'static AtomicU64>,
    ) -> Result<Lane, Error> {
        let mut lane = Lane {
            dialer,
            seeds,
            wires: Vec::new(),
            slots: Vec::new(),
            commands,
            progress,
        };
        lane.rewire().await.map(|()| lane)
    }

    async fn rewire(&mut self) -> Result<(), Error> {
        let Connections { streams, owners } = connect(&self.dialer, &self.seeds).await?;
        self.slots = if streams.len() > 1 {
            owners
        } else {
            Vec::new()
        };
        self.wires = streams.into_iter().map(Wire::new).collect();
        Ok(())
    }

    /// Sends until `end`, and connects again whenever the nodes change or fail.
    pub(crate) async fn run(
        mut self,
        mut schedule: Schedule,
        end: Rc<Cell<Instant>>,
        tally: Rc<RefCell<Tally>>,
    ) {
        loop {
            if let Err(error) = self.send(&mut schedule, &end, &tally).await {
                tally.borrow_mut().fail(self.waiting() as u64, error);
            }
            while Instant::now() < end.get() && self.rewire().await.is_err() {
                sleep(Duration::from_millis(100)).await;
            }
            if Instant::now() >= end.get() {
                return;
            }
        }
    }

    fn waiting(&self) -> usize {
        self.wires.iter().map(|wire| wire.due.len()).sum()
    }

    fn push(&mut self, due: Instant) {
        let (command, key) = self.commands.next();
        let node = if self.slots.is_empty() {
            0
        } else {
            self.slots[usize::from(slot_of(key))]
        };
        self.wires[usize::from(node)].push(command, due);
    }

    /// Queues the hits that are due by `until`, and says whether there is room for more.
    fn issue(&mut self, schedule: &mut Schedule, until: Instant) -> bool {
        let mut waiting = self.waiting();
        if let (Schedule::FlatOut { depth }, 0) = (&schedule, waiting) {
            (0..*depth).for_each(|_| self.push(until));
        }
        while let Some(due) = schedule
            .next_due()
            .filter(|due| *due < until && waiting < MAX_WAITING)
        {
            self.push(due);
            waiting += 1;
            if let Schedule::Steady { next, stride, .. } = schedule {
                *next += *stride;
            }
        }
        waiting < MAX_WAITING
    }

    /// Ends once every reply is in, when the time is up or a cluster has moved its slots.
    async fn send(
        &mut self,
        schedule: &mut Schedule,
        end: &Cell<Instant>,
        tally: &RefCell<Tally>,
    ) -> io::Result<()> {
        let (mut heard, mut is_ending) = (Instant::now(), false);
        loop {
            let now = Instant::now();
            if self.waiting() == 0 {
                heard = now;
            } else if now - heard > MAX_SILENCE {
                return Err(io::Error::other("a node did not answer for 5 s"));
            }
            let has_room = !is_ending && self.issue(schedule, now.min(end.get()));
            is_ending |= now >= end.get() || self.wires.iter().any(|wire| wire.is_outdated);
            if is_ending && self.waiting() == 0 {
                return Ok(());
            }
            let due = schedule
                .next_due()
                .filter(|_| has_room && !is_ending)
                .unwrap_or(heard + MAX_SILENCE);
            let must_poll = due < now + TIMER_SLACK;
            let exchange = poll_fn(|cx| {
                let tally = &mut *tally.borrow_mut();
                match self
                    .wires
                    .iter_mut()
                    .map(|wire| wire.exchange(cx, tally))
                    .sum::<io::Result<usize>>()
                {
                    Ok(0) if !must_poll => Poll::Pending,
                    replies => Poll::Ready(replies),
                }
            });
            let replies = timeout_at((due - TIMER_SLACK).into(), exchange)
                .await
                .unwrap_or(Ok(0))?;
            if replies > 0 {
                heard = Instant::now();
                self.progress
                    .inspect(|progress| _ = progress.fetch_add(replies as u64, Relaxed));
            }
            if must_poll {
                yield_now().await;
            }
        }
    }
}
