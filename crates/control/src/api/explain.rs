//! `/v1/rules/explain`: how a gateway would treat a request. Nothing is counted or written.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::SystemTime;

use axum::body::Body;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use tollgate_rules::{
    Claims, Explanation, RequestInfo, RuleSet, TokenError, TokenVerifier, Update,
};

use super::body::{json_response, read_body};
use super::rules::MAX_RULES_BYTES;
use super::state::{ControlState, run_blocking};
use crate::db::feed;
use crate::problem::Problem;
use crate::service::Control;

/// A rules file grows when it is written as JSON.
const MAX_QUESTION_BYTES: usize = MAX_RULES_BYTES + (4 << 20);
const MAX_HEADERS: usize = 256;
const UNCHECKED_TOKEN: &str = "Only gateways have the keys, so the token's claims were read without \
                               checking its signature, times, issuer or audience.";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Question {
    /// A file to try in place of the one in force.
    rules: Option<String>,
    method: String,
    url: String,
    address: String,
    headers: BTreeMap<String, String>,
    body: Option<String>,
}

#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    explanation: Explanation,
    warnings: Vec<&'static str>,
}

pub(super) async fn post(control: ControlState, body: Body) -> Result<Response, Problem> {
    let bytes = read_body(body, MAX_QUESTION_BYTES).await?;
    run_blocking(&control, move |control| {
        let question = serde_json::from_slice(&bytes)
            .map_err(|error| Problem::bad_request(format_args!("faulty JSON: {error}")))?;
        Ok(json_response(answer(control, &question)?))
    })
    .await
}

fn answer(control: &Control, question: &Question) -> Result<Answer, Problem> {
    let method = question.method()?;
    let url = question.url()?;
    let headers = question.headers()?;
    let request = RequestInfo {
        body: question.body.as_deref().map(str::as_bytes),
        peer: Some(question.address()?),
        ..RequestInfo::new(&method, &url, &headers)
    };
    let mut rules = match &question.rules {
        Some(text) => RuleSet::parse(text)?,
        None => control.active_rules().rules.clone(),
    };
    // Loading keys would let a caller make the service read any file or fetch any URL.
    rules.verify_tokens_with(Arc::new(UncheckedClaims));
    let mut warnings = Vec::new();
    if rules.jwt_settings().is_some() && headers.contains_key(AUTHORIZATION) {
        warnings.push(UNCHECKED_TOKEN);
    }
    let rules = with_clients_of(control, rules, &request)?;
    Ok(Answer {
        explanation: rules.explain(&request).map_err(Problem::bad_request)?,
        warnings,
    })
}

/// The rules as a gateway has them, but with only the clients that the request names.
fn with_clients_of(
    control: &Control,
    rules: RuleSet,
    request: &RequestInfo,
) -> Result<RuleSet, Problem> {
    let update = Update {
        since: None,
        change_id: 0,
        rules: None,
        clients: feed::only(&control.open_reader()?, &rules.clients_in(request))?,
    };
    let updated = rules.clone().with_update(&rules, &update);
    updated.ok_or_else(|| Problem::internal("the clients cannot be read"))
}

/// No error quotes the question, which may have a client's key.
impl Question {
    fn method(&self) -> Result<Method, Problem> {
        let name = self.method.trim().to_ascii_uppercase();
        if name.is_empty() {
            return Ok(Method::GET);
        }
        name.parse()
            .map_err(|_| Problem::bad_request("method must be like GET or POST"))
    }

    fn url(&self) -> Result<Uri, Problem> {
        match self.url.trim().parse::<Uri>() {
            Ok(url) if url.path().starts_with('/') => Ok(url),
            Ok(_) | Err(_) => {
                let detail = "url must be like /search?q=a or https://api.example.com/search";
                Err(Problem::bad_request(detail))
            }
        }
    }

    fn address(&self) -> Result<IpAddr, Problem> {
        let text = self.address.trim();
        if text.is_empty() {
            return Ok(Ipv4Addr::LOCALHOST.into());
        }
        text.parse()
            .map_err(|_| Problem::bad_request("address must be like 192.0.2.7 or 2001:db8::7"))
    }

    fn headers(&self) -> Result<HeaderMap, Problem> {
        if self.headers.len() > MAX_HEADERS {
            let detail = format!("there may be {MAX_HEADERS} headers at most");
            return Err(Problem::bad_request(detail));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let Ok(name) = name.trim().parse::<HeaderName>() else {
                let detail = "a header's name must be like X-Api-Key";
                return Err(Problem::bad_request(detail));
            };
            let Ok(value) = HeaderValue::from_bytes(value.trim().as_bytes()) else {
                let detail = format!("the header {name} has a control character");
                return Err(Problem::bad_request(detail));
            };
            headers.append(name, value);
        }
        Ok(headers)
    }
}

/// Takes a token at its word.
struct UncheckedClaims;

impl TokenVerifier for UncheckedClaims {
    fn verify(&self, token: &[u8], _now: SystemTime) -> Result<Arc<Claims>, TokenError> {
        let parts: Vec<&[u8]> = token.split(|&byte| byte == b'.').collect();
        let [_header, payload, _signature] = parts[..] else {
            return Err(TokenError::Malformed);
        };
        let json = URL_SAFE_NO_PAD
            .decode(payload)
            .map_err(|_| TokenError::Malformed)?;
        let payload = serde_json::from_slice(&json).map_err(|_| TokenError::Malformed)?;
        Ok(Arc::new(Claims::new(&payload)))
    }
}
