//! Builds rules and requests from short strings, and describes plans as strings.

use http::{HeaderMap, HeaderName, HeaderValue};
use tollgate_core::{MAX_KEY_BYTES, Request};
use tollgate_rules::{PlanError, RequestInfo, RuleSet, Step};

/// A file with the rule `r` of `1/s`. `settings` is on line 1, and `rule` starts on line 5.
pub(crate) fn with_one_rule(settings: &str, rule: &str) -> String {
    format!("{settings}\n[[rules]]\nname = 'r'\nlimits = ['1/s']\n{rule}")
}

/// The plan for a request that is written `METHOD target peer`.
///
/// The result has a line for each step: its key, and then `rule*cost@count` for each rule.
pub(crate) fn plan(rules: &str, request: &str, headers: &[&str]) -> String {
    try_plan(rules, request, headers).unwrap()
}

pub(crate) fn try_plan(rules: &str, request: &str, headers: &[&str]) -> Result<String, PlanError> {
    let words: Vec<&str> = request.split(' ').collect();
    let [method, target, peer] = words[..] else {
        panic!("expected METHOD target peer: {request}")
    };
    let request = RequestInfo {
        method: method.as_bytes(),
        authority: None,
        target: target.as_bytes(),
        headers: &parse_headers(headers),
        peer: Some(peer.parse().unwrap()),
        caller: None,
        body: None,
        time: None,
        is_forward_auth: false,
    };
    let plan = RuleSet::parse(rules).unwrap().plan(&request)?;
    let mut lines = Vec::new();
    for step in &plan.steps {
        assert_store_accepts(step);
        lines.push(describe(step));
    }
    Ok(lines.join("\n"))
}

/// The keys that can be worked out from a client's id.
pub(crate) fn keys_of(rules: &RuleSet, id: &str) -> Vec<String> {
    let plan = rules.client_plan(&rules.subject(id));
    let keys = plan.rules.iter().flat_map(|own| own.counted.keys());
    keys.map(ToString::to_string).collect()
}

pub(crate) fn parse_headers(lines: &[&str]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for line in lines {
        let (name, value) = line.split_once(':').unwrap();
        let name: HeaderName = name.parse().unwrap();
        headers.append(name, HeaderValue::from_bytes(value.as_bytes()).unwrap());
    }
    headers
}

fn assert_store_accepts(step: &Step) {
    assert!(step.key.as_str().len() <= MAX_KEY_BYTES);
    let mut limits = step.limits().map(|(limit, _)| limit.clone());
    let mut request = Request::new(limits.next().unwrap());
    for limit in limits {
        assert_eq!(request.push(limit), Ok(()));
    }
}

fn describe(step: &Step) -> String {
    let mut line = step.key.to_string();
    for part in &step.parts {
        let count = part.limits[0].count();
        line += &format!(" {}*{}@{count}", part.rule.name, part.cost);
    }
    line
}
