//! The one connection to a node that all callers share, with its deadlines and its breaker.
//!
//! Callers queue commands, and one task writes whatever has gathered, so pipelining needs no timer.
//! That task also keeps the deadlines. It reads before it looks at the time, so a pause of this
//! process is not mistaken for a failure of the node.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, yield_now};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::dial::{DialError, Dialer, Stream, take_reply};
use crate::endpoint::Endpoint;
use crate::flight::{Call, Failure, Flight, MAX_CALLS, Reply};

/// A node that owes a reply and is silent for this long, or for twice the deadline, is frozen.
const MIN_SILENCE: Duration = Duration::from_millis(250);
const DIAL_TIMEOUT: Duration = Duration::from_secs(2);
const BACKOFF: (Duration, Duration) = (Duration::from_millis(50), Duration::from_millis(500));

/// What is the same for all of a limiter's links.
pub(crate) struct Settings {
    pub(crate) runtime: Handle,
    pub(crate) dialer: Dialer,
    pub(crate) timeout: Duration,
}

/// A change in a link's state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Event {
    Up,
    /// Up, and the node is in a cluster.
    Clustered,
    Down,
}

pub(crate) struct Link {
    calls: mpsc::Sender<Call>,
    task: AbortHandle,
}

impl Link {
    /// Starts to dial. `notify` hears of each change before any caller does.
    pub(crate) fn open(
        endpoint: Endpoint,
        settings: &Arc<Settings>,
        notify: impl Fn(Event) + Send + Sync + 'static,
    ) -> Link {
        let (calls, inbox) = mpsc::channel(MAX_CALLS);
        let driver = Driver {
            endpoint,
            settings: settings.clone(),
            inbox,
            notify,
            breaker: None,
        };
        Link {
            calls,
            task: settings.runtime.spawn(driver.run()).abort_handle(),
        }
    }

    pub(crate) async fn call(&self, command: Vec<u8>, deadline: Instant) -> Reply {
        let (reply, replied) = oneshot::channel();
        self.calls
            .try_send(Call {
                command,
                deadline,
                reply,
            })
            .map_err(|_| Failure::NotSent)?;
        replied.await.unwrap_or(Err(Failure::Unknown))
    }

    pub(crate) fn close(&self) {
        self.task.abort();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}

struct Driver<N> {
    endpoint: Endpoint,
    settings: Arc<Settings>,
    inbox: mpsc::Receiver<Call>,
    notify: N,
    /// While this is set, calls get it at once.
    breaker: Option<Failure>,
}

impl<N: Fn(Event)> Driver<N> {
    async fn run(mut self) {
        let mut backoff = BACKOFF.0;
        loop {
            let (dialer, endpoint) = (self.settings.dialer.clone(), self.endpoint.clone());
            let dial = timeout(
                DIAL_TIMEOUT.max(self.settings.timeout),
                dialer.dial(&endpoint),
            );
            let (dialed, waiting) = self.meanwhile(dial).await;
            match dialed.unwrap_or_else(|elapsed| Err(io::Error::from(elapsed).into())) {
                Ok((stream, is_clustered)) => {
                    if self.breaker.take().is_some() {
                        tracing::info!(node = endpoint.name(), "store node is back");
                    }
                    (self.notify)(if is_clustered {
                        Event::Clustered
                    } else {
                        Event::Up
                    });
                    let since = Instant::now();
                    let Err(error) = self.serve(stream, waiting).await;
                    if error.kind() == io::ErrorKind::TimedOut {
                        self.trip(DialError::Unreachable(error));
                    }
                    // A node that takes connections only to drop them must not be dialled in a loop.
                    if since.elapsed() > BACKOFF.0 {
                        backoff = BACKOFF.0;
                        continue;
                    }
                }
                Err(error) => {
                    let failure = self.trip(error);
                    waiting
                        .into_iter()
                        .for_each(|call| _ = call.reply.send(Err(failure.clone())));
                }
            }
            let (_, waiting) = self
                .meanwhile(sleep(backoff.mul_f64(0.5 + fastrand::f64() / 2.0)))
                .await;
            waiting
                .into_iter()
                .for_each(|call| _ = call.reply.send(Err(Failure::NotSent)));
            backoff = (backoff * 2).min(BACKOFF.1);
        }
    }

