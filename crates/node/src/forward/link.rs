//! A connection to an owner's main port, which all of a worker's clients share.
//!
//! One task writes whatever calls have gathered, so the commands of many clients share a write.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::AsyncReadExt;
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout};
use tollgate_net::{StepWriter, Stream};
use tollgate_protocol::RespVersion;

use super::dial::dial;
use super::reply::ReplyScanner;
use crate::access::Access;

/// The most calls that wait to be written.
const MAX_QUEUED_CALLS: usize = 65_536;
/// No call is taken from the queue while this much waits to be written.
const MAX_OUTPUT_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 16 << 10;

/// An owner that owes a reply and is silent for this long gets a `PING`. If it is holding a
/// command, it then redirects that, and goes on to those of other clients.
const PING_AFTER: Duration = Duration::from_millis(10);
const PING: &[u8] = b"PING\r\n";
/// After this long, the owner is taken to be down.
const MAX_SILENCE: Duration = Duration::from_secs(2);
const REDIAL_DELAY: Duration = Duration::from_millis(50);
/// A link to an owner that is down ends when it has had no call for this long.
const UNUSED_TIMEOUT: Duration = Duration::from_secs(1);

/// Why a call has no replies.
#[derive(Clone, Copy)]
pub(super) enum CallError {
    /// The owner never saw it, so it may be sent again.
    NotSent,
    /// The owner may have run it.
    NoReply,
}

/// A call's replies, end to end.
pub(super) type CallResult = Result<Bytes, CallError>;

/// Commands that are written together, and answered together.
struct Call {
    requests: Vec<u8>,
    reply_count: usize,
    caller: oneshot::Sender<CallResult>,
}

impl Call {
    fn refuse(self) {
        let _ = self.caller.send(Err(CallError::NotSent));
    }
}

pub(super) struct Link {
    calls: mpsc::Sender<Call>,
}

impl Link {
    /// Starts to dial, on the current runtime.
    pub(super) fn open(access: Arc<Access>, address: String, version: RespVersion) -> Link {
        let (calls, queue) = mpsc::channel(MAX_QUEUED_CALLS);
        let task = LinkTask {
            access,
            address,
            version,
            queue,
        };
        tokio::spawn(task.run());
        Link { calls }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.calls.is_closed()
    }

    /// Queues the commands at once, whether or not the future is polled.
    pub(super) fn call(
        &self,
        requests: Vec<u8>,
        reply_count: usize,
    ) -> impl Future<Output = CallResult> + use<> {
        let (caller, result) = oneshot::channel();
        let call = Call {
            requests,
            reply_count,
            caller,
        };
        if let Err(error) = self.calls.try_send(call) {
            error.into_inner().refuse();
        }
        async { result.await.unwrap_or(Err(CallError::NoReply)) }
    }
}

struct LinkTask {
    access: Arc<Access>,
    address: String,
    version: RespVersion,
    queue: mpsc::Receiver<Call>,
}

impl LinkTask {
    /// Calls wait for the first dial. After a failure they are refused until a dial succeeds.
    async fn run(mut self) {
        let mut dialled = dial(&self.access, &self.address, self.version).await;
        loop {
            let ended = match dialled {
                Ok(stream) => serve(stream, &mut self.queue).await,
                Err(error) => Err(error),
            };
            let Err(error) = ended else {
                break;
            };
            tracing::warn!(node = self.address, %error, "cannot forward to a node");
            match self.redial().await {
                Some(stream) => dialled = Ok(stream),
                None => break,
            }
        }
        self.queue.close();
        while let Ok(call) = self.queue.try_recv() {
            call.refuse();
        }
    }

    /// Gives `None` if the link falls out of use first, as it does after a failover.
    async fn redial(&mut self) -> Option<Box<dyn Stream>> {
        let dial_until_up = async {
            loop {
                sleep(REDIAL_DELAY).await;
                if let Ok(stream) = dial(&self.access, &self.address, self.version).await {
                    return stream;
                }
            }
        };
        let refuse_calls = async {
            while let Ok(Some(call)) = timeout(UNUSED_TIMEOUT, self.queue.recv()).await {
                call.refuse();
            }
        };
        tokio::select! {
            stream = dial_until_up => Some(stream),
            () = refuse_calls => None,
        }
    }
}

