//! Lists the keys that start with a prefix, on every node.

use std::sync::Arc;

use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tollgate_net::SlotMap;
use tollgate_protocol::encode_command;

use super::link::Link;
use super::replies::read_reply;
use super::router::Router;
use crate::Error;

/// The cursor that starts a scan, and that a node gives when it has no more keys.
const START: &[u8] = b"0";
/// About how many keys a node looks at for one page.
const PAGE_SIZE: &[u8] = b"1000";

pub(super) struct Scan {
    router: Arc<Router>,
    pattern: Vec<u8>,
    /// The nodes that are not finished. The cursor is the last one's.
    links: Vec<Arc<Link>>,
    cursor: Vec<u8>,
}

struct Page {
    next_cursor: Vec<u8>,
    keys: Vec<Vec<u8>>,
}

impl Scan {
    pub(super) async fn start(router: Arc<Router>, prefix: &[u8]) -> Result<Scan, Error> {
        learn_slots(&router).await?;
        let mut pattern = Vec::new();
        for &byte in prefix {
            if b"*?[\\".contains(&byte) {
                pattern.push(b'\\');
            }
            pattern.push(byte);
        }
        pattern.push(b'*');
        Ok(Scan {
            links: router.all_links(),
            router,
            pattern,
            cursor: START.to_vec(),
        })
    }

    /// The next keys, which may be none. It gives `None` once every node is finished.
    pub(super) async fn next_keys(&mut self) -> Result<Option<Vec<Vec<u8>>>, Error> {
        let Some(link) = self.links.last() else {
            return Ok(None);
        };
        let command = encode_command(&[
            b"SCAN",
            &self.cursor,
            b"MATCH",
            &self.pattern,
            b"COUNT",
            PAGE_SIZE,
        ]);
        let page = read_reply(link.call(command, self.router.deadline()).await, read_page)?;
        if page.next_cursor == START {
            self.links.pop();
        }
        self.cursor = page.next_cursor;
        Ok(Some(page.keys))
    }
}

/// A client that has only just started may not know all of a cluster's nodes yet.
async fn learn_slots(router: &Arc<Router>) -> Result<(), Error> {
    let command = || encode_command(&[b"CLUSTER", b"SLOTS"]);
    let reply = router.call(b"any node", command).await;
    let map = read_reply(reply, |frame| {
        Some(SlotMap::from_cluster_slots(frame, router.first_seed()))
    })?;
    if *router.watch_clustered().borrow() {
        // There is no map while a slot is unserved.
        router.install(map.ok_or(Error::Unavailable)?);
    }
    Ok(())
}

fn read_page(reply: &OwnedFrame) -> Option<Page> {
    let OwnedFrame::Array(fields) = reply else {
        return None;
    };
    let [cursor, OwnedFrame::Array(keys)] = &fields[..] else {
        return None;
    };
    let mut page = Page {
        next_cursor: cursor.as_bytes()?.to_vec(),
        keys: Vec::new(),
    };
    for key in keys {
        page.keys.push(key.as_bytes()?.to_vec());
    }
    Some(page)
}