    /// Opens the breaker, and gives what calls now get.
    fn trip(&mut self, error: DialError) -> Failure {
        let node = self.endpoint.name();
        let failure = match (error, &self.breaker) {
            (DialError::Unreachable(_), Some(Failure::NotSent)) => Failure::NotSent,
            (DialError::Unreachable(error), _) => {
                tracing::warn!(node, %error, "store node is down");
                (self.notify)(Event::Down);
                Failure::NotSent
            }
            (DialError::Refused(_), Some(failure @ Failure::Refused(_))) => failure.clone(),
            (DialError::Refused(cause), _) => {
                tracing::error!(node, cause, "store node refuses this client");
                // Its keys stay with it, so that the fault is heard and not routed round.
                (self.notify)(Event::Up);
                Failure::Refused(format!("store node {node} refuses this client: {cause}"))
            }
        };
        self.breaker.insert(failure).clone()
    }

    /// Waits for `work` while there is no connection, and gives the calls that still wait for one.
    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> (T, VecDeque<Call>) {
        let mut work = std::pin::pin!(work);
        let mut waiting = VecDeque::<Call>::new();
        let patience = Instant::now() + self.silence();
        loop {
            let due = waiting.front().map_or(patience, |call| call.deadline);
            tokio::select! {
                biased;
                done = &mut work => return (done, waiting),
                () = sleep_until(due), if self.breaker.is_none() || !waiting.is_empty() => {
                    if Instant::now() >= patience {
                        self.trip(io::Error::from(io::ErrorKind::TimedOut).into());
                    }
                    waiting.pop_front().into_iter().for_each(|call| _ = call.reply.send(Err(Failure::NotSent)));
                }
                Some(call) = self.inbox.recv() => match &self.breaker {
                    None if waiting.len() < MAX_CALLS => waiting.push_back(call),
                    breaker => _ = call.reply.send(Err(breaker.clone().unwrap_or(Failure::NotSent))),
                },
            }
        }
    }

    fn silence(&self) -> Duration {
        MIN_SILENCE.max(self.settings.timeout * 2)
    }

    /// Serves calls until the connection fails. Those under way are then dropped, as unknown.
    async fn serve(
        &mut self,
        stream: Box<dyn Stream>,
        waiting: VecDeque<Call>,
    ) -> io::Result<std::convert::Infallible> {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let (mut input, mut flight, mut arrivals) =
            (BytesMut::new(), Flight::new(), Vec::from(waiting));
        let mut alarm = std::pin::pin!(sleep(Duration::ZERO));
        let (mut unflushed, mut overdue) = (false, false);
        loop {
            arrivals.drain(..).for_each(|call| flight.add(call));
            let due = flight.next_deadline(self.silence());
            if let Some(due) = due.filter(|due| *due < alarm.deadline() || alarm.is_elapsed()) {
                alarm.as_mut().reset(due);
            }
            input.reserve(16 << 10);
            let has_output = !flight.output.is_empty();
            let write = async {
                if has_output {
                    writer.write(&flight.output).await
                } else {
                    writer.flush().await.map(|()| 0)
                }
            };
            tokio::select! {
                biased;
                read = reader.read_buf(&mut input) => {
                    if read? == 0 {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                    while let Some(reply) = take_reply(&mut input)? {
                        flight.answer(reply)?;
                    }
                    (flight.heard, overdue) = (Instant::now(), false);
                }
                written = write, if has_output || unflushed => {
                    flight.output.advance(written?);
                    unflushed = has_output;
                }
                () = &mut alarm, if due.is_some() => {
                    // The runtime may have fired the timer without having looked at the socket.
                    overdue = !overdue;
                    if overdue { yield_now().await } else { flight.expire(self.silence())? }
                }
                1.. = self.inbox.recv_many(&mut arrivals, 4096) => {}
            }
        }
    }
}
