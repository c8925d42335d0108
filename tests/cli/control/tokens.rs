//! The routes, and the tokens that they need, are as `openapi.json` describes them.

use serde_json::Value;

use super::RULES;
use crate::support::{ADMIN, Control, READER, http};

const BAD_CREDENTIALS: [&[&str]; 4] = [
    &[],
    &["Authorization: Bearer "],
    &["Authorization: Bearer admin-secre"],
    &["Authorization: admin-secret"],
];

fn example_request(method: &str, path_template: &str) -> String {
    let path = path_template.replace("{n}", "1").replace("{id}", "k");
    // A GET of the event stream would never end.
    if path.ends_with("stream") {
        return format!("HEAD {path}");
    }
    format!("{} {path}", method.to_uppercase())
}

fn check_operation(control: &Control, request: &str, operation: &Value) {
    let send = |headers| http(control.process.address, request, headers);
    for credentials in BAD_CREDENTIALS {
        assert_eq!(send(credentials).status, 401, "{request}");
    }

    let is_admin_only = operation.get("security").is_some();
    let is_reader_forbidden = send(&[READER]).status == 403;
    assert_eq!(is_reader_forbidden, is_admin_only, "{request}");

    let response = send(&[ADMIN]);
    let description = operation["responses"].get(response.status.to_string());
    assert!(description.is_some(), "{request}: {response:?}");
    assert!(!response.body.contains("no such route"), "{request}");
}

#[test]
fn every_described_route_exists_and_takes_the_tokens_that_it_says() {
    let mut control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let anonymous = http(control.process.address, "GET /openapi.json", &[]);
    assert_eq!(anonymous.status, 401);
    assert_eq!(anonymous.header("www-authenticate"), Some("Bearer"));

    let openapi = control.get("/openapi.json").json();
    let mut operation_count = 0;
    for (path, operations) in openapi["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            check_operation(&control, &example_request(method, path), operation);
            operation_count += 1;
        }
    }
    assert_eq!(operation_count, 17);

    assert!(control.process.stop().success());
    assert!(!control.process.log().contains("secret"));
}
