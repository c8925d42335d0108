//! One client's overrides and billing start, and the ETag that guards them.

use serde_json::json;

use super::fixture::Fixture;
use crate::support::{ADMIN, assert_contains, http_with_body};

const RULES: &str = r#"
client = ["header:x-api-key"]
clients.filed = { overrides.api.limits = ["4/day log"] }
[[rules]]
name = "api"
paths = ["/api"]
limits = ["2/day log"]
tiers.pro = ["5/day log"]
[[rules]]
name = "quota/month"
paths = ["/quota"]
limits = ["100/year from billing"]
"#;
const RAISE: &str = r#"{"limits": ["8/day log"], "until": "2099-03-01T00:00:00Z"}"#;

#[test]
fn an_override_keeps_usage_and_outlives_a_change_of_plan() {
    let fixture = Fixture::start(RULES);
    assert_eq!(fixture.use_up("ann"), 2);
    let saved = fixture
        .change("PUT /v1/clients/ann/overrides/api", RAISE)
        .json();
    let expected =
        json!({"limits": ["8/day log"], "until": "2099-03-01T00:00:00Z", "warnings": []});
    assert_eq!(saved, expected);
    assert_eq!(fixture.use_up("ann"), 6);
    assert_eq!(fixture.limit("bob").unwrap(), "2");

    fixture.change(
        "PUT /v1/clients/ann",
        r#"{"tier": "default", "billing_start": "2026-01-14"}"#,
    );
    fixture.change("POST /v1/clients", "ann,pro");
    assert_eq!(fixture.limit("ann").unwrap(), "8");
    assert_eq!(
        fixture.read("ann")["overrides"]["api"]["limits"],
        json!(["8/day log"])
    );
    fixture.change("DELETE /v1/clients/ann/overrides/api", "");
    assert_eq!(fixture.limit("ann").unwrap(), "5");
    assert_eq!(
        fixture.read("ann"),
        json!({"tier": "pro", "billing_start": "2026-01-14"})
    );

    fixture.change(
        "PUT /v1/clients/ann/overrides/quota%2Fmonth",
        r#"{"limits": []}"#,
    );
    assert_eq!(
        fixture.ask("ann", "/quota").header("x-ratelimit-limit"),
        None
    );
}

#[test]
fn the_services_override_wins_over_the_files() {
    let fixture = Fixture::start(RULES);
    let source = || fixture.read("filed/details")["overrides"]["api"]["source"].clone();
    fixture.change("PUT /v1/clients/filed/overrides/api", RAISE);
    assert_eq!(
        (fixture.limit("filed").unwrap(), source()),
        ("8".into(), json!("service"))
    );
    fixture.change("DELETE /v1/clients/filed/overrides/api", "");
    assert_eq!(
        (fixture.limit("filed").unwrap(), source()),
        ("4".into(), json!("file"))
    );
    fixture.assert_refused(
        "DELETE /v1/clients/filed/overrides/api",
        "",
        404,
        "in the rules file",
    );
}

#[test]
fn a_billing_start_moves_the_window_of_a_whole_account() {
    let fixture = Fixture::start(RULES);
    fixture.change(
        "PUT /v1/clients/bob",
        r#"{"tier": "pro", "account": "acme"}"#,
    );
    let entry = json!({"tier": "pro", "account": "acme", "billing_start": "2026-04-06"});
    assert_eq!(
        fixture
            .change("PUT /v1/clients/ann", &entry.to_string())
            .json(),
        entry
    );
    let response = fixture.ask("bob", "/quota");
    let reset = response
        .header("x-ratelimit-reset")
        .unwrap()
        .parse()
        .unwrap();
    assert_contains(
        &jiff::Timestamp::from_second(reset).unwrap().to_string(),
        "-04-06T00:00:0",
    );
    assert_eq!(fixture.read("bob/details")["billing_start"], "2026-04-06");

    let faulty = r#"{"tier": "default", "billing_start": "2026-02-30"}"#;
    fixture.assert_refused("PUT /v1/clients/ann", faulty, 400, "billing_start");
    assert_eq!(fixture.read("ann"), entry);
}

