//! `/v1/feed`, which gateways follow.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};

use super::{State, blocking};
use crate::feed::Held;
use crate::problem::Outcome;

/// Keeps proxies from closing the stream, and lets a gateway tell that it has been cut.
const HEARTBEAT: Duration = Duration::from_secs(5);

pub(super) async fn update(control: State, Query(held): Query<Held>) -> Outcome<Response> {
    let update = blocking(&control, move |control| control.update_for(held)).await?;
    Ok(update.ok_or(StatusCode::NO_CONTENT).into_response())
}

/// An event at once, and one after each change. A slow reader gets only the latest.
pub(super) async fn stream(control: State) -> Response {
    let mut news = control.news.subscribe();
    news.mark_changed();
    let events = futures_util::stream::unfold(news, async |mut news| {
        news.changed().await.ok()?;
        let mark = (*news.borrow_and_update())?;
        Some((
            Ok::<_, Infallible>(Event::default().data(mark.to_string())),
            news,
        ))
    });
    // Or nginx would hold the events back.
    (
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT)),
    )
        .into_response()
}
