//! The routes that show and change the counters on the nodes.

use serde_json::{Value, json};

use super::RULES;
use crate::support::{Control, Gateway, assert_contains, node, wait_for};

fn is_allowed(gateway: &Gateway, api_key: &str) -> bool {
    let headers = ["X-Forwarded-Uri: /", &format!("X-Api-Key: {api_key}")];
    gateway.ask("GET /", &headers).status == 200
}

/// It is null if the subject has no counter.
fn first_counter(control: &Control, subject: &str) -> Value {
    let found = control.write("POST /v1/store/lookup", subject).json();
    found["keys"][0]["counters"][0].clone()
}

#[test]
fn the_counters_that_a_gateway_made_can_be_found_reset_banned_and_unbanned() {
    let node = node(&[]);
    let control = Control::start(&["--store", &node.url()]);
    let gateway = Gateway::start(RULES, &["--store", &node.url()]);
    control.write("PUT /v1/rules", RULES);

    // A request with no API key is counted by its address.
    for (api_key, client) in [("k {1}", "k {1}"), ("", "127.0.0.1")] {
        let subject = json!({ "client": client }).to_string();
        assert!(is_allowed(&gateway, api_key));
        assert!(is_allowed(&gateway, api_key));
        let counter = first_counter(&control, &subject);
        assert_eq!(counter["name"], "api");
        assert_eq!(counter["used"], 2);
        assert_eq!(counter["limit"], 2);

        control.write("POST /v1/store/reset", &subject);
        assert!(first_counter(&control, &subject).is_null());
        assert!(is_allowed(&gateway, api_key));

        let ban = json!({ "client": client, "for": "1h" });
        control.write("POST /v1/store/ban", &ban.to_string());
        assert!(!is_allowed(&gateway, api_key));

        control.write("POST /v1/store/unban", &subject);
        wait_for("the ban to end", || is_allowed(&gateway, api_key));
    }
    let overview = control.get("/v1/store").json();
    assert_eq!(overview["nodes"][0]["allowed_hits"], 8);
}

#[test]
fn a_ban_that_no_request_would_meet_is_refused() {
    let node = node(&[]);
    let control = Control::start(&["--store", &node.url()]);
    let by_address = RULES.replace("# Plans", "unknown_clients = 'ip'");
    let unlimited = RULES.replace("\"2/day log\"", "");
    for (rules, cause) in [
        (by_address, "counts by its address"),
        (unlimited, "tier is unlimited"),
    ] {
        control.write("PUT /v1/rules", &rules);
        let response = control.ask("POST /v1/store/ban", r#"{"client": "k", "for": "1h"}"#);
        assert_eq!(response.status, 409);
        assert_contains(&response.body, cause);
    }
}
