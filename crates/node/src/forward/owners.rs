//! How a connection reaches the cluster's nodes.

use std::sync::Arc;

use ahash::AHashMap;
use parking_lot::Mutex;
use tollgate_protocol::RespVersion;

use super::link::{CallResult, Link};
use crate::access::Access;
use crate::cluster::View;

/// A worker's links, by `host:port`. Replies are passed on as they are, so each version of RESP has
/// links of its own.
#[derive(Default)]
pub(crate) struct Links {
    resp2: Mutex<AHashMap<String, Link>>,
    resp3: Mutex<AHashMap<String, Link>>,
}

#[derive(Clone)]
pub(crate) struct Owners {
    pub(crate) links: Arc<Links>,
    pub(crate) access: Arc<Access>,
    /// Gives the routes that are in force.
    pub(crate) current_view: Arc<dyn Fn() -> Arc<View> + Send + Sync>,
}

impl Owners {
    /// Sends commands to the node at `address`, which may be this one.
    pub(super) fn call(
        &self,
        address: &str,
        version: RespVersion,
        requests: Vec<u8>,
        reply_count: usize,
    ) -> impl Future<Output = CallResult> + use<> {
        let mut links = match version {
            RespVersion::Resp2 => self.links.resp2.lock(),
            RespVersion::Resp3 => self.links.resp3.lock(),
        };
        if links.get(address).is_none_or(Link::has_ended) {
            links.retain(|_, link| !link.has_ended());
            let link = Link::open(self.access.clone(), address.to_owned(), version);
            links.insert(address.to_owned(), link);
        }
        links[address].call(requests, reply_count)
    }
}
