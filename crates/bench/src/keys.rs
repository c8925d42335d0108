//! Picks the key of each hit.

use fastrand::Rng;

use crate::error::Error;
use crate::zipf::Zipf;

const MAX_ZIPF_EXPONENT: f64 = 10.0;

/// How hits are spread over the keys.
#[derive(Clone, Copy, Debug)]
pub enum KeyDistribution {
    /// Evenly, at random.
    Uniform,
    /// By Zipf's law with this exponent: the share of the `n`th key is proportional to `1 / n^exponent`.
    Zipf(f64),
    /// Each key in turn, and then again from the first.
    Sequential,
}

/// Gives one sender its key numbers, which start at 0.
pub(crate) enum KeyPicker {
    Uniform {
        rng: Rng,
        key_count: u32,
    },
    Zipf {
        rng: Rng,
        zipf: Zipf,
    },
    Sequential {
        position: u64,
        stride: u64,
        key_count: u64,
    },
}

impl KeyPicker {
    /// Sequential senders interleave, so that together they take each key in turn.
    pub(crate) fn new(
        distribution: KeyDistribution,
        key_count: u32,
        sender_index: u32,
        sender_count: u32,
    ) -> Result<KeyPicker, Error> {
        let rng = Rng::new();
        match distribution {
            // Zipf's law with the exponent 0 is uniform, which is cheaper to sample.
            KeyDistribution::Uniform | KeyDistribution::Zipf(0.0) => {
                Ok(KeyPicker::Uniform { rng, key_count })
            }
            KeyDistribution::Zipf(exponent) => {
                if !(0.0..=MAX_ZIPF_EXPONENT).contains(&exponent) {
                    return Err(Error::ZipfExponent);
                }
                let zipf = Zipf::new(key_count, exponent);
                Ok(KeyPicker::Zipf { rng, zipf })
            }
            KeyDistribution::Sequential => Ok(KeyPicker::Sequential {
                position: sender_index.into(),
                stride: sender_count.into(),
                key_count: key_count.into(),
            }),
        }
    }

    pub(crate) fn next(&mut self) -> u32 {
        match self {
            KeyPicker::Uniform { rng, key_count } => rng.u32(..*key_count),
            KeyPicker::Zipf { rng, zipf } => zipf.sample(rng) - 1,
            KeyPicker::Sequential {
                position,
                stride,
                key_count,
            } => {
                let number = *position % *key_count;
                *position += *stride;
                number as u32
            }
        }
    }
}
