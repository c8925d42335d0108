//! Sends one connection's commands to their owners, retries those that did not run, and gives up on
//! them in time.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::{Instant, Sleep, sleep_until};
use tollgate_protocol::{ErrorCode, ErrorReply, Replies, RespVersion};

use super::group::{Group, Outcome};
use super::link::{CallError, CallResult};
use super::owners::Owners;
use super::queue::{EntryId, Queue, Request, Shape};
use super::reply;
use super::resend::is_safe_to_resend;
use crate::cluster::{SlotRoute, View};

/// How long a command may wait for some node to serve its slot.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(2);
/// The same, while other replies wait behind it. It outlasts a hand-over on a busy machine.
const MAX_BLOCKING_WAIT: Duration = Duration::from_millis(200);
/// For this long after giving up on a command, a connection lets none keep others waiting.
const IMPATIENT_PERIOD: Duration = Duration::from_secs(1);
const MIN_RETRY_DELAY: Duration = Duration::from_millis(1);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(20);
/// How long finished replies wait for the rest of their turn's, so that all go out in one write.
const MAX_GATHER_TIME: Duration = Duration::from_millis(5);

const TYPICAL_REQUEST_BYTES: usize = 96;

const NOT_SERVED: &str = "No node serves the slot just now. The command did not run.";
const NO_REPLY: &str = "The slot's owner did not answer. The command may have run.";

/// A chain whose first command is to be sent.
struct Attempt {
    first: EntryId,
    /// Where a redirect has said to send it. That may be newer than this node's routes.
    owner: Option<String>,
    /// When a node first failed to serve it.
    waiting_since: Option<Instant>,
}

impl Attempt {
    fn new(first: EntryId) -> Attempt {
        Attempt {
            first,
            owner: None,
            waiting_since: None,
        }
    }
}

struct SentGroup {
    group: Group,
    waiting_since: Option<Instant>,
}

/// The groups that go to one node in one call.
struct Outgoing {
    address: String,
    /// The node's index in the view, unless the address is from a redirect.
    node_index: Option<usize>,
    version: RespVersion,
    requests: Vec<u8>,
    groups: Vec<SentGroup>,
}

pub(crate) struct Forwarder {
    owners: Owners,
    queue: Queue,
    turn_started_at: Instant,
    /// Whether the request that is being run has been forwarded.
    has_forwarded: bool,
    ready: Vec<Attempt>,
    in_flight: FuturesUnordered<BoxFuture<'static, (Vec<SentGroup>, CallResult)>>,
    postponed: Vec<Attempt>,
    /// When `postponed` becomes ready.
    retry_at: Option<Instant>,
    gave_up_at: Option<Instant>,
    /// Replies in their final order.
    finished: Replies,
    /// When the turn of the first reply in `finished` began.
    finished_turn: Instant,
    timer: Pin<Box<Sleep>>,
}

impl Forwarder {
    pub(crate) fn new(owners: Owners) -> Forwarder {
        let now = Instant::now();
        Forwarder {
            owners,
            queue: Queue::default(),
            turn_started_at: now,
            has_forwarded: false,
            ready: Vec::new(),
            in_flight: FuturesUnordered::new(),
            postponed: Vec::new(),
            retry_at: None,
            gave_up_at: None,
            finished: Replies::default(),
            finished_turn: now,
            timer: Box::pin(sleep_until(now)),
        }
    }

    pub(crate) fn owners(&self) -> &Owners {
        &self.owners
    }

    /// Whether every forwarded command has been answered.
    pub(crate) fn is_idle(&self) -> bool {
        self.queue.is_empty()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.queue.is_full()
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.queue.buffered_bytes() + self.finished.bytes.len()
    }

    /// Whether a command on this slot can run on this node now, without overtaking an earlier one.
    #[inline]
    pub(crate) fn runs_here(&self, view: &View, slot: u16) -> bool {
        view.route(slot) == SlotRoute::Here && !self.queue.has_chain(slot)
    }

    pub(crate) fn begin_turn(&mut self, input_bytes: usize) {
        self.turn_started_at = Instant::now();
        self.queue.reserve(input_bytes);
    }

    /// Queues a command, which is sent by the next [`Forwarder::poll_replies`].
    #[inline]
    pub(crate) fn forward(&mut self, request: Request) {
        self.has_forwarded = true;
        if let Some(id) = self.queue.push(request, self.turn_started_at) {
            self.ready.push(Attempt::new(id));
        }
    }

