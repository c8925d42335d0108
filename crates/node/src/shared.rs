//! What all of a node's workers share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use tollgate_store::{Clock, Store};

use crate::Config;
use crate::clients::Clients;
use crate::worker::Worker;

pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) store: Arc<Store>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) workers: Box<[Worker]>,
    pub(crate) clients: Clients,
    /// Memory that connections hold between turns: unfinished requests and unread replies.
    pub(crate) buffered_bytes: AtomicUsize,
    pub(crate) stopping: AtomicBool,
    pub(crate) started: Instant,
}
