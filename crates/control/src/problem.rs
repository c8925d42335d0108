//! Why a request failed, and the `application/problem+json` response that says so.

use std::fmt::Display;

use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use tollgate_rules::RulesError;

#[derive(Debug)]
pub(crate) struct Problem {
    status: StatusCode,
    pub(crate) detail: String,
    /// Where the error is in an uploaded file. The console moves its cursor there.
    line: Option<usize>,
    column: Option<usize>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl Display) -> Problem {
        Problem {
            status,
            detail: detail.to_string(),
            line: None,
            column: None,
        }
    }

    pub(crate) fn bad_request(detail: impl Display) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn not_found(detail: impl Display) -> Problem {
        Problem::new(StatusCode::NOT_FOUND, detail)
    }

    pub(crate) fn conflict(detail: impl Display) -> Problem {
        Problem::new(StatusCode::CONFLICT, detail)
    }

    /// An error on a line of an uploaded file.
    pub(crate) fn at_line(line: usize, cause: impl Display) -> Problem {
        Problem {
            line: Some(line),
            ..Problem::bad_request(format_args!("line {line}: {cause}"))
        }
    }

    /// A failure of the service itself, which is also logged.
    pub(crate) fn internal(cause: impl Display) -> Problem {
        tracing::error!("{cause}");
        Problem::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }
}

impl From<RulesError> for Problem {
    fn from(error: RulesError) -> Problem {
        Problem {
            line: Some(error.line),
            column: Some(error.column),
            ..Problem::bad_request(&error)
        }
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Problem {
        Problem::internal(format_args!("the database failed: {error}"))
    }
}

impl From<tollgate_client::Error> for Problem {
    fn from(error: tollgate_client::Error) -> Problem {
        if let tollgate_client::Error::Invalid(cause) = error {
            return Problem::bad_request(cause);
        }
        Problem::new(StatusCode::BAD_GATEWAY, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut problem = tollgate_net::Problem::new(self.status, &self.detail);
        if let Some(line) = self.line {
            problem.insert("line", line);
        }
        if let Some(column) = self.column {
            problem.insert("column", column);
        }
        let mut response: Response = problem.into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
