//! Writes to the rules and the clients, and the writes that are refused.

use serde_json::json;

use super::RULES;
use crate::support::{ADMIN, Control, READER, assert_contains, http, http_with_body, tollgate};

#[track_caller]
fn assert_version_in_force(control: &Control, version: u32) {
    let etag = format!("\"{version}\"");
    assert_eq!(control.get("/v1/rules").header("etag"), Some(etag.as_str()));
}

#[track_caller]
fn assert_refused(control: &Control, request: &str, body: &str, status: u16, cause: &str) {
    let response = control.ask(request, body);
    assert_eq!(response.status, status, "{response:?}");
    assert_contains(response.json()["detail"].as_str().unwrap(), cause);
}

#[test]
fn rules_have_a_history_and_can_be_rolled_back() {
    let control = Control::start(&[]);
    assert_version_in_force(&control, 0);
    let first = control.write("PUT /v1/rules", RULES);
    assert_eq!(first.header("etag"), Some("\"1\""));
    control.write("PUT /v1/rules", "rules = []");
    assert_eq!(control.get("/v1/rules/versions/1").body, RULES);

    let restored = control.write("POST /v1/rules/versions/1/restore", "");
    assert_eq!(restored.json()["version"], 3);
    assert_eq!(control.get("/v1/rules").body, RULES);

    let versions = control.get("/v1/rules/versions").json();
    let mut history = Vec::new();
    for version in versions.as_array().unwrap() {
        history.push(json!([version["version"], version["restored_from"]]));
    }
    assert_eq!(json!(history), json!([[3, 1], [2, null], [1, null]]));
    let older = control.get("/v1/rules/versions?before=2").json();
    assert_eq!(older.as_array().unwrap().len(), 1);

    let missing = control.ask("POST /v1/rules/versions/9/restore", "");
    assert_eq!(missing.status, 404);
    let headers = [READER, "If-None-Match: W/\"3\""];
    let unchanged = http(control.process.address, "GET /v1/rules", &headers);
    assert_eq!(unchanged.status, 304);
}

#[test]
fn an_unchanged_file_makes_no_version() {
    let control = Control::start(&[]);
    // This is also the text that a new database shows, as version 0.
    let first = control.write("PUT /v1/rules", "rules = []\n").json();
    assert_eq!(first["version"], 1);
    assert_eq!(first.get("unchanged"), None);
    for (request, body) in [
        ("PUT /v1/rules", "rules = []\n"),
        ("PUT /v1/rules", "\u{feff}rules = []\r\n"),
        ("POST /v1/rules/versions/1/restore", ""),
    ] {
        let again = control.write(request, body);
        assert_eq!(again.header("etag"), Some("\"1\""));
        assert_eq!(again.json()["unchanged"], true);
    }
    control.write("PUT /v1/rules", "rules = [] # none\n");
    assert_version_in_force(&control, 2);
}

#[test]
fn of_many_writes_against_one_etag_only_one_succeeds() {
    let control = Control::start(&[]);
    let address = control.process.address;
    for version in 0..10 {
        let if_match = format!("If-Match: \"{version}\"");
        let rules = format!("{RULES}# after {version}");
        let write = || http_with_body(address, "PUT /v1/rules", &[ADMIN, &if_match], &rules);
        let mut statuses = Vec::new();
        std::thread::scope(|scope| {
            let writers: Vec<_> = (0..4).map(|_| scope.spawn(write)).collect();
            for writer in writers {
                statuses.push(writer.join().unwrap().status);
            }
        });
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 412, 412, 412]);
    }
}