    /// Call it after each request. One that was not forwarded has been answered by this node.
    #[inline]
    pub(crate) fn end_request(&mut self) {
        if !std::mem::take(&mut self.has_forwarded) {
            self.queue.expect_local_reply();
        }
    }

    /// Takes the replies that this node gave in the turn.
    pub(crate) fn end_turn(&mut self, local_replies: &mut Vec<u8>) {
        self.queue.add_local_replies(local_replies);
        local_replies.clear();
    }

    /// Does all that can be done now, and returns the replies that should go out. It may be none.
    pub(crate) fn poll_replies(&mut self, cx: &mut Context) -> Vec<u8> {
        let now = Instant::now();
        if self.retry_at.take_if(|at| *at <= now).is_some() {
            self.ready.append(&mut self.postponed);
        }
        loop {
            if !self.ready.is_empty() {
                self.send_ready(now);
            }
            match self.in_flight.poll_next_unpin(cx) {
                Poll::Ready(Some((groups, result))) => self.receive(groups, result, now),
                Poll::Ready(None) | Poll::Pending => break,
            }
        }
        let write_at = self.gather_replies().filter(|at| *at > now);
        if let Some(wake_at) = self.retry_at.into_iter().chain(write_at).min() {
            self.wake_at(cx, wake_at);
        }
        match write_at {
            Some(_) => Vec::new(),
            None => std::mem::take(&mut self.finished.bytes),
        }
    }

    /// Moves replies to `finished`. If they should wait for more, it returns until when.
    fn gather_replies(&mut self) -> Option<Instant> {
        if self.finished.bytes.is_empty()
            && let Some(oldest) = self.queue.oldest()
        {
            self.finished_turn = oldest.arrived_at;
        }
        self.queue.take_finished(&mut self.finished);
        let is_mid_turn = self.queue.oldest()?.arrived_at == self.finished_turn;
        let has_replies = !self.finished.bytes.is_empty();
        (is_mid_turn && has_replies).then(|| self.finished_turn + MAX_GATHER_TIME)
    }

    /// A timer that fires early is set again, which costs less than moving it in each turn.
    fn wake_at(&mut self, cx: &mut Context, at: Instant) {
        if at < self.timer.deadline() || self.timer.is_elapsed() {
            self.timer.as_mut().reset(at);
        }
        if self.timer.as_mut().poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
    }

    fn send_ready(&mut self, now: Instant) {
        let view = (self.owners.current_view)();
        let mut calls = Vec::new();
        let attempts = std::mem::take(&mut self.ready);
        let group_count = attempts.len();
        for attempt in attempts {
            let Some(call) = self.call_for(&attempt, &view, &mut calls) else {
                self.postpone(attempt, now);
                continue;
            };
            let group = Group::write(&mut self.queue, attempt.first, &mut call.requests);
            if call.groups.is_empty() {
                // A guess that saves growing the buffers step by step.
                let expected_groups = group_count.div_ceil(view.nodes.len().max(2) - 1);
                call.groups.reserve(expected_groups);
                call.requests
                    .reserve(expected_groups * TYPICAL_REQUEST_BYTES);
            }
            call.groups.push(SentGroup {
                group,
                waiting_since: attempt.waiting_since,
            });
        }
        for call in calls {
            let reply_count = call.groups.iter().map(|sent| sent.group.reply_count).sum();
            let owners = &self.owners;
            let result = owners.call(&call.address, call.version, call.requests, reply_count);
            self.in_flight
                .push(Box::pin(async { (call.groups, result.await) }));
        }
    }

