//! Takes in keys that were written down, from a snapshot or from another node.

use arrayvec::ArrayVec;
use smallvec::SmallVec;
use tollgate_core::{
    Algorithm, History, MAX_AMOUNT, MAX_COUNTERS, MAX_DURATION_MS, MAX_NAME_BYTES, Parts,
    SavedCounter, Time, Window, check_key,
};

use crate::Store;
use crate::cell::{Cell, CellId};
use crate::key::Key;
use crate::saved::{Chunk, InvalidChunk, LOG_CHANGE, SavedCell, SavedKey};
use crate::shard::Shard;

/// Keys whose memory is asked for together.
const BATCH_LEN: usize = 32;

/// What happens to a key that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    /// The new one takes its place. That is no change for followers to hear of.
    Replace,
    /// Each counter keeps the greater usage, and the key the longer ban, so it is safe to repeat.
    Merge,
}

type Cells<'a> = SmallVec<[Cell<'a>; 2]>;

fn is_same(one: &Cell, other: &Cell) -> bool {
    one.id == other.id && one.name == other.name
}

impl Shard {
    /// A saved cell as it stands now. A log's history is kept, and must be taken if the cell is not.
    fn adopt<'a>(&mut self, key: Key, saved: &SavedCell<'a>, at: Time) -> Option<Cell<'a>> {
        let now = self.now;
        let until =
            |left: u64| (left <= MAX_DURATION_MS * 1000).then(|| Time(at.min(now).0 + left));
        match *saved {
            SavedCell::Ban { left } => Some(Cell::ban(until(left)?)),
            SavedCell::Strikes { left, count } => (1..MAX_AMOUNT)
                .contains(&count)
                .then_some(Cell::strikes(count, until(left)?)),
            SavedCell::Counter {
                algorithm: number,
                window_ms,
                name,
                capacity,
                left,
                first,
                second,
                ref older,
            } => {
                let algorithm = if number == LOG_CHANGE {
                    Algorithm::Log
                } else {
                    *Algorithm::ALL.get(usize::from(number))?
                };
                let window = if window_ms == 0 {
                    Window::MONTH
                } else {
                    Window::from_millis(window_ms).ok()?
                };
                let id = (name.len() <= MAX_NAME_BYTES)
                    .then(|| CellId::counter(algorithm, window, name))?;
                let parts = Parts {
                    expires_at: Time(at.0.checked_add(left)?),
                    first,
                    second,
                };
                let mut cell = Cell {
                    id,
                    name,
                    capacity: capacity as f32,
                    parts,
                };
                let earlier = if number == LOG_CHANGE {
                    self.take_history(key, &cell)
                } else {
                    History::default()
                };
                let mut counter = SavedCounter {
                    algorithm,
                    window,
                    at,
                    parts,
                    older,
                }
                .adopt(earlier, now)?;
                cell.parts = counter.parts();
                cell.parts.second |= counter
                    .history_mut()
                    .map_or(0, |history| self.histories.keep(std::mem::take(history)));
                Some(cell)
            }
        }
    }

    /// Erases the key's log that is the same counter as `like`, and gives its history if it is live.
    fn take_history(&mut self, key: Key, like: &Cell) -> History {
        let found = self.table.find(key).record.and_then(|at| {
            self.table
                .record(at)
                .cells()
                .find(|(_, cell)| is_same(cell, like))
        });
        let Some((at, cell)) = found else {
            return History::default();
        };
        let history = Some(self.histories.take(cell.history())).filter(|_| cell.is_live(self.now));
        Cell::erase(self.table.bytes_mut(at));
        history.unwrap_or_default()
    }

    /// What decides between two states of one cell.
    fn weight(&self, cell: &Cell) -> (u64, Time) {
        (
            cell.id
                .algorithm()
                .map_or(cell.parts.first, |algorithm| self.usage(algorithm, cell).0),
            cell.parts.expires_at,
        )
    }

    fn load(
        &mut self,
        key: Key,
        saved: &SavedKey,
        at: Time,
        load: Load,
    ) -> Result<(), InvalidChunk> {
        let mut cells = Cells::new();
        let sound = check_key(key.bytes).is_ok()
            && saved.cells.len() <= MAX_COUNTERS + 2
            && saved.cells.iter().all(|saved| {
                let Some(cell) = self.adopt(key, saved, at) else {
                    return false;
                };
                cells.push(cell);
                !cells[..cells.len() - 1]
                    .iter()
                    .any(|other| is_same(other, &cell))
            });
        let place = self.table.find(key);
        let old = place
            .record
            .filter(|_| load == Load::Merge)
            .map(|at| self.table.record(at));
        let old: Cells = old
            .into_iter()
            .flat_map(|record| record.live_cells(self.now))
            .collect();
        let is_counter = |cell: &Cell| cell.id.algorithm().is_some();
        let mut room =
            MAX_COUNTERS.saturating_sub(old.iter().filter(|cell| is_counter(cell)).count());
        let mut wins = |cell: &Cell| match old.iter().find(|other| is_same(other, cell)) {
            Some(other) => self.weight(cell) > self.weight(other),
            None => !is_counter(cell) || room.checked_sub(1).map(|left| room = left).is_some(),
        };
        let (cells, losers): (Cells, Cells) = cells
            .into_iter()
            .partition(|cell| sound && cell.is_live(self.now) && wins(cell));
        drop(old);
        losers
            .iter()
            .for_each(|cell| _ = self.histories.take(cell.history()));
        match load {
            _ if !sound => return Err(InvalidChunk),
            Load::Replace => self.replace(place, key, |_| false, cells),
            Load::Merge => self.rewrite(
                place,
                key,
                |old| !cells.iter().any(|cell| is_same(cell, old)),
                cells.iter().copied(),
            ),
        }
        Ok(())
    }
}

impl Store {
    /// Takes in the keys of a chunk that `wanted` picks.
    pub fn load(
        &self,
        chunk: Chunk,
        now: Time,
        load: Load,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<(), InvalidChunk> {
        let mut rest = chunk.keys;
        while !rest.is_empty() {
            let (mut batch, mut hashes) = (
                ArrayVec::<SavedKey, BATCH_LEN>::new(),
                ArrayVec::<_, BATCH_LEN>::new(),
            );
            while !rest.is_empty() && !batch.is_full() {
                let saved: SavedKey;
                (saved, rest) = postcard::take_from_bytes(rest).map_err(|_| InvalidChunk)?;
                if wanted(saved.key) {
                    let hash = self.key(saved.key).hash;
                    hashes.push(hash);
                    batch.push(saved);
                }
            }
            self.prefetch(&hashes, false);
            for (saved, hash) in batch.iter().zip(hashes) {
                let key = Key {
                    bytes: saved.key,
                    hash,
                };
                self.step(key, now, |shard| shard.load(key, saved, chunk.at, load))?;
            }
        }
        Ok(())
    }
}
