//! Limits and options, as a host has them.

use std::time::Duration;

use tollgate_client::{Limit, Request};

use crate::Error;
use crate::key::key_of;

/// The parts of a [`Request`]. Building one parses text, so a host keeps those that it repeats.
#[derive(Clone, Debug, Default)]
pub struct RequestSpec {
    /// From 1 to 16. Those on the call's own key come first.
    pub limits: Vec<LimitSpec>,
    /// See [`Request::cost`].
    pub cost: Option<u64>,
    /// See [`Request::id`].
    pub id: Option<Vec<u8>>,
    /// See [`Request::keep`].
    pub keep: Option<Duration>,
    /// See [`Request::max_wait`].
    pub max_wait: Option<Duration>,
    /// See [`Request::ban_after`].
    pub ban: Option<BanSpec>,
    /// See [`Request::synced`].
    pub sync: Option<Duration>,
}

/// One limit of a request.
#[derive(Clone, Debug, Default)]
pub struct LimitSpec {
    /// Such as `100/min token`.
    pub text: String,
    /// What tells its counter from others with the same algorithm and window.
    pub name: Option<Vec<u8>>,
    /// Its own cost, in place of the request's.
    pub units: Option<u64>,
    /// Its key, if that is not the call's.
    pub key: Option<Vec<u8>>,
}

/// When denials earn a ban.
#[derive(Clone, Copy, Debug)]
pub struct BanSpec {
    /// How many denials.
    pub after: u64,
    /// In how long.
    pub within: Duration,
    /// How long the ban lasts.
    pub duration: Duration,
}

impl RequestSpec {
    /// Checks the parts, and puts them together.
    pub fn build(&self) -> Result<Request, Error> {
        let mut request = self.build_limits()?;
        if let Some(cost) = self.cost {
            request = request.cost(cost)?;
        }
        if let Some(id) = &self.id {
            request = request.id(id)?;
        }
        if let Some(duration) = self.keep {
            request = request.keep(duration)?;
        }
        if let Some(duration) = self.max_wait {
            request = request.max_wait(duration)?;
        }
        if let Some(ban) = self.ban {
            request = request.ban_after(ban.after, ban.within, ban.duration)?;
        }
        if let Some(interval) = self.sync {
            request = request.synced(interval)?;
        }
        Ok(request)
    }

    fn build_limits(&self) -> Result<Request, Error> {
        let Some((first, others)) = self.limits.split_first() else {
            return Err(Error::invalid("there must be at least one limit"));
        };
        if first.key.is_some() || !others.is_sorted_by_key(|limit| limit.key.is_some()) {
            return Err(Error::invalid(
                "limits on the call's own key must come first, and there must be one",
            ));
        }
        let mut request = Request::new(first.build()?);
        let mut last_key = &first.key;
        for spec in others {
            request = match &spec.key {
                Some(key) if spec.key != *last_key => request.and_on(key_of(key), spec.build()?)?,
                _ => request.and(spec.build()?)?,
            };
            last_key = &spec.key;
        }
        Ok(request)
    }
}

impl LimitSpec {
    fn build(&self) -> Result<Limit, Error> {
        let mut limit = parse_limit(&self.text)?;
        if let Some(name) = &self.name {
            limit = limit.with_name(name)?;
        }
        if let Some(units) = self.units {
            limit = limit.with_units(units)?;
        }
        Ok(limit)
    }
}

pub(crate) fn parse_limit(text: &str) -> Result<Limit, Error> {
    text.parse()
        .map_err(|error| Error::Invalid(format!("limit {text:?}: {error}")))
}
