//! Reads a log's lines, puts them in order of time, and decides each.

use std::io::{self, BufRead, Read};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use http::{HeaderMap, HeaderName, HeaderValue};
use tollgate_engine::Verdict;
use tollgate_rules::{RequestInfo, RuleSet};

use crate::log::{Client, Entry, Line, MAX_LINE_BYTES, Parser, address_for_name};
use crate::simulation::Simulation;
use crate::sorter::Sorter;
use crate::{Report, Template};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// The fewest requests between two sweeps. With more keys than that, there are as many requests as keys.
const MIN_SWEEP_INTERVAL: u64 = 100_000;

/// How to replay a log.
pub struct ReplayOptions {
    /// The bytes that counters may hold.
    pub max_memory: usize,
    /// The bytes of log within which lines are put in order.
    pub sort_buffer: usize,
    /// The log's format. With `None`, each line's is found.
    pub template: Option<Template>,
}

/// A replay under way.
pub struct Replay {
    rules: Arc<RuleSet>,
    simulation: Simulation,
    requests_until_sweep: u64,
    parser: Parser,
    sorter: Sorter,
    /// The current request's. It is kept to save allocating.
    headers: HeaderMap,
    report: Report,
}

impl Replay {
    /// A replay with empty counters.
    pub fn new(rules: RuleSet, options: ReplayOptions) -> Replay {
        let rules = Arc::new(rules);
        Replay {
            report: Report::new(rules.clone()),
            rules,
            simulation: Simulation::new(options.max_memory),
            requests_until_sweep: MIN_SWEEP_INTERVAL,
            parser: Parser::new(options.template),
            sorter: Sorter::new(options.sort_buffer),
            headers: HeaderMap::new(),
        }
    }

    /// Reads a log to its end. The report is of as much as could be read.
    pub fn run(mut self, log: impl BufRead) -> (Report, io::Result<()>) {
        let read = self.read_lines(log);
        while let Some(entry) = self.sorter.pop() {
            self.replay(entry);
        }
        self.report.evicted = self.simulation.store.evicted_keys();
        (self.report, read)
    }

    fn read_lines(&mut self, mut log: impl BufRead) -> io::Result<()> {
        let mut line = Vec::new();
        for line_number in 1.. {
            line.clear();
            let mut limited = log.by_ref().take(MAX_LINE_BYTES as u64);
            if limited.read_until(b'\n', &mut line)? == 0 {
                if self.parser.has_partial_line() {
                    self.report.add_unreadable(line_number - 1);
                }
                break;
            }
            if line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n") {
                log.skip_until(b'\n')?;
                self.report.add_unreadable(line_number);
                continue;
            }
            match self.parser.parse(without_framing(&line)) {
                Line::Request(entry) => self.sorter.push(entry, line_number, line.len()),
                Line::Nothing => {}
                Line::Unreadable => self.report.add_unreadable(line_number),
            }
            while let Some(entry) = self.sorter.pop_if_full() {
                self.replay(entry);
            }
        }
        Ok(())
    }

    fn replay(&mut self, entry: Entry) {
        let time = UNIX_EPOCH + Duration::from_micros(entry.time.0);
        let is_late = !self.simulation.advance_to(time);
        self.report.add_request(&entry, is_late);
        if let Some(verdict) = self.decide(&entry) {
            self.respond(verdict, entry);
        }
        self.requests_until_sweep -= 1;
        if self.requests_until_sweep == 0 {
            let keys = self.simulation.store.sweep();
            self.requests_until_sweep = keys.max(MIN_SWEEP_INTERVAL);
        }
    }

    /// Gives the verdict if the request goes ahead.
    fn decide(&mut self, entry: &Entry) -> Option<Verdict> {
        self.headers.clear();
        fill(&mut self.headers, &entry.headers);
        let mut request = RequestInfo {
            method: entry.request.method.as_str().as_bytes(),
            authority: entry.request.host.as_deref(),
            target: &entry.request.target,
            headers: &self.headers,
            body: None,
            peer: None,
            caller: None,
            time: Some(self.simulation.now()),
            is_forward_auth: false,
        };
        request.peer = self.find_peer(&entry.client, request);
        let has_address_header = self.headers.contains_key(self.rules.address_header());
        if self.rules.trusts_peer(&request) && !has_address_header {
            self.report.unforwarded += 1;
        }
        let plan = match self.rules.plan(&request) {
            Ok(plan) => plan,
            Err(error) => {
                self.report.add_unplanned(error);
                return None;
            }
        };
        if plan.steps.is_empty() && self.rules.is_exempt(&request) {
            self.report.exempt += 1;
        }
        self.report.add_matches(&plan);
        let verdict = self.simulation.decide(plan);
        self.report
            .add_verdict(&verdict, &entry.client, request.peer);
        verdict.into_result().ok()
    }

    fn find_peer(&self, client: &Client, mut request: RequestInfo) -> Option<IpAddr> {
        match client {
            Client::Address(address) => Some(*address),
            Client::Name(name) => Some(address_for_name(name)),
            Client::Unknown => None,
            // Rules that name no proxies cannot say which hop is the client. By convention the first is.
            Client::Hops(hops) if !self.rules.has_trusted_proxies() => hops.first().copied(),
            Client::Hops(hops) => {
                for hop in hops.iter().rev() {
                    request.peer = Some(*hop);
                    if !self.rules.trusts_peer(&request) {
                        break;
                    }
                }
                request.peer
            }
        }
    }

    /// Ends a request when its line says, so that it holds its places and its estimate until then.
    fn respond(&mut self, verdict: Verdict, entry: Entry) {
        let mut headers = HeaderMap::new();
        fill(&mut headers, &entry.response_headers);
        let status = entry.status;
        let ending = async move {
            match status {
                Some(status) => verdict.settle(status, &headers).await,
                None => verdict.commit(),
            }
        };
        let duration = entry.duration.unwrap_or_default();
        self.simulation.end_after(duration, ending);
    }
}

/// A line without its byte order mark and its line break.
fn without_framing(line: &[u8]) -> &[u8] {
    let mut line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    while let [rest @ .., b'\r' | b'\n'] = line {
        line = rest;
    }
    line
}

fn fill(headers: &mut HeaderMap, logged: &[(HeaderName, HeaderValue)]) {
    for (name, value) in logged {
        if !value.is_empty() {
            headers.append(name, value.clone());
        }
    }
}
