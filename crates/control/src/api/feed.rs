//! `/v1/feed`: gateways poll it for updates, and its event stream tells them when to poll.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::gateways::{PeerAddress, note_poll};
use super::state::{ControlState, run_blocking};
use crate::feed::{GatewayPosition, update_for};
use crate::problem::Problem;
use crate::service::Announcement;

/// Heartbeats keep proxies from closing the stream, and let a gateway detect a dead connection.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

pub(super) async fn poll(
    control: ControlState,
    PeerAddress(address): PeerAddress,
    Query(position): Query<GatewayPosition>,
) -> Result<Response, Problem> {
    if position.is_first_release() {
        note_poll(&control, address);
    }
    let update = run_blocking(&control, move |control| Ok(update_for(control, position)?)).await?;
    match update {
        Some(bytes) => Ok(bytes.into_response()),
        None => Ok(StatusCode::NO_CONTENT.into_response()),
    }
}

/// Sends an event at once, and one after each change. A slow reader gets only the latest.
pub(super) async fn events(control: ControlState) -> Response {
    let mut announcements = control.announcements.subscribe();
    announcements.mark_changed();
    let events = stream::unfold(announcements, async |mut announcements| {
        let event = next_event(&mut announcements).await?;
        Some((event, announcements))
    });
    let heartbeat = KeepAlive::new().interval(HEARTBEAT_INTERVAL);
    let body = Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(heartbeat);
    // Without this header, nginx buffers the events.
    ([("x-accel-buffering", "no")], body).into_response()
}

/// Returns `None` when the stream is to end.
async fn next_event(announcements: &mut watch::Receiver<Announcement>) -> Option<Event> {
    announcements.changed().await.ok()?;
    match *announcements.borrow_and_update() {
        Announcement::LatestChange(change_id) => Some(Event::default().data(change_id.to_string())),
        Announcement::Stopping => None,
    }
}