#[test]
fn an_override_that_is_faulty_or_would_not_apply_is_refused() {
    let synced = RULES.replace("name = \"api\"", "name = \"api\"\nsync = \"100ms\"");
    let fixture = Fixture::start(&format!("unknown_clients = 'ip'\n{synced}"));
    let until = |time: &str| json!({"limits": ["9/day"], "until": time}).to_string();
    for (path, body, status, cause) in [
        ("filed/overrides/apj", RAISE, 400, "no rule named \"apj\""),
        (
            "filed/overrides/api",
            r#"{"limits": ["9/fortnite"]}"#,
            400,
            "9/fortnite",
        ),
        (
            "filed/overrides/api",
            r#"{"limits": ["9/day", "8/day"]}"#,
            400,
            "no two",
        ),
        (
            "filed/overrides/api",
            r#"{"limits": ["9/s leaky"]}"#,
            400,
            "`sync`",
        ),
        ("filed/overrides/api", "{}", 400, "missing field `limits`"),
        (
            "filed/overrides/api",
            &until("2099-02-30"),
            400,
            "until: expected a time",
        ),
        (
            "filed/overrides/api",
            &until("2099-03-01T09:00"),
            400,
            "needs Z",
        ),
        (
            "filed/overrides/api",
            &until("1960-03-01"),
            400,
            "has passed",
        ),
        ("account:acme/overrides/api", RAISE, 400, "one client"),
        ("rl:all/overrides/api", RAISE, 400, "store key"),
        ("unlisted/overrides/api", RAISE, 409, "give it a tier first"),
    ] {
        fixture.assert_refused(&format!("PUT /v1/clients/{path}"), body, status, cause);
    }
    fixture.change("PUT /v1/clients/bob", r#"{"tier": "pro"}"#);
    assert_eq!(fixture.limit("filed").unwrap(), "4");
}

#[test]
fn an_override_that_new_rules_cannot_apply_is_passed_over_with_a_warning() {
    let fixture = Fixture::start(RULES);
    fixture.change(
        "PUT /v1/clients/ann/overrides/api",
        r#"{"limits": ["900/s leaky"]}"#,
    );
    fixture.change(
        "PUT /v1/rules",
        &RULES.replace("name = \"api\"", "name = \"api\"\nsync = \"1s\""),
    );
    assert_eq!(fixture.limit("ann").unwrap(), "2");
    assert_contains(
        fixture.read("ann/details")["warnings"][0].as_str().unwrap(),
        "does nothing",
    );
}

#[test]
fn if_match_guards_every_write_to_a_client() {
    let fixture = Fixture::start(RULES);
    let write = |request: &str, etag: &str, body| {
        let headers = [ADMIN, &format!("If-Match: {etag}")];
        http_with_body(fixture.control.process.address, request, &headers, body)
    };
    let mut etag = fixture.read("ann/details")["etag"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        write("PUT /v1/clients/ann", "*", r#"{"tier": "pro"}"#).status,
        412
    );
    for (request, body) in [
        ("PUT /v1/clients/ann", r#"{"tier": "pro"}"#),
        ("PUT /v1/clients/ann/overrides/api", RAISE),
        ("PUT /v1/clients/ann/block", "{}"),
        ("DELETE /v1/clients/ann/overrides/api", ""),
        ("DELETE /v1/clients/ann/block", ""),
        ("DELETE /v1/clients/ann", ""),
    ] {
        let first = write(request, &etag, body);
        assert!(first.status < 300, "{first:?}");
        assert_eq!(write(request, &etag, body).status, 412, "{request}");
        etag = first.header("etag").unwrap().to_owned();
        assert_eq!(fixture.read("ann/details")["etag"], etag);
    }
}

#[test]
fn a_client_that_was_read_can_be_written_back() {
    let fixture = Fixture::start(RULES);
    fixture.change("PUT /v1/clients/ann", r#"{"tier": "default"}"#);
    fixture.change("PUT /v1/clients/ann/overrides/api", RAISE);
    fixture.change("PUT /v1/clients/ann/block", "");
    let mut client = fixture.read("ann");
    client["tier"] = json!("pro");
    assert_eq!(
        fixture
            .change("PUT /v1/clients/ann", &client.to_string())
            .json(),
        client
    );
    client["overrides"] = json!({});
    fixture.assert_refused("PUT /v1/clients/ann", &client.to_string(), 400, "their own");
    assert_eq!(fixture.status("ann"), 403);
}

#[test]
fn forward_auth_keeps_the_tiers_limits_in_place_of_a_concurrent_override() {
    let fixture = Fixture::start(RULES);
    let places = r#"{"limits": ["3 concurrent"]}"#;
    let saved = fixture.change("PUT /v1/clients/ann/overrides/api", places);
    assert_contains(&saved.body, "keeps the tier's limits");
    assert_eq!(fixture.use_up("ann"), 2);
}

#[test]
fn an_id_that_the_rules_only_count_by_gets_warnings_and_the_gateways_limits() {
    let rule = "name = 'api', by = ['header:x-api-key'], limits = ['2/day log']";
    let fixture = Fixture::start(&format!("rules = [{{ {rule} }}]"));
    let saved = fixture.change("PUT /v1/clients/ann/overrides/api", RAISE);
    assert_eq!(fixture.limit("ann").unwrap(), "2");
    assert_eq!(fixture.read("ann/usage")["limits"][0]["limit"], 2);
    let details = fixture.control.get("/v1/clients/ann/details");
    for reply in [
        saved,
        details,
        fixture.control.get("/v1/denials?client=ann"),
    ] {
        assert_contains(&reply.body, "know clients only by address");
    }
}

#[test]
fn a_plan_for_a_network_is_shown_with_a_warning() {
    let fixture = Fixture::start(RULES);
    fixture.change("PUT /v1/clients/198.51.100.0/24", r#"{"tier": "pro"}"#);
    let details = fixture.read("198.51.100.0/24/details");
    assert_contains(details["warnings"][0].as_str().unwrap(), "[networks]");
}
