//! `GET /v1/clients`: pages through the clients, or exports them.

use axum::extract::Query;
use axum::http::HeaderMap;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use tollgate_rules::{ClientId, RuleSet};

use super::body::json_response;
use super::export;
use super::query::{given, parse_limit};
use super::state::{ControlState, run_blocking};
use crate::db::blocks::Block;
use crate::db::listing::{self, Cursor, Filter, Has, ListedClient, Search};
use crate::entry::{MAX_ID_BYTES, assign_tier};
use crate::problem::Problem;
use crate::service::Control;

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 10_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ListingQuery {
    q: String,
    tier: String,
    has: String,
    limit: String,
    after: String,
}

#[derive(Serialize)]
struct Page {
    clients: Vec<ClientSummary>,
    /// The `after` of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    total: i64,
}

#[derive(Serialize)]
struct ClientSummary {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    account: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    billing_start: Option<String>,
    /// The names of their rules.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    block: Option<Block>,
}

impl From<ListedClient> for ClientSummary {
    fn from(client: ListedClient) -> ClientSummary {
        ClientSummary {
            id: client.id,
            tier: client.tier,
            account: client.account,
            billing_start: client.billing_start,
            overrides: client.overrides.into_keys().collect(),
            block: client.block,
        }
    }
}

pub(super) async fn get(
    control: ControlState,
    Query(query): Query<ListingQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let filter = query.filter(&control.active_rules().rules)?;
    let limit = parse_limit(&query.limit, MAX_LIMIT)?;
    if export::is_wanted(&headers) {
        return export::respond(control, filter, limit).await;
    }
    run_blocking(&control, move |control| {
        let page = read_page(control, &filter, limit.unwrap_or(DEFAULT_LIMIT))?;
        Ok(json_response(page))
    })
    .await
}

fn read_page(control: &Control, filter: &Filter, limit: u32) -> rusqlite::Result<Page> {
    let db = control.open_reader()?;
    let mut clients = Vec::new();
    listing::for_each::<rusqlite::Error>(&db, filter, Some(limit + 1), |client| {
        clients.push(client);
        Ok(())
    })?;
    let mut next = None;
    if clients.len() > limit as usize {
        clients.pop();
        next = clients.last().map(cursor_after);
    }
    Ok(Page {
        clients: clients.into_iter().map(ClientSummary::from).collect(),
        next,
        total: listing::total(&db)?,
    })
}

impl ListingQuery {
    fn filter(&self, rules: &RuleSet) -> Result<Filter, Problem> {
        let search = given(&self.q).map(|text| parse_search(text, rules));
        let assignment = given(&self.tier).map(|tier| assign_tier(rules, tier, None));
        let assignment = assignment.transpose().map_err(Problem::bad_request)?;
        Ok(Filter {
            search: search.transpose()?,
            tier: assignment.map(|assignment| assignment.tier),
            has: given(&self.has).map(parse_has).transpose()?,
            after: given(&self.after).map(parse_cursor).transpose()?,
        })
    }
}

fn parse_search(text: &str, rules: &RuleSet) -> Result<Search, Problem> {
    if text.len() > MAX_ID_BYTES || text.contains(char::is_control) {
        let detail = format!("q may have {MAX_ID_BYTES} bytes at most, and no control characters");
        return Err(Problem::bad_request(detail));
    }
    Ok(Search {
        text: text.into(),
        digest: rules.client_id(text),
    })
}

fn parse_has(text: &str) -> Result<Has, Problem> {
    match text {
        "override" => Ok(Has::Override),
        "block" => Ok(Has::Block),
        _ => Err(Problem::bad_request("has must be override or block")),
    }
}

fn cursor_after(client: &ListedClient) -> String {
    BASE64_URL_SAFE_NO_PAD.encode([&client.digest.0, client.id.as_bytes()].concat())
}

fn parse_cursor(text: &str) -> Result<Cursor, Problem> {
    let faulty = || Problem::bad_request("after must be the `next` of an earlier page");
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(|_| faulty())?;
    let (digest, id) = bytes.split_first_chunk().ok_or_else(faulty)?;
    Ok(Cursor {
        id: str::from_utf8(id).map_err(|_| faulty())?.into(),
        digest: ClientId(*digest),
    })
}
