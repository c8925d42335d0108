//! Runs an access log through the decision function, on the log's own time.

mod access_log;
mod report;
mod sorter;

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use futures_util::FutureExt;
use http::HeaderMap;
use memchr::{memchr, memchr_iter};
use tollgate_client::ManualStore;
use tollgate_core::Time;
use tollgate_rules::{RequestInfo, RuleSet};

use self::access_log::{Entry, Stamps};
pub use self::report::Report;
use self::sorter::Sorter;
use crate::Rules;
use crate::gate::Gate;
use crate::verdict::Refusal;

const MAX_LINE_BYTES: u64 = 64 << 10;
/// The fewest requests between two sweeps. With more keys than that, there are as many requests as keys.
const SWEEP_INTERVAL: u64 = 100_000;

/// A replay under way.
pub struct Replay {
    gate: Gate,
    rules: Arc<RuleSet>,
    store: ManualStore,
    until_sweep: u64,
    headers: HeaderMap,
    report: Report,
}

impl Replay {
    /// Counters may hold `max_memory` bytes.
    pub fn new(rules: RuleSet, max_memory: usize) -> Replay {
        let store = ManualStore::new(max_memory);
        let gate = Gate::new(Rules::new(rules), store.limiter());
        let (rules, headers) = (gate.rules.current(), HeaderMap::new());
        Replay {
            report: Report::new(rules.clone()),
            gate,
            rules,
            store,
            until_sweep: SWEEP_INTERVAL,
            headers,
        }
    }

    /// Reads a log to its end. The report is of as much as could be read.
    pub fn run(mut self, mut log: impl BufRead) -> (Report, io::Result<()>) {
        let (mut sorter, mut stamps, mut line) = (Sorter::default(), Stamps::default(), Vec::new());
        let mut read_all = || loop {
            line.clear();
            if (&mut log)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)?
                == 0
            {
                return Ok(());
            }
            let is_whole = line.ends_with(b"\n") || line.len() < MAX_LINE_BYTES as usize;
            if !is_whole {
                log.skip_until(b'\n')?;
            }
            self.report.lines += 1;
            let text = line
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&line)
                .trim_ascii();
            // Servers escape a CR, so one that is left has joined several lines.
            match Entry::parse(text)
                .and_then(|entry| stamps.read(entry.stamp))
                .filter(|_| is_whole && memchr(b'\r', text).is_none())
            {
                Some(time) => sorter.push(time, text),
                None if text.is_empty() => {}
                None => self.report.note_unreadable(),
            }
            while let Some((time, lines)) = sorter.overflow() {
                self.decide_all(time, &lines);
            }
        };
        let outcome = read_all();
        while let Some((time, lines)) = sorter.pop() {
            self.decide_all(time, &lines);
        }
        self.report.evicted = self.store.evicted_keys();
        (self.report, outcome)
    }

    fn decide_all(&mut self, time: Time, lines: &[u8]) {
        let is_late = !self
            .store
            .set_time(std::time::UNIX_EPOCH + std::time::Duration::from_micros(time.0));
        let mut start = 0;
        let lines = memchr_iter(b'\n', lines)
            .map(|end| &lines[std::mem::replace(&mut start, end + 1)..end]);
        for entry in lines.filter_map(Entry::parse) {
            self.report.note_request(time, is_late, &entry);
            self.decide(&entry)
                .now_or_never()
                .expect("a store in the process never waits");
            self.until_sweep -= 1;
            if self.until_sweep == 0 {
                self.until_sweep = self.store.sweep().max(SWEEP_INTERVAL);
            }
        }
    }

    async fn decide(&mut self, entry: &Entry<'_>) {
        self.headers.clear();
        self.headers.extend(entry.headers());
        let facts = RequestInfo {
            method: entry.method,
            authority: entry.host,
            target: &entry.target(),
            headers: &self.headers,
            peer: Some(entry.peer),
            caller: None,
            is_check: false,
        };
        self.report.unforwarded += u64::from(
            self.rules.trusts_peer(&facts) && !self.headers.contains_key("x-forwarded-for"),
        );
        let Ok(plan) = self.rules.plan(&facts) else {
            return self.report.undecidable += 1;
        };
        self.report.note_matches(&plan);
        match self.gate.decide(plan).await {
            Ok(pass) => {
                pass.shadow_denials
                    .iter()
                    .for_each(|standing| self.report.note_denial(standing, entry.peer));
                self.report.note_holds(&pass);
                pass.settle(&self.gate.limiter, entry.status, &HeaderMap::new())
                    .await;
            }
            Err(Refusal::Denied(standing)) => self.report.note_denial(&standing, entry.peer),
            Err(_) => self.report.undecidable += 1,
        }
    }
}
