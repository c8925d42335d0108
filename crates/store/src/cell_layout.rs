//! How a cell is laid out in a record. The usual cell is only its head, and takes 16 bytes.
//!
//! ```text
//! u128  the head, from the low bit: the number of its descriptor (12 bits), its expiry (54),
//!       and the low 31 bits of each of its state's two numbers
//! ```
//!
//! If the descriptor is not interned, or a number needs more bits, these follow:
//!
//! ```text
//! u64   the descriptor's word, from the low bit: the cell's id (47), wide (1), its capacity (16)
//! u64   if the cell is wide: 33 more bits of the first number, and 31 more of the second
//! the name, padded to 4 bytes
//! ```

use tollgate_core::{MAX_NAME_BYTES, Time};

use crate::cell::{Capacity, Cell, CellId};
use crate::descriptors::{Descriptors, INLINE, NUMBER_BITS};
use crate::packed_state::PackedState;

/// Records, cells and names all start at multiples of this.
pub(crate) const ALIGNMENT: usize = 4;
/// The latest expiry that a cell can hold. It is in the year 2540.
pub(crate) const MAX_EXPIRY: Time = Time((1 << EXPIRY_BITS) - 1);
/// A state whose numbers are both below this fits in any cell.
const NARROW_LIMIT: u64 = 1 << LOW_BITS;
/// The second number of a state is always below this.
pub(crate) const SECOND_LIMIT: u64 = 1 << (2 * LOW_BITS);

const EXPIRY_BITS: u32 = 54;
const LOW_BITS: u32 = 31;
const LOW_MASK: u64 = NARROW_LIMIT - 1;
const FIRST_SHIFT: u32 = NUMBER_BITS + EXPIRY_BITS;
const SECOND_SHIFT: u32 = FIRST_SHIFT + LOW_BITS;
const HIGH_SECOND_SHIFT: u32 = 64 - LOW_BITS;
const WIDE_BIT: u64 = 1 << CellId::BITS;
const CAPACITY_SHIFT: u32 = CellId::BITS + 1;

/// The sizes of each form without the name, which are also the offsets of the next field.
pub(crate) const HEAD_BYTES: usize = 16;
const NARROW_BYTES: usize = 24;
const WIDE_BYTES: usize = 32;
pub(crate) const MAX_CELL_BYTES: usize = WIDE_BYTES + MAX_NAME_BYTES;

/// Reads the cell at the start of `bytes`, and returns it with its size.
#[inline(always)]
pub(crate) fn read<'a>(bytes: &'a [u8], descriptors: &'a Descriptors) -> (Cell<'a>, usize) {
    let head = read_head(bytes);
    let mut state = state_in(head);
    if let Some(descriptor) = descriptors.get(descriptor_number(head)) {
        return (
            to_cell(descriptor.word, &descriptor.name, state),
            HEAD_BYTES,
        );
    }

    let word = read_u64(bytes, HEAD_BYTES);
    let mut name_offset = NARROW_BYTES;
    if word & WIDE_BIT != 0 {
        let high_bits = read_u64(bytes, NARROW_BYTES);
        state.first |= high_bits << LOW_BITS;
        state.second |= (high_bits >> HIGH_SECOND_SHIFT) << LOW_BITS;
        name_offset = WIDE_BYTES;
    }
    let name_len = name_len_in(word);
    let cell = to_cell(word, &bytes[name_offset..name_offset + name_len], state);
    (cell, name_offset + name_len.next_multiple_of(ALIGNMENT))
}

pub(crate) fn append(cell: &Cell, record: &mut Vec<u8>, descriptors: &Descriptors) {
    let is_wide = is_wide(cell.state);
    let number = if is_wide {
        INLINE
    } else {
        descriptors.intern(descriptor_word(cell), cell.name)
    };
    record.extend_from_slice(&head(number, cell.state).to_le_bytes());
    if number != INLINE {
        return;
    }
    if is_wide {
        record.extend_from_slice(&(descriptor_word(cell) | WIDE_BIT).to_le_bytes());
        record.extend_from_slice(&high_bits(cell.state).to_le_bytes());
    } else {
        record.extend_from_slice(&descriptor_word(cell).to_le_bytes());
    }
    record.extend_from_slice(cell.name);
    record.resize(record.len().next_multiple_of(ALIGNMENT), 0);
}

