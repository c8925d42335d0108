//! Sends the rules service a report every 2 s.

use std::collections::VecDeque;
use std::time::Duration;

use http::StatusCode;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};
use tollgate_net::Live;
use tollgate_rules::RuleSet;
use tollgate_rules::report::{GatewayStatus, MAX_FAULT_BYTES, MAX_TEXT_BYTES, Report};

use super::client::{RulesStatus, ServiceClient, ServiceError};
use crate::{TrafficCounter, telemetry};

const REPORT_INTERVAL: Duration = Duration::from_secs(2);
/// So a service that is down for up to a minute misses nothing.
const MAX_UNSENT: usize = 30;
/// How long a service that takes no reports is left alone. It may then have been upgraded.
const REFUSED_PAUSE: Duration = Duration::from_secs(60);
/// How long the last report may delay a shutdown.
const FINISH_TIMEOUT: Duration = Duration::from_secs(1);
/// The first release checks the token before it finds that there is no such route.
const FIRST_RELEASE_REFUSAL: &str = "this needs the admin token";

/// A gateway's name, as the rules service shows it.
#[derive(Clone, Debug)]
pub struct GatewayName(String);

impl GatewayName {
    /// A name that an operator has chosen.
    pub fn new(name: &str) -> Result<GatewayName, ServiceError> {
        let name = name.trim();
        if name.is_empty() || name.len() > MAX_TEXT_BYTES || name.contains(char::is_control) {
            return Err(ServiceError::unusable(format_args!(
                "a gateway's name must have 1 to {MAX_TEXT_BYTES} bytes, and no control characters"
            )));
        }
        Ok(GatewayName(name.to_owned()))
    }

    /// The host's name, and a number that tells the host's gateways apart, such as a port.
    pub fn on_this_host(number: u32) -> GatewayName {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname")
            .or_else(|_| std::env::var("HOSTNAME"))
            .unwrap_or_else(|_| "gateway".to_owned());
        GatewayName::new(&format!("{}:{number}", host.trim()))
            .unwrap_or_else(|_| GatewayName(format!("gateway:{number}")))
    }
}

/// Reports to the rules service from a task. When the last clone is dropped, the task sends its last
/// report and ends.
#[derive(Clone)]
pub struct Reporter {
    counter: Option<TrafficCounter>,
    /// The task has the only receiver.
    stop: watch::Sender<()>,
}

impl Reporter {
    /// Reports on the `rules` that a clone of `service` follows. With no `counter`, the reports have
    /// no traffic.
    pub fn start(
        service: ServiceClient,
        rules: Live<RuleSet>,
        name: GatewayName,
        counter: Option<TrafficCounter>,
    ) -> Reporter {
        let (stop, stopped) = watch::channel(());
        let task = ReportTask {
            service,
            rules,
            name,
            counter: counter.clone(),
            instance: fastrand::u64(..),
            sequence: 0,
            unsent: VecDeque::new(),
            paused_until: None,
            has_warned: false,
        };
        telemetry::reports_lost(0);
        tokio::spawn(task.run(stopped));
        Reporter { counter, stop }
    }

    /// What an [`Engine`](crate::Engine) is to count its requests with.
    pub fn counter(&self) -> Option<TrafficCounter> {
        self.counter.clone()
    }

    /// Sends the last report, and waits a short time for that.
    pub async fn finish(&self) {
        self.stop.send_replace(());
        let _ = timeout(FINISH_TIMEOUT, self.stop.closed()).await;
    }
}

struct ReportTask {
    service: ServiceClient,
    rules: Live<RuleSet>,
    name: GatewayName,
    counter: Option<TrafficCounter>,
    instance: u64,
    sequence: u64,
    /// The oldest is first.
    unsent: VecDeque<Unsent>,
    paused_until: Option<Instant>,
    has_warned: bool,
}

struct Unsent {
    report: Report,
    made_at: Instant,
}

impl ReportTask {
    async fn run(mut self, mut stopped: watch::Receiver<()>) {
        let mut status = self.service.rules_status.subscribe();
        let mut ticks = interval(REPORT_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            // New rules are reported at once, so that the console can say who has them.
            let is_last = tokio::select! {
                _ = ticks.tick() => false,
                _ = status.changed() => false,
                _ = stopped.changed() => true,
            };
            let current = status.borrow_and_update().clone();
            let report = self.make_report(current, is_last).await;
            if self.paused_until.is_none_or(|end| end <= Instant::now()) {
                self.queue(report);
                self.send_unsent().await;
            }
            if is_last {
                return;
            }
        }
    }

    async fn make_report(&mut self, status: RulesStatus, is_last: bool) -> Report {
        let mut traffic = None;
        if let Some(counter) = self.counter.clone() {
            let rules = self.rules.current();
            traffic = spawn_blocking(move || counter.take(&rules)).await.ok();
        }
        let mut fault = status.fault;
        if let Some(fault) = &mut fault {
            fault.truncate(fault.floor_char_boundary(MAX_FAULT_BYTES));
        }
        self.sequence += 1;
        Report {
            gateway: GatewayStatus {
                name: self.name.0.clone(),
                instance: self.instance,
                release: env!("CARGO_PKG_VERSION").to_owned(),
                rules: status.in_force,
                fault,
                keeps_clients: status.keeps_clients,
            },
            sequence: self.sequence,
            age_ms: 0,
            is_last,
            traffic,
        }
    }

    fn queue(&mut self, report: Report) {
        if self.unsent.len() == MAX_UNSENT {
            self.unsent.pop_front();
            telemetry::reports_lost(1);
        }
        let made_at = Instant::now();
        self.unsent.push_back(Unsent { report, made_at });
    }

    async fn send_unsent(&mut self) {
        while let Some(unsent) = self.unsent.front_mut() {
            unsent.report.age_ms = unsent.made_at.elapsed().as_millis() as u64;
            // The follower logs that the service is down.
            let Ok((status, detail)) = self.service.report(&unsent.report).await else {
                return;
            };
            if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
                return;
            }
            self.unsent.pop_front();
            if status.is_success() {
                self.has_warned = false;
            } else {
                self.handle_refusal(status, &detail);
            }
        }
    }

    fn handle_refusal(&mut self, status: StatusCode, detail: &str) {
        if status == StatusCode::NOT_FOUND || detail == FIRST_RELEASE_REFUSAL {
            self.paused_until = Some(Instant::now() + REFUSED_PAUSE);
            self.unsent.clear();
            return;
        }
        telemetry::reports_lost(1);
        if !self.has_warned {
            self.has_warned = true;
            tracing::warn!(
                "the rules service refuses this gateway's reports, with {status}: {detail}"
            );
        }
    }
}
