//! The formats of an update.
//!
//! Format 1 is the fields of [`Update`], so its first byte is 0 or 1. Format 2 is the byte 2, then
//! format 1, and then sections up to the end. A section is a kind and a string of bytes. A reader
//! skips a kind that it does not know, so a new kind needs no new format.

use serde::{Deserialize, Serialize};

use super::Update;
use super::changes::TermsChanges;

const FORMAT_2_MARK: u8 = 2;

/// The terms of the clients in the update's rules file.
const FILE_TERMS: u32 = 1;
/// Changes to the terms of the service's own clients.
const SERVICE_TERMS: u32 = 2;
/// Changes to blocks.
const BLOCKS: u32 = 3;

/// A format of the feed, and of a gateway's copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FeedFormat {
    /// It has rules, tiers and accounts.
    V1,
    /// It also has billing starts, overrides and blocks.
    V2,
}

impl FeedFormat {
    /// The format that this build asks for.
    pub const LATEST: FeedFormat = FeedFormat::V2;

    /// The latest format for a reader of the formats up to `number`.
    pub fn at_most(number: u32) -> FeedFormat {
        match number {
            0 | 1 => FeedFormat::V1,
            2.. => FeedFormat::V2,
        }
    }

    /// Its number, from 1.
    pub fn number(self) -> u32 {
        match self {
            FeedFormat::V1 => 1,
            FeedFormat::V2 => 2,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Section<'a> {
    kind: u32,
    #[serde(with = "serde_bytes")]
    bytes: &'a [u8],
}

impl Update {
    /// The update as it is sent and stored. What the format cannot carry is left out.
    pub fn encode(&self, format: FeedFormat) -> Vec<u8> {
        match format {
            FeedFormat::V1 => appended(Vec::new(), self),
            FeedFormat::V2 => {
                let mut bytes = appended(vec![FORMAT_2_MARK], self);
                for section in self.sections() {
                    bytes = appended(bytes, &section);
                }
                bytes
            }
        }
    }

    /// Reads an update in any format. It gives `None` unless `bytes` is exactly one update.
    pub fn decode(bytes: &[u8]) -> Option<Update> {
        let [FORMAT_2_MARK, bytes @ ..] = bytes else {
            return match postcard::take_from_bytes(bytes) {
                Ok((update, [])) => Some(update),
                Ok(_) | Err(_) => None,
            };
        };
        let (mut update, mut unread) = postcard::take_from_bytes::<Update>(bytes).ok()?;
        while !unread.is_empty() {
            let (section, rest) = postcard::take_from_bytes::<Section>(unread).ok()?;
            let terms = || TermsChanges(section.bytes.to_vec());
            match section.kind {
                FILE_TERMS => update.rules.as_mut()?.file_terms = terms(),
                SERVICE_TERMS => update.clients.terms = terms(),
                BLOCKS => update.clients.blocks = section.bytes.to_vec(),
                _ => {}
            }
            unread = rest;
        }
        Some(update)
    }

    /// The oldest format that carries all of it.
    pub fn least_format(&self) -> FeedFormat {
        if self.sections().is_empty() {
            FeedFormat::V1
        } else {
            FeedFormat::V2
        }
    }

    /// Those that are not empty.
    fn sections(&self) -> Vec<Section<'_>> {
        let mut sections = Vec::new();
        if let Some(rules) = &self.rules {
            sections.push(Section {
                kind: FILE_TERMS,
                bytes: &rules.file_terms.0,
            });
        }
        sections.push(Section {
            kind: SERVICE_TERMS,
            bytes: &self.clients.terms.0,
        });
        sections.push(Section {
            kind: BLOCKS,
            bytes: &self.clients.blocks,
        });
        sections.retain(|section| !section.bytes.is_empty());
        sections
    }
}

fn appended(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("a vector takes every write")
}
