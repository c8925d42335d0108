//! The load generator: hits at a set rate or flat out, and the time that each took.
//!
//! It writes to sockets itself. The client crate would answer repeated denials without asking the
//! node, and cost more for each hit than the node does.
//!
//! This crate is a part of Tollgate's implementation. Run it as `tollgate bench`.

mod commands;
mod connect;
mod error;
mod lane;
mod report;
mod wire;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::task::{LocalSet, spawn_local};
use tollgate_core::Limit;
use tollgate_net::{Dialer, Endpoint};

use crate::commands::Commands;
pub use crate::commands::Spread;
pub use crate::error::Error;
use crate::lane::{Lane, Schedule};
pub use crate::report::Report;
use crate::report::Tally;

/// What to send, and where.
#[derive(Clone)]
pub struct Load {
    /// How to connect.
    pub dialer: Dialer,
    /// Independent nodes, or any of a cluster's.
    pub seeds: Vec<Endpoint>,
    /// Hits a second, whatever the replies do. With none, a connection sends more when it has its replies.
    pub rate: Option<u32>,
    /// How long to send for.
    pub duration: Duration,
    /// To each node.
    pub connections: u32,
    /// The hits that a connection sends at once, when flat out.
    pub pipeline: u32,
    /// How many keys there are.
    pub keys: u32,
    /// What each key starts with.
    pub prefix: String,
    /// How hits are spread over the keys.
    pub spread: Spread,
    /// The limit on each key.
    pub limit: Limit,
    /// A node with no load, whose PINGs show the delays that are the machine's own.
    pub idle_node: Option<Endpoint>,
}

impl Load {
    /// Runs until the time is up or `stop`, and adds each decision to `progress`.
    pub async fn run(
        &self,
        progress: &'static AtomicU64,
        stop: impl Future<Output = ()>,
    ) -> Result<Report, Error> {
        let mut lanes = Vec::new();
        for number in 0..self.connections {
            let commands = Commands::hits(self, number)?;
            lanes.push(
                Lane::connect(
                    self.dialer.clone(),
                    self.seeds.clone(),
                    commands,
                    Some(progress),
                )
                .await?,
            );
        }
        if let Some(node) = &self.idle_node {
            lanes.push(
                Lane::connect(
                    self.dialer.clone(),
                    vec![node.clone()],
                    Commands::pings(),
                    None,
                )
                .await?,
            );
        }
        let (start, tasks) = (Instant::now(), LocalSet::new());
        let end = Rc::new(Cell::new(start + self.duration));
        let schedule = |number: u32| match self.rate {
            _ if number == self.connections => Schedule::Steady {
                start,
                rate: 500,
                next: 0,
                stride: 1,
            },
            Some(rate) => Schedule::Steady {
                start,
                rate,
                next: number.into(),
                stride: self.connections.into(),
            },
            None => Schedule::FlatOut {
                depth: self.pipeline,
            },
        };
        let [hits, pings] = [(); 2].map(|()| Rc::new(RefCell::new(Tally::default())));
        let run = async {
            let spawn = |(number, lane): (u32, Lane)| {
                let tally = if number == self.connections {
                    &pings
                } else {
                    &hits
                };
                spawn_local(lane.run(schedule(number), end.clone(), tally.clone()))
            };
            let mut running = std::pin::pin!(try_join_all((0..).zip(lanes).map(spawn)));
            tokio::select! {
                ended = &mut running => return ended,
                () = stop => end.set(Instant::now()),
            }
            running.await
        };
        tasks.run_until(run).await?;
        let idle = self.idle_node.as_ref().map(|_| pings.take());
        Ok(Report {
            hits: hits.take(),
            idle,
            elapsed: start.elapsed(),
            asked_rate: self.rate,
        })
    }
}
