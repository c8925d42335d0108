//! The timeouts, on a paused clock.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::activity::{Activity, Pauses, Signal, UploadState};
use super::slots::{Slot, Slots};

fn swept_slots(count: u32) -> Arc<Slots> {
    let slots = Slots::new(count);
    let swept = slots.clone();
    tokio::spawn(async move { swept.sweep_forever().await });
    slots
}

async fn take(slots: &Arc<Slots>) -> Slot {
    slots.take(slots.permit().await, Arc::new(Activity::new()))
}

/// The whole seconds after which a connection is cut, if that is within five minutes.
async fn seconds_until_cut(has_waiter: bool, set_up: impl Fn(&Activity)) -> Option<u64> {
    let slots = swept_slots(1);
    let slot = take(&slots).await;
    set_up(&slot.activity);
    if has_waiter {
        tokio::spawn(async move { slots.permit().await });
    }
    let started = Instant::now();
    let cut = timeout(Duration::from_secs(300), slot.activity.until_cut());
    cut.await.ok()?;
    Some(started.elapsed().as_secs())
}

/// With room to spare, and with none.
async fn limits(set_up: impl Fn(&Activity)) -> [Option<u64>; 2] {
    [
        seconds_until_cut(false, &set_up).await,
        seconds_until_cut(true, &set_up).await,
    ]
}

fn pause_upload(activity: &Activity, pauses: Pauses) {
    let request = activity.begin_request(true, pauses);
    activity.set_upload(request, UploadState::Awaited(Instant::now()));
}

#[tokio::test(start_paused = true)]
async fn a_stalled_caller_is_cut_off_after_75_seconds_or_sooner_when_slots_are_short() {
    let stalls: [fn(&Activity); 4] = [
        |_idle| {},
        |activity| pause_upload(activity, Pauses::Stall),
        |activity| pause_upload(activity, Pauses::StallUntilResponse),
        |activity| {
            activity.begin_response(true);
            activity.set_blocked(true);
        },
    ];
    for stall in stalls {
        assert_eq!(limits(stall).await, [Some(75), Some(1)]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unanswered_request_is_shed_last() {
    let unanswered = |activity: &Activity| {
        activity.begin_request(false, Pauses::Stall);
    };
    assert_eq!(limits(unanswered).await, [None, Some(30)]);
}

#[tokio::test(start_paused = true)]
async fn what_is_quiet_but_not_stalled_is_never_cut() {
    let quiet: [fn(&Activity); 6] = [
        |activity| {
            activity.send(Signal::Cut);
            activity.begin_request(false, Pauses::Stall);
            activity.begin_response(false);
        },
        |activity| activity.set_held(true),
        |activity| activity.begin_stream(),
        |activity| pause_upload(activity, Pauses::NeverStall),
        |activity| {
            pause_upload(activity, Pauses::StallUntilResponse);
            activity.begin_response(false);
        },
        |activity| {
            activity.begin_response(true);
            activity.end_response();
        },
    ];
    for state in quiet {
        assert_eq!(limits(state).await, [None, None]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_longest_stalled_is_shed_first() {
    let slots = swept_slots(10);
    let mut taken = Vec::new();
    for _ in 0..10 {
        taken.push(take(&slots).await);
        sleep(Duration::from_secs(2)).await;
    }
    let oldest = taken.remove(0);
    tokio::spawn(async move {
        oldest.activity.until_cut().await;
        drop(oldest);
    });
    drop(slots.permit().await);
    for slot in taken {
        let cut = timeout(Duration::from_secs(1), slot.activity.until_cut());
        assert!(cut.await.is_err());
    }
}
