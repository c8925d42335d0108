//! Text with wildcards, such as `v*` or `{id}:cancel`.
//!
//! Each wildcard takes as little as it can. That finds a match whenever there is one, with no
//! backtracking, so matching takes linear time.

use memchr::memmem;

/// A wildcard, and the text that must follow it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Wildcard {
    /// The name in `{name}`, which takes at least one byte. `*` has none, and may take nothing.
    pub(crate) name: Option<String>,
    pub(crate) literal: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Glob {
    /// The text before the first wildcard.
    pub(crate) prefix: Vec<u8>,
    pub(crate) wildcards: Vec<Wildcard>,
}

impl Glob {
    /// A pattern in which only `*` is special.
    pub(crate) fn with_stars(text: &[u8]) -> Glob {
        let mut literals = text.split(|byte| *byte == b'*').map(<[u8]>::to_vec);
        let prefix = literals.next().unwrap_or_default();
        let wildcards = literals.map(|literal| Wildcard {
            name: None,
            literal,
        });
        Glob {
            prefix,
            wildcards: wildcards.collect(),
        }
    }

    pub(crate) fn matches(&self, text: &[u8]) -> bool {
        self.capture(text, |_, _| {}).is_some()
    }

    /// Matches `text`, and gives `found` the name and the range of each `{name}` on the way.
    pub(crate) fn capture(
        &self,
        text: &[u8],
        mut found: impl FnMut(&str, std::ops::Range<usize>),
    ) -> Option<()> {
        let mut start = text.len() - text.strip_prefix(&self.prefix[..])?.len();
        for (index, wildcard) in self.wildcards.iter().enumerate() {
            let earliest_end = start + usize::from(wildcard.name.is_some());
            let rest = text.get(earliest_end..)?;
            let offset = if index + 1 == self.wildcards.len() {
                rest.strip_suffix(&wildcard.literal[..])?.len()
            } else {
                memmem::find(rest, &wildcard.literal)?
            };
            let end = earliest_end + offset;
            if let Some(name) = &wildcard.name {
                found(name, start..end);
            }
            start = end + wildcard.literal.len();
        }
        if start == text.len() { Some(()) } else { None }
    }
}
