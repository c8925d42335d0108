//! `GET /v1/clients` as CSV.

use std::fs::File;
use std::io::{self, Read};

use axum::body::Body;
use axum::http::header::{ACCEPT, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::spawn_blocking;

use super::state::{ControlState, run_blocking};
use crate::db::listing::Filter;
use crate::export::export_failed;
use crate::problem::Problem;

/// Each has a temporary file until it has been downloaded.
const MAX_EXPORTS: usize = 4;
const CHUNK_BYTES: u64 = 256 << 10;

static EXPORTS: Semaphore = Semaphore::const_new(MAX_EXPORTS);

/// Whether the caller accepts CSV, and likes it no less than JSON.
pub(super) fn is_wanted(headers: &HeaderMap) -> bool {
    let csv = quality_of(headers, "text/csv");
    csv > 0.0 && csv >= quality_of(headers, "application/json")
}

fn quality_of(headers: &HeaderMap, media_type: &str) -> f32 {
    for value in headers.get_all(ACCEPT) {
        for range in value.to_str().unwrap_or_default().split(',') {
            let range = range.to_ascii_lowercase();
            let mut parts = range.split(';').map(str::trim);
            if parts.next() == Some(media_type) {
                let quality = parts.find_map(|part| part.strip_prefix("q=")?.parse().ok());
                return quality.unwrap_or(1.0);
            }
        }
    }
    0.0
}

pub(super) async fn respond(
    control: ControlState,
    filter: Filter,
    limit: Option<u32>,
) -> Result<Response, Problem> {
    let Ok(permit) = EXPORTS.try_acquire() else {
        let detail = format!("{MAX_EXPORTS} exports are running already: try again later");
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    };
    let download = run_blocking(&control, move |control| {
        Ok(Download {
            file: control.export_clients(&filter, limit)?,
            _permit: permit,
        })
    })
    .await?;
    let length = download.file.metadata().map_err(export_failed)?.len();
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8"),
        (CONTENT_DISPOSITION, "attachment; filename=\"clients.csv\""),
        (CONTENT_LENGTH, &length.to_string()),
    ];
    let chunks = stream::try_unfold(download, async |download| {
        spawn_blocking(|| download.next_chunk()).await?
    });
    Ok((headers, Body::from_stream(chunks)).into_response())
}

struct Download {
    file: File,
    _permit: SemaphorePermit<'static>,
}

impl Download {
    fn next_chunk(self) -> io::Result<Option<(Vec<u8>, Download)>> {
        let mut chunk = Vec::new();
        (&self.file).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        if chunk.is_empty() {
            return Ok(None);
        }
        Ok(Some((chunk, self)))
    }
}
