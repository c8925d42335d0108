//! The client's requests for a step: its hit, and the corrections of its cost.

use std::time::Duration;

use tollgate_client::{Algorithm, Error, Limit, Request, Window};
use tollgate_rules::{Part, Step};

/// A shorter lease could lapse between its renewals.
const MIN_LEASE_MS: u64 = 1000;
/// The places of a gateway that dies come free within this time.
const MAX_LEASE_MS: u64 = 30_000;

const CHECKED: &str = "the rules were checked when they were compiled";

/// The request that takes a step.
pub(crate) fn request_for(step: &Step) -> Request {
    let limits = step.limits().map(|(limit, part)| at_cost(limit, part.cost));
    let request = request_of(limits).expect("a step has a limit");
    with_options(request, step).expect(CHECKED)
}

/// The true costs that settle a step's reservation, given one for each part. It is `None` if they
/// are as charged.
pub(crate) fn true_costs_for(step: &Step, costs: &[u64]) -> Option<Request> {
    let mut limits = Vec::new();
    for (part, &cost) in step.parts.iter().zip(costs) {
        if cost != part.cost {
            limits.extend(counted_limits(part).map(|limit| at_cost(limit, cost)));
        }
    }
    request_of(limits.into_iter())
}

/// A charge or a refund of each part's amount. It is `None` if it would change no counter.
pub(crate) fn correction_for(step: &Step, amounts: &[u64]) -> Option<Request> {
    // The client finds a synced counter by all its limits, so those at 0 stay in the request.
    let mut limits = Vec::new();
    for (part, &amount) in step.parts.iter().zip(amounts) {
        limits.extend(counted_limits(part).map(|limit| at_cost(limit, amount)));
    }
    if limits.iter().all(|limit| limit.units() == Some(0)) {
        return None;
    }
    let request = request_of(limits.into_iter())?;
    Some(with_options(request, step).expect(CHECKED))
}

pub(crate) fn is_concurrent(limit: &Limit) -> bool {
    limit.algorithm() == Algorithm::Concurrent
}

/// Whether a node of the first release knows this limit.
pub(crate) fn suits_old_nodes(limit: &Limit) -> bool {
    !is_concurrent(limit) && limit.start().is_none() && limit.window() != Window::YEAR
}

/// The limits on which a request's cost counts.
fn counted_limits(part: &Part) -> impl Iterator<Item = &Limit> {
    part.limits.iter().filter(|limit| !is_concurrent(limit))
}

fn at_cost(limit: &Limit, cost: u64) -> Limit {
    if is_concurrent(limit) {
        one_place_of(limit).expect(CHECKED)
    } else {
        limit.clone().with_units(cost).expect(CHECKED)
    }
}

fn one_place_of(limit: &Limit) -> Result<Limit, Error> {
    let lease_ms = limit.window().as_millis().unwrap_or(MAX_LEASE_MS);
    let lease = Window::from_millis(lease_ms.clamp(MIN_LEASE_MS, MAX_LEASE_MS))?;
    let place = Limit::new(Algorithm::Concurrent, limit.count(), lease)?;
    Ok(place.with_name(limit.name())?.with_units(1)?)
}

fn request_of(mut limits: impl Iterator<Item = Limit>) -> Option<Request> {
    let mut request = Request::new(limits.next()?);
    for limit in limits {
        request = request.and(limit).expect(CHECKED);
    }
    Some(request)
}

fn with_options(mut request: Request, step: &Step) -> Result<Request, Error> {
    if let Some(max_wait) = step.max_wait() {
        request = request.max_wait(max_wait)?;
    }
    if let Some(ban) = step.ban() {
        let within = Duration::from_millis(ban.within_ms());
        let duration = Duration::from_millis(ban.duration_ms());
        request = request.ban_after(ban.strikes(), within, duration)?;
    }
    if let Some(interval) = step.sync()
        && !step.holds_places()
    {
        request = request.synced(interval)?;
    }
    Ok(request)
}
