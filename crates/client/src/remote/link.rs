//! The one connection to a node that all callers share, with its deadlines and its circuit breaker.
//!
//! Callers queue commands, and one task writes whatever has gathered, so pipelining needs no timer.
//! That task also keeps the deadlines. It asks the system for unread replies before it times a call
//! out, so a pause or a backlog of this process is not mistaken for a failure of the node.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::AsyncReadExt;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, yield_now};
use tokio::time::{Instant, sleep, sleep_until};
use tollgate_net::{DialError, Dialer, Endpoint, NodeConnection, StepWriter, take_reply};

use super::in_flight::{AwaitedReply, Call, CallError, InFlight, MAX_CALLS, Reply};

/// A node that owes a reply and is silent for this long, or for twice the timeout, is frozen.
const MIN_SILENCE: Duration = Duration::from_millis(250);
const MIN_BACKOFF: Duration = Duration::from_millis(50);
const MAX_BACKOFF: Duration = Duration::from_millis(500);
/// A timer that is this late shows that the process is behind with its own work.
const BACKLOG_LATENESS: Duration = Duration::from_millis(10);
const READ_BYTES: usize = 16 << 10;
/// The most calls that are taken from the queue between two looks at the socket.
const MAX_BATCH: usize = 4096;

/// What is the same for all of a limiter's links.
pub(crate) struct LinkSettings {
    pub(crate) runtime: Handle,
    pub(crate) dialer: Dialer,
    /// How long a call may take.
    pub(crate) timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LinkState {
    Up,
    UpInCluster,
    Down,
}

pub(super) struct Link {
    name: String,
    calls: mpsc::Sender<Call>,
    task: AbortHandle,
}

impl Link {
    /// Starts to dial. `on_change` hears of each change before any caller does.
    pub(super) fn open(
        endpoint: Endpoint,
        settings: &Arc<LinkSettings>,
        on_change: impl Fn(LinkState) + Send + Sync + 'static,
    ) -> Link {
        let name = endpoint.name();
        let (calls, queue) = mpsc::channel(MAX_CALLS);
        let task = LinkTask {
            endpoint,
            settings: settings.clone(),
            queue,
            waiting: VecDeque::new(),
            on_change: Box::new(on_change),
            breaker: None,
        };
        let task = settings.runtime.spawn(task.run()).abort_handle();
        Link { name, calls, task }
    }

    /// The node's `host:port`.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) async fn call(&self, command: Vec<u8>, deadline: Instant) -> Reply {
        let reply = self.send(command, deadline)?;
        reply.await
    }

    /// Queues a command behind all earlier ones. It is not written if the result is dropped first.
    pub(super) fn send(
        &self,
        command: Vec<u8>,
        deadline: Instant,
    ) -> Result<AwaitedReply, CallError> {
        let (caller, reply) = oneshot::channel();
        let call = Call {
            command,
            deadline,
            caller,
        };
        self.calls.try_send(call).map_err(|_| CallError::NotSent)?;
        Ok(AwaitedReply(reply))
    }

