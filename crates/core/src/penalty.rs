//! Bans, and the strikes that lead to them.

use crate::{InvalidLimit, MAX_AMOUNT, MAX_DURATION_MS, Time};

/// How many denials, in what time, earn how long a ban.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BanPolicy {
    strikes: u64,
    within_ms: u64,
    duration_ms: u64,
}

impl BanPolicy {
    /// `strikes` denials, within `within_ms` of the first, start a ban of `duration_ms`.
    pub fn new(strikes: u64, within_ms: u64, duration_ms: u64) -> Result<BanPolicy, InvalidLimit> {
        if !(1..=MAX_AMOUNT).contains(&strikes) {
            return Err(InvalidLimit::Strikes);
        }
        if !(1..=MAX_DURATION_MS).contains(&within_ms) {
            return Err(InvalidLimit::Within);
        }
        Ok(BanPolicy {
            strikes,
            within_ms,
            duration_ms: BanPolicy::check_duration_ms(duration_ms)?,
        })
    }

    /// Checks the length of a ban.
    pub fn check_duration_ms(ms: u64) -> Result<u64, InvalidLimit> {
        if (1..=MAX_DURATION_MS).contains(&ms) {
            Ok(ms)
        } else {
            Err(InvalidLimit::BanDuration)
        }
    }

    /// How many denials earn a ban.
    pub fn strikes(&self) -> u64 {
        self.strikes
    }

    /// How long strikes are remembered, from the first.
    pub fn within_ms(&self) -> u64 {
        self.within_ms
    }

    /// How long a ban lasts.
    pub fn duration_ms(&self) -> u64 {
        self.duration_ms
    }
}

/// A key's ban and strikes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Penalty {
    /// When the ban ends.
    pub banned_until: Time,
    /// The number of denials. It counts only until `strikes_until`.
    pub strikes: u64,
    /// When the strikes are forgotten.
    pub strikes_until: Time,
}

impl Penalty {
    /// Whether a ban is in force.
    #[inline]
    pub fn is_banned(&self, now: Time) -> bool {
        now < self.banned_until
    }

    /// The strikes that are still remembered.
    pub fn live_strikes(&self, now: Time) -> u64 {
        if now < self.strikes_until {
            self.strikes
        } else {
            0
        }
    }

    /// When both the ban and the strikes have expired.
    #[inline]
    pub fn expires_at(&self) -> Time {
        self.banned_until.max(self.strikes_until)
    }

    /// Bans for `duration_ms`, unless a ban already lasts longer.
    pub fn ban(&mut self, duration_ms: u64, now: Time) {
        self.banned_until = self.banned_until.max(now.plus_ms(duration_ms));
    }

    /// Counts a denial, and starts a ban if `policy` says so.
    pub fn strike(&mut self, policy: &BanPolicy, now: Time) {
        self.strikes = self.live_strikes(now) + 1;
        if self.strikes >= policy.strikes {
            *self = Penalty::default();
            self.ban(policy.duration_ms, now);
        } else if self.strikes == 1 {
            self.strikes_until = now.plus_ms(policy.within_ms);
        }
    }
}
