//! Checks a file of cases. A case that could never fail is an error, as is one that cannot run.

use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Uri};
use memchr::memchr_iter;
use tollgate_rules::{RuleSet, parse_target};
use toml::{Spanned, Value};

use super::case::{Backend, Case, Expected, Message, Request, Schedule};
use super::tokens::token_for;
use super::value::{self, Fault};
use super::{CasesError, MAX_CASES_BYTES, syntax};

/// 2026-01-01T00:00:00Z, at which a minute, a day, a month and a year all start.
const DEFAULT_START: Duration = Duration::from_secs(1_767_225_600);
const DEFAULT_PEER: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const MAX_REPEAT: u32 = 1_000_000;

pub(super) fn compile(text: &str, rules: &RuleSet) -> Result<Vec<Case>, CasesError> {
    let text = text.trim_start_matches('\u{feff}');
    let compiler = Compiler {
        text,
        line_breaks: memchr_iter(b'\n', text.as_bytes()).collect(),
        rules,
    };
    compiler.file().map_err(|fault| compiler.locate(fault))
}

struct Compiler<'a> {
    text: &'a str,
    /// Their offsets.
    line_breaks: Vec<usize>,
    rules: &'a RuleSet,
}

/// A body, and where the file gives it.
struct Body {
    offset: usize,
    content_type: Option<&'static str>,
    text: String,
}

impl Compiler<'_> {
    fn file(&self) -> Result<Vec<Case>, Fault> {
        if self.text.len() > MAX_CASES_BYTES {
            let cause = format!("the file is larger than {MAX_CASES_BYTES} bytes");
            return Err(Fault { offset: 0, cause });
        }
        let file: syntax::File = toml::from_str(self.text).map_err(|error| Fault {
            offset: error.span().unwrap_or_default().start,
            cause: error.message().to_owned(),
        })?;
        if file.cases.is_empty() {
            let cause = "the file has no [[cases]]".to_owned();
            return Err(Fault { offset: 0, cause });
        }
        let start = file.start.as_ref().map(value::date).transpose()?;
        let start = start.unwrap_or(UNIX_EPOCH + DEFAULT_START);
        let cases = file.cases.iter();
        cases.map(|case| self.case(case, start)).collect()
    }

    fn case(&self, spanned: &Spanned<syntax::Case>, start: SystemTime) -> Result<Case, Fault> {
        let case = spanned.get_ref();
        let name = case.name.get_ref().trim();
        if name.is_empty() || name.contains(char::is_control) {
            return Err(Fault::at(&case.name, "a name must be one line of text"));
        }
        if case.requests.is_empty() {
            return Err(Fault::at(spanned, "this case has no requests"));
        }
        let start = case.start.as_ref().map_or(Ok(start), value::date)?;
        let mut now = start;
        let mut requests = Vec::new();
        for request in &case.requests {
            let schedule = schedule(request.get_ref(), start, now)?;
            now = schedule
                .time_of(schedule.repeat - 1)
                .filter(value::is_on_clock)
                .ok_or_else(|| Fault::at(request, "these requests go on past the year 2199"))?;
            requests.push(self.request(request, schedule)?);
        }
        Ok(Case {
            name: name.to_owned(),
            line: self.line_at(spanned.span().start),
            start,
            requests,
        })
    }

    fn request(
        &self,
        spanned: &Spanned<syntax::Request>,
        schedule: Schedule,
    ) -> Result<Request, Fault> {
        let request = spanned.get_ref();
        let backend = request.response.as_ref().map(backend).transpose()?;
        Ok(Request {
            line: self.line_at(spanned.span().start),
            method: request.method.as_ref().map_or(Ok(Method::GET), method)?,
            uri: request.path.as_ref().map_or(Ok(Uri::default()), uri)?,
            message: self.request_message(request)?,
            peer: request.peer.as_ref().map_or(Ok(DEFAULT_PEER), peer)?,
            schedule,
            backend: backend.unwrap_or_default(),
            expected: self.expected(spanned)?,
        })
    }

    fn request_message(&self, request: &syntax::Request) -> Result<Message, Fault> {
        let mut bodies = usual_bodies(&request.body, &request.json);
        if let Some(form) = &request.form {
            bodies.push(Body {
                offset: form.span().start,
                content_type: Some("application/x-www-form-urlencoded"),
                text: value::form(form.get_ref())?,
            });
        }
        let mut message = message(&request.headers, bodies)?;
        let Some(claims) = &request.claims else {
            return Ok(message);
        };
        if self.rules.jwt_settings().is_none() {
            return Err(Fault::at(
                claims,
                "the rules have no [jwt], so no claim is read",
            ));
        }
        let token = token_for(&value::json(&Value::Table(claims.get_ref().clone())));
        let credentials = HeaderValue::try_from(format!("Bearer {token}")).expect("it is escaped");
        if message.headers.insert(AUTHORIZATION, credentials).is_some() {
            let cause = "give claims or an Authorization header, but not both";
            return Err(Fault::at(claims, cause));
        }
        Ok(message)
    }

    fn expected(&self, spanned: &Spanned<syntax::Request>) -> Result<Expected, Fault> {
        let request = spanned.get_ref();
        let Some(status) = &request.status else {
            let cause = "this request expects nothing: give it a `status`";
            return Err(Fault::at(spanned, cause));
        };
        if let Some(name) = &request.rule {
            let mut rules = self.rules.rules().iter();
            if !rules.any(|rule| rule.name == *name.get_ref()) {
                return Err(Fault::at(name, "no rule has this name"));
            }
        }
        Ok(Expected {
            status: value::status(status)?,
            rule: request.rule.clone().map(Spanned::into_inner),
            headers: value::headers(&request.expect_headers)?,
        })
    }

    fn line_at(&self, offset: usize) -> usize {
        self.line_breaks.partition_point(|at| *at < offset) + 1
    }

    fn locate(&self, fault: Fault) -> CasesError {
        let before = &self.text[..self.text.floor_char_boundary(fault.offset)];
        let on_line = before.rsplit('\n').next().unwrap_or_default();
        CasesError {
            line: self.line_at(fault.offset),
            column: on_line.chars().count() + 1,
            cause: fault.cause,
        }
    }
}

