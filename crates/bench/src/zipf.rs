//! Samples Zipf's distribution in constant time and space.
//!
//! The method is Hörmann and Derflinger's rejection-inversion. It picks a point at random in the
//! area under the curve `x^-exponent`, and rounds its `x` to a rank. The area that rounds to a rank
//! is a little more than the rank's weight, so a point in the excess is rejected.

use fastrand::Rng;

/// Ranks from 1 to `max_rank`, where each has the weight `rank^-exponent`.
pub(crate) struct Zipf {
    curve: PowerCurve,
    max_rank: u32,
    /// The range of areas to pick from. Rank 1 gets exactly its weight, and so has no excess.
    min_area: f64,
    max_area: f64,
    /// An `x` that is at most this far below its rank is never in the excess.
    safe_distance: f64,
}

impl Zipf {
    /// `max_rank` must be at least 1, and `exponent` must not be negative.
    pub(crate) fn new(max_rank: u32, exponent: f64) -> Zipf {
        let curve = PowerCurve { exponent };
        Zipf {
            curve,
            max_rank,
            min_area: curve.min_accepted_area(1.0),
            max_area: curve.area_to(f64::from(max_rank) + 0.5),
            // Rank 2 has the widest excess.
            safe_distance: 2.0 - curve.x_at_area(curve.min_accepted_area(2.0)),
        }
    }

    pub(crate) fn sample(&self, rng: &mut Rng) -> u32 {
        loop {
            let area = self.min_area + rng.f64() * (self.max_area - self.min_area);
            // A steep curve nearly always gives rank 1, whose weight is 1. This saves inverting it.
            if area < self.min_area + 1.0 {
                return 1;
            }
            let x = self.curve.x_at_area(area);
            let rank = ((x + 0.5) as u32).clamp(1, self.max_rank);
            if f64::from(rank) - x <= self.safe_distance
                || area >= self.curve.min_accepted_area(rank.into())
            {
                return rank;
            }
        }
    }
}

/// The curve `x^-exponent`.
#[derive(Clone, Copy)]
struct PowerCurve {
    exponent: f64,
}

impl PowerCurve {
    /// The area under the curve from 1 to `x`.
    fn area_to(self, x: f64) -> f64 {
        let power = 1.0 - self.exponent;
        if power == 0.0 {
            return x.ln();
        }
        // This is `(x^power - 1) / power`, in a form that stays precise when `power` is near 0.
        (power * x.ln()).exp_m1() / power
    }

    /// The inverse of `area_to`.
    fn x_at_area(self, area: f64) -> f64 {
        let power = 1.0 - self.exponent;
        if power == 0.0 {
            return area.exp();
        }
        ((power * area).ln_1p() / power).exp()
    }

    /// Of the areas that round to `rank`, those below this are the excess.
    fn min_accepted_area(self, rank: f64) -> f64 {
        self.area_to(rank + 0.5) - rank.powf(-self.exponent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: u32 = 100_000;
    const EXPONENTS: [f64; 7] = [0.0, 0.5, 1.0 - 1e-15, 1.0, 1.2, 3.0, 10.0];

    /// Allows five standard deviations, and one sample more for a rank that is very rare.
    fn assert_share(count: u32, share: f64, context: &str) {
        let expected = f64::from(SAMPLES) * share;
        let tolerance = 5.0 * (expected * (1.0 - share)).sqrt() + 1.0;
        let error = (f64::from(count) - expected).abs();
        assert!(error <= tolerance, "{context}: {count}, not {expected:.0}");
    }

    #[test]
    fn each_rank_comes_up_as_often_as_its_weight_says() {
        let mut rng = Rng::with_seed(1);
        for max_rank in [1, 2, 30] {
            for exponent in EXPONENTS {
                let zipf = Zipf::new(max_rank, exponent);
                let mut counts = vec![0; max_rank as usize];
                for _ in 0..SAMPLES {
                    counts[zipf.sample(&mut rng) as usize - 1] += 1;
                }
                let weight = |rank: u32| f64::from(rank).powf(-exponent);
                let total_weight: f64 = (1..=max_rank).map(weight).sum();
                for (rank, count) in (1..).zip(counts) {
                    let context = format!("rank {rank} of {max_rank}, exponent {exponent}");
                    assert_share(count, weight(rank) / total_weight, &context);
                }
            }
        }
    }

    #[test]
    fn the_upper_half_of_the_most_ranks_gets_its_share() {
        // The harmonic number of 2^32 is 22.758, and its upper half adds ln 2 to it.
        let harmonic_share = 2_f64.ln() / 22.758;
        let mut rng = Rng::with_seed(2);
        for (exponent, share) in [(0.0, 0.5), (1.0, harmonic_share), (10.0, 0.0)] {
            let zipf = Zipf::new(u32::MAX, exponent);
            let mut count = 0;
            for _ in 0..SAMPLES {
                if zipf.sample(&mut rng) > u32::MAX / 2 {
                    count += 1;
                }
            }
            assert_share(count, share, &format!("exponent {exponent}"));
        }
    }
}
