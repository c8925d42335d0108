//! A pool of HTTP/1.1 connections to the backend.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use http::{Response, StatusCode};
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tokio::time::{Instant, Sleep, sleep};
use tollgate_net::http_client::HttpDialer;

use super::attempt::{CallError, Failure, IDLE_TIMEOUT, Reach};
use super::socket::{BackendSocket, RequestOnWire};
use super::upload::{OutgoingBody, OutgoingRequest, Upload};

/// How long a backend that has finished its response may pause in reading the request's body.
const LATE_UPLOAD_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Pool {
    dialer: HttpDialer,
    /// The last to come back is the first to be taken, so that those that are not needed expire.
    idle: Mutex<Vec<Connection>>,
}

/// Dropping it closes it.
struct Connection {
    sender: SendRequest<OutgoingBody>,
    wire: Arc<Mutex<RequestOnWire>>,
    /// Putting a running timer off costs much less than starting one.
    timer: Pin<Box<Sleep>>,
    /// When the last response began. The backend may have finished it, and been idle, ever since.
    answered_at: Option<Instant>,
    /// It is `None` once the connection is a tunnel's.
    task: Option<AbortHandle>,
}

pub(super) struct Lease {
    connection: Connection,
    pool: Arc<Pool>,
}

impl Pool {
    pub(super) fn new(dialer: HttpDialer) -> Pool {
        Pool {
            dialer,
            idle: Mutex::default(),
        }
    }

    pub(super) fn take_idle(self: &Arc<Pool>) -> Option<Lease> {
        let now = Instant::now();
        let mut idle = self.idle.lock();
        for index in (0..idle.len()).rev() {
            if !idle[index].is_usable(now) {
                idle.remove(index);
            } else if idle[index].sender.is_ready() {
                return Some(self.lease(idle.remove(index)));
            }
        }
        None
    }

    pub(super) async fn connect(self: &Arc<Pool>) -> Result<Lease, CallError> {
        let wire = Arc::<Mutex<RequestOnWire>>::default();
        let socket = BackendSocket {
            stream: self.dialer.dial().await?,
            wire: wire.clone(),
        };
        let (sender, driver) = Builder::new()
            .preserve_header_case(true)
            .title_case_headers(true)
            .handshake(TokioIo::new(socket))
            .await?;
        Ok(self.lease(Connection {
            sender,
            wire,
            timer: Box::pin(sleep(Duration::ZERO)),
            answered_at: None,
            task: Some(tokio::spawn(driver.with_upgrades()).abort_handle()),
        }))
    }

    pub(super) fn close_idle(&self) {
        let now = Instant::now();
        self.idle.lock().retain(|idle| idle.is_usable(now));
    }

    fn lease(self: &Arc<Pool>, connection: Connection) -> Lease {
        Lease {
            connection,
            pool: self.clone(),
        }
    }
}

impl Connection {
    fn is_usable(&self, now: Instant) -> bool {
        let is_fresh = self.answered_at.is_some_and(|at| now - at < IDLE_TIMEOUT);
        is_fresh && !self.sender.is_closed()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}

impl Lease {
    pub(super) fn is_reused(&self) -> bool {
        self.connection.answered_at.is_some()
    }

    pub(super) async fn send(
        &mut self,
        request: OutgoingRequest,
        upload: &Upload,
        timeout: Duration,
    ) -> Result<Response<Incoming>, Failure> {
        let connection = &mut self.connection;
        *connection.wire.lock() = RequestOnWire::for_request(&request);
        let result = tokio::select! {
            biased;
            result = connection.sender.try_send_request(*request) => result,
            () = upload.until_backend_stalls(connection.timer.as_mut(), timeout) => {
                return Err(Failure::TIMEOUT);
            }
        };
        match result {
            Ok(response) => {
                connection.answered_at = Some(Instant::now());
                if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                    connection.task = None;
                }
                Ok(response)
            }
            Err(mut error) => {
                let reach = match error.take_message() {
                    Some(request) => Reach::Unsent(Box::new(request)),
                    None if connection.wire.lock().has_response_begun => Reach::Unknown,
                    None => Reach::Unanswered,
                };
                let error = error.into_error().into();
                Err(Failure { error, reach })
            }
        }
    }

    /// The response has ended. The request's body may not have.
    pub(super) fn release(mut self, upload: Upload) {
        if upload.is_finished() {
            return self.put_back();
        }
        tokio::spawn(async move {
            let Connection { sender, timer, .. } = &mut self.connection;
            tokio::select! {
                _ = sender.ready() => self.put_back(),
                () = upload.until_backend_stalls(timer.as_mut(), LATE_UPLOAD_TIMEOUT) => {}
            }
        });
    }

    fn put_back(self) {
        if self.connection.task.is_some() && !self.connection.sender.is_closed() {
            self.pool.idle.lock().push(self.connection);
        }
    }
}
