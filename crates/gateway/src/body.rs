//! The body of the layer's responses.

use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{Either, Full};
use tollgate_engine::WatchedBody;

pin_project_lite::pin_project! {
    /// A service's own body, or that of a refusal.
    ///
    /// ```
    /// type Response = http::Response<tollgate_gateway::ResponseBody<axum::body::Body>>;
    /// ```
    #[derive(Debug)]
    pub struct ResponseBody<B> {
        #[pin]
        either: Either<WatchedBody<B>, Full<Bytes>>,
    }
}

impl<B> ResponseBody<B> {
    pub(crate) fn of_service(body: WatchedBody<B>) -> ResponseBody<B> {
        ResponseBody {
            either: Either::Left(body),
        }
    }

    pub(crate) fn of_refusal(body: Full<Bytes>) -> ResponseBody<B> {
        ResponseBody {
            either: Either::Right(body),
        }
    }
}

impl<B: Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = Box<dyn Error + Send + Sync>;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        self.project().either.poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.either.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.either.size_hint()
    }
}
