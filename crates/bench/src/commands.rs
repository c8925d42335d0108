//! The commands to send: one that is encoded once, with its key's digits changed for each hit.

use std::ops::Range;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::Zipf;
use tollgate_core::{Operation, Request, check_key};
use tollgate_protocol::{encode_command, encode_request};

use crate::{Error, Load};

/// Enough for any `u32`.
const DIGITS: usize = 10;

/// How hits are spread over the keys.
#[derive(Clone, Copy, Debug)]
pub enum Spread {
    /// Evenly, at random.
    Uniform,
    /// The `n`th key gets a share of 1 over `n` to this power.
    Zipf(f64),
    /// Each key in turn, round and round.
    Sequential,
}

enum Picker {
    Uniform(SmallRng, u32),
    Zipf(SmallRng, Zipf<f64>),
    Sequential { next: u64, stride: u64, keys: u64 },
}

pub(crate) struct Commands {
    bytes: Vec<u8>,
    key: Range<usize>,
    picker: Option<Picker>,
}

impl Commands {
    pub(crate) fn pings() -> Commands {
        Commands {
            bytes: encode_command(&[b"PING"]),
            key: 0..0,
            picker: None,
        }
    }

    /// For one of a load's connections.
    pub(crate) fn hits(load: &Load, number: u32) -> Result<Commands, Error> {
        let key = [load.prefix.as_bytes(), &[b'0'; DIGITS]].concat();
        check_key(&key)?;
        let bytes = encode_request(Operation::Hit, &key, &Request::new(load.limit.clone()));
        let start = memchr::memmem::find(&bytes, &key).expect("it was just encoded");
        let random = SmallRng::seed_from_u64(fastrand::u64(..));
        let picker = match load.spread {
            Spread::Uniform => Picker::Uniform(random, load.keys),
            Spread::Zipf(exponent) => {
                let zipf = Zipf::new(load.keys.into(), exponent)
                    .ok()
                    .filter(|_| exponent <= 10.0);
                Picker::Zipf(random, zipf.ok_or(Error::ZipfExponent)?)
            }
            Spread::Sequential => Picker::Sequential {
                next: number.into(),
                stride: load.connections.into(),
                keys: load.keys.into(),
            },
        };
        Ok(Commands {
            bytes,
            key: start..start + key.len(),
            picker: Some(picker),
        })
    }

    /// The next command, and its key.
    pub(crate) fn next(&mut self) -> (&[u8], &[u8]) {
        let mut number = match &mut self.picker {
            None => return (&self.bytes, &[]),
            Some(Picker::Uniform(random, keys)) => random.random_range(0..*keys),
            Some(Picker::Zipf(random, zipf)) => random.sample(*zipf) as u32 - 1,
            Some(Picker::Sequential { next, stride, keys }) => {
                (std::mem::replace(next, *next + *stride) % *keys) as u32
            }
        };
        for digit in self.bytes[self.key.end - DIGITS..self.key.end]
            .iter_mut()
            .rev()
        {
            *digit = b'0' + (number % 10) as u8;
            number /= 10;
        }
        (&self.bytes, &self.bytes[self.key.clone()])
    }
}