#[test]
fn an_invalid_request_changes_nothing() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    control.write("PUT /v1/clients/k1", r#"{"tier": "pro"}"#);

    assert_refused(&control, "POST /v1/rules", "", 405, "openapi");
    let bad_query = "GET /v1/rules/versions?before=x";
    assert_refused(&control, bad_query, "", 400, "before");

    let put_rules = "PUT /v1/rules";
    let bad_unit = RULES.replace("2/day", "2/dya");
    assert_refused(&control, put_rules, &bad_unit, 400, "line 6, column 11");
    let reserved_key = "rules = []\n'$__toml_private_datetime' = 'default'";
    assert_refused(&control, put_rules, reserved_key, 400, "line ");
    assert_refused(&control, put_rules, "", 400, "no [[rules]]");
    let without_pro = RULES.replace("pro", "gold");
    assert_refused(&control, put_rules, &without_pro, 409, "no tier \"pro\"");

    let put_client = "PUT /v1/clients/k1";
    let bad_tier = r#"{"tier": "gold"}"#;
    assert_refused(&control, put_client, bad_tier, 400, "\"gold\" is neither");
    let bad_field = r#"{"tier": "free", "acount": "a"}"#;
    assert_refused(&control, put_client, bad_field, 400, "unknown field");

    let import = "POST /v1/clients";
    let bad_last_row = "client,tier\nk1,free\nk2,free\nk3,gold\n";
    assert_refused(&control, import, bad_last_row, 400, "line 4");

    for request in [put_rules, put_client, import] {
        let headers = [ADMIN, "Content-Length: 300000000"];
        assert_eq!(http(control.process.address, request, &headers).status, 413);
    }

    assert_version_in_force(&control, 1);
    let unchanged = control.get("/v1/clients/k1").json();
    assert_eq!(unchanged, json!({ "tier": "pro" }));
    assert_eq!(control.get("/v1/clients/k2").status, 404);
}

#[test]
fn a_key_that_the_toml_library_reserves_is_an_ordinary_id() {
    let control = Control::start(&[]);
    let rules = format!("{RULES}[clients]\n'$__toml_private_datetime' = 'pro'");
    control.write("PUT /v1/rules", &rules);
    assert_version_in_force(&control, 1);
}

#[test]
fn an_error_in_the_rules_is_a_problem_with_its_line_and_column() {
    let control = Control::start(&[]);
    let response = control.ask("PUT /v1/rules", &RULES.replace("2/day", "2/dya"));
    let content_type = response.header("content-type");
    assert_eq!(content_type, Some("application/problem+json"));
    let problem = response.json();
    assert_eq!(problem["status"], 400);
    assert_eq!(problem["line"], 6);
    assert_eq!(problem["column"], 11);
}

#[test]
fn clients_are_still_found_when_the_rules_begin_to_read_their_scheme() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    control.write("POST /v1/clients", "Bearer abc,pro");
    let by_authorization = RULES.replace("x-api-key", "authorization");
    control.write("PUT /v1/rules", &by_authorization);
    control.write("DELETE /v1/clients/abc", "");
    // This would be refused if an entry with the tier `pro` were left under the old digest.
    control.write("PUT /v1/rules", "rules = []");
}

#[test]
fn clients_are_still_found_when_the_rules_begin_or_cease_to_ignore_case() {
    let control = Control::start(&[]);
    let statuses = || ["Ann", "ann"].map(|id| control.get(&format!("/v1/clients/{id}")).status);
    control.write("PUT /v1/rules", RULES);
    control.write("POST /v1/clients", "Ann,pro");
    let in_lower_case = RULES.replace("header:", "lowercase:header:");
    control.write("PUT /v1/rules", &in_lower_case);
    assert_eq!(statuses(), [200, 200]);
    control.write("PUT /v1/rules", RULES);
    assert_eq!(statuses(), [200, 404]);
}

/// Runs `tollgate rules apply`, and returns its output or its error.
fn apply(control: &Control, rules: &str, token: &str, flags: &[&str]) -> String {
    std::fs::write(control.folder.path().join("rules.toml"), rules).unwrap();
    let output = tollgate()
        .args(["rules", "apply", "rules.toml", "--to", &control.url()])
        .args(flags)
        .env("TOLLGATE_ADMIN_TOKEN", token)
        .current_dir(&control.folder)
        .output()
        .unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn apply_puts_a_file_in_force_or_says_why_not() {
    let control = Control::start(&[]);
    let applied = apply(&control, RULES, "admin-secret", &[]);
    assert_eq!(applied, "applied as version 1\n");

    let invalid = apply(&control, "\nrules = 1", "admin-secret", &[]);
    assert_contains(&invalid, "line 2, column 9");
    let as_reader = apply(&control, RULES, "reader-secret", &[]);
    assert_contains(&as_reader, "needs the admin token");
    let without_token = apply(&control, RULES, "", &[]);
    assert_contains(&without_token, "set TOLLGATE_ADMIN_TOKEN");
    let stale = apply(&control, RULES, "admin-secret", &["--if-version", "7"]);
    assert_contains(&stale, "version 1 is in force");
    assert_version_in_force(&control, 1);
}
