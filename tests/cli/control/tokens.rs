//! Every route in `openapi.json`, with every role and with the two tokens.

use serde_json::{Value, json};

use super::RULES;
use super::users::{bearer, start_with_users};
use crate::support::{ADMIN, Control, READER, http};

const BAD_CREDENTIALS: [&[&str]; 5] = [
    &[],
    &["Authorization: Bearer "],
    &["Authorization: Bearer admin-secre"],
    &["Authorization: Bearer “admin-secret”"],
    &["Authorization: admin-secret"],
];

/// Who may call each route. `rules` is the rules token, and the others are roles.
const EVERYBODY: &[&str] = &["admin", "support", "read", "gateway", "rules"];
const REPORTERS: &[&str] = &["admin", "gateway", "rules"];
const READERS_OF_RULES: &[&str] = &["admin", "support", "read", "rules"];
const READERS: &[&str] = &["admin", "support", "read"];
const SUPPORT: &[&str] = &["admin", "support"];
const ADMINS: &[&str] = &["admin"];

fn who_may_call(route: &str) -> &'static [&'static str] {
    match route {
        "GET /v1/me" | "GET /v1/feed" | "GET /v1/feed/stream" => EVERYBODY,
        "POST /v1/reports" => REPORTERS,
        "GET /v1/rules"
        | "GET /v1/rules/versions"
        | "GET /v1/rules/versions/{n}"
        | "GET /v1/clients/{id}" => READERS_OF_RULES,
        "GET /v1/clients"
        | "GET /v1/clients/{id}/details"
        | "GET /v1/clients/{id}/usage"
        | "GET /v1/traffic"
        | "GET /v1/denials"
        | "GET /v1/gateways"
        | "GET /v1/audit"
        | "GET /v1/store"
        | "POST /v1/store/lookup"
        | "POST /v1/rules/dry-run"
        | "POST /v1/rules/explain" => READERS,
        "PUT /v1/clients/{id}"
        | "DELETE /v1/clients/{id}"
        | "PUT /v1/clients/{id}/overrides/{rule}"
        | "DELETE /v1/clients/{id}/overrides/{rule}"
        | "PUT /v1/clients/{id}/block"
        | "DELETE /v1/clients/{id}/block"
        | "POST /v1/clients/{id}/reset"
        | "POST /v1/store/reset"
        | "POST /v1/store/ban"
        | "POST /v1/store/unban" => SUPPORT,
        "PUT /v1/rules" | "POST /v1/rules/versions/{n}/restore" | "POST /v1/clients" => ADMINS,
        _ => panic!("say here who may call {route}"),
    }
}

fn example_request(route: &str) -> String {
    // A GET of the event stream would never end.
    if route.ends_with("stream") {
        return route.replace("GET", "HEAD");
    }
    route
        .replace("{n}", "1")
        .replace("{id}", "k")
        .replace("{rule}", "api")
}

fn check_operation(control: &Control, route: &str, operation: &Value) {
    let request = example_request(route);
    let send = |headers: &[&str]| http(control.process.address, &request, headers);
    for credentials in BAD_CREDENTIALS {
        assert_eq!(send(credentials).status, 401, "{route}");
    }
    for (role, credentials) in [
        ("admin", ADMIN.to_owned()),
        ("rules", READER.to_owned()),
        ("admin", bearer("ada")),
        ("support", bearer("sam")),
        ("read", bearer("rita")),
        ("gateway", bearer("edge")),
    ] {
        let response = send(&[&credentials]);
        let context = format!("{route} as {role}: {response:?}");
        let is_allowed = !matches!(response.status, 401 | 403);
        assert_eq!(is_allowed, who_may_call(route).contains(&role), "{context}");
        let description = operation["responses"].get(response.status.to_string());
        assert!(description.is_some(), "{context}");
        assert!(!response.body.contains("no such route"), "{context}");
    }
}

#[test]
fn every_described_route_exists_and_takes_the_roles_that_it_says() {
    let mut control = start_with_users(&[]);
    control.write("PUT /v1/rules", RULES);
    let anonymous = http(control.process.address, "GET /openapi.json", &[]);
    assert_eq!(anonymous.status, 401);
    assert_eq!(anonymous.header("www-authenticate"), Some("Bearer"));

    let openapi = control.get("/openapi.json").json();
    for (path, operations) in openapi["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            if method == "parameters" {
                continue;
            }
            let route = format!("{} {path}", method.to_uppercase());
            let security = operation.get("security").unwrap_or(&openapi["security"]);
            let schemes = who_may_call(&route).iter().map(|&role| json!({role: []}));
            assert_eq!(*security, Value::from_iter(schemes), "{route}");
            check_operation(&control, &route, operation);
        }
    }

    assert!(control.process.stop().success());
    assert!(!control.process.log().contains("secret"));
}

#[test]
fn no_spelling_of_a_path_gives_the_rules_token_more() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    control.write("PUT /v1/clients/k", r#"{"tier": "pro"}"#);
    for path in [
        "/v1/clients/",
        "/v1/clients/k/%64etails",
        "/v1/clients/k%2Fdetails",
        "/v1/clients/k/details/",
        "/v1/clients/k/%75sage",
        "/v1/clients/a/b/details",
        "/v1/%63lients",
        "//v1/clients",
        "/v1/rules/../audit",
        "/v1/feed/../clients",
    ] {
        let response = http(control.process.address, &format!("GET {path}"), &[READER]);
        assert!(matches!(response.status, 403 | 404), "{path}: {response:?}");
    }
}
