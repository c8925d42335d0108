//! `GET /v1/clients`: searching, paging and exporting.

use serde_json::json;

use super::RULES;
use crate::support::{ADMIN, Control, assert_contains, http};

fn with_clients() -> Control {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let clients = "client,tier,account,billing_start\n\
                   key-b,pro,Acme,2026-01-14\nkey-a,free\nkey_c,pro\nключ-1,free\ngone,pro\n";
    control.write("POST /v1/clients", clients);
    control.write("DELETE /v1/clients/gone", "");
    for id in ["key-a", "trial"] {
        let request = format!("PUT /v1/clients/{id}/overrides/api");
        control.write(&request, r#"{"limits": ["9/day log"]}"#);
    }
    for id in ["key-b", "trial", "192.0.2.7"] {
        let request = format!("PUT /v1/clients/{id}/block");
        control.write(&request, r#"{"reason": "=HYPERLINK(\"x\")"}"#);
    }
    control
}

/// The ids on all pages.
fn ids(control: &Control, query: &str) -> Vec<String> {
    let mut ids = Vec::new();
    let mut after = String::new();
    loop {
        let request = format!("GET /v1/clients?{query}&after={after}");
        let page = control.write(&request, "").json();
        for client in page["clients"].as_array().unwrap() {
            ids.push(client["id"].as_str().unwrap().to_owned());
        }
        match page["next"].as_str() {
            Some(next) => after = next.into(),
            None => return ids,
        }
    }
}

fn export(control: &Control, query: &str) -> String {
    let request = format!("GET /v1/clients?{query}");
    let response = http(
        control.process.address,
        &request,
        &[ADMIN, "Accept: text/csv"],
    );
    assert_eq!(
        response.header("content-type"),
        Some("text/csv; charset=utf-8")
    );
    response.body
}

#[test]
fn clients_are_paged_in_order_and_found_by_text_tier_override_or_block() {
    let control = with_clients();
    let all = ["192.0.2.7", "key-a", "key-b", "key_c", "trial", "ключ-1"];
    for query in ["", "limit=1", "limit=3", "q=&tier=&has=&limit="] {
        assert_eq!(ids(&control, query), all);
    }
    assert_eq!(ids(&control, "q=KEY-"), ["key-a", "key-b"]);
    assert_eq!(ids(&control, "q=y_"), ["key_c"]);
    assert_eq!(ids(&control, "q=%25"), [""; 0]);
    assert_eq!(ids(&control, "q=acm"), ["key-b"]);
    assert_eq!(ids(&control, "q=%D1%8E%D1%87"), ["ключ-1"]);
    assert_eq!(ids(&control, "q=::ffff:192.0.2.7"), ["192.0.2.7"]);
    assert_eq!(ids(&control, "tier=Pro&limit=1"), ["key-b", "key_c"]);
    assert_eq!(ids(&control, "has=override"), ["key-a", "trial"]);
    assert_eq!(ids(&control, "has=block"), ["192.0.2.7", "key-b", "trial"]);
    assert_eq!(ids(&control, "has=block&tier=pro"), ["key-b"]);

    let page = control.get("/v1/clients?q=key-").json();
    assert_eq!(page["total"], 6);
    let first = json!({ "id": "key-a", "tier": "free", "overrides": ["api"] });
    assert_eq!(page["clients"][0], first);
    assert_eq!(page["clients"][1]["billing_start"], "2026-01-14");
    assert_eq!(page["clients"][1]["block"]["reason"], "=HYPERLINK(\"x\")");
}

#[test]
fn a_faulty_query_is_refused_with_its_cause() {
    let control = with_clients();
    for (query, cause) in [
        ("tier=gold", "\"gold\" is neither"),
        ("has=ban", "override or block"),
        ("limit=0", "from 1 to 10000"),
        ("after=key-a", "`next` of an earlier page"),
        ("search=a", "unknown field `search`"),
    ] {
        let response = control.get(&format!("/v1/clients?{query}"));
        assert_eq!(response.status, 400);
        assert_contains(response.json()["detail"].as_str().unwrap(), cause);
    }
}

#[test]
fn an_export_has_no_formula_and_imports_to_the_same_clients() {
    let control = with_clients();
    control.write(
        "PUT /v1/clients/=1+1",
        r#"{"tier": "pro", "account": "@a, \"b\""}"#,
    );
    control.write("PUT /v1/clients/007", r#"{"tier": "pro"}"#);
    let expected = r#"client,tier,account,billing_start,overrides,blocked_until,block_reason
'007,pro,,,,,
192.0.2.7,,,,,forever,"'=HYPERLINK(""x"")"
'=1+1,pro,"'@a, ""b""",,,,
key-a,free,,,api: [9/day log],,
key-b,pro,Acme,2026-01-14,,forever,"'=HYPERLINK(""x"")"
key_c,pro,,,,,
trial,,,,api: [9/day log],forever,"'=HYPERLINK(""x"")"
ключ-1,free,,,,,
"#;
    let exported = export(&control, "");
    assert_eq!(exported, expected);
    assert_eq!(export(&control, "tier=free").lines().count(), 3);

    let again = control.write("POST /v1/clients", &exported).json();
    assert_eq!(again, json!({ "imported": 6, "changed": 0, "skipped": 2 }));
    assert_eq!(export(&control, ""), expected);

    let other = Control::start(&[]);
    other.write("PUT /v1/rules", RULES);
    other.write("POST /v1/clients", &exported);
    let entry = json!({ "tier": "pro", "account": "@a, \"b\"" });
    assert_eq!(other.get("/v1/clients/=1+1").json(), entry);
    let all = ["007", "=1+1", "key-a", "key-b", "key_c", "ключ-1"];
    assert_eq!(ids(&other, ""), all);
}
