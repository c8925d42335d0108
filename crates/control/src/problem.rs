//! Refusals, as `application/problem+json`.

use std::fmt::Display;

use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tollgate_rules::RulesError;

#[derive(Debug)]
pub(crate) struct Problem {
    status: StatusCode,
    pub(crate) detail: String,
    line: Option<usize>,
    column: Option<usize>,
}

pub(crate) type Outcome<T> = Result<T, Problem>;

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl Display) -> Problem {
        Problem {
            status,
            detail: detail.to_string(),
            line: None,
            column: None,
        }
    }

    pub(crate) fn invalid(detail: impl Display) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn at_line(line: usize, cause: impl Display) -> Problem {
        Problem {
            line: Some(line),
            ..Problem::invalid(format_args!("line {line}: {cause}"))
        }
    }

    /// A fault of the service's own.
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
            ..Problem::invalid(&error)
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
        match error {
            tollgate_client::Error::Invalid(cause) => Problem::invalid(cause),
            error => Problem::new(StatusCode::BAD_GATEWAY, error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Problem {
            status,
            detail,
            line,
            column,
        } = self;
        let mut body = json!({ "type": "about:blank", "title": status.canonical_reason(), "status": status.as_u16(), "detail": detail });
        for (name, number) in [("line", line), ("column", column)] {
            number
                .into_iter()
                .for_each(|number| body[name] = number.into());
        }
        let mut response = (
            status,
            [(CONTENT_TYPE, "application/problem+json")],
            format!("{body}\n"),
        )
            .into_response();
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
