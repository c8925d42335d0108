//! `POST /v1/clients`, up to the gateway's next answer.

use std::fmt::Write;
use std::net::SocketAddr;

use serde_json::json;

use super::RULES;
use crate::support::{
    ADMIN, Conn, Control, Process, Response, assert_contains, http, http_with_body, tollgate,
    wait_for,
};

const BILLED_RULES: &str = r#"client = ["header:x-api-key"]
default_tier = "free"
[[rules]]
name = "api"
limits = ["2/day log"]
tiers.pro = ["500/month from billing"]
"#;

fn follow(control: &Control) -> Process {
    let mut command = tollgate();
    command
        .args([
            "gateway",
            "--listen",
            "127.0.0.1:0",
            "--rules",
            &control.url(),
        ])
        .env("TOLLGATE_RULES_TOKEN", "reader-secret");
    Process::start(&mut command)
}

fn check(gateway: &Process, key: &str) -> Response {
    let key = format!("X-Api-Key: {key}");
    http(gateway.address, "GET /", &["X-Forwarded-Uri: /", &key])
}

fn limit(gateway: &Process, key: &str) -> u32 {
    let response = check(gateway, key);
    response
        .header("x-ratelimit-limit")
        .unwrap()
        .parse()
        .unwrap()
}

/// The day of the month on which a client's quota renews.
fn billing_day(gateway: &Process, key: &str) -> i8 {
    let response = check(gateway, key);
    let reset = response
        .header("x-ratelimit-reset")
        .unwrap()
        .parse()
        .unwrap();
    let reset = jiff::Timestamp::from_second(reset).unwrap();
    jiff::tz::TimeZone::UTC.to_datetime(reset).day()
}

#[test]
fn a_billing_export_gives_gateways_tiers_and_billing_days() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", BILLED_RULES);
    control.write("PUT /v1/clients/lapsed", r#"{"tier": "pro"}"#);
    let following = follow(&control);
    let export = "API key,Team,Product,Anchor (UTC)\n\
                  own,,Pro,2026-01-14 12:00\n\
                  first,acme,Pro,2026-01-20 12:00\n\
                  second,acme,Pro,\n\
                  lapsed,,,\n\
                  ,,Pro,\n";
    let request = "POST /v1/clients?client=API+key&tier=Product&account=Team\
                   &billing_start=Anchor+(UTC)&blank=";
    let refused = control.ask(&format!("{request}drop"), export);
    assert_eq!(refused.status, 400);
    assert_contains(&refused.body, "expected `skip` or `default`");

    let summary = control.write(&format!("{request}default"), export).json();
    assert_eq!(
        summary,
        json!({ "imported": 4, "changed": 4, "skipped": 1 })
    );
    for gateway in [following, follow(&control)] {
        wait_for("the import", || limit(&gateway, "lapsed") == 2);
        assert_eq!(billing_day(&gateway, "own"), 14);
        assert_eq!(billing_day(&gateway, "second"), 20);
    }

    let gateway = follow(&control);
    control.write(
        "POST /v1/clients",
        "client,tier,billing_start\nown,pro,\nlapsed,pro,",
    );
    wait_for("the import", || limit(&gateway, "lapsed") == 500);
    assert_eq!(billing_day(&gateway, "own"), 1);
}

/// Sends half of an import's body.
fn stall_import(address: SocketAddr) -> Conn {
    let mut conn = Conn::open(address);
    conn.send(format!(
        "POST /v1/clients HTTP/1.1\r\nHost: test\r\n{ADMIN}\r\nContent-Length: 20\r\n\r\nhalf,pro\n"
    ));
    conn
}

#[test]
fn imports_past_the_queue_are_refused_while_other_writes_go_on() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let stalled: Vec<Conn> = (0..19)
        .map(|_| stall_import(control.process.address))
        .collect();
    wait_for("the refusal", || {
        stalled
            .iter()
            .any(|conn| has_answered(conn, b"HTTP/1.1 503"))
    });
    control.write("PUT /v1/rules", &format!("{RULES}# edited"));
    control.write("PUT /v1/clients/k", r#"{"tier": "pro"}"#);

    drop(stalled);
    wait_for("room", || {
        control.ask("POST /v1/clients", "k,free").status == 200
    });
    assert_eq!(control.get("/v1/clients/half").status, 404);
}

fn has_answered(conn: &Conn, expected: &[u8]) -> bool {
    let socket = conn.0.get_ref();
    socket.set_nonblocking(true).unwrap();
    let mut start = vec![0; expected.len()];
    socket.peek(&mut start).is_ok() && start == expected
}

#[test]
fn a_reader_sees_all_of_a_long_import_or_none_of_it() {
    const CLIENTS: usize = 10_000;
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let mut file = String::new();
    for number in 0..CLIENTS {
        writeln!(file, "key-{number},pro").unwrap();
    }
    let address = control.process.address;
    std::thread::scope(|scope| {
        let import = scope.spawn(|| http_with_body(address, "POST /v1/clients", &[ADMIN], &file));
        // Once a client shows, every one that is read later must show too.
        let mut has_shown = false;
        for number in (0..CLIENTS).cycle() {
            let has_ended = import.is_finished();
            let shows = control.get(&format!("/v1/clients/key-{number}")).status == 200;
            assert!(shows || !(has_shown || has_ended));
            has_shown = shows;
            if has_ended {
                break;
            }
        }
        assert_eq!(import.join().unwrap().json()["changed"], CLIENTS);
    });
}

#[test]
fn a_billing_export_changes_only_what_the_query_names() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", BILLED_RULES);
    control.write(
        "PUT /v1/clients/member",
        r#"{"tier": "free", "account": "acme"}"#,
    );
    control.write(
        "PUT /v1/clients/other",
        r#"{"tier": "pro", "account": "acme"}"#,
    );
    let export = "Account,API key,Product,Since\nActive,member,Pro,2026-01-14\nActive,alone,Pro,\n";
    let request = "POST /v1/clients?client=API+key&tier=Product";
    control.write(request, export);
    let entry = |id: &str| control.get(&format!("/v1/clients/{id}")).json();
    assert_eq!(entry("member"), json!({"tier": "pro", "account": "acme"}));
    assert_eq!(entry("alone"), json!({"tier": "pro"}));

    control.write(&format!("{request}&billing_start=Since"), export);
    assert_eq!(billing_day(&follow(&control), "other"), 14);
}

#[test]
fn the_clients_of_an_account_have_one_billing_start_or_none() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", BILLED_RULES);
    let put = |id: &str, account: &str, start: Option<&str>| {
        let entry = json!({"tier": "pro", "account": account, "billing_start": start});
        control.write(&format!("PUT /v1/clients/{id}"), &entry.to_string());
    };
    put("first", "acme", Some("2026-01-05"));
    put("second", "acme", Some("2026-01-20"));
    put("second", "acme", None);
    put("joining", "", Some("2026-01-09"));
    put("waiting", "globex", None);
    control.write("POST /v1/clients", "first,pro,acme\njoining,pro,globex");

    let gateway = follow(&control);
    let days = ["first", "second", "joining", "waiting"].map(|key| billing_day(&gateway, key));
    assert_eq!(days, [1, 1, 9, 9]);
}
