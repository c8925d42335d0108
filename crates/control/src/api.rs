//! The table of routes.

mod audit;
mod blocks;
mod body;
mod client_replies;
mod clients;
mod details;
mod dry_run;
mod explain;
mod export;
mod feed;
mod gateways;
mod import;
mod listing;
mod me;
mod middleware;
mod nodes;
mod one_client;
mod overrides;
mod permissions;
mod public_files;
mod query;
mod reports;
mod reset;
mod rules;
mod state;
mod store;
mod time_range;
mod traffic;
mod usage;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::{get, post};

use self::public_files::PUBLIC_FILES;
use crate::problem::Problem;
use crate::service::Control;

impl Control {
    /// The service's routes.
    pub fn router(self: &Arc<Control>) -> Router {
        let mut router = Router::new()
            .route("/openapi.json", get(openapi))
            .route("/v1/me", get(me::get))
            .route("/v1/audit", get(audit::list))
            .route("/v1/rules", get(rules::get).put(rules::put))
            .route("/v1/rules/dry-run", post(dry_run::post))
            .route("/v1/rules/explain", post(explain::post))
            .route("/v1/rules/versions", get(rules::list_versions))
            .route("/v1/rules/versions/{n}", get(rules::get_version))
            .route("/v1/rules/versions/{n}/restore", post(rules::restore))
            .route("/v1/clients", get(listing::get).post(import::post))
            .route(
                "/v1/clients/{*id}",
                get(one_client::get)
                    .put(one_client::write)
                    .post(one_client::write)
                    .delete(one_client::write),
            )
            .route("/v1/feed", get(feed::poll))
            .route("/v1/feed/stream", get(feed::events))
            .route("/v1/reports", post(reports::post))
            .route("/v1/traffic", get(traffic::traffic))
            .route("/v1/denials", get(traffic::denials))
            .route("/v1/gateways", get(gateways::list))
            .route("/v1/store", get(store::overview))
            .route("/v1/store/lookup", post(store::lookup))
            .route("/v1/store/reset", post(store::reset))
            .route("/v1/store/ban", post(store::ban))
            .route("/v1/store/unban", post(store::unban));
        for file in PUBLIC_FILES {
            let response = ([(CONTENT_TYPE, file.content_type)], file.text);
            router = router.route(file.path, get(response));
        }
        router
            .fallback(unknown_route)
            .layer(from_fn_with_state(self.clone(), middleware::guard))
            .with_state(self.clone())
    }
}

async fn openapi() -> impl IntoResponse {
    let headers = [(CONTENT_TYPE, "application/json")];
    (headers, include_str!("../openapi.json"))
}

async fn unknown_route() -> Problem {
    Problem::not_found("there is no such route; see /openapi.json")
}
