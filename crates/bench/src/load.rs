//! The settings of a run, and the run itself.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::task::LocalSet;
use tollgate_core::Limit;
use tollgate_net::{Dialer, Endpoint};

use crate::commands::{Commands, HitTemplate};
use crate::deadline::Deadline;
use crate::error::Error;
use crate::keys::{KeyDistribution, KeyPicker};
use crate::measurements::Measurements;
use crate::report::Report;
use crate::schedule::{Schedule, Ticks};
use crate::sender::Sender;

const PINGS_PER_SECOND: u32 = 500;

/// What to send, and where.
#[derive(Clone)]
pub struct Load {
    /// How to connect.
    pub dialer: Dialer,
    /// Independent nodes, or any of a cluster's nodes.
    pub seeds: Vec<Endpoint>,
    /// Hits a second, whether or not replies keep up. With `None`, the run is flat out: a connection
    /// sends more as soon as it has its replies.
    pub rate: Option<u32>,
    /// How long to send for.
    pub duration: Duration,
    /// How many connections to open to each node.
    pub connections: u32,
    /// How many hits a connection sends at once, when flat out.
    pub pipeline: u32,
    /// How many keys there are.
    pub keys: u32,
    /// What each key starts with.
    pub prefix: String,
    /// How hits are spread over the keys.
    pub key_distribution: KeyDistribution,
    /// The limit on each key.
    pub limit: Limit,
    /// A node with no load. Its PINGs show how much of the latency is the machine's own.
    pub idle_node: Option<Endpoint>,
}

impl Load {
    /// Runs until the time is up or `stop` completes. Each reply adds one to `progress`.
    pub async fn run(
        &self,
        progress: &'static AtomicU64,
        stop: impl Future<Output = ()>,
    ) -> Result<Report, Error> {
        let mut hit_senders = Vec::new();
        for index in 0..self.connections {
            hit_senders.push(self.connect_hit_sender(index, progress).await?);
        }
        let ping_sender = self.connect_ping_sender().await?;

        let start = Instant::now();
        let deadline = Rc::new(Deadline::new(start + self.duration));
        let hits = Rc::new(RefCell::new(Measurements::default()));
        let pings = Rc::new(RefCell::new(Measurements::default()));
        let local_set = LocalSet::new();
        let mut tasks = Vec::new();
        for (index, sender) in (0..).zip(hit_senders) {
            let schedule = self.hit_schedule(index, start);
            let sending = sender.run(schedule, deadline.clone(), hits.clone());
            tasks.push(local_set.spawn_local(sending));
        }
        if let Some(sender) = ping_sender {
            let schedule = Schedule::Steady(Ticks::new(start, PINGS_PER_SECOND));
            let sending = sender.run(schedule, deadline.clone(), pings.clone());
            tasks.push(local_set.spawn_local(sending));
        }

        let mut all_done = pin!(local_set.run_until(try_join_all(tasks)));
        tokio::select! {
            result = &mut all_done => {
                result?;
            }
            () = stop => {
                // The senders stop sending, and wait for the replies that are in flight.
                deadline.expire_now();
                all_done.await?;
            }
        }
        Ok(Report {
            hits: hits.take(),
            idle_pings: self.idle_node.as_ref().map(|_| pings.take()),
            elapsed: start.elapsed(),
            target_rate: self.rate,
        })
    }

    async fn connect_hit_sender(
        &self,
        index: u32,
        progress: &'static AtomicU64,
    ) -> Result<Sender, Error> {
        let template = HitTemplate::new(&self.prefix, &self.limit)?;
        let keys = KeyPicker::new(self.key_distribution, self.keys, index, self.connections)?;
        let commands = Commands::Hits { template, keys };
        let seeds = self.seeds.clone();
        Sender::connect(self.dialer.clone(), seeds, commands, Some(progress)).await
    }

    async fn connect_ping_sender(&self) -> Result<Option<Sender>, Error> {
        let Some(node) = &self.idle_node else {
            return Ok(None);
        };
        let seeds = vec![node.clone()];
        let sender = Sender::connect(self.dialer.clone(), seeds, Commands::pings(), None).await?;
        Ok(Some(sender))
    }

    fn hit_schedule(&self, index: u32, start: Instant) -> Schedule {
        match self.rate {
            Some(rate) => Schedule::Steady(Ticks::new(start, rate).share(index, self.connections)),
            None => Schedule::FlatOut {
                pipeline: self.pipeline,
            },
        }
    }
}
