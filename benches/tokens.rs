//! Times a request's plan when its client is an API key, a cached token or a forged token.

use std::hint::black_box;

use axum::http::{HeaderMap, HeaderValue, Method, Uri};
use criterion::Criterion;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;
use tollgate_engine::source::parse_rules;
use tollgate_rules::RequestInfo;

/// It makes a token of about 1 KiB, as identity providers issue.
const SCOPE_BYTES: usize = 550;

fn new_key() -> EncodingKey {
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    EncodingKey::from_ec_der(&pair.serialize_der())
}

fn bearer(key: &EncodingKey) -> String {
    let payload = json!({
        "iss": "https://login.example.com/",
        "aud": "api",
        "exp": u32::MAX,
        "org_id": "acme",
        "plan": "pro",
        "scope": "s".repeat(SCOPE_BYTES),
    });
    let token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), &payload, key);
    format!("Bearer {}", token.unwrap())
}

fn rules_text(jwks: &str) -> String {
    format!(
        "client = ['jwt:org_id', 'header:x-api-key', 'ip']
         tier_from = 'jwt:plan'
         jwt = {{ jwks = '{jwks}', issuer = 'https://login.example.com/', audience = 'api' }}
         rules = [{{ name = 'api', limits = ['100/min'], tiers.pro = ['900/min'] }}]"
    )
}

pub(crate) fn bench_tokens(criterion: &mut Criterion) {
    let key = new_key();
    let jwk = Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap();
    let jwks = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&jwks, json!({ "keys": [jwk] }).to_string()).unwrap();
    let live = parse_rules(&rules_text(jwks.path().to_str().unwrap())).unwrap();
    let rules = live.current();

    let mut group = criterion.benchmark_group("plan");
    for (name, header, value, expected_key) in [
        ("API key", "x-api-key", "k".into(), "rl:header.x-api-key=k"),
        (
            "cached token",
            "authorization",
            bearer(&key),
            "rl:jwt.org_id=acme",
        ),
        (
            "forged token",
            "authorization",
            bearer(&new_key()),
            "rl:ip=192.0.2.1",
        ),
    ] {
        let mut headers = HeaderMap::new();
        headers.insert(header, HeaderValue::try_from(value).unwrap());
        let uri = Uri::from_static("/");
        let request = RequestInfo {
            peer: Some([192, 0, 2, 1].into()),
            ..RequestInfo::new(&Method::GET, &uri, &headers)
        };
        let plan = rules.plan(&request).unwrap();
        assert_eq!(plan.steps[0].key.as_str(), expected_key);
        group.bench_function(name, |bencher| {
            bencher.iter(|| rules.plan(black_box(&request)));
        });
    }
}
