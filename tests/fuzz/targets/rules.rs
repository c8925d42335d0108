//! Any rules file is refused at a position inside it, or is compiled. A compiled file makes valid
//! plans, and makes the same ones after the rules service has sent it to a gateway.

#![no_main]

mod plans;

use http::{HeaderMap, HeaderValue};
use tollgate_rules::{
    ClientChanges, FeedFormat, PublishedRules, RuleSet, RulesError, Update, Visibility,
};

use crate::plans::{checked_plan, post};

/// These match the rules of `docs/examples/rules.toml`, which is the seed.
const TARGETS: [&str; 5] = [
    "/",
    "/login",
    "/export/all?k=1&k=2",
    "/users/7/reset",
    "//x/export/..;/users/%37%2Freset",
];
const API_KEYS: [&str; 3] = ["key-7f3a", "key-91c0", "unlisted"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match RuleSet::parse(&text) {
        Ok(rules) => check_rules(&text, &rules),
        Err(error) => check_error(&text, &error),
    }
});

fn check_error(text: &str, error: &RulesError) {
    let line = text.split('\n').nth(error.line - 1).unwrap();
    // An error can be just after the last character of its line.
    let last_column = line.chars().count() + 1;
    assert!((1..=last_column).contains(&error.column), "{error}");
    assert!(!error.cause.is_empty());
    assert!(!error.cause.contains(char::is_control), "{error}");
}

fn check_rules(text: &str, rules: &RuleSet) {
    if let Err(error) = rules.check_usable(Visibility::RequestsOnly) {
        check_error(text, &error);
    }
    let received = send_to_gateway(text, rules);
    assert_eq!(received.client_count(), rules.client_count());
    for api_key in API_KEYS {
        let headers = headers_with(api_key);
        for target in TARGETS {
            let request = post(target.as_bytes(), &headers);
            checked_plan(rules, &request).unwrap();
            assert_eq!(received.explain(&request), rules.explain(&request));
        }
    }
}

fn send_to_gateway(text: &str, rules: &RuleSet) -> RuleSet {
    let sent = Update {
        since: None,
        change_id: 1,
        rules: Some(PublishedRules::new(text, rules).unwrap()),
        clients: ClientChanges::default(),
    };
    let received = Update::decode(&sent.encode(FeedFormat::LATEST)).unwrap();
    assert_eq!(received, sent);
    received.rules.unwrap().compile().unwrap()
}

fn headers_with(api_key: &'static str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in [
        ("host", "api.example.com"),
        ("x-api-key", api_key),
        ("x-forwarded-for", "2001:db8::1"),
        ("x-tier", "pro"),
        ("cookie", "k=1"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers
}
