//! A client's usage and its reset, and the store's routes where they could miss a client.

use serde_json::json;

use super::fixture::{Fixture, column};
use crate::support::{assert_contains, wait_for};

const RULES: &str = r#"
client = ["header:x-api-key"]
hashed = ["header:x-api-key"]
[[rules]]
name = "api"
paths = ["/api"]
limits = ["3/day log", "40/year"]
tiers.pro = ["5/day log"]
[[rules]]
name = "export"
paths = ["/export"]
limits = ["2/day token"]
[[rules]]
name = "login"
paths = ["/login"]
limits = ["1/day log"]
ban = { after = 1, within = "1h", for = "1h" }
[[rules]]
name = "site"
paths = ["/site"]
by = []
limits = ["900/day log"]
"#;
const SEARCH: &str = r#"
[[rules]]
name = "search"
paths = ["/search"]
by = ["client", "ip"]
limits = ["1/day log"]
"#;

#[test]
fn usage_has_every_limit_of_the_plan_as_the_gateway_counts_it() {
    let mut fixture = Fixture::start(&format!("{RULES}{SEARCH}"));
    for path in ["/api", "/api", "/site", "/login", "/login"] {
        fixture.ask("key-7f3a-s3cret", path);
    }
    for id in ["key-7f3a-s3cret", "key+e9b86900229fab44fcc77468e29b72e8"] {
        let usage = fixture.read(&format!("{id}/usage"));
        let limits = &usage["limits"];
        assert_eq!(
            column(limits, "rule"),
            json!(["api", "api", "export", "login", "site"])
        );
        assert_eq!(column(limits, "limit"), json!([3, 40, 2, 1, 900]));
        assert_eq!(column(limits, "remaining"), json!([1, 38, 2, 0, 899]));
        assert_eq!(limits[0]["policy"], "3/1d log");
        assert!((86_000..=86_400).contains(&limits[0]["reset"].as_u64().unwrap()));
        assert!(limits[3]["banned_until"].is_string());
        assert_eq!(limits[4]["shared_by"], "everyone");
        assert_eq!(column(&usage["not_shown"], "rule"), json!(["search"]));
    }
    assert_eq!(fixture.use_up("key-7f3a-s3cret"), 1);

    fixture.change("POST /v1/clients", "ann,pro,acme\nbob,pro,acme");
    let own = r#"{"limits": ["9/day log", "4 concurrent"]}"#;
    let saved = fixture.change("PUT /v1/clients/ann/overrides/api", own);
    assert_contains(&saved.body, "Forward-auth");
    assert_eq!(fixture.use_up("bob"), 5);
    let limits = &fixture.read("ann/usage")["limits"];
    assert_eq!(column(limits, "remaining"), json!([4, 4, 2, 1, 899]));
    assert_eq!(
        (&limits[0]["overridden"], &limits[0]["shared_by"]),
        (&json!(true), &json!("account"))
    );
    assert_eq!(fixture.use_up("ann"), 4);

    fixture.node.stop();
    fixture.assert_refused("GET /v1/clients/ann/usage", "", 503, "node");
    fixture.assert_refused("POST /v1/clients/ann/reset", "", 503, "node");
    assert_eq!(fixture.read("ann/details")["tier"], "pro");
}

#[test]
fn a_reset_reaches_one_rule_or_all_and_says_what_it_left() {
    let fixture = Fixture::start(&format!("{RULES}{SEARCH}"));
    let status = |path| fixture.ask("ann", path).status;
    for path in ["/api", "/export", "/login", "/search"] {
        wait_for("a denial", || status(path) == 429);
    }
    let reset = fixture
        .control
        .write("POST /v1/clients/ann/reset", r#"{"rule": "api"}"#);
    assert_eq!(
        reset.json(),
        json!({"reset": 1, "unbanned": 0, "not_reset": []})
    );
    // A gateway repeats a denial for up to a second.
    wait_for("the reset", || status("/api") == 200);
    assert_eq!(
        column(&fixture.read("ann/usage")["limits"], "remaining"),
        json!([2, 39, 0, 0, 900])
    );

    let reset = fixture
        .control
        .write("POST /v1/clients/ann/reset", "")
        .json();
    assert_eq!(
        (&reset["reset"], &reset["unbanned"]),
        (&json!(2), &json!(1))
    );
    assert_eq!(
        column(&reset["not_reset"], "rule"),
        json!(["site", "search"])
    );
    wait_for("the reset", || status("/export") == 200);
    wait_for("the ban to end", || status("/login") == 200);
    assert_eq!(status("/search"), 429);

    fixture.assert_refused(
        "POST /v1/clients/ann/reset",
        r#"{"rule": "apj"}"#,
        400,
        "`rule`",
    );
    let audit = fixture.control.get("/v1/audit?action=reset").json();
    assert_eq!(column(&audit["entries"], "rule"), json!([null, "api"]));
}

#[test]
fn a_change_to_an_unlisted_key_that_counts_by_address_says_so() {
    let fixture = Fixture::start(&format!("unknown_clients = 'ip'\n{RULES}"));
    assert_eq!(fixture.use_up("ann"), 3);
    for route in ["POST /v1/store/reset", "POST /v1/store/unban"] {
        fixture.assert_refused(route, r#"{"client": "ann"}"#, 409, "counts by its address");
    }
    fixture.assert_refused(
        "POST /v1/clients/ann/reset",
        "",
        409,
        "counts by its address",
    );
    assert_eq!(fixture.status("ann"), 429);
    fixture
        .control
        .write("POST /v1/clients/198.51.100.7/reset", "");
    wait_for("the reset", || fixture.status("ann") == 200);
    fixture.change("PUT /v1/clients/ann/block", "");
    assert_eq!((fixture.status("ann"), fixture.status("bob")), (403, 200));
}

#[test]
fn a_ban_can_be_shortened_and_is_refused_where_it_would_miss() {
    let fixture = Fixture::start(RULES);
    let ban = |id: &str, duration: &str| json!({"client": id, "for": duration}).to_string();
    fixture
        .control
        .write("POST /v1/store/ban", &ban("ann", "30d"));
    fixture
        .control
        .write("POST /v1/store/ban", &ban("ann", "1h"));
    let response = fixture.ask("ann", "/api");
    let wait: u64 = response.header("retry-after").unwrap().parse().unwrap();
    assert!((3000..=3600).contains(&wait), "{wait}");

    fixture.change("PUT /v1/clients/bob/block", "");
    fixture.assert_refused(
        "POST /v1/store/unban",
        r#"{"client": "bob"}"#,
        409,
        "is blocked",
    );
    fixture.change("PUT /v1/rules", &format!("{RULES}{SEARCH}"));
    for (id, cause) in [
        ("cat", "second identity"),
        ("198.51.100.0/24", "/block"),
        ("account:acme", "/block"),
        ("rl:header.x-api-key=cat", "store key"),
    ] {
        fixture.assert_refused("POST /v1/store/ban", &ban(id, "1h"), 409, cause);
    }
    assert_eq!(fixture.status("cat"), 200);

    // A rule that matches every request carries the ban to those of the others.
    let everywhere = RULES.replace("paths = [\"/api\"]", "");
    fixture.change("PUT /v1/rules", &format!("{everywhere}{SEARCH}"));
    fixture
        .control
        .write("POST /v1/store/ban", &ban("cat", "1h"));
    assert_eq!(fixture.ask("cat", "/search").status, 429);
}
