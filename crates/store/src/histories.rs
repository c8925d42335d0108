//! The histories of a shard's logs, which are too large and changeable to lie in records.

use tollgate_core::History;

/// A handle is a position plus one. Handle 0 is the empty history.
#[derive(Default)]
pub(crate) struct Histories {
    bytes: usize,
    /// Boxed, to keep it out of the cache lines that every decision reads.
    places: Box<Places>,
}

/// Not a `Slab`, which cannot give an entry's address without reading it.
#[derive(Default)]
struct Places {
    /// A free place has an empty history.
    all: Vec<History>,
    free: Vec<u32>,
}

fn position(handle: u64) -> usize {
    (handle as usize).wrapping_sub(1)
}

impl Histories {
    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline(always)]
    pub(crate) fn get(&self, handle: u64) -> Option<&History> {
        self.places.all.get(position(handle))
    }

    /// Where a history begins and ends.
    #[inline(always)]
    pub(crate) fn addresses(&self, handle: u64) -> Option<[usize; 2]> {
        let start = std::ptr::from_ref(self.get(handle)?).addr();
        Some([start, start + size_of::<History>() - 1])
    }

    pub(crate) fn mark_sent(&mut self, handle: u64) {
        self.places
            .all
            .get_mut(position(handle))
            .into_iter()
            .for_each(History::mark_sent);
    }

    /// Takes a history out, which frees its handle.
    #[inline(always)]
    pub(crate) fn take(&mut self, handle: u64) -> History {
        if handle == 0 {
            return History::default();
        }
        let history = std::mem::take(&mut self.places.all[position(handle)]);
        self.places.free.push(position(handle) as u32);
        self.bytes -= history.heap_bytes();
        history
    }

    /// Keeps a history, and gives its handle.
    #[inline(always)]
    pub(crate) fn keep(&mut self, history: History) -> u64 {
        if history.is_empty() {
            return 0;
        }
        self.bytes += history.heap_bytes();
        let position = match self.places.free.pop() {
            Some(position) => position as usize,
            None => self.resizing(|places| {
                places.all.push(History::default());
                places.all.len() - 1
            }),
        };
        self.places.all[position] = history;
        position as u64 + 1
    }

    /// Gives back the free places at the end, if most are free.
    pub(crate) fn shrink(&mut self) {
        if self.places.all.len() - self.places.free.len() <= self.places.all.capacity() / 4 {
            self.resizing(|Places { all, free }| {
                all.truncate(
                    all.iter()
                        .rposition(|history| !history.is_empty())
                        .map_or(0, |last| last + 1),
                );
                free.retain(|position| (*position as usize) < all.len());
                all.shrink_to_fit();
                free.shrink_to_fit();
            });
        }
    }

    fn resizing<T>(&mut self, change: impl FnOnce(&mut Places) -> T) -> T {
        self.bytes -= self.places.all.capacity() * size_of::<History>();
        let outcome = change(&mut self.places);
        self.bytes += self.places.all.capacity() * size_of::<History>();
        outcome
    }
}
