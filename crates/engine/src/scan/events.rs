//! Gives the data of each server-sent event to a JSON scan, and keeps none of it.

use memchr::memchr2;

use super::json::JsonScan;

const DATA_FIELD: &[u8] = b"data:";
/// OpenAI's last event.
const DONE: &[u8] = b"[DONE]";
/// Enough to tell a line's field, and whether it is `data: [DONE]`.
const KEPT_OF_LINE: usize = 16;

#[derive(Default)]
pub(super) struct EventScan {
    line_start: Vec<u8>,
    /// The last line ended in CR, so an LF that follows belongs to it.
    is_after_cr: bool,
    is_done: bool,
}

impl EventScan {
    pub(super) fn feed(&mut self, mut bytes: &[u8], json: &mut JsonScan) {
        while !bytes.is_empty() {
            if self.is_after_cr {
                self.is_after_cr = false;
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let Some(end) = memchr2(b'\r', b'\n', bytes) else {
                self.continue_line(bytes, json);
                return;
            };
            self.continue_line(&bytes[..end], json);
            self.end_line(json);
            self.is_after_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.is_done
    }

    fn continue_line(&mut self, bytes: &[u8], json: &mut JsonScan) {
        let field_left = DATA_FIELD.len().saturating_sub(self.line_start.len());
        let room = KEPT_OF_LINE - self.line_start.len();
        self.line_start.extend(bytes.iter().take(room));
        if self.line_start.starts_with(DATA_FIELD) {
            json.feed(&bytes[field_left..]);
        }
    }

    fn end_line(&mut self, json: &mut JsonScan) {
        if self.line_start.is_empty() {
            json.restart();
        } else if let Some(data) = self.line_start.strip_prefix(DATA_FIELD) {
            self.is_done |= data.trim_ascii() == DONE;
            json.feed(b"\n");
        }
        self.line_start.clear();
    }
}