    pub(super) fn close(&self) {
        self.task.abort();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}

struct LinkTask {
    endpoint: Endpoint,
    settings: Arc<LinkSettings>,
    queue: mpsc::Receiver<Call>,
    /// Calls that came while there was no connection and the breaker was closed.
    waiting: VecDeque<Call>,
    on_change: Box<dyn Fn(LinkState) + Send + Sync>,
    /// While the breaker is open, calls get this error at once.
    breaker: Option<CallError>,
}

impl LinkTask {
    async fn run(mut self) {
        let dialer = self.settings.dialer.clone();
        let endpoint = self.endpoint.clone();
        let mut backoff = MIN_BACKOFF;
        loop {
            match self.while_disconnected(dialer.dial(&endpoint)).await {
                Ok(connection) => {
                    let connected_at = Instant::now();
                    self.use_connection(connection).await;
                    // A node that takes connections only to drop them must not be dialled in a loop.
                    if connected_at.elapsed() > MIN_BACKOFF {
                        backoff = MIN_BACKOFF;
                        continue;
                    }
                }
                Err(failed) => {
                    let error = self.open_breaker(failed.error);
                    self.fail_waiting(&error);
                }
            }
            let jittered = backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
            self.while_disconnected(sleep(jittered)).await;
            self.fail_waiting(&CallError::NotSent);
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
    }

    async fn use_connection(&mut self, connection: NodeConnection) {
        if self.breaker.take().is_some() {
            tracing::info!(node = self.endpoint.name(), "store node is back");
        }
        if connection.is_clustered {
            (self.on_change)(LinkState::UpInCluster);
        } else {
            (self.on_change)(LinkState::Up);
        }
        let Err(error) = self.serve(connection).await;
        // After any other error, the next dial shows whether the node is down.
        if error.kind() == io::ErrorKind::TimedOut {
            self.open_breaker(DialError::Unreachable(error));
        }
    }

    /// Gives the error that calls now get. It logs and reports only a change.
    fn open_breaker(&mut self, error: DialError) -> CallError {
        let node = self.endpoint.name();
        let error = match (error, &self.breaker) {
            (DialError::Unreachable(_), Some(same @ CallError::NotSent))
            | (DialError::Refused(_), Some(same @ CallError::Refused(_))) => same.clone(),
            (DialError::Unreachable(error), _) => {
                tracing::warn!(node, %error, "store node is down");
                (self.on_change)(LinkState::Down);
                CallError::NotSent
            }
            (DialError::Refused(cause), _) => {
                tracing::error!(node, cause, "store node refuses this client");
                // The node keeps its keys, so that the fault is noticed and not routed round.
                (self.on_change)(LinkState::Up);
                CallError::Refused(format!("store node {node} refuses this client: {cause}"))
            }
        };
        self.breaker = Some(error.clone());
        error
    }

    fn fail_waiting(&mut self, error: &CallError) {
        for call in self.waiting.drain(..) {
            call.fail(error.clone());
        }
    }

    /// Waits for `work`. Calls that come meanwhile wait too, until their deadlines or the breaker.
    async fn while_disconnected<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let down_at = Instant::now() + self.max_silence();
        let mut excused_until = Instant::now();
        loop {
            let due = self.waiting.front().map_or(down_at, |call| call.deadline);
            let due = due.max(excused_until);
            let has_deadline = self.breaker.is_none() || !self.waiting.is_empty();
            tokio::select! {
                biased;
                done = &mut work => return done,
                () = sleep_until(due), if has_deadline => {
                    let now = Instant::now();
                    // The dial is as late as the timer. Its own timeout ends the wait.
                    if now > due + BACKLOG_LATENESS {
                        excused_until = now + self.settings.timeout;
                        continue;
                    }
                    if now >= down_at {
                        self.open_breaker(DialError::Unreachable(io::ErrorKind::TimedOut.into()));
                    }
                    while let Some(call) = self.waiting.pop_front_if(|call| call.deadline <= now) {
                        call.fail(CallError::NotSent);
                    }
                }
                Some(call) = self.queue.recv() => self.wait_or_fail(call),
            }
        }
    }

    fn wait_or_fail(&mut self, call: Call) {
        match &self.breaker {
            Some(error) => call.fail(error.clone()),
            None if self.waiting.len() >= MAX_CALLS => call.fail(CallError::NotSent),
            None => self.waiting.push_back(call),
        }
    }

    fn max_silence(&self) -> Duration {
        MIN_SILENCE.max(self.settings.timeout * 2)
    }

    /// Serves calls until the connection fails. Those in flight then get [`CallError::NoReply`].
    async fn serve(&mut self, connection: NodeConnection) -> io::Result<Infallible> {
        let (mut reader, writer) = tokio::io::split(connection.stream);
        let mut writer = StepWriter::new(writer);
        let mut input = BytesMut::new();
        let mut in_flight = InFlight::new(self.settings.timeout, self.max_silence());
        let mut arrivals: Vec<Call> = self.waiting.drain(..).collect();
        let mut timer = pin!(sleep(Duration::ZERO));
        loop {
            if !arrivals.is_empty() {
                let now = Instant::now();
                for call in arrivals.drain(..) {
                    in_flight.add(call, now);
                }
            }
            // A timer that fires early is set again, which costs less than moving it for each reply.
            let deadline = in_flight.next_deadline();
            if let Some(deadline) = deadline
                && (deadline < timer.deadline() || timer.is_elapsed())
            {
                timer.as_mut().reset(deadline);
            }
            input.reserve(READ_BYTES);
            tokio::select! {
                biased;
                read = reader.read_buf(&mut input) => {
                    if read? == 0 {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                    let now = Instant::now();
                    while let Some(reply) = take_reply(&mut input)? {
                        in_flight.answer(reply, now)?;
                    }
                    in_flight.end_silence(now);
                }
                written = writer.write_or_flush(&mut in_flight.output) => {
                    written?;
                    in_flight.note_write();
                }
                () = &mut timer, if deadline.is_some() => {
                    // The time is read first, in case the process is paused after the probe.
                    let now = Instant::now();
                    if connection.probe.is_readable() {
                        // The runtime has yet to come to this socket's event.
                        yield_now().await;
                    } else {
                        in_flight.expire(now)?;
                    }
                }
                1.. = self.queue.recv_many(&mut arrivals, MAX_BATCH) => {}
            }
        }
    }
}
