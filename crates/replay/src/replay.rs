//! Reads a log's lines, puts them in order of time, and decides each.

use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::FutureExt;
use http::HeaderMap;
use memchr::{memchr, memchr_iter};
use tollgate_client::ManualStore;
use tollgate_core::Time;
use tollgate_engine::{Engine, Options};
use tollgate_rules::{RequestInfo, RuleSet};

use crate::Report;
use crate::access_log::{Entry, TimeParser};
use crate::sorter::{Batch, Sorter};

const MAX_LINE_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// The fewest requests between two sweeps. With more keys than that, there are as many requests as keys.
const MIN_SWEEP_INTERVAL: u64 = 100_000;

/// A replay under way.
pub struct Replay {
    engine: Engine,
    rules: Arc<RuleSet>,
    store: ManualStore,
    requests_until_sweep: u64,
    time_parser: TimeParser,
    sorter: Sorter,
    /// The current request's. It is kept to save allocating.
    headers: HeaderMap,
    report: Report,
}

impl Replay {
    /// Counters may hold `max_memory` bytes.
    pub fn new(rules: RuleSet, max_memory: usize) -> Replay {
        let rules = Arc::new(rules);
        let store = ManualStore::new(max_memory);
        Replay {
            engine: Engine::without_backend(&store.limiter()),
            report: Report::new(rules.clone()),
            rules,
            store,
            requests_until_sweep: MIN_SWEEP_INTERVAL,
            time_parser: TimeParser::default(),
            sorter: Sorter::default(),
            headers: HeaderMap::new(),
        }
    }

    /// Reads a log to its end. The report is of as much as could be read.
    pub fn run(mut self, log: impl BufRead) -> (Report, io::Result<()>) {
        let read = self.read_lines(log);
        while let Some(batch) = self.sorter.pop() {
            self.decide_batch(&batch);
        }
        self.report.evicted = self.store.evicted_keys();
        (self.report, read)
    }

    fn read_lines(&mut self, mut log: impl BufRead) -> io::Result<()> {
        let mut line = Vec::new();
        for line_number in 1.. {
            line.clear();
            let mut limited = log.by_ref().take(MAX_LINE_BYTES as u64);
            if limited.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let is_too_long = line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n");
            if is_too_long {
                log.skip_until(b'\n')?;
            }
            let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
            let text = text.trim_ascii();
            match self.time_of(text) {
                Some(time) if !is_too_long => self.sorter.push(time, text),
                _ if text.is_empty() => {}
                _ => self.report.add_unreadable(line_number),
            }
            while let Some(batch) = self.sorter.pop_if_full() {
                self.decide_batch(&batch);
            }
        }
        Ok(())
    }

    /// It is `None` if the line is unreadable.
    fn time_of(&mut self, line: &[u8]) -> Option<Time> {
        // Servers escape a CR, so one that is left has joined several lines.
        if memchr(b'\r', line).is_some() {
            return None;
        }
        self.time_parser.parse(Entry::parse(line)?.timestamp)
    }

    fn decide_batch(&mut self, batch: &Batch) {
        let time = UNIX_EPOCH + Duration::from_micros(batch.time.0);
        let is_late = !self.store.set_time(time);
        let mut start = 0;
        for end in memchr_iter(b'\n', &batch.lines) {
            let entry = Entry::parse(&batch.lines[start..end]).expect("it was read before");
            start = end + 1;
            self.report.add_request(batch.time, is_late, &entry);
            self.decide(&entry)
                .now_or_never()
                .expect("a store in the process never waits");
            self.requests_until_sweep -= 1;
            if self.requests_until_sweep == 0 {
                let keys = self.store.sweep();
                self.requests_until_sweep = keys.max(MIN_SWEEP_INTERVAL);
            }
        }
    }

    async fn decide(&mut self, entry: &Entry<'_>) {
        self.headers.clear();
        self.headers.extend(entry.headers());
        let request = RequestInfo {
            method: entry.method,
            authority: entry.host,
            target: &entry.target(),
            headers: &self.headers,
            peer: Some(entry.peer),
            caller: None,
            body: None,
            time: None,
            is_forward_auth: false,
        };
        if self.rules.trusts_peer(&request) && !self.headers.contains_key("x-forwarded-for") {
            self.report.unforwarded += 1;
        }
        let Ok(plan) = self.rules.plan(&request) else {
            self.report.undecidable += 1;
            return;
        };
        self.report.add_matches(&plan);
        let verdict = self.engine.decide(plan, Options::default()).await;
        self.report.add_verdict(&verdict, entry.peer);
        if let Ok(verdict) = verdict.into_result() {
            verdict.settle(entry.status, &HeaderMap::new()).await;
        }
    }
}
