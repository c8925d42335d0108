//! Commands that cover the keys of every node.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use tollgate_protocol::{
    ErrorCode, ErrorReply, Replies, RespVersion, SLOTS, encode_command, info_field, parse_whole,
};

use super::forwarder::MAX_WAIT;
use super::merge::{merge_parts, unexpected_reply};
use super::owners::Owners;
use super::reply;
use super::scan_cursor::ScanCursor;
use crate::access::User;
use crate::cluster::{NodeInfo, View};

const RETRY_DELAY: Duration = Duration::from_millis(20);
const NOT_ALL_SERVED: &str = "Some slots are not served just now.";

/// A command for the whole cluster. Running one twice does no harm.
pub(crate) enum ClusterWide {
    /// Runs on every owner, and the replies are merged by their type.
    Merged(Vec<u8>),
    /// `DBSIZE`.
    KeyCount,
    /// `RL.TOP`. The request may ask for more keys than `count`.
    Top { request: Vec<u8>, count: usize },
    /// `SCAN`, with the words that follow its cursor.
    Scan { cursor: u64, options: Vec<Vec<u8>> },
}

/// Why an attempt has no reply for the client.
enum Failure {
    /// A node is down, or slots are moving.
    NotAllServed,
    /// An owner has answered with this error.
    Refused(Bytes),
    UnexpectedReply,
}

/// One step of a scan.
struct Page {
    next_cursor: u64,
    keys: Vec<Bytes>,
}

/// One owner's reply.
struct Answer {
    /// The topology under which the command ran.
    epoch: u64,
    served_slots: usize,
    reply: Bytes,
}

impl ClusterWide {
    /// Runs the command, and returns its reply. Listings have only the keys of `user`.
    pub(crate) async fn run(self, owners: Owners, user: Arc<User>) -> Vec<u8> {
        let deadline = Instant::now() + MAX_WAIT;
        let mut out = Replies::default();
        loop {
            match self.attempt(&owners, &user, &mut out).await {
                Ok(()) => {}
                Err(Failure::Refused(error)) => return error.to_vec(),
                Err(Failure::UnexpectedReply) => out.error(&unexpected_reply()),
                Err(Failure::NotAllServed) if Instant::now() >= deadline => {
                    out.error(&ErrorReply::new(ErrorCode::TryAgain, NOT_ALL_SERVED));
                }
                Err(Failure::NotAllServed) => {
                    sleep(RETRY_DELAY).await;
                    continue;
                }
            }
            return out.bytes;
        }
    }

    async fn attempt(
        &self,
        owners: &Owners,
        user: &User,
        out: &mut Replies,
    ) -> Result<(), Failure> {
        let view = (owners.current_view)();
        match self {
            ClusterWide::KeyCount => {
                if user.has_every_key() {
                    merge_parts(&ask_all(owners, &view, b"DBSIZE\r\n").await?, out);
                } else {
                    out.integer(count_own_keys(owners, &view, user).await?);
                }
                Ok(())
            }
            ClusterWide::Merged(request) => {
                merge_parts(&ask_all(owners, &view, request).await?, out);
                Ok(())
            }
            ClusterWide::Top { request, count } => {
                let lists = ask_all(owners, &view, request).await?;
                merge_top(&lists, *count, user, out).ok_or(Failure::UnexpectedReply)
            }
            ClusterWide::Scan { cursor, options } => {
                let page = scan(owners, &view, *cursor, options, user).await?;
                out.array(2);
                out.bulk(page.next_cursor.to_string());
                out.array(page.keys.len());
                for key in page.keys {
                    out.bulk(key);
                }
                Ok(())
            }
        }
    }
}

/// The nodes that own slots, in the same order on every node.
fn slot_owners(view: &View) -> Vec<&NodeInfo> {
    let mut nodes: Vec<_> = view.nodes.iter().collect();
    nodes.retain(|node| !node.ranges.is_empty());
    nodes.sort_unstable_by_key(|node| &node.id);
    nodes
}

/// Every owner's reply, if between them they served each slot exactly once.
async fn ask_all(owners: &Owners, view: &View, request: &[u8]) -> Result<Vec<Bytes>, Failure> {
    let nodes = slot_owners(view);
    let answers = join_all(nodes.iter().map(|node| ask(owners, node, request))).await;
    let answers = answers.into_iter().collect::<Result<Vec<_>, _>>()?;
    let served_slots: usize = answers.iter().map(|answer| answer.served_slots).sum();
    let is_one_epoch = answers
        .iter()
        .all(|answer| answer.epoch == answers[0].epoch);
    if !is_one_epoch || served_slots != usize::from(SLOTS) {
        return Err(Failure::NotAllServed);
    }
    Ok(answers.into_iter().map(|answer| answer.reply).collect())
}

