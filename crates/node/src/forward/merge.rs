//! Makes one reply of the parts that several nodes gave.

use tollgate_protocol::{ErrorReply, Replies};

use super::reply;

/// The reply to a command in a transaction that ran on this node, because it has no key.
pub(crate) struct LocalResult {
    /// The command's place in the transaction.
    pub(crate) position: usize,
    pub(crate) reply: Vec<u8>,
}

/// Merges the replies to one command that ran in parts. Counts are added up, and arrays are joined.
/// Any other reply, such as an error or `OK`, stands for the whole.
pub(super) fn merge_parts(parts: &[impl AsRef<[u8]>], out: &mut Replies) {
    let parts = || parts.iter().map(AsRef::as_ref);
    if let Some(error) = parts().find(|part| part.starts_with(b"-")) {
        out.bytes.extend_from_slice(error);
    } else if let Some(total) = parts().map(reply::count).sum::<Option<u64>>() {
        out.integer(total);
    } else if let Some(arrays) = parts().map(reply::array).collect::<Option<Vec<_>>>() {
        let elements = arrays.concat();
        out.array(reply::split(&elements).count());
        out.bytes.extend_from_slice(&elements);
    } else {
        out.bytes.extend(parts().next().unwrap_or_default());
    }
}

/// Puts the local results in their places among those of the owner's `EXEC`.
pub(super) fn merge_transaction(exec_reply: &[u8], local: &[LocalResult], out: &mut Replies) {
    let Some(results) = reply::array(exec_reply) else {
        out.bytes.extend_from_slice(exec_reply);
        return;
    };
    let len = reply::split(results).count() + local.len();
    let mut remote = reply::split(results);
    let mut local = local.iter().peekable();
    out.array(len);
    for position in 0..len {
        let result = match local.next_if(|result| result.position == position) {
            Some(result) => Some(&result.reply[..]),
            None => remote.next(),
        };
        match result {
            Some(result) => out.bytes.extend_from_slice(result),
            None => out.error(&unexpected_reply()),
        }
    }
}

pub(super) fn unexpected_reply() -> ErrorReply {
    ErrorReply::generic("another node gave an unexpected reply")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(parts: &[&str]) -> String {
        let mut out = Replies::default();
        merge_parts(parts, &mut out);
        String::from_utf8(out.bytes).unwrap()
    }

    #[test]
    fn parts_are_merged_by_their_type_and_an_error_wins() {
        assert_eq!(merged(&[":1\r\n", ":0\r\n", ":2\r\n"]), ":3\r\n");
        assert_eq!(merged(&["+OK\r\n", "+OK\r\n"]), "+OK\r\n");
        assert_eq!(merged(&[":1\r\n", "-TRYAGAIN\r\n"]), "-TRYAGAIN\r\n");
        let values = ["*1\r\n$1\r\n7\r\n", "*1\r\n$-1\r\n"];
        assert_eq!(merged(&values), "*2\r\n$1\r\n7\r\n$-1\r\n");
    }
}
