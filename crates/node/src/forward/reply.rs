//! Finds where an owner's replies end, in RESP2 or RESP3, so that they can be passed on undecoded.

use tollgate_protocol::parse_whole;

const CRLF_LEN: usize = 2;

/// The bytes are not RESP as a node writes it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it sent a malformed reply")]
pub(super) struct Malformed;

/// Looks for the end of some replies. It resumes where it stopped when more bytes have come.
pub(super) struct ReplyScanner {
    position: usize,
    /// The values that lie beyond `position`, at any depth.
    values_left: usize,
}

impl ReplyScanner {
    pub(super) fn new(reply_count: usize) -> ReplyScanner {
        ReplyScanner {
            position: 0,
            values_left: reply_count,
        }
    }

    /// The replies' length, once `input` has all of them.
    pub(super) fn scan(&mut self, input: &[u8]) -> Result<Option<usize>, Malformed> {
        while self.values_left > 0 {
            let Some(line) = input.get(self.position..).and_then(first_line) else {
                return Ok(None);
            };
            let (kind, text) = line.split_first().ok_or(Malformed)?;
            self.position += line.len() + CRLF_LEN;
            self.values_left -= 1;
            match kind {
                b':' | b'+' | b'-' | b'_' => {}
                b'$' | b'*' if text == b"-1" => {}
                b'$' | b'=' => self.position += parse_len(text)? + CRLF_LEN,
                b'*' | b'~' => self.values_left += parse_len(text)?,
                b'%' => self.values_left += parse_len(text)? * 2,
                _ => return Err(Malformed),
            }
        }
        Ok((self.position <= input.len()).then_some(self.position))
    }
}

/// The length of the first `count` replies. `replies` must have been scanned, or written here.
pub(super) fn len_of(replies: &[u8], count: usize) -> usize {
    match ReplyScanner::new(count).scan(replies) {
        Ok(Some(len)) => len,
        Ok(None) | Err(Malformed) => replies.len(),
    }
}

/// Each of some whole replies.
pub(super) fn split(mut replies: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let reply = replies.split_off(..len_of(replies, 1))?;
        (!reply.is_empty()).then_some(reply)
    })
}

/// The elements of an array, end to end.
pub(super) fn array(reply: &[u8]) -> Option<&[u8]> {
    let header = first_line(reply)?;
    header
        .starts_with(b"*")
        .then(|| &reply[header.len() + CRLF_LEN..])
}

/// The contents of a bulk string.
pub(super) fn bulk(reply: &[u8]) -> Option<&[u8]> {
    let header = first_line(reply)?;
    let len = parse_len(header.strip_prefix(b"$")?).ok()?;
    reply[header.len() + CRLF_LEN..].get(..len)
}

/// An integer that is not negative.
pub(super) fn count(reply: &[u8]) -> Option<u64> {
    parse_whole(first_line(reply.strip_prefix(b":")?)?)
}

/// An error's text.
#[inline]
pub(super) fn error(reply: &[u8]) -> Option<&str> {
    str::from_utf8(first_line(reply.strip_prefix(b"-")?)?).ok()
}

/// Most lines have a few bytes, for which a plain loop is faster than `memchr`.
#[inline]
fn first_line(input: &[u8]) -> Option<&[u8]> {
    let line_feed = input.iter().position(|&byte| byte == b'\n')?;
    Some(&input[..line_feed.saturating_sub(1)])
}

fn parse_len(digits: &[u8]) -> Result<usize, Malformed> {
    let len = parse_whole(digits).ok_or(Malformed)?;
    Ok(u32::try_from(len).map_err(|_| Malformed)? as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLIES: [&[u8]; 7] = [
        b"*2\r\n:1\r\n:-1\r\n",
        b"$4\r\n\r\n*9\r\n",
        b"$-1\r\n",
        b"*1\r\n%1\r\n$1\r\na\r\n~1\r\n_\r\n",
        b"-ERR no\r\n",
        b"*0\r\n",
        b"=5\r\ntxt:a\r\n",
    ];

    #[test]
    fn replies_are_found_however_they_arrive() {
        let input = REPLIES.concat();
        let mut scanner = ReplyScanner::new(REPLIES.len());
        for len in 0..input.len() {
            assert_eq!(scanner.scan(&input[..len]), Ok(None));
        }
        assert_eq!(scanner.scan(&input), Ok(Some(input.len())));
        assert_eq!(split(&input).collect::<Vec<_>>(), REPLIES);
    }

    #[test]
    fn what_is_not_resp_is_refused() {
        for input in ["HTTP/1.1 400\r\n", "\r\n", "*x\r\n", "$99999999999\r\n"] {
            assert_eq!(ReplyScanner::new(1).scan(input.as_bytes()), Err(Malformed));
        }
    }
}
