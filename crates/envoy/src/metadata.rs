//! A response's dynamic metadata, in the shape that envoyproxy/ratelimit gives it.

use std::sync::Arc;

use serde_json::{Map, Value as Json};

use crate::proto::{Kind, ListValue, RateLimitDescriptor, RateLimitRequest, Struct, Value};

/// A descriptor's `metadata` in the configuration.
pub(crate) type Metadata = Map<String, Json>;

/// Describes the request, and adds the metadata of the descriptors that have passed.
pub(crate) fn dynamic_metadata(request: &RateLimitRequest, passed: &[Arc<Metadata>]) -> Struct {
    let mut fields = Map::new();
    fields.insert("domain".into(), request.domain.as_str().into());
    let descriptors = request.descriptors.iter().map(describe);
    fields.insert("descriptors".into(), descriptors.collect());
    if request.hits_addend != 0 {
        fields.insert("hitsAddend".into(), request.hits_addend.into());
    }
    let mut merged = Metadata::new();
    for metadata in passed {
        merge(&mut merged, metadata);
    }
    if !merged.is_empty() {
        fields.insert("metadata".into(), merged.into());
    }
    to_struct(fields)
}

fn describe(descriptor: &RateLimitDescriptor) -> Json {
    let mut entries = Vec::new();
    for entry in &descriptor.entries {
        let value = String::from_utf8_lossy(&entry.value);
        entries.push(format!("{}={value}", entry.key));
    }
    let mut fields = Map::new();
    fields.insert("entries".into(), entries.into());
    if let Some(hits) = descriptor.hits_addend {
        fields.insert("hitsAddend".into(), hits.into());
    }
    fields.into()
}

/// Mappings are merged at every depth. Of other values, the first stays.
fn merge(merged: &mut Metadata, next: &Metadata) {
    for (key, value) in next {
        match (merged.get_mut(key), value) {
            (None, _) => {
                merged.insert(key.clone(), value.clone());
            }
            (Some(Json::Object(inner)), Json::Object(next_inner)) => merge(inner, next_inner),
            (Some(_), _) => {}
        }
    }
}

fn to_struct(map: Map<String, Json>) -> Struct {
    let fields = map.into_iter().map(|(key, json)| (key, to_value(json)));
    Struct {
        fields: fields.collect(),
    }
}

fn to_value(json: Json) -> Value {
    let kind = match json {
        Json::Null => Kind::Null(0),
        Json::Bool(flag) => Kind::Bool(flag),
        Json::Number(number) => Kind::Number(number.as_f64().unwrap_or_default()),
        Json::String(text) => Kind::String(text),
        Json::Array(items) => Kind::List(ListValue {
            values: items.into_iter().map(to_value).collect(),
        }),
        Json::Object(map) => Kind::Struct(to_struct(map)),
    };
    Value { kind: Some(kind) }
}
