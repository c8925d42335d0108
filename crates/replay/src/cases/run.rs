//! Sends a case's requests through the engine, as the proxy would, and compares the answers.

use std::time::{SystemTime, UNIX_EPOCH};

use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderName, Response, StatusCode};
use jiff::Timestamp;
use tollgate_engine::{Refusal, Responder, Verdict};
use tollgate_rules::{RequestInfo, RuleSet};

use super::case::{Backend, Case, Expected, Request};
use crate::simulation::{Simulation, run};

const MAX_MEMORY_BYTES: usize = 256 << 20;

/// What the caller gets.
struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    /// Shadow rules are among them.
    denying_rules: Vec<String>,
    /// Why it got that, in words.
    reason: String,
}

/// The error says what happened to the first request that got a wrong answer.
pub(super) fn run_case(case: &Case, rules: &RuleSet) -> Result<(), String> {
    let mut simulation = Simulation::new(MAX_MEMORY_BYTES);
    for request in &case.requests {
        for index in 0..request.schedule.repeat {
            let time = request.schedule.time_of(index).expect("it was checked");
            simulation.advance_to(time);
            let answer = send(request, rules, &mut simulation);
            if let Some(difference) = compare(&request.expected, &answer) {
                let request = describe_request(request, index, case.start, time);
                return Err(format!("{request}: {difference}"));
            }
        }
    }
    Ok(())
}

fn send(request: &Request, rules: &RuleSet, simulation: &mut Simulation) -> Answer {
    let headers = &request.message.headers;
    let info = RequestInfo {
        body: Some(&request.message.body),
        peer: Some(request.peer),
        time: Some(simulation.now()),
        ..RequestInfo::new(&request.method, &request.uri, headers)
    };
    let mut denying_rules = Vec::new();
    let mut is_limited = false;
    let decided = match rules.plan(&info) {
        Ok(plan) => {
            is_limited = !plan.steps.is_empty();
            let verdict = simulation.decide(plan);
            denying_rules = rules_that_deny(&verdict);
            verdict.into_result()
        }
        Err(error) => Err(Refusal::Undecidable(error)),
    };
    let responder = Responder::new(rules, headers);
    let (response, reason) = match decided {
        Ok(verdict) => {
            let response = call_backend(verdict, &request.backend, simulation);
            let reason = describe_allowed(is_limited, response.headers());
            (responder.finish(response, String::new), reason)
        }
        Err(refusal) => {
            let response = responder.refuse(&refusal);
            let reason = describe_refusal(&refusal, &denying_rules, response.headers());
            (response, reason)
        }
    };
    let (head, _) = response.into_parts();
    Answer {
        status: head.status,
        headers: head.headers,
        denying_rules,
        reason,
    }
}

fn rules_that_deny(verdict: &Verdict) -> Vec<String> {
    let mut names = Vec::new();
    for taken in verdict.steps() {
        if let Some(denial) = taken.denial() {
            let (_, part) = taken.step.limit_at(denial.which);
            names.push(part.rule.name.clone());
        }
    }
    names
}

/// The response's head comes at once, and its body after any hold and the backend's `duration`.
fn call_backend(
    verdict: Verdict,
    backend: &Backend,
    simulation: &mut Simulation,
) -> Response<String> {
    let duration = backend.duration.saturating_add(verdict.hold_time());
    let mut response = Response::new(String::new());
    *response.status_mut() = backend.status;
    *response.headers_mut() = backend.message.headers.clone();
    if let Some(mut watch) = run(verdict.respond(backend.status, response.headers_mut())) {
        watch.read_data(&backend.message.body);
        watch.read_trailers(&backend.trailers);
        // `finish` starts to settle when it is called, so it is called only when that is due.
        simulation.end_after(duration, async move { watch.finish().await });
    }
    response
}

fn compare(expected: &Expected, answer: &Answer) -> Option<String> {
    let got = format!("{} ({})", answer.status.as_u16(), answer.reason);
    if answer.status != expected.status {
        return Some(format!("expected {}, got {got}", expected.status.as_u16()));
    }
    if let Some(rule) = &expected.rule
        && !answer.denying_rules.contains(rule)
    {
        return Some(format!("expected a denial by {rule}, got {got}"));
    }
    for name in expected.headers.keys() {
        let wanted = header_text(&expected.headers, name);
        let found = header_text(&answer.headers, name);
        if wanted != found {
            return Some(format!("expected {name} to be {wanted:?}, got {found:?}"));
        }
    }
    None
}

/// It is empty if the header is absent.
fn header_text(headers: &HeaderMap, name: &HeaderName) -> String {
    let values = headers.get_all(name).iter();
    let texts: Vec<_> = values
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .collect();
    texts.join(", ")
}

fn describe_request(request: &Request, index: u32, start: SystemTime, time: SystemTime) -> String {
    let mut text = format!(
        "line {}: {} {}",
        request.line,
        request.method,
        request.uri.path()
    );
    if request.schedule.repeat > 1 {
        text += &format!(", number {} of {}", index + 1, request.schedule.repeat);
    }
    if time > start {
        let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        let time = Timestamp::UNIX_EPOCH + since_epoch;
        text += &format!(", at {time}");
    }
    text
}

fn describe_allowed(is_limited: bool, headers: &HeaderMap) -> String {
    if !is_limited {
        return "no rule limits it".to_owned();
    }
    let remaining = header_text(headers, &HeaderName::from_static("x-ratelimit-remaining"));
    if remaining.is_empty() {
        return "allowed".to_owned();
    }
    format!("allowed, with {remaining} remaining")
}

fn describe_refusal(refusal: &Refusal, denying_rules: &[String], headers: &HeaderMap) -> String {
    match refusal {
        Refusal::Denied(_) => {
            let mut text = format!("denied by {}", denying_rules.join(" and "));
            let seconds = header_text(headers, &RETRY_AFTER);
            if !seconds.is_empty() {
                text += &format!(", retry in {seconds} s");
            }
            text
        }
        Refusal::Unavailable(cause) => cause.message().to_owned(),
        Refusal::Undecidable(cause) => cause.to_string(),
    }
}
