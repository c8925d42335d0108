//! Keeps a gateway's rules the same as the rules service's.
//!
//! Every change arrives by a poll. The service's stream only tells the gateway to poll at once.

use std::path::Path;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tollgate_net::{Live, Publisher};
use tollgate_rules::{RuleSet, Update, Visibility};

use super::client::{READ_TIMEOUT, ServiceClient, ServiceError};
use super::copy::DiskCopy;
use super::replica::{Replica, UpdateError};
use super::reporter::{GatewayName, Reporter};
use crate::{TrafficCounter, telemetry};

const POLL_INTERVAL: Duration = Duration::from_secs(30);
/// On average. While the service is down.
const POLL_RETRY: Duration = Duration::from_secs(2);
/// On average. After the stream has ended.
const STREAM_RETRY: Duration = Duration::from_millis(500);
/// How long a start waits for the service, when it has a copy to go on with.
const START_TIMEOUT: Duration = Duration::from_secs(2);

impl ServiceClient {
    /// The service's rules, or those in the file `copy` while it cannot be reached. A task keeps them
    /// current until they are dropped.
    pub async fn follow(
        self,
        copy: Option<&Path>,
        visibility: Visibility,
    ) -> Result<Live<RuleSet>, ServiceError> {
        let mut replica = Replica::empty(visibility);
        let copy = match copy {
            Some(path) => Some(DiskCopy::open(path, &mut replica).map_err(|error| {
                ServiceError::Unusable(format!("cannot use {}: {error}", path.display()))
            })?),
            None => None,
        };
        let live = Live::from(replica.rules.clone());
        let mut follower = Follower {
            replica,
            copy,
            publisher: live.publisher(),
            is_service_up: false,
        };
        follower.start(&self).await?;
        follower.publish_status(&self);
        let task = tokio::spawn(async move {
            let changed = Notify::new();
            tokio::select! {
                () = follower.poll_forever(&self, &changed) => {}
                () = listen_forever(&self, &changed) => {}
            }
        });
        Ok(live.updated_by(task))
    }
}

/// The service's rules, and the task that reports on them.
pub struct FollowedRules {
    /// They stay current until they are dropped.
    pub live: Live<RuleSet>,
    /// It reports until it is dropped.
    pub reporter: Reporter,
}

impl FollowedRules {
    /// Calls [`ServiceClient::follow`] for a front end that sees responses, and then
    /// [`Reporter::start`].
    pub async fn start(
        service: ServiceClient,
        copy: Option<&Path>,
        name: GatewayName,
        counter: Option<TrafficCounter>,
    ) -> Result<FollowedRules, ServiceError> {
        let visibility = Visibility::RequestsAndResponses;
        let live = service.clone().follow(copy, visibility).await?;
        let reporter = Reporter::start(service, live.clone(), name, counter);
        Ok(FollowedRules { live, reporter })
    }
}

struct Follower {
    replica: Replica,
    copy: Option<DiskCopy>,
    publisher: Publisher<RuleSet>,
    is_service_up: bool,
}

impl Follower {
    /// The first poll. It may fail only if the copy had rules.
    async fn start(&mut self, service: &ServiceClient) -> Result<(), ServiceError> {
        let has_copy = self.replica.has_rules();
        let timeout = if has_copy {
            START_TIMEOUT
        } else {
            READ_TIMEOUT
        };
        let answer = service.poll(self.replica.position, timeout).await;
        self.is_service_up = answer.is_ok();
        let mut applied = Ok(());
        match answer {
            Ok(Some(update)) => applied = self.apply(update),
            Ok(None) if has_copy => {
                tracing::warn!("the rules service has no rules; starting from the copy");
            }
            Ok(None) => tracing::warn!("the rules service has no rules yet, so nothing is limited"),
            Err(error @ ServiceError::Unreachable { .. }) if has_copy => {
                tracing::warn!("{error}; starting from the copy");
            }
            Err(error) => return Err(error),
        }
        telemetry::rules_loaded(self.replica.rules.rules().len());
        match applied {
            Ok(()) => {}
            Err(error) if has_copy => telemetry::rules_refused(&error),
            Err(error) => return Err(ServiceError::unusable(error)),
        }
        Ok(())
    }

    async fn poll_forever(mut self, service: &ServiceClient, changed: &Notify) {
        loop {
            telemetry::rules_service(self.is_service_up);
            self.publish_status(service);
            telemetry::clients_kept(self.replica.is_keeping_clients());
            let interval = if self.is_service_up {
                POLL_INTERVAL
            } else {
                jittered(POLL_RETRY)
            };
            let _ = timeout(interval, changed.notified()).await;
            let Some(update) = self.poll(service).await else {
                continue;
            };
            // Compiling rules and writing the copy can take seconds.
            let reload = spawn_blocking(move || {
                self.reload(update);
                self
            });
            match reload.await {
                Ok(follower) => self = follower,
                Err(_) => return,
            }
        }
    }

    /// Wakes the reporter, if there is news for it.
    fn publish_status(&self, service: &ServiceClient) {
        let status = self.replica.status();
        if *service.rules_status.borrow() != status {
            service.rules_status.send_replace(status);
        }
    }

    async fn poll(&mut self, service: &ServiceClient) -> Option<Update> {
        let answer = service.poll(self.replica.position, READ_TIMEOUT).await;
        match &answer {
            Err(error) if self.is_service_up => {
                tracing::warn!("{error}; the rules stay as they are");
            }
            Ok(_) if !self.is_service_up => tracing::info!("the rules service answers again"),
            Ok(_) | Err(_) => {}
        }
        self.is_service_up = answer.is_ok();
        answer.ok()?
    }

    fn reload(&mut self, update: Update) {
        let has_rules = update.rules.is_some();
        match self.apply(update) {
            Ok(()) if has_rules => telemetry::rules_reloaded(self.replica.rules.rules().len()),
            Ok(()) => {}
            Err(error) => telemetry::rules_refused(&error),
        }
    }

    /// Puts an update in force, and then on the disk.
    fn apply(&mut self, mut update: Update) -> Result<(), UpdateError> {
        self.replica.position.copy_format = None;
        if !self.replica.is_advanced_by(&update) {
            return Ok(());
        }
        let was_keeping_clients = self.replica.is_keeping_clients();
        let result = self.replica.apply(&mut update);
        self.publisher.publish(self.replica.rules.clone());
        match (was_keeping_clients, self.replica.is_keeping_clients()) {
            (false, true) => tracing::error!(
                "the rules service has a different database, with no clients; \
                 the old clients stay until it has some"
            ),
            (true, false) => tracing::info!("the rules service has clients again"),
            (false, false) | (true, true) => {}
        }
        if let Some(copy) = &mut self.copy
            && self.replica.has_rules()
            && let Err(error) = copy.record(&update, &self.replica)
        {
            tracing::error!(
                "cannot write {}: {error}; a start would find older rules or none",
                copy.path.display()
            );
        }
        result
    }
}

async fn listen_forever(service: &ServiceClient, changed: &Notify) {
    loop {
        let mut was_open = false;
        let on_change = || {
            was_open = true;
            changed.notify_one();
        };
        let _ = service.listen(on_change).await;
        // A poll finds out whether the service has gone, or only its stream.
        if was_open {
            changed.notify_one();
        }
        sleep(jittered(STREAM_RETRY)).await;
    }
}

/// From a half to one and a half times as long, so that a fleet does not retry all at once.
fn jittered(interval: Duration) -> Duration {
    interval.mul_f64(0.5 + fastrand::f64())
}
