//! The service's metrics. `docs/control.md` lists them.

use std::time::Instant;

use axum::http::StatusCode;
use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};

use crate::db::clients;
use crate::service::Control;

const REQUESTS: &str = "tollgate_control_requests_total";
const REQUEST_SECONDS: &str = "tollgate_control_request_seconds";
const RULES_VERSION: &str = "tollgate_control_rules_version";
const CLIENTS: &str = "tollgate_control_clients";
const DATABASE_BYTES: &str = "tollgate_control_database_bytes";
const STREAMS: &str = "tollgate_control_streams";

/// The first segments under `/v1`. No other part of a path is a label, since it may be an id.
const ROUTES: [&str; 10] = [
    "audit", "clients", "denials", "feed", "gateways", "me", "reports", "rules", "store", "traffic",
];

/// Measures one request, up to the head of its response.
pub(crate) struct RequestTimer {
    route: &'static str,
    started: Instant,
}

impl RequestTimer {
    pub(crate) fn start(path: &str) -> RequestTimer {
        let segment = path
            .strip_prefix("/v1/")
            .and_then(|rest| rest.split('/').next());
        let route = ROUTES.into_iter().find(|route| Some(*route) == segment);
        RequestTimer {
            route: route.unwrap_or("other"),
            started: Instant::now(),
        }
    }

    pub(crate) fn finish(self, status: StatusCode) {
        let status = status.as_str().to_owned();
        counter!(REQUESTS, "route" => self.route, "status" => status).increment(1);
        histogram!(REQUEST_SECONDS, "route" => self.route).record(self.started.elapsed());
    }
}

impl Control {
    /// Brings the gauges up to date, for a scrape.
    pub fn publish_gauges(&self) {
        describe_metrics();
        gauge!(RULES_VERSION).set(self.active_rules().version as f64);
        gauge!(STREAMS).set(self.announcements.receiver_count() as f64);
        if let Err(error) = self.publish_database_gauges() {
            tracing::error!("the database failed: {error}");
        }
    }

    fn publish_database_gauges(&self) -> rusqlite::Result<()> {
        let db = self.open_reader()?;
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let bytes: i64 = db.query_row(sql, [], |row| row.get(0))?;
        gauge!(DATABASE_BYTES).set(bytes as f64);
        gauge!(CLIENTS).set(clients::count(&db)? as f64);
        Ok(())
    }
}

fn describe_metrics() {
    describe_counter!(REQUESTS, "Requests answered, by route and status.");
    describe_histogram!(REQUEST_SECONDS, "The time until a response began.");
    describe_gauge!(RULES_VERSION, "The version of the rules in force, or 0.");
    describe_gauge!(CLIENTS, "Clients that have an entry in the service.");
    describe_gauge!(DATABASE_BYTES, "The size of the database.");
    describe_gauge!(STREAMS, "Gateways that are listening for changes.");
}
