//! Reads a request's body, whose type the layer knows only at run time.

use std::any::{Any, type_name};

use axum::BoxError;
use bytes::Bytes;
use http::{Response, StatusCode};
use http_body::Body;
use http_body_util::combinators::{BoxBody, UnsyncBoxBody};
use http_body_util::{Empty, Full};
use tollgate_engine::{BodyError, ReadBody, problem, read_body};
use tollgate_net::LogThrottle;

/// Reads a body up to `limit`. It gives a body like it, and the bytes, or else the response.
pub(crate) async fn read<B: Send + 'static>(
    body: B,
    limit: usize,
) -> Result<(B, Bytes), Box<Response<Full<Bytes>>>> {
    let mut slot = Some(body);
    let result = read_any(&mut slot, limit).await;
    match (result, slot) {
        (Ok(Some(bytes)), Some(body)) => Ok((body, bytes)),
        (Ok(_), _) => Err(Box::new(unreadable_type::<B>())),
        (Err(error), _) => Err(Box::new(error.to_response())),
    }
}

/// `slot` is an `Option` of a body. The result is `None` if that type cannot be made again.
async fn read_any(slot: &mut (dyn Any + Send), limit: usize) -> Result<Option<Bytes>, BodyError> {
    if let Some(slot) = slot.downcast_mut() {
        return read_and_replace(slot, limit, axum::body::Body::new).await;
    }
    if let Some(slot) = slot.downcast_mut() {
        return read_and_replace(slot, limit, BoxBody::<Bytes, BoxError>::new).await;
    }
    if let Some(slot) = slot.downcast_mut() {
        return read_and_replace(slot, limit, UnsyncBoxBody::<Bytes, BoxError>::new).await;
    }
    if let Some(slot) = slot.downcast_mut() {
        return read_and_replace(slot, limit, |read| Full::new(read.data)).await;
    }
    Ok(bytes_in_memory(slot))
}

async fn read_and_replace<B: Body<Data = Bytes> + Unpin>(
    slot: &mut Option<B>,
    limit: usize,
    rebuild: fn(ReadBody<B>) -> B,
) -> Result<Option<Bytes>, BodyError> {
    let Some(body) = slot.take() else {
        return Ok(None);
    };
    let read = read_body(body, limit).await?;
    let bytes = read.data.clone();
    *slot = Some(rebuild(read));
    Ok(Some(bytes))
}

fn bytes_in_memory(slot: &dyn Any) -> Option<Bytes> {
    if slot.is::<Option<()>>() || slot.is::<Option<Empty<Bytes>>>() {
        return Some(Bytes::new());
    }
    if let Some(Some(text)) = slot.downcast_ref::<Option<String>>() {
        return Some(Bytes::copy_from_slice(text.as_bytes()));
    }
    if let Some(Some(bytes)) = slot.downcast_ref::<Option<Vec<u8>>>() {
        return Some(Bytes::copy_from_slice(bytes));
    }
    slot.downcast_ref::<Option<Bytes>>()?.clone()
}

fn unreadable_type<B>() -> Response<Full<Bytes>> {
    static LOG: LogThrottle = LogThrottle::new();
    const CAUSE: &str =
        "a rule reads the request's body, and the layer cannot read one of this type";
    LOG.error(format_args!(
        "{CAUSE}: map {} to axum::body::Body before the layer",
        type_name::<B>()
    ));
    problem(StatusCode::INTERNAL_SERVER_ERROR, CAUSE)
}
