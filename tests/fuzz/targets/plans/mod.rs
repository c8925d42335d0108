//! Checks that hold for every plan. The `rules` and `path` targets share them.

use std::net::{IpAddr, Ipv4Addr};

use http::HeaderMap;
use tollgate_core::{Request, check_key};
use tollgate_rules::{Plan, PlanError, RequestInfo, RuleSet, Step};

/// A `POST` from 192.0.2.1.
pub(crate) fn post<'a>(target: &'a [u8], headers: &'a HeaderMap) -> RequestInfo<'a> {
    RequestInfo {
        method: b"POST",
        authority: None,
        target,
        headers,
        peer: Some(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1))),
        caller: None,
        body: None,
        time: None,
        is_forward_auth: false,
    }
}

/// Plans a request. It panics if the store would refuse a step, or if `explain` disagrees.
pub(crate) fn checked_plan(rules: &RuleSet, request: &RequestInfo) -> Result<Plan, PlanError> {
    let plan = rules.plan(request);
    let explanation = rules.explain(request);
    assert!(plan.is_err() || explanation.is_ok());
    let plan = plan?;
    let explanation = explanation?.to_string();
    for step in &plan.steps {
        check_step(step);
        assert!(explanation.contains(step.key.as_str()));
    }
    Ok(plan)
}

fn check_step(step: &Step) {
    let key = step.key.as_str();
    check_key(key.as_bytes()).unwrap();
    assert!(key.bytes().all(|byte| byte.is_ascii_graphic()));
    // A hash tag would let a client choose the node that its key is on.
    assert!(!key.contains(['{', '}']));

    let mut limits = step.limits().map(|(limit, part)| {
        let limit_with_cost = limit.clone().with_units(part.cost);
        limit_with_cost.unwrap()
    });
    let mut command = Request::new(limits.next().unwrap());
    for limit in limits {
        command.push(limit).unwrap();
    }
    if let Some(max_wait) = step.max_wait() {
        let max_wait_ms = max_wait.as_millis().try_into().unwrap();
        command.set_max_wait_ms(max_wait_ms).unwrap();
    }

    // A step takes these options from its first rule, so the others must agree.
    for part in &step.parts {
        assert_eq!(part.rule.shadow, step.is_shadow());
        assert_eq!(part.rule.sync, step.sync());
    }
    if step.ban().is_some() {
        assert_eq!(step.parts.len(), 1);
    }
}
