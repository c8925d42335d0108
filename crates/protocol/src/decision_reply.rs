//! Writes the reply to a decision: allowed, limit, remaining, wait_ms, reset_ms and which.
//!
//! Six calls of `Replies::integer` would cost as much as deciding. So this grows the buffer once,
//! and fills it with stores of a fixed size.

use tollgate_core::Decision;

/// The reply to a denied hit, up to its second integer.
const PREFIX: &[u8] = b"*6\r\n:0\r\n:";
/// Where `allowed` lies in the prefix.
const ALLOWED_INDEX: usize = 5;
/// Ends one integer, and starts the next.
const SEPARATOR: &[u8; 3] = b"\r\n:";
const WAIT_NEVER: &[u8; 5] = b"-1\r\n:";
/// Added to a word of digits, this makes them ASCII.
const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Enough for the longest reply.
const BUFFER_BYTES: usize = 128;
type Buffer = [u8; BUFFER_BYTES];

const BLANK_REPLY: Buffer = {
    let mut buffer = [0; BUFFER_BYTES];
    let (start, _) = buffer.split_at_mut(PREFIX.len());
    start.copy_from_slice(PREFIX);
    buffer
};

/// The digits of each number below 1,000. The last byte says how many there are.
static SMALL_NUMBERS: [[u8; 4]; 1000] = {
    let mut table = [[0; 4]; 1000];
    let mut number = 0;
    while number < table.len() {
        let hundreds = b'0' + (number / 100) as u8;
        let tens = b'0' + (number / 10 % 10) as u8;
        let ones = b'0' + (number % 10) as u8;
        table[number] = match number {
            0..10 => [ones, 0, 0, 1],
            10..100 => [tens, ones, 0, 2],
            100.. => [hundreds, tens, ones, 3],
        };
        number += 1;
    }
    table
};

#[inline]
pub(crate) fn write_decision(out: &mut Vec<u8>, decision: &Decision) {
    let start = out.len();
    out.extend_from_slice(&BLANK_REPLY);
    let buffer: &mut Buffer = (&mut out[start..]).try_into().expect("just added");
    buffer[ALLOWED_INDEX] += u8::from(decision.allowed);
    let mut end = write_integer(buffer, PREFIX.len(), decision.limit);
    end = write_integer(buffer, end, decision.remaining);
    end = match decision.wait.as_ms() {
        Some(wait_ms) => write_integer(buffer, end, wait_ms),
        None => write_bytes(buffer, end, WAIT_NEVER),
    };
    end = write_integer(buffer, end, decision.reset_ms);
    // On the wire, limits count from 1, and 0 means none.
    let which = match decision.which {
        Some(index) => u64::from(index) + 1,
        None => 0,
    };
    end = write_integer(buffer, end, which);
    // No integer follows the last colon.
    out.truncate(start + end - 1);
}

/// Writes a number and a separator, and returns where they end.
#[inline(always)]
fn write_integer(buffer: &mut Buffer, start: usize, number: u64) -> usize {
    let end = if let Some(entry) = SMALL_NUMBERS.get(usize::try_from(number).unwrap_or(usize::MAX))
    {
        write_bytes(buffer, start, entry);
        start + usize::from(entry[3] & 3)
    } else if number < 100_000_000 {
        let digits = eight_digits(number);
        let leading_zeros = (digits.trailing_zeros() / 8).min(7);
        let text = (digits | ASCII_ZEROS) >> (leading_zeros * 8);
        // All eight bytes are stored, and what follows overwrites the spare ones.
        write_bytes(buffer, start, &text.to_le_bytes()) - leading_zeros as usize
    } else {
        write_bytes(buffer, start, itoa::Buffer::new().format(number).as_bytes())
    };
    write_bytes(buffer, end, SEPARATOR)
}

/// Returns where the bytes end.
#[inline]
fn write_bytes(buffer: &mut Buffer, start: usize, bytes: &[u8]) -> usize {
    let end = start + bytes.len();
    buffer[start..end].copy_from_slice(bytes);
    end
}

/// The digits of a number below 10^8, one in each byte, with the first in the lowest.
///
/// The number is split into two lanes of four digits, then four of two, then eight of one.
/// Each step divides every lane at once, by multiplying with a reciprocal.
#[inline]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((pairs - tens * 10) << 8)
}
