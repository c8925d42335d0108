//! Blocks, by what a gateway answers.

use serde_json::json;

use super::fixture::{Fixture, ask, column, follower};
use crate::support::{Backend, assert_contains, http, metric, wait_for};

const RULES: &str = r#"
client = ["header:x-api-key", "query:key"]
hashed = ["header:x-api-key"]
exempt = [{ paths = ["/health"] }, { clients = ["monitor"] }]
clients.filed = { account = "acme" }
[[rules]]
name = "api"
paths = ["/api"]
limits = ["50/day log"]
tiers.staff = []
[[rules]]
name = "search"
paths = ["/search"]
by = ["client", "ip"]
limits = ["50/day log"]
"#;

#[test]
fn a_block_covers_every_tier_and_path_with_no_node_and_outlives_a_change_of_plan() {
    let mut fixture = Fixture::start(RULES);
    fixture.node.stop();
    let body = r#"{"for": "1h", "reason": "<b>scraping</b>"}"#;
    let block = fixture
        .change("PUT /v1/clients/team/ann/block", body)
        .json();
    assert_eq!(block["reason"], "<b>scraping</b>");
    assert_eq!(block["warnings"], json!([]));

    for (request, body) in [
        ("PUT /v1/clients/team/ann", r#"{"tier": "staff"}"#),
        (
            "PUT /v1/clients/team%2Fann",
            r#"{"tier": "default", "account": "acme"}"#,
        ),
        ("POST /v1/clients", "team/ann,staff"),
        ("PUT /v1/rules", &RULES.replace("50/day", "60/day")),
        ("DELETE /v1/clients/team/ann", ""),
    ] {
        fixture.change(request, body);
        for path in ["/api", "/search", "/no-rule"] {
            let response = fixture.ask("team/ann", path);
            assert_eq!(response.status, 429, "{request} {path}");
            let wait: u64 = response.header("retry-after").unwrap().parse().unwrap();
            assert!((3000..=3600).contains(&wait), "{wait}");
            assert!(!response.body.contains("scraping"));
        }
    }
    assert_eq!(fixture.ask("other", "/no-rule?key=team/ann").status, 429);
    assert_eq!(fixture.ask("other", "/no-rule").status, 200);
    assert_eq!(fixture.ask("team/ann", "/health").status, 200);
    assert_eq!(
        fixture.read("team/ann/details")["blocks"][0]["until"],
        block["until"]
    );

    fixture.change("DELETE /v1/clients/team/ann/block", "");
    assert_eq!(fixture.ask("team/ann", "/no-rule").status, 200);
    fixture.assert_refused("DELETE /v1/clients/team/ann/block", "", 404, "not blocked");
}

#[test]
fn a_block_replaces_an_earlier_one() {
    let fixture = Fixture::start(RULES);
    fixture.change("PUT /v1/clients/ann/block", "");
    let response = fixture.ask("ann", "/api");
    assert_eq!(
        (response.status, response.header("retry-after")),
        (403, None)
    );
    for (duration, seconds) in [("30d", 30 * 86_400), ("1h", 3600)] {
        fixture.change(
            "PUT /v1/clients/ann/block",
            &json!({ "for": duration }).to_string(),
        );
        let response = fixture.ask("ann", "/api");
        let wait: u64 = response.header("retry-after").unwrap().parse().unwrap();
        assert!((seconds - 600..=seconds).contains(&wait), "{wait}");
    }
    fixture.change("PUT /v1/clients/ann/block", r#"{"for": "1ms"}"#);
    assert_eq!(fixture.status("ann"), 200);
    assert_eq!(fixture.read("ann/details")["blocks"], json!([]));

    let audit = fixture.control.get("/v1/audit?client=ann").json();
    assert_eq!(
        column(&audit["entries"], "action"),
        json!(["block", "block", "block", "block"])
    );
    assert_eq!(audit["entries"][0]["from"], audit["entries"][1]["to"]);
}

#[test]
fn a_block_on_a_member_spares_its_account_and_one_on_the_account_does_not() {
    let fixture = Fixture::start(RULES);
    fixture.change("POST /v1/clients", "ann,default,acme\nbob,staff,acme");
    let statuses = || ["ann", "bob", "filed", "other"].map(|key| fixture.status(key));
    fixture.change("PUT /v1/clients/ann/block", "{}");
    assert_eq!(statuses(), [403, 200, 200, 200]);
    fixture.change("PUT /v1/clients/account:acme/block", "{}");
    assert_eq!(statuses(), [403, 403, 403, 200]);

    let details = fixture.read("ann/details");
    assert_eq!(
        column(&details["blocks"], "id"),
        json!(["ann", "account:acme"])
    );
    assert_eq!(details["account_members"], 3);
    fixture.assert_refused("DELETE /v1/clients/bob/block", "", 404, "account:acme");
    fixture.change("DELETE /v1/clients/account%3Aacme/block", "");
    assert_eq!(statuses(), [403, 200, 200, 200]);
}

#[test]
fn a_block_on_an_address_or_a_network_covers_clients_with_a_key() {
    let fixture = Fixture::start(RULES);
    for id in ["198.51.100.7", "198.51.100.0%2F24", "198.51.0.0/16"] {
        fixture
            .control
            .write(&format!("PUT /v1/clients/{id}/block"), "");
        wait_for("the block", || fixture.status("ann") == 403);
        let blocks = &fixture.read("198.51.100.7/details")["blocks"];
        assert_eq!(column(blocks, "id"), json!([id.replace("%2F", "/")]));
        let elsewhere = ["X-Forwarded-Uri: /api", "X-Forwarded-For: 192.0.2.1"];
        assert_eq!(
            http(fixture.gateway.address, "GET /", &elsewhere).status,
            200
        );
        fixture
            .control
            .write(&format!("DELETE /v1/clients/{id}/block"), "");
        wait_for("its end", || fixture.ask("ann", "/no-rule").status == 200);
    }
}

#[test]
fn a_client_can_be_blocked_by_its_hashed_id_and_the_audit_log_has_only_that() {
    let fixture = Fixture::start(RULES);
    let shown = fixture.read("key-7f3a-s3cret/details")["shown_id"].clone();
    assert_eq!(shown, "key+e9b86900229fab44fcc77468e29b72e8");
    fixture.change(
        &format!("PUT /v1/clients/{}/block", shown.as_str().unwrap()),
        "",
    );
    assert_eq!(fixture.status("key-7f3a-s3cret"), 403);
    fixture.change("DELETE /v1/clients/key-7f3a-s3cret/block", "");
    assert_eq!(fixture.status("key-7f3a-s3cret"), 200);

    let audit = fixture.control.get("/v1/audit?action=unblock");
    assert_eq!(audit.json()["entries"][0]["client"], shown);
    assert!(!fixture.control.get("/v1/audit").body.contains("s3cret"));
}

#[test]
fn a_block_that_is_faulty_or_could_match_nothing_is_refused() {
    let fixture = Fixture::start(RULES);
    let long_reason = json!({ "reason": "x".repeat(1025) }).to_string();
    for (id, body, status, cause) in [
        ("rl:all", "", 400, "store key"),
        ("rl:header.x-api-key=ann", "", 400, "store key"),
        ("198.51.100.0%2F33", "", 400, "not an address or a network"),
        ("%20", "", 400, "1 to 4096 bytes"),
        ("%FF", "", 400, "UTF-8"),
        ("account:acne", "", 409, "no client has the account"),
        ("monitor", "", 409, "[[exempt]]"),
        ("ann", r#"{"for": "soon"}"#, 400, "`for` must be"),
        ("ann", r#"{"for": "0s"}"#, 400, "`for` must be"),
        ("ann", r#"{"for": "99999w"}"#, 400, "`for` must be"),
        ("ann", r#"{"until": "2099-01-01"}"#, 400, "unknown field"),
        ("ann", &long_reason, 400, "1024 bytes"),
    ] {
        fixture.assert_refused(&format!("PUT /v1/clients/{id}/block"), body, status, cause);
    }
    assert_eq!(
        fixture.control.get("/v1/audit?action=block").json()["entries"],
        json!([])
    );
    fixture.change("PUT /v1/clients/bob", r#"{"tier": "staff"}"#);
    assert_eq!(fixture.status("ann"), 200);
}

#[test]
fn a_block_and_an_override_follow_an_id_that_new_rules_read_in_another_way() {
    let fixture = Fixture::start(RULES);
    fixture.change("PUT /v1/clients/Ann/block", "");
    fixture.change(
        "PUT /v1/clients/Bob/overrides/api",
        r#"{"limits": ["7/day log"]}"#,
    );
    let lowercase = RULES.replace(
        r#"["header:x-api-key", "query:key"]"#,
        r#"["lowercase:header:x-api-key"]"#,
    );
    fixture.change("PUT /v1/rules", &lowercase);
    assert_eq!(fixture.status("ANN"), 403);
    assert_eq!(fixture.limit("BOB").unwrap(), "7");
}

#[test]
fn blocks_and_overrides_hold_and_end_from_a_copy_with_the_service_down() {
    let mut fixture = Fixture::start(RULES);
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3);
    let ending = json!({ "limits": ["7/day log"], "until": soon.to_string() }).to_string();
    fixture.change("PUT /v1/clients/dee/overrides/api", &ending);
    fixture.change("PUT /v1/clients/bob/block", r#"{"for": "2s"}"#);
    fixture.change("PUT /v1/clients/ann/block", "");
    fixture.change(
        "PUT /v1/clients/cat/overrides/api",
        r#"{"limits": ["9/day log"]}"#,
    );
    // A gateway writes one change to its copy before it takes the next.
    fixture.change("PUT /v1/clients/eve", r#"{"tier": "staff"}"#);
    fixture.control.process.stop();
    fixture.gateway = follower(&fixture.control, &[]);

    assert_eq!(fixture.status("ann"), 403);
    assert_eq!(fixture.limit("cat").unwrap(), "9");
    wait_for("the override to end", || {
        fixture.limit("dee").unwrap() == "50"
    });
    assert!(jiff::Timestamp::now().as_millisecond() >= soon.as_millisecond());
    wait_for("the block to end", || fixture.status("bob") == 200);
}

#[test]
fn the_proxy_and_a_check_for_nginx_refuse_a_blocked_client() {
    let fixture = Fixture::start(RULES);
    fixture.change("PUT /v1/clients/ann/block", r#"{"for": "1h"}"#);

    let for_nginx = follower(&fixture.control, &["--deny-status", "403"]);
    let response = ask(&for_nginx, "ann", "/api");
    assert_eq!(
        (response.status, response.header("x-ratelimit-limit")),
        (403, Some("0"))
    );

    let backend = Backend::start();
    let flags = ["--upstream", &backend.url, "--metrics", "127.0.0.1:0"];
    let mut proxy = follower(&fixture.control, &flags);
    let response = http(proxy.address, "GET /any", &["X-Api-Key: ann"]);
    assert_eq!(response.status, 429);
    assert_contains(&response.body, "This client is blocked. Retry in");
    assert!(backend.arrivals().is_empty());
    let metrics = proxy.logged_address("metrics on ");
    assert_eq!(metric(metrics, "tollgate_gateway_blocked_total"), 1.0);
}

#[test]
fn an_id_with_a_plus_is_found_as_it_is_typed() {
    let fixture = Fixture::start(RULES);
    fixture.change("PUT /v1/clients/key-7f3a-s3cret/block", "");
    assert_eq!(fixture.status("key-7f3a-s3cret"), 403);
    let id = "key+e9b86900229fab44fcc77468e29b72e8";
    for route in ["audit", "denials"] {
        let path = format!("/v1/{route}?client={id}");
        wait_for(route, || fixture.control.get(&path).body.contains(id));
    }
    fixture.assert_refused("GET /v1/audit?rule=api", "", 400, "unknown field");
}

#[test]
fn the_rules_token_is_not_told_the_reason_for_a_block() {
    let fixture = Fixture::start(RULES);
    fixture.change("PUT /v1/clients/ann", r#"{"tier": "staff"}"#);
    fixture.change("PUT /v1/clients/ann/block", r#"{"reason": "fraud"}"#);
    let (address, token) = (
        fixture.control.process.address,
        "Authorization: Bearer reader-secret",
    );
    let entry = crate::support::http(address, "GET /v1/clients/ann", &[token]);
    assert_eq!(entry.json(), json!({"tier": "staff"}));
}

#[test]
fn a_misspelt_address_is_not_blocked_as_a_name() {
    let fixture = Fixture::start(RULES);
    for id in ["10.8.*", "%5B2001:db8::1%5D"] {
        let request = format!("PUT /v1/clients/{id}/block");
        fixture.assert_refused(&request, "", 400, "not an address or a network");
    }
}