/// `now` is the time of the request before.
fn schedule(
    request: &syntax::Request,
    start: SystemTime,
    now: SystemTime,
) -> Result<Schedule, Fault> {
    let mut first = now;
    if let Some(at) = &request.at {
        first = value::time(at, start)?;
        if first < now {
            let cause = "the clock cannot go back: `at` counts from the case's `start`";
            return Err(Fault::at(at, cause));
        }
    }
    let mut repeat = 1;
    if let Some(count) = &request.repeat {
        repeat = u32::try_from(*count.get_ref()).unwrap_or(0);
        if !(1..=MAX_REPEAT).contains(&repeat) {
            let cause = format!("expected a count from 1 to {MAX_REPEAT}");
            return Err(Fault::at(count, cause));
        }
    }
    let every = request.every.as_ref().map(value::duration).transpose()?;
    Ok(Schedule {
        first,
        every: every.unwrap_or_default(),
        repeat,
    })
}

fn backend(response: &syntax::Response) -> Result<Backend, Fault> {
    let mut bodies = usual_bodies(&response.body, &response.json);
    if let Some(events) = &response.events {
        let mut text = String::new();
        for event in events.get_ref() {
            text += &format!("data: {}\n\n", value::json(event));
        }
        bodies.push(Body {
            offset: events.span().start,
            content_type: Some("text/event-stream"),
            text,
        });
    }
    let status = response.status.as_ref().map(value::status).transpose()?;
    let duration = response
        .duration
        .as_ref()
        .map(value::duration)
        .transpose()?;
    Ok(Backend {
        status: status.unwrap_or_default(),
        message: message(&response.headers, bodies)?,
        trailers: value::headers(&response.trailers)?,
        duration: duration.unwrap_or_default(),
    })
}

fn usual_bodies(body: &Option<Spanned<String>>, json: &Option<Spanned<Value>>) -> Vec<Body> {
    let mut bodies = Vec::new();
    if let Some(body) = body {
        bodies.push(Body {
            offset: body.span().start,
            content_type: None,
            text: body.get_ref().clone(),
        });
    }
    if let Some(json) = json {
        bodies.push(Body {
            offset: json.span().start,
            content_type: Some("application/json"),
            text: match json.get_ref() {
                Value::String(text) => text.clone(),
                other => value::json(other).to_string(),
            },
        });
    }
    bodies
}

fn message(headers: &syntax::Fields, mut bodies: Vec<Body>) -> Result<Message, Fault> {
    if let Some(second) = bodies.get(1) {
        return Err(Fault {
            offset: second.offset,
            cause: "there is another body already".to_owned(),
        });
    }
    let mut message = Message {
        headers: value::headers(headers)?,
        body: Vec::new(),
    };
    if let Some(body) = bodies.pop() {
        message.body = body.text.into_bytes();
        if let Some(content_type) = body.content_type {
            let entry = message.headers.entry(CONTENT_TYPE);
            entry.or_insert(HeaderValue::from_static(content_type));
        }
    }
    Ok(message)
}

fn method(text: &Spanned<String>) -> Result<Method, Fault> {
    let method = text.get_ref().trim().to_ascii_uppercase().parse();
    method.map_err(|_| Fault::at(text, "expected a method, such as POST"))
}

fn uri(text: &Spanned<String>) -> Result<Uri, Fault> {
    match parse_target(text.get_ref().trim()) {
        Ok(uri) if uri.path().starts_with('/') => Ok(uri),
        _ => Err(Fault::at(
            text,
            "expected a path that starts with /, or a URL, with its spaces escaped",
        )),
    }
}

fn peer(text: &Spanned<String>) -> Result<IpAddr, Fault> {
    let address = text.get_ref().trim().parse();
    address.map_err(|_| Fault::at(text, "expected an IP address"))
}