    /// Finds or adds the call that an attempt belongs in. There is none while its slot is held here.
    #[inline]
    fn call_for<'a>(
        &mut self,
        attempt: &Attempt,
        view: &View,
        calls: &'a mut Vec<Outgoing>,
    ) -> Option<&'a mut Outgoing> {
        let entry = self.queue.entry(attempt.first);
        let node_index = match view.route(entry.slot) {
            _ if attempt.owner.is_some() => None,
            SlotRoute::Moved(index) => Some(usize::from(index)),
            // Going through this node's own main port leaves one way to run a queued command.
            SlotRoute::Here => Some(view.nodes.iter().position(|node| node.myself)?),
            SlotRoute::AwaitRoute => return None,
        };
        let existing = calls.iter().position(|call| {
            let is_same_node = match &attempt.owner {
                Some(address) => call.address == *address,
                None => call.node_index == node_index,
            };
            is_same_node && call.version == entry.version
        });
        if let Some(position) = existing {
            return calls.get_mut(position);
        }
        let address = match node_index {
            Some(index) => view.nodes[index].address(),
            None => attempt.owner.clone()?,
        };
        calls.push(Outgoing {
            address,
            node_index,
            version: entry.version,
            requests: Vec::new(),
            groups: Vec::new(),
        });
        calls.last_mut()
    }

    fn receive(&mut self, groups: Vec<SentGroup>, mut result: CallResult, now: Instant) {
        for sent in groups {
            let group = &sent.group;
            let outcome = match &mut result {
                Ok(replies) => group.read(&mut self.queue, replies),
                Err(CallError::NotSent) => Outcome::NotServed { owner: None },
                Err(CallError::NoReply) => {
                    if !self.note_lost_replies(group) {
                        self.give_up(group.first, now);
                        continue;
                    }
                    Outcome::NotServed { owner: None }
                }
            };
            match outcome {
                Outcome::Answered(replies) => self.answer(group, replies),
                Outcome::Refused => self.send_singly(group),
                Outcome::NotServed { owner } => {
                    let attempt = Attempt {
                        first: group.first,
                        owner,
                        waiting_since: sent.waiting_since,
                    };
                    self.postpone(attempt, now);
                }
            }
        }
    }

    #[inline]
    fn answer(&mut self, group: &Group, mut replies: Bytes) {
        let mut id = group.first;
        for _ in 1..group.len {
            let reply = replies.split_to(reply::len_of(&replies, 1));
            let next = self.queue.answer(id, reply);
            id = next.expect("a group is a part of one chain");
        }
        if let Some(next) = self.queue.answer(id, replies) {
            self.ready.push(Attempt::new(next));
        }
    }

    /// Marks a group's commands as perhaps run. Returns whether all of them may be sent again.
    fn note_lost_replies(&mut self, group: &Group) -> bool {
        let mut may_resend = true;
        group.for_each_entry(&mut self.queue, |entry| {
            entry.may_have_run = true;
            may_resend &= matches!(entry.shape, Shape::Command)
                && is_safe_to_resend(&entry.request, MAX_WAIT);
        });
        may_resend
    }

    /// Sends a group's commands one by one, so that each gets the reply that it has earned.
    fn send_singly(&mut self, group: &Group) {
        group.for_each_entry(&mut self.queue, |entry| entry.goes_alone = true);
        self.ready.push(Attempt::new(group.first));
    }

    /// Plans another attempt at a chain that no node has served, unless its time is up.
    fn postpone(&mut self, mut attempt: Attempt, now: Instant) {
        let is_first_failure = attempt.waiting_since.is_none();
        let waited = now - *attempt.waiting_since.get_or_insert(now);
        let age = now - self.queue.entry(attempt.first).arrived_at;
        let is_impatient = self
            .gave_up_at
            .is_some_and(|at| now - at < IMPATIENT_PERIOD);
        let has_blocked_too_long = self.queue.keeps_others_waiting(attempt.first)
            && (is_impatient || waited >= MAX_BLOCKING_WAIT);
        // One redirect is always followed, since this node's routes may merely be behind.
        let is_first_redirect = is_first_failure && attempt.owner.is_some();
        if (age >= MAX_WAIT || has_blocked_too_long) && !is_first_redirect {
            return self.give_up(attempt.first, now);
        }
        let retry_at = now + (waited / 4).clamp(MIN_RETRY_DELAY, MAX_RETRY_DELAY);
        self.retry_at = Some(self.retry_at.map_or(retry_at, |at| at.min(retry_at)));
        self.postponed.push(attempt);
    }

    /// Answers a whole chain with `TRYAGAIN`.
    fn give_up(&mut self, first: EntryId, now: Instant) {
        self.gave_up_at = Some(now);
        let mut next = Some(first);
        while let Some(id) = next {
            let detail = if self.queue.entry(id).may_have_run {
                NO_REPLY
            } else {
                NOT_SERVED
            };
            let mut reply = Replies::default();
            reply.error(&ErrorReply::new(ErrorCode::TryAgain, detail));
            next = self.queue.answer(id, reply.bytes.into());
        }
    }
}