/// A node leaves out the slots that it is still taking over. So this also asks how many it serves,
/// and checks that its topology was the same before and after.
///
/// It speaks RESP2, in which these commands' replies are the same as in RESP3.
async fn ask(owners: &Owners, node: &NodeInfo, request: &[u8]) -> Result<Answer, Failure> {
    const EPOCH: &[u8] = b"CLUSTER INFO\r\n";
    let requests = [EPOCH, b"INFO cluster\r\n", request, EPOCH];
    let address = node.address();
    let call = owners.call(
        &address,
        RespVersion::Resp2,
        requests.concat(),
        requests.len(),
    );
    let replies = call.await.map_err(|_| Failure::NotAllServed)?;
    let [before, info, reply, after] = reply::split(&replies).collect::<Vec<_>>()[..] else {
        return Err(Failure::UnexpectedReply);
    };
    let epoch = number_in(before, "cluster_current_epoch")?;
    if number_in(after, "cluster_current_epoch")? != epoch {
        return Err(Failure::NotAllServed);
    }
    if reply.starts_with(b"-") {
        return Err(Failure::Refused(replies.slice_ref(reply)));
    }
    Ok(Answer {
        epoch,
        served_slots: number_in(info, "served_slots")? as usize,
        reply: replies.slice_ref(reply),
    })
}

/// A field of `INFO` or `CLUSTER INFO`. A node that is stopping may give an error in their place.
fn number_in(info: &[u8], name: &str) -> Result<u64, Failure> {
    let text = String::from_utf8_lossy(reply::bulk(info).ok_or(Failure::NotAllServed)?);
    let value = info_field(&text, name).ok_or(Failure::UnexpectedReply)?;
    value.parse().map_err(|_| Failure::UnexpectedReply)
}

/// A key that has moved is on two nodes' lists, so its rates are added up.
fn merge_top(lists: &[Bytes], count: usize, user: &User, out: &mut Replies) -> Option<()> {
    let mut rates: BTreeMap<&[u8], u64> = BTreeMap::new();
    for list in lists {
        for row in reply::split(reply::array(list)?) {
            let mut fields = reply::split(reply::array(row)?);
            let key = reply::bulk(fields.next()?)?;
            *rates.entry(key).or_default() += reply::count(fields.next()?)?;
        }
    }
    let mut rows: Vec<_> = rates
        .into_iter()
        .filter(|(key, _)| user.has_key(key))
        .collect();
    rows.sort_by_key(|(_, rate)| Reverse(*rate));
    rows.truncate(count);
    out.array(rows.len());
    for (key, rate) in rows {
        out.array(2);
        out.bulk(key);
        out.integer(rate);
    }
    Some(())
}

/// Takes one step of a scan, on one owner.
async fn scan(
    owners: &Owners,
    view: &View,
    cursor: u64,
    options: &[Vec<u8>],
    user: &User,
) -> Result<Page, Failure> {
    let nodes = slot_owners(view);
    let cursor = ScanCursor::decode(cursor, &nodes);
    let node = nodes.get(cursor.node_index).ok_or(Failure::NotAllServed)?;
    let node_cursor = cursor.node_cursor.to_string();
    let mut words = vec![b"SCAN", node_cursor.as_bytes()];
    words.extend(options.iter().map(Vec::as_slice));

    let answer = ask(owners, node, &encode_command(&words)).await?;
    let owned_slots: usize = node.ranges.iter().map(ExactSizeIterator::len).sum();
    if answer.served_slots != owned_slots {
        return Err(Failure::NotAllServed);
    }
    let (node_cursor, mut keys) = parse_scan(&answer.reply).ok_or(Failure::UnexpectedReply)?;
    let next_cursor = cursor.next(node_cursor, nodes.len());
    let next_cursor = next_cursor.ok_or(Failure::UnexpectedReply)?;
    keys.retain(|key| user.has_key(key));
    let keys = keys.iter().map(|key| answer.reply.slice_ref(key)).collect();
    Ok(Page { next_cursor, keys })
}

/// An owner does not know the user, so the keys are listed and counted here.
async fn count_own_keys(owners: &Owners, view: &View, user: &User) -> Result<usize, Failure> {
    let options = [b"COUNT".to_vec(), b"10000".to_vec()];
    let mut count = 0;
    let mut cursor = 0;
    loop {
        let page = scan(owners, view, cursor, &options, user).await?;
        count += page.keys.len();
        cursor = page.next_cursor;
        if cursor == 0 {
            return Ok(count);
        }
    }
}

/// The next cursor, and the keys.
fn parse_scan(reply: &[u8]) -> Option<(u64, Vec<&[u8]>)> {
    let mut fields = reply::split(reply::array(reply)?);
    let cursor = parse_whole(reply::bulk(fields.next()?)?)?;
    let keys = reply::split(reply::array(fields.next()?)?);
    Some((cursor, keys.map(reply::bulk).collect::<Option<_>>()?))
}
