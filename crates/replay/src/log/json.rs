//! JSON lines. Each program is known by a field that the others lack.

use serde_json::{Map, Value};

use super::cloudfront::decode_fields;
use super::entry::{Entry, Format};
use super::record::Record;
use super::schemas::{CADDY, CLOUDFLARE, CLOUDFRONT, ENVOY, NGINX, TRAEFIK};
use super::timestamp::TimeParser;

const ENVOY_FIELDS: &[&str] = &["start_time", "response_code", "response_flags"];

pub(super) fn parse(line: &[u8], times: &mut TimeParser) -> Option<Entry> {
    let mut record = Record::default();
    for (name, value) in parse_object(line)? {
        flatten(name, value, &mut record);
    }
    if record.has_any(CADDY.target) {
        return CADDY.read(&record, Format::CaddyJson, times);
    }
    if record.has_any(CLOUDFLARE.method) {
        return CLOUDFLARE.read(&record, Format::CloudflareJson, times);
    }
    if record.has_any(TRAEFIK.client) {
        return TRAEFIK.read(&record, Format::TraefikJson, times);
    }
    if record.has_any(CLOUDFRONT.method) {
        return CLOUDFRONT.read(&decode_fields(&record), Format::CloudFrontJson, times);
    }
    if record.has_any(ENVOY_FIELDS)
        && let Some(entry) = ENVOY.read(&record, Format::EnvoyJson, times)
    {
        return Some(entry);
    }
    // An application's own lines may have a method and a path too, but seldom a client.
    if record.has_any(NGINX.client) || record.has_any(NGINX.forwarded_for) {
        return NGINX.read(&record, Format::NginxJson, times);
    }
    None
}

fn parse_object(line: &[u8]) -> Option<Map<String, Value>> {
    if let Ok(object) = serde_json::from_slice(line) {
        return Some(object);
    }
    // nginx passes on bytes that are not UTF-8, and writes `\xHH` unless it has `escape=json`.
    let repaired = String::from_utf8_lossy(line).replace("\\x", "\\u00");
    serde_json::from_str(&repaired).ok()
}

/// Nested names are joined with dots, and an array repeats its name.
fn flatten(name: String, value: Value, record: &mut Record) {
    match value {
        Value::Null => record.push(name, Vec::new()),
        Value::Bool(_) | Value::Number(_) => record.push(name, value.to_string().into_bytes()),
        Value::String(text) => record.push(name, text.into_bytes()),
        Value::Array(items) => {
            for item in items {
                flatten(name.clone(), item, record);
            }
        }
        Value::Object(fields) => {
            for (inner_name, inner_value) in fields {
                flatten(format!("{name}.{inner_name}"), inner_value, record);
            }
        }
    }
}
