//! Keeps the last encoded updates, since a whole fleet of gateways polls for the same one at once.

use bytes::Bytes;
use parking_lot::Mutex;
use tollgate_rules::{ChangeId, FeedFormat};

/// All that decides the bytes of an update.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct UpdateKey {
    /// The change that the update follows, if the service knows the gateway's.
    pub(crate) since: Option<ChangeId>,
    pub(crate) has_every_client: bool,
    /// The last change in the update.
    pub(crate) until: ChangeId,
    /// The change that made the rules in the update, if it has rules.
    pub(crate) rules: Option<ChangeId>,
    pub(crate) format: FeedFormat,
}

struct CachedUpdate {
    key: UpdateKey,
    bytes: Bytes,
}

/// A full update is slow to build. It has its own lock, so that a gateway that is starting does
/// not delay those that need only the latest changes.
#[derive(Default)]
struct Slots {
    full: Mutex<Option<CachedUpdate>>,
    incremental: Mutex<Option<CachedUpdate>>,
}

/// A fleet that is being upgraded asks for both formats.
#[derive(Default)]
pub(crate) struct FeedCache {
    v1: Slots,
    v2: Slots,
}

impl FeedCache {
    /// `build` runs under the lock, so that concurrent polls wait for one build.
    pub(crate) fn get_or_build<E>(
        &self,
        key: UpdateKey,
        build: impl FnOnce() -> Result<Bytes, E>,
    ) -> Result<Bytes, E> {
        let slots = match key.format {
            FeedFormat::V1 => &self.v1,
            FeedFormat::V2 => &self.v2,
        };
        let mut slot = if key.has_every_client {
            slots.full.lock()
        } else {
            slots.incremental.lock()
        };
        if let Some(cached) = &*slot
            && cached.key == key
        {
            return Ok(cached.bytes.clone());
        }
        let bytes = build()?;
        *slot = Some(CachedUpdate {
            key,
            bytes: bytes.clone(),
        });
        Ok(bytes)
    }
}
