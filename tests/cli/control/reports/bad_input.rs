//! Faulty reports and queries.

use serde_json::json;

use super::{report_of, traffic_after};
use crate::control::RULES;
use crate::support::{Control, READER, http, http_with_body};

#[test]
fn a_faulty_report_is_refused_with_its_cause_and_counts_for_nothing() {
    let control = Control::start(&[]);
    let row = json!({"outcome": "denied", "count": 1});
    for (place, value, cause) in [
        ("/gateway/name", json!(""), "name"),
        ("/gateway/name", json!("a\u{1b}b"), "control characters"),
        ("/age_ms", json!(u64::MAX), "30 days"),
        ("/traffic/counts", json!(vec![row; 6001]), "6000 counts"),
        ("/traffic/counts/0/count", json!(-1), "invalid value"),
        ("/traffic/counts/0/outcome", json!("x"), "unknown variant"),
        ("/traffic/counts/1/client", json!("c".repeat(129)), "128"),
    ] {
        let mut report = report_of(1, 0, "ann", 100);
        *report.pointer_mut(place).unwrap() = value;
        let response = control.ask("POST /v1/reports", &report.to_string());
        assert_eq!(response.status, 400, "{place}");
        assert!(response.body.contains(cause), "{response:?}");
    }
    for body in ["", "[]", "{", &"[".repeat(10_000)] {
        assert_eq!(control.ask("POST /v1/reports", body).status, 400);
    }
    let headers = [READER, "Content-Length: 5000000"];
    let response = http(control.process.address, "POST /v1/reports", &headers);
    assert_eq!(response.status, 413);
    assert_eq!(control.get("/v1/gateways").json()["gateways"], json!([]));
    control.write("POST /v1/reports", &report_of(1, 0, "ann", 1).to_string());
    assert_eq!(traffic_after(&control, 1)["totals"]["denied"], 1);
}

#[test]
fn a_report_changes_no_rule_or_client() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let feed = control.get("/v1/feed?format=2").body;
    let mut report = report_of(1, 0, "ann'; DROP TABLE clients; --", 1);
    report["rules"] = json!("rules = []");
    report["clients"] = json!({"ann": "pro"});
    let address = control.process.address;
    let response = http_with_body(address, "POST /v1/reports", &[READER], &report.to_string());
    assert_eq!(response.status, 204);
    traffic_after(&control, 1);
    assert_eq!(control.get("/v1/feed?format=2").body, feed);
}

#[test]
fn a_faulty_query_is_refused_with_its_cause() {
    let control = Control::start(&[]);
    for route in ["/v1/traffic", "/v1/denials"] {
        for (query, cause) in [
            ("last=soon", "length of time"),
            ("last=0s", "length of time"),
            ("from=yesterday", "from must be a time"),
            ("to=2026-02-30", "to must be a time"),
            ("from=2026-01-02&to=2026-01-01", "before"),
            ("from=2026-01-01&last=1h", "not both"),
            ("limit=0", "from 1 to 1000"),
            ("client=account:acme", "for each client"),
            ("client=192.0.2.0/24", "for each client"),
            ("clint=ann", "unknown field"),
        ] {
            let response = control.get(&format!("{route}?{query}"));
            assert_eq!(response.status, 400, "{query}");
            assert!(response.body.contains(cause), "{response:?}");
        }
        for query in [
            "from=&to=&last=&rule=&client=&limit=",
            "from=2001-01-01T09:30:00+02:00",
            "from=0001-01-01&to=9999-01-01",
            "last=9999d",
        ] {
            let response = control.get(&format!("{route}?{query}"));
            assert_eq!(response.status, 200, "{response:?}");
        }
    }
}
