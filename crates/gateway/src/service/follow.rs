//! Keeps a gateway's rules those of the rules service: by its stream, by polling, and from the copy.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tollgate_rules::Update;

use super::copy::Copy;
use super::replica::Replica;
use super::{RulesService, SILENCE, ServiceError};
use crate::{Rules, telemetry};

const POLL: Duration = Duration::from_secs(30);
/// How long a start waits for the service when it has a copy to go on with.
const START_PATIENCE: Duration = Duration::from_secs(2);

/// From a quarter to three quarters of a second, so that a fleet does not come back all at once.
fn pause() -> Duration {
    Duration::from_millis(fastrand::u64(250..750))
}

struct Follower {
    replica: Replica,
    copy: Option<Copy>,
    in_force: Rules,
}

impl Follower {
    /// Puts an update in force, and then on the disk.
    fn take(&mut self, mut update: Update) -> Result<(), String> {
        if !self.replica.is_advanced_by(&update) {
            return Ok(());
        }
        let outcome = self.replica.apply(&mut update);
        self.in_force.0.replace(self.replica.rules.clone());
        if let Some(copy) = self.copy.as_mut().filter(|_| self.replica.has_rules())
            && let Err(error) = copy.keep(&update, &self.replica)
        {
            tracing::error!(
                "cannot write {}: {error}; a start would find older rules or none",
                copy.path.display()
            );
        }
        outcome
    }

    async fn run(mut self, service: Arc<RulesService>, changed: Arc<Notify>, mut is_up: bool) {
        loop {
            telemetry::rules_service(is_up);
            let _ = timeout(if is_up { POLL } else { pause() * 4 }, changed.notified()).await;
            let update = service
                .update(self.replica.mark, self.replica.rules_mark, SILENCE)
                .await;
            match (&update, std::mem::replace(&mut is_up, update.is_ok())) {
                (Err(error), true) => tracing::warn!("{error}; the rules stay as they are"),
                (Ok(_), false) => tracing::info!("the rules service answers again"),
                _ => {}
            }
            let Ok(Some(update)) = update else { continue };
            let take = move || {
                let has_rules = update.edition.is_some();
                match self.take(update) {
                    Ok(()) if has_rules => {
                        telemetry::reloaded(Ok(self.replica.rules.rules().len()))
                    }
                    Ok(()) => {}
                    Err(cause) => telemetry::reloaded(Err(&cause)),
                }
                self
            };
            let Ok(follower) = spawn_blocking(take).await else {
                return;
            };
            self = follower;
        }
    }
}

impl RulesService {
    /// The service's rules, or while it cannot be reached those in `copy`. They are kept current for
    /// as long as the runtime runs.
    pub async fn follow(
        self,
        copy: Option<&Path>,
        sees_responses: bool,
    ) -> Result<Rules, ServiceError> {
        let mut replica = Replica::empty(sees_responses);
        let open = |path: &Path| {
            Copy::open(path, &mut replica).map_err(|error| {
                ServiceError::Unusable(format!("cannot use {}: {error}", path.display()))
            })
        };
        let (copy, has_copy) = (copy.map(open).transpose()?, replica.has_rules());
        let first = self
            .update(
                replica.mark,
                replica.rules_mark,
                if has_copy { START_PATIENCE } else { SILENCE },
            )
            .await;
        let (in_force, is_up) = (
            Rules(Arc::new(tollgate_net::Swap::new(replica.rules.clone()))),
            first.is_ok(),
        );
        let mut follower = Follower {
            replica,
            copy,
            in_force: in_force.clone(),
        };
        let mut taken = Ok(());
        match first {
            Ok(Some(update)) => taken = follower.take(update),
            Ok(None) if has_copy => {
                tracing::warn!("the rules service has no rules; starting from the copy")
            }
            Ok(None) => tracing::warn!("the rules service has no rules yet, so nothing is limited"),
            Err(error @ ServiceError::Unreachable(..)) if has_copy => {
                tracing::warn!("{error}; starting from the copy")
            }
            Err(error) => return Err(error),
        }
        telemetry::rules_loaded(follower.replica.rules.rules().len());
        match taken {
            Ok(()) => {}
            Err(cause) if has_copy => telemetry::reloaded(Err(&cause)),
            Err(cause) => return Err(ServiceError::Unusable(cause)),
        }
        let (service, changed) = (Arc::new(self), Arc::new(Notify::new()));
        tokio::spawn(follower.run(service.clone(), changed.clone(), is_up));
        tokio::spawn(async move {
            loop {
                let mut heard = false;
                let hear = || {
                    heard = true;
                    changed.notify_one();
                };
                let _ = service.listen(hear).await;
                // Whether the service has gone, or only its stream, is for a poll to find out.
                if heard {
                    changed.notify_one();
                }
                sleep(pause()).await;
            }
        });
        Ok(in_force)
    }
}
