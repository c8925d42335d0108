//! A request's use of a connection to the backend, in either protocol.

use std::time::Duration;

use http::Response;
use hyper::body::Incoming;

use super::attempt::Failure;
use super::upload::{OutgoingRequest, Upload};
use super::{http1, http2};

/// A connection, or one stream's share of it. Dropping it gives up on the request.
pub(super) enum Lease {
    Http1(http1::Lease),
    Http2(http2::Lease),
}

impl Lease {
    pub(super) fn is_reused(&self) -> bool {
        match self {
            Lease::Http1(lease) => lease.is_reused(),
            Lease::Http2(lease) => lease.is_reused(),
        }
    }

    pub(super) async fn send(
        &mut self,
        request: OutgoingRequest,
        upload: &Upload,
        timeout: Duration,
    ) -> Result<Response<Incoming>, Failure> {
        match self {
            Lease::Http1(lease) => lease.send(request, upload, timeout).await,
            Lease::Http2(lease) => lease.send(request, upload, timeout).await,
        }
    }
}
