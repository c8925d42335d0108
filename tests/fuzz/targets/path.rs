//! Any request target gets a valid plan of bounded size, or is refused as too long. No target evades
//! a rule that matches the path as a common backend reads it.

#![no_main]

mod plans;

use std::sync::LazyLock;

use http::HeaderMap;
use percent_encoding::percent_decode;
use tollgate_rules::{Plan, PlanError, RuleSet};

use crate::plans::{checked_plan, post};

/// The paths are short, so that the fuzzer finds them.
const RULES_FILE: &str = "
[[rules]]
name = 'exact'
paths = ['/a/b']
limits = ['1/s']

[[rules]]
name = 'prefix'
paths = ['/b/**']
limits = ['1/s']

[[rules]]
name = 'parameter'
paths = ['/c/{id}']
by = ['param:id', 'query:k']
limits = ['1/s']

[[rules]]
name = 'every'
costs = [{ paths = ['/a/**'], cost = 0 }]
limits = ['1/s']
";

/// `parameter` has a key for each of 64 readings and 2 values of `k`. The other rules share one step.
const MAX_STEPS: usize = 64 * 2 + 1;
/// The limits on a path that can be read in several ways, from `docs/rules.md`.
const MAX_BYTES: usize = 16 << 10;
const MAX_SEPARATORS: usize = 256;

static RULES: LazyLock<RuleSet> = LazyLock::new(|| RuleSet::parse(RULES_FILE).unwrap());

type Segments = Vec<Vec<u8>>;

libfuzzer_sys::fuzz_target!(|target: &[u8]| {
    let path = before_any(target, b"?#");
    match checked_plan(&RULES, &post(target, &HeaderMap::new())) {
        Ok(plan) => check_plan(path, &plan),
        Err(PlanError::LongPath) => assert!(is_long(path)),
        Err(error) => panic!("{error}"),
    }
});

fn check_plan(path: &[u8], plan: &Plan) {
    assert!(plan.steps.len() <= MAX_STEPS);
    assert_eq!(costs_under(plan, "every").len(), 1);
    // Backends refuse a path that does not start with a slash.
    if !path.starts_with(b"/") {
        return;
    }
    for read in [as_router, as_nginx, as_url_parser, as_servlet_container] {
        let mut segments = read(path);
        segments.retain(|segment| !segment.is_empty());
        for segment in &mut segments {
            segment.make_ascii_lowercase();
        }
        check_not_evaded(&segments, plan);
    }
}

fn check_not_evaded(segments: &Segments, plan: &Plan) {
    let segments: Vec<&[u8]> = segments.iter().map(Vec::as_slice).collect();
    match segments[..] {
        [b"a", b"b"] => assert_eq!(costs_under(plan, "exact"), [1]),
        [b"b", ..] => assert_eq!(costs_under(plan, "prefix"), [1]),
        [b"c", _] => assert!(!costs_under(plan, "parameter").is_empty()),
        _ => {}
    }
    let is_free = matches!(segments[..], [b"a", ..]);
    if !is_free {
        assert_eq!(costs_under(plan, "every"), [1]);
    }
}

/// The cost on each key that the rule counts the request under.
fn costs_under(plan: &Plan, rule_name: &str) -> Vec<u64> {
    plan.steps
        .iter()
        .flat_map(|step| &step.parts)
        .filter(|part| part.rule.name == rule_name)
        .map(|part| part.cost)
        .collect()
}

fn is_long(path: &[u8]) -> bool {
    let separators = percent_decode(path).filter(|byte| b"/\\;".contains(byte));
    path.len() > MAX_BYTES || separators.count() > MAX_SEPARATORS
}

/// Splits, and then decodes. Dot segments are names like any other.
fn as_router(path: &[u8]) -> Segments {
    split(path, b"/").map(decode).collect()
}

/// Decodes, merges slashes, and then resolves dot segments.
fn as_nginx(path: &[u8]) -> Segments {
    let decoded = decode(path);
    let segments = split(&decoded, b"/").filter(|segment| !segment.is_empty());
    resolve_dots(segments.map(<[u8]>::to_vec))
}

/// Takes `\` for `/` and the start of `//x/a` for a host, and does not merge slashes.
fn as_url_parser(path: &[u8]) -> Segments {
    let mut segments = split(&path[1..], b"/\\").peekable();
    let has_host = segments.peek().is_some_and(|first| first.is_empty());
    if has_host {
        let _host = segments.find(|segment| !segment.is_empty());
    }
    resolve_dots(segments.map(decode))
}

/// Drops `;parameters`, decodes each segment, merges slashes, and then resolves dot segments.
fn as_servlet_container(path: &[u8]) -> Segments {
    let segments = split(path, b"/").map(|segment| decode(before_any(segment, b";")));
    resolve_dots(segments.filter(|segment| !segment.is_empty()))
}

fn resolve_dots(segments: impl Iterator<Item = Vec<u8>>) -> Segments {
    let mut resolved = Segments::new();
    for segment in segments {
        if segment == b".." {
            resolved.pop();
        } else if segment != b"." {
            resolved.push(segment);
        }
    }
    resolved
}

fn split<'a>(bytes: &'a [u8], separators: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    bytes.split(|byte| separators.contains(byte))
}

fn before_any<'a>(bytes: &'a [u8], separators: &'a [u8]) -> &'a [u8] {
    split(bytes, separators).next().unwrap_or_default()
}

fn decode(bytes: &[u8]) -> Vec<u8> {
    percent_decode(bytes).collect()
}
