//! Packs the state of any cell into an expiry and two numbers.
//!
//! | kind | `first` | `second` |
//! |---|---|---|
//! | `fixed` | `used` | 0 |
//! | a plain `log` | the units of its newest entry | the block of its ring, if it has one |
//! | a reserved `log`, `concurrent` | 0 | the block of its tree |
//! | `sliding` | `current` | `previous` |
//! | `token`, `leaky` | `surplus` | `rate` |
//! | a ban | 0 | 0 |
//! | strikes | their count | 0 |
//! | a single reservation | 1 | its block |
//! | a table of reservations | 0 | its block |
//! | a plain counter | see `plain_counter` | |

use tollgate_core::{
    Algorithm, Concurrent, Counter, FixedWindow, LeakyBucket, Limit, SlidingLog, SlidingWindow,
    State, Time, TokenBucket, Window,
};

use crate::arena::BlockId;
use crate::item_tree::ItemTree;
use crate::plain_log::PlainLog;
use crate::ring::Entry;
use crate::side::SideStorage;
use crate::stored_entries::StoredEntries;
use crate::window::window_micros;

pub(crate) type StoredCounter<'a> = Counter<StoredEntries<'a>>;

/// The default, all zeros, is an unused cell of any kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PackedState {
    pub(crate) expires_at: Time,
    pub(crate) first: u64,
    pub(crate) second: u64,
}

impl PackedState {
    /// This frees a block that has become empty, so the result must be written to the cell.
    #[inline(always)]
    pub(crate) fn pack(counter: &StoredCounter) -> PackedState {
        let expires_at = counter.expires_at();
        let (first, second) = match *counter.state() {
            State::Fixed(fixed) => (fixed.used, 0),
            State::Sliding(sliding) => (sliding.current, sliding.previous),
            State::Token(bucket) | State::Leaky(LeakyBucket { queue: bucket }) => {
                (bucket.surplus, bucket.rate)
            }
            State::Log(SlidingLog { entries })
            | State::Concurrent(Concurrent {
                places: entries, ..
            }) => match entries {
                StoredEntries::PlainLog(log) => (log.newest.units, log.into_block().0.into()),
                StoredEntries::ReservedLog(tree) | StoredEntries::Places(tree) => {
                    (0, tree.into_block().0.into())
                }
            },
        };
        PackedState {
            expires_at,
            first,
            second,
        }
    }