/// Writes over an earlier state of the cell, at the start of `bytes`.
///
/// Returns false, and writes nothing, if the cell needs a larger form than it has there.
#[inline(always)]
pub(crate) fn overwrite(cell: &Cell, bytes: &mut [u8], descriptors: &Descriptors) -> bool {
    let word = descriptor_word(cell);
    let mut number = descriptor_number(read_head(bytes));
    if let Some(descriptor) = descriptors.get(number) {
        if descriptor.word != word {
            number = descriptors.intern(word, cell.name);
        }
        if number == INLINE || is_wide(cell.state) {
            return false;
        }
    } else if read_u64(bytes, HEAD_BYTES) & WIDE_BIT != 0 {
        write_u64(bytes, HEAD_BYTES, word | WIDE_BIT);
        write_u64(bytes, NARROW_BYTES, high_bits(cell.state));
    } else if is_wide(cell.state) {
        return false;
    } else {
        write_u64(bytes, HEAD_BYTES, word);
    }
    write_head(bytes, head(number, cell.state));
    true
}

/// Gives the cell at the start of `bytes` a state whose numbers differ only below [`NARROW_LIMIT`].
pub(crate) fn overwrite_state(state: PackedState, bytes: &mut [u8]) {
    write_head(bytes, head(descriptor_number(read_head(bytes)), state));
}

/// Zeroes the state of the cell at the start of `bytes`. It is then expired, with no block.
pub(crate) fn erase(bytes: &mut [u8]) {
    let number = descriptor_number(read_head(bytes));
    write_head(bytes, head(number, PackedState::default()));
    if number == INLINE && read_u64(bytes, HEAD_BYTES) & WIDE_BIT != 0 {
        write_u64(bytes, NARROW_BYTES, 0);
    }
}

#[inline(always)]
pub(crate) fn to_cell(word: u64, name: &[u8], state: PackedState) -> Cell<'_> {
    Cell {
        id: id_in(word),
        name,
        capacity: Capacity((word >> CAPACITY_SHIFT) as u16),
        state,
    }
}

#[inline(always)]
fn state_in(head: u128) -> PackedState {
    PackedState {
        expires_at: Time((head >> NUMBER_BITS) as u64 & MAX_EXPIRY.0),
        first: (head >> FIRST_SHIFT) as u64 & LOW_MASK,
        second: (head >> SECOND_SHIFT) as u64,
    }
}

#[inline]
fn id_in(word: u64) -> CellId {
    CellId(word & (WIDE_BIT - 1))
}

#[inline]
pub(crate) fn name_len_in(word: u64) -> usize {
    id_in(word).name_len()
}

#[inline]
pub(crate) fn descriptor_word(cell: &Cell) -> u64 {
    cell.id.0 | (u64::from(cell.capacity.0) << CAPACITY_SHIFT)
}

#[inline]
fn descriptor_number(head: u128) -> usize {
    head as usize & ((1 << NUMBER_BITS) - 1)
}

#[inline]
fn is_wide(state: PackedState) -> bool {
    (state.first | state.second) >= NARROW_LIMIT
}

#[inline]
fn head(descriptor_number: usize, state: PackedState) -> u128 {
    debug_assert!(state.expires_at <= MAX_EXPIRY && state.second < SECOND_LIMIT);
    descriptor_number as u128
        | (u128::from(state.expires_at.0) << NUMBER_BITS)
        | (u128::from(state.first & LOW_MASK) << FIRST_SHIFT)
        | (u128::from(state.second & LOW_MASK) << SECOND_SHIFT)
}

fn high_bits(state: PackedState) -> u64 {
    (state.first >> LOW_BITS) | ((state.second >> LOW_BITS) << HIGH_SECOND_SHIFT)
}

#[inline]
fn read_head(bytes: &[u8]) -> u128 {
    u128::from_le_bytes(bytes[..HEAD_BYTES].try_into().expect("sixteen bytes"))
}

#[inline]
fn write_head(bytes: &mut [u8], head: u128) {
    bytes[..HEAD_BYTES].copy_from_slice(&head.to_le_bytes());
}

#[inline]
fn read_u64(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(bytes[offset..offset + 8].try_into().expect("eight bytes"))
}

#[inline]
fn write_u64(bytes: &mut [u8], offset: usize, value: u64) {
    bytes[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
}
