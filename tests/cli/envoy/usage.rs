//! Usage that Envoy reports after a response, and the metadata that says which quota has room.

use envoy_types::pb::envoy::service::ratelimit::v3::RateLimitRequest;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_service_client::RateLimitServiceClient;
use envoy_types::pb::google::protobuf::Struct;
use envoy_types::pb::google::protobuf::value::Kind;
use serde_json::{Value, json};

use super::{Envoy, descriptor};
use crate::support::{node, wait_for};

const CONFIG: &str = "
domain: edge
descriptors:
  - {key: user, rate_limit: {unit: year, requests_per_unit: 10}}
  - {key: org, rate_limit: {unit: year, requests_per_unit: 100}}
  - {key: blocked, rate_limit: {unit: year, requests_per_unit: 0}}
  - {key: odd, rate_limit: {unit: year, requests_per_unit: 9}, metadata: not a mapping}
  - {key: odder, rate_limit: {unit: year, requests_per_unit: 9}, metadata: {1: .inf, true: 1e999}}
  - key: model
    value: large
    quota_mode: true
    rate_limit: {unit: year, requests_per_unit: 1}
    metadata: {route: {name: large, weight: 2.5}}
  - key: model
    value: small
    quota_mode: true
    rate_limit: {unit: year, requests_per_unit: 2}
    metadata: {route: {name: small, zones: [a, 1, true, null]}}
";

impl Envoy {
    #[tokio::main(flavor = "current_thread")]
    async fn metadata(&self, descriptors: &str) -> Value {
        let url = format!("http://{}", self.process.address);
        let mut client = RateLimitServiceClient::connect(url).await.unwrap();
        let request = RateLimitRequest {
            domain: "edge".into(),
            descriptors: descriptors.split_whitespace().map(descriptor).collect(),
            hits_addend: 0,
        };
        let reply = client.should_rate_limit(request).await.unwrap();
        let metadata = reply.into_inner().dynamic_metadata;
        metadata.map_or(Value::Null, struct_to_json)
    }
}

fn struct_to_json(message: Struct) -> Value {
    let fields = message.fields.into_iter();
    fields
        .map(|(key, value)| (key, to_json(value.kind)))
        .collect()
}

fn to_json(kind: Option<Kind>) -> Value {
    match kind.unwrap() {
        Kind::NullValue(_) => Value::Null,
        Kind::NumberValue(number) => number.into(),
        Kind::StringValue(text) => text.into(),
        Kind::BoolValue(flag) => flag.into(),
        Kind::StructValue(message) => struct_to_json(message),
        Kind::ListValue(list) => list
            .values
            .into_iter()
            .map(|item| to_json(item.kind))
            .collect(),
    }
}

#[test]
fn reported_usage_counts_even_if_it_is_more_than_what_is_left() {
    let node = node(&[]);
    for flags in [&[][..], &["--store", &node.url()]] {
        Envoy::with_config(CONFIG, flags).check(
            "user=a*0 org=o*0    -> ok: ok 10/10 ok 100/100
             user=a*6 org=o*6    -> ok: ok 4/10 ok 94/100
             user=a*0 org=o*0    -> ok: ok 4/10 ok 94/100
             user=a*6 org=o*6    -> over: over 0/10 ok 88/100
             user=a*0 org=o*0    -> over: over 0/10 ok 88/100
             user=a org=o        -> over: over 0/10 ok 88/100
             user=b*15           -> over: over 0/10
             user=b*0            -> over: over 0/10",
        );
    }
}

#[test]
fn with_count_denied_a_quota_is_over_only_once_it_has_been_passed() {
    Envoy::with_config(CONFIG, &["--count-denied"]).check(
        "model=small*2       -> ok: ok 0/2
         model=small*0       -> ok: ok 0/2
         model=small*1       -> over: over 0/2
         model=small*0       -> over: over 0/2
         blocked=a*0         -> over: over 0/0",
    );
}

#[test]
fn dynamic_metadata_names_the_first_quota_that_has_room() {
    let envoy = Envoy::with_config(CONFIG, &[]);
    let both = "model=large*0 model=small*0";
    let zones = json!(["a", 1.0, true, null]);
    let expected = json!({
        "domain": "edge",
        "descriptors": [
            {"entries": ["model=large"], "hitsAddend": 0.0},
            {"entries": ["model=small"], "hitsAddend": 0.0},
        ],
        "metadata": {"route": {"name": "large", "weight": 2.5, "zones": zones}},
    });
    assert_eq!(envoy.metadata(both), expected);
    envoy.check("model=large*1 -> ok: ok 0/1");
    let small = json!({"route": {"name": "small", "zones": zones}});
    assert_eq!(envoy.metadata(both)["metadata"], small);
    envoy.check("model=small*2 -> ok: ok 0/2");
    assert_eq!(envoy.metadata(both).get("metadata"), None);
    assert_eq!(envoy.metadata("user=a odd=a"), Value::Null);
}

#[test]
fn a_refused_call_is_logged() {
    let envoy = Envoy::start(&[]);
    assert_eq!(envoy.ask("", "user=x", "60S"), "InvalidArgument");
    wait_for("the complaint", || {
        envoy.process.log().contains("must have a domain")
    });
}