    /// The inverse of [`PackedState::pack`].
    #[inline(always)]
    pub(crate) fn unpack(
        self,
        algorithm: Algorithm,
        window: Window,
        side: &SideStorage,
    ) -> State<StoredEntries<'_>> {
        let bucket = TokenBucket {
            full_at: self.expires_at,
            surplus: self.first,
            rate: self.second,
        };
        // `Algorithm` is non-exhaustive. Matching on `State` makes a new algorithm a compile error.
        match State::<()>::unused(algorithm) {
            State::Fixed(_) => State::Fixed(FixedWindow {
                end: self.expires_at,
                used: self.first,
            }),
            State::Log(_) => State::Log(SlidingLog {
                entries: self.log_entries(side),
            }),
            State::Sliding(_) => State::Sliding(SlidingWindow {
                // A current count lasts through the next window too.
                end: if self.first > 0 {
                    Time(self.expires_at.0.saturating_sub(window_micros(window)))
                } else {
                    self.expires_at
                },
                current: self.first,
                previous: self.second,
            }),
            State::Token(_) => State::Token(bucket),
            State::Leaky(_) => State::Leaky(LeakyBucket { queue: bucket }),
            State::Concurrent(_) => {
                State::Concurrent(Concurrent::new(StoredEntries::Places(self.tree(side))))
            }
        }
    }

    /// The counter that this state has become by `now`.
    #[inline(always)]
    pub(crate) fn to_counter(
        self,
        algorithm: Algorithm,
        window: Window,
        side: &SideStorage,
        now: Time,
    ) -> StoredCounter<'_> {
        Counter::new(self.unpack(algorithm, window, side), window, now)
    }

    /// Runs `step` on the counter of `limit`. It is compiled once for each algorithm, so that the
    /// state stays in registers and no call on it has to ask which algorithm it has.
    #[inline(always)]
    pub(crate) fn with_counter<'s, T>(
        self,
        limit: &Limit,
        side: &'s SideStorage,
        now: Time,
        step: impl FnOnce(&mut StoredCounter<'s>) -> T,
    ) -> T {
        let window = limit.window();
        match State::<()>::unused(limit.algorithm()) {
            State::Fixed(_) => step(&mut self.to_counter(Algorithm::Fixed, window, side, now)),
            State::Log(_) => step(&mut self.to_counter(Algorithm::Log, window, side, now)),
            State::Sliding(_) => step(&mut self.to_counter(Algorithm::Sliding, window, side, now)),
            State::Token(_) => step(&mut self.to_counter(Algorithm::Token, window, side, now)),
            State::Leaky(_) => step(&mut self.to_counter(Algorithm::Leaky, window, side, now)),
            State::Concurrent(_) => {
                step(&mut self.to_counter(Algorithm::Concurrent, window, side, now))
            }
        }
    }

    /// The state of a cell that has all its data in a block.
    pub(crate) fn in_block(block: BlockId, expires_at: Time) -> PackedState {
        PackedState {
            expires_at,
            first: 0,
            second: block.0.into(),
        }
    }

    pub(crate) fn single_reservation(block: BlockId, lapses_at: Time) -> PackedState {
        PackedState {
            first: 1,
            ..PackedState::in_block(block, lapses_at)
        }
    }

    /// This frees an empty ring.
    pub(crate) fn of_plain_log(log: PlainLog) -> PackedState {
        PackedState {
            expires_at: log.newest.expires_at,
            first: log.newest.units,
            second: log.into_block().0.into(),
        }
    }

    /// The state of a reserved log, or of a `concurrent` counter. This frees an empty tree.
    pub(crate) fn of_tree(tree: ItemTree) -> PackedState {
        let expires_at = tree.last_expiry();
        PackedState::in_block(tree.into_block(), expires_at)
    }

    /// The state of a ban, which has no strikes, or of a count of strikes.
    pub(crate) fn penalty(strikes: u64, expires_at: Time) -> PackedState {
        PackedState {
            expires_at,
            first: strikes,
            second: 0,
        }
    }
}

/// Each of these is for the state of one kind of cell only.
impl PackedState {
    #[inline]
    pub(crate) fn block(self) -> BlockId {
        BlockId(self.second as u32)
    }

    pub(crate) fn with_block(self, block: BlockId) -> PackedState {
        PackedState {
            second: block.0.into(),
            ..self
        }
    }

    pub(crate) fn is_single_reservation(self) -> bool {
        self.first == 1
    }

    #[inline]
    pub(crate) fn is_reserved_log(self) -> bool {
        self.first == 0 && self.block() != BlockId::NONE
    }

    #[inline(always)]
    pub(crate) fn log_entries(self, side: &SideStorage) -> StoredEntries<'_> {
        if self.is_reserved_log() {
            StoredEntries::ReservedLog(self.tree(side))
        } else {
            StoredEntries::PlainLog(self.plain_log(side))
        }
    }

    #[inline]
    pub(crate) fn plain_log(self, side: &SideStorage) -> PlainLog<'_> {
        let newest = Entry {
            expires_at: self.expires_at,
            units: self.first,
        };
        PlainLog::new(side, newest, self.block())
    }

    #[inline]
    pub(crate) fn tree(self, side: &SideStorage) -> ItemTree<'_> {
        ItemTree::new(side, self.block())
    }

    /// A log whose entries have ids. A plain log's ring is freed, so the cell must then be written.
    pub(crate) fn into_reserved_log(
        self,
        window: Window,
        side: &SideStorage,
        now: Time,
    ) -> StoredCounter<'_> {
        let entries = StoredEntries::ReservedLog(self.into_tree(side, now));
        Counter::new(State::Log(SlidingLog { entries }), window, now)
    }

    fn into_tree(self, side: &SideStorage, now: Time) -> ItemTree<'_> {
        if self.is_reserved_log() {
            return self.tree(side);
        }
        let mut log = self.plain_log(side);
        log.drop_expired(now);
        let mut tree = ItemTree::new(side, BlockId::NONE);
        for entry in log
            .older_entries(usize::MAX)
            .into_iter()
            .chain([log.newest])
        {
            if entry.units > 0 {
                tree.append(entry.expires_at, entry.units);
            }
        }
        side.with_arena(|arena| arena.free(self.block()));
        tree
    }

    #[inline]
    pub(crate) fn strikes(self) -> u64 {
        self.first
    }
}
