//! `tollgate rules explain`, on bodies, exemptions, overrides and a service's clients.

use serde_json::{Value, json};

use crate::support::{Control, assert_contains, success, tollgate};

const RULES: &str = r#"
    client = ["header:x-api-key", "ip"]
    clients.key-1 = { tier = "pro", overrides.chat = { limits = ["7/min"] } }
    exempt = [{ paths = ["/healthz"] }]
    deny = [{ paths = ["/admin"] }]

    [[rules]]
    name = "chat"
    by = ["client", "json:/model"]
    limits = ["1/min"]
    tiers.pro = ["100/min"]"#;

fn explain(control: &Control, arguments: &[&str]) -> String {
    success(
        tollgate()
            .args(["rules", "explain", &control.url()])
            .args(arguments)
            .env("TOLLGATE_RULES_TOKEN", "reader-secret"),
    )
}

#[test]
fn it_knows_the_services_clients_and_reads_a_body() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    control.write("PUT /v1/clients/key-2", r#"{"tier": "pro"}"#);
    let request = ["POST", "/", "-H", "X-Api-Key: key-2", "--json"];
    let body = ["--body", r#"{"model": "large"}"#];
    let printed = explain(&control, &[&request[..], &body].concat());
    let explanation: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(explanation["tier"], "pro");
    assert_contains(&explanation["keys"][0]["key"].to_string(), "=large");
    assert_eq!(explanation["keys"][0]["rules"][0]["override"], json!(false));
}

#[test]
fn it_shows_exemptions_denials_and_overrides() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    assert_contains(&explain(&control, &["GET", "/healthz"]), "is exempt");
    assert_contains(&explain(&control, &["GET", "/admin"]), "refused with 403");
    let printed = explain(&control, &["GET", "/", "-H", "X-Api-Key: key-1"]);
    assert_contains(&printed, "chat (override): 7/");
}