/// Serves calls until the connection ends. That is no error if no reply is owed.
async fn serve(stream: Box<dyn Stream>, queue: &mut mpsc::Receiver<Call>) -> io::Result<()> {
    let (mut reader, writer) = tokio::io::split(stream);
    let mut writer = StepWriter::new(writer);
    let mut input = BytesMut::new();
    let mut in_flight = InFlight::new();
    let mut timer = pin!(sleep(PING_AFTER));
    loop {
        input.reserve(READ_BYTES);
        tokio::select! {
            biased;
            read = reader.read_buf(&mut input) => match read {
                Ok(1..) => in_flight.take_replies(&mut input)?,
                Ok(0) | Err(_) if in_flight.calls.is_empty() => return Ok(()),
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(error) => return Err(error),
            },
            written = writer.write_or_flush(&mut in_flight.output) => written?,
            () = &mut timer, if !in_flight.calls.is_empty() => {
                in_flight.check_silence()?;
                timer.as_mut().reset(Instant::now() + PING_AFTER);
            }
            Some(call) = queue.recv(), if in_flight.has_room() => {
                in_flight.add(call);
                // This lets the worker's other connections add their calls to the same write.
                yield_now().await;
                while in_flight.has_room() && let Ok(call) = queue.try_recv() {
                    in_flight.add(call);
                }
            }
        }
    }
}

/// A call that has been written. Dropping it gives its caller [`CallError::NoReply`].
struct SentCall {
    scanner: ReplyScanner,
    /// The link's own `PING` has none.
    caller: Option<oneshot::Sender<CallResult>>,
}

/// The calls that have been given to a connection, in the order of their replies.
struct InFlight {
    /// What is still to be written.
    output: BytesMut,
    calls: VecDeque<SentCall>,
    /// When the owner last sent something, or began to owe a reply.
    silent_since: Instant,
    /// Whether the last check found the silence too long.
    is_overdue: bool,
}

impl InFlight {
    fn new() -> InFlight {
        InFlight {
            output: BytesMut::new(),
            calls: VecDeque::new(),
            silent_since: Instant::now(),
            is_overdue: false,
        }
    }

    fn has_room(&self) -> bool {
        self.output.len() < MAX_OUTPUT_BYTES
    }

    fn add(&mut self, call: Call) {
        if self.calls.is_empty() {
            self.silent_since = Instant::now();
        }
        if self.output.is_empty() && self.output.try_reclaim(4 * MAX_OUTPUT_BYTES) {
            // A large transaction has grown the buffer.
            self.output = BytesMut::new();
        }
        self.output.extend_from_slice(&call.requests);
        self.calls.push_back(SentCall {
            scanner: ReplyScanner::new(call.reply_count),
            caller: Some(call.caller),
        });
    }

    fn take_replies(&mut self, input: &mut BytesMut) -> io::Result<()> {
        self.silent_since = Instant::now();
        self.is_overdue = false;
        while !input.is_empty() {
            let Some(call) = self.calls.front_mut() else {
                return Err(io::Error::other("it sent a reply that nobody asked for"));
            };
            let Some(len) = call.scanner.scan(input).map_err(io::Error::other)? else {
                break;
            };
            if let Some(caller) = call.caller.take() {
                // A copy, so that a slow client does not keep the others' replies in memory.
                let _ = caller.send(Ok(Bytes::copy_from_slice(&input[..len])));
            }
            input.advance(len);
            self.calls.pop_front();
        }
        Ok(())
    }

    /// It takes two checks to fail, so that a pause of this process is not blamed on the owner.
    fn check_silence(&mut self) -> io::Result<()> {
        if self.is_overdue {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let silence = self.silent_since.elapsed();
        self.is_overdue = silence >= MAX_SILENCE;
        let ends_with_ping = self.calls.back().is_some_and(|call| call.caller.is_none());
        if silence >= PING_AFTER && !ends_with_ping {
            self.output.extend_from_slice(PING);
            self.calls.push_back(SentCall {
                scanner: ReplyScanner::new(1),
                caller: None,
            });
        }
        Ok(())
    }
}
