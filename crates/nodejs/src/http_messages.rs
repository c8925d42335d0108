//! What `lib/middleware` says of an HTTP request, and what it is told to do.
//!
//! Headers are names and values in turn. As in Node's `http`, each character of one is a byte.

use napi_derive::napi;
use tollgate_bindings::{Header, HttpResponse};

use crate::arguments::{Bytes, bytes};

#[napi(object, object_to_js = false)]
pub struct HttpRequest {
    pub method: String,
    pub target: String,
    pub headers: Vec<String>,
    pub peer: Option<String>,
    pub caller: Option<Bytes>,
    pub tier: Option<String>,
}

/// With neither field, a rule needs the body.
#[napi(object, object_from_js = false)]
#[derive(Default)]
pub struct Admission {
    pub refusal: Option<Refusal>,
    pub changes: Option<HeaderChanges>,
}

#[napi(object, object_from_js = false)]
pub struct Refusal {
    pub status: u16,
    pub headers: Vec<String>,
    pub body: String,
}

#[napi(object, object_from_js = false)]
pub struct ResponsePlan {
    pub changes: HeaderChanges,
    pub is_watched: bool,
}

#[napi(object, object_from_js = false)]
pub struct HeaderChanges {
    pub remove: Vec<String>,
    pub add: Vec<String>,
}

impl From<HttpRequest> for tollgate_bindings::HttpRequest {
    fn from(request: HttpRequest) -> tollgate_bindings::HttpRequest {
        tollgate_bindings::HttpRequest {
            method: to_bytes(request.method),
            target: to_bytes(request.target),
            headers: to_headers(request.headers),
            peer: request.peer,
            caller: request.caller.map(|id| bytes(&id).to_vec()),
            tier: request.tier,
        }
    }
}

impl From<tollgate_bindings::Admission> for Admission {
    fn from(admission: tollgate_bindings::Admission) -> Admission {
        match admission {
            tollgate_bindings::Admission::NeedsBody => Admission::default(),
            tollgate_bindings::Admission::Refused(response) => Admission {
                refusal: Some(response.into()),
                changes: None,
            },
            tollgate_bindings::Admission::Admitted { changes, .. } => Admission {
                refusal: None,
                changes: Some(changes.into()),
            },
        }
    }
}

impl From<HttpResponse> for Refusal {
    fn from(response: HttpResponse) -> Refusal {
        Refusal {
            status: response.status,
            headers: to_list(&response.headers),
            body: response.body,
        }
    }
}

impl From<tollgate_bindings::ResponsePlan> for ResponsePlan {
    fn from(plan: tollgate_bindings::ResponsePlan) -> ResponsePlan {
        ResponsePlan {
            changes: plan.changes.into(),
            is_watched: plan.is_watched,
        }
    }
}

impl From<tollgate_bindings::HeaderChanges> for HeaderChanges {
    fn from(changes: tollgate_bindings::HeaderChanges) -> HeaderChanges {
        HeaderChanges {
            remove: changes.remove.iter().map(|name| to_text(name)).collect(),
            add: to_list(&changes.add),
        }
    }
}

pub(crate) fn to_headers(list: Vec<String>) -> Vec<Header> {
    let mut headers = Vec::with_capacity(list.len() / 2);
    let mut items = list.into_iter().map(to_bytes);
    while let (Some(name), Some(value)) = (items.next(), items.next()) {
        headers.push((name, value));
    }
    headers
}

fn to_list(headers: &[Header]) -> Vec<String> {
    let pairs = headers.iter();
    pairs
        .flat_map(|(name, value)| [to_text(name), to_text(value)])
        .collect()
}

/// Text with a character above U+00FF did not come from the wire, and is taken as UTF-8.
fn to_bytes(text: String) -> Vec<u8> {
    if text.is_ascii() {
        return text.into_bytes();
    }
    let latin1: Result<Vec<u8>, _> = text.chars().map(u8::try_from).collect();
    latin1.unwrap_or_else(|_| text.into_bytes())
}

fn to_text(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}
