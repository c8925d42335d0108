//! `--decision-log`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Gateway, failure, success, wait_for};

const RULES: &str = r#"
    client = ["header:x-api-key", "ip"]
    hashed = ["header:x-api-key"]
    clients.key-0123456789-secret = "pro"
    deny = [{ paths = ["/secret"] }]
    rules = [
        { name = "api", paths = ["/api/**"], limits = ["0/h"], tiers.pro = ["1/h log"] },
        { name = "trial", paths = ["/trial"], limits = ["0/h"], shadow = true },
        { name = "near", paths = ["/near"], limits = ["1/h log"], on_failure = "local" },
        { name = "shut", paths = ["/shut"], limits = ["1/h log"], on_failure = "closed" },
    ]
"#;
const KEY: &str = "X-Api-Key: key-0123456789-secret";
const DROPPED: &str = "decision_log_dropped_total";

fn start(log: &Path, flags: &[&str]) -> Gateway {
    let log_flags = ["--decision-log", log.to_str().unwrap()];
    Gateway::start(RULES, &[&log_flags, flags].concat())
}

fn check(gateway: &Gateway, target: &str, headers: &[&str]) -> u16 {
    let uri = format!("X-Forwarded-Uri: {target}");
    gateway
        .ask("GET /", &[&[uri.as_str()], headers].concat())
        .status
}

fn lines(log: &Path) -> Vec<Value> {
    let text = fs::read_to_string(log).unwrap_or_default();
    let whole = text
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    whole
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn outcomes(log: &Path) -> Vec<Value> {
    lines(log)
        .iter()
        .map(|line| line["outcome"].clone())
        .collect()
}

#[test]
fn a_line_names_the_client_and_the_limit_and_holds_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let mut gateway = start(&log, &[]);
    let id = "X-Request-Id: \"}\t\u{2028}\\";
    for status in [200, 429] {
        let headers = [KEY, id, "traceparent: 00-ab-cd-01"];
        assert_eq!(check(&gateway, "/api/a?token=secret", &headers), status);
    }
    assert_eq!(check(&gateway, "/trial", &[]), 200);
    assert_eq!(check(&gateway, "/secret", &[]), 403);
    assert_eq!(
        check(&gateway, &format!("/api/{}", "a".repeat(9000)), &[]),
        429
    );
    assert!(gateway.process.stop().success());

    assert_eq!(
        outcomes(&log),
        ["denied", "shadow_denied", "forbidden", "denied"]
    );
    let lines = lines(&log);
    let denial = &lines[0];
    assert!(!denial.to_string().contains("secret"), "{denial}");
    assert!(
        denial["client"]
            .as_str()
            .unwrap()
            .starts_with("header.x-api-key=key")
    );
    assert!(denial["time"].as_str().unwrap().ends_with('Z'));
    assert!(denial["wait"].as_f64().unwrap() > 3000.0);
    assert_eq!(denial["limit"], "1/1h log");
    let fields = [
        "tier",
        "rule",
        "method",
        "path",
        "traceparent",
        "request_id",
    ];
    let expected = [
        "pro",
        "api",
        "GET",
        "/api/a",
        "00-ab-cd-01",
        "\"}\t\u{fffd}\\",
    ];
    assert_eq!(fields.map(|name| denial[name].as_str().unwrap()), expected);
    assert_eq!(lines[3]["client"], "ip=127.0.0.1");
    assert_eq!(lines[3]["wait"], json!(null));
    assert_eq!(lines[3]["path"].as_str().unwrap().len(), 1024);
}

#[test]
fn fallbacks_are_logged_and_so_are_allowed_requests_if_asked() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let mut gateway = start(
        &log,
        &["--store", "redis://127.0.0.1:0", "--decision-log-all"],
    );
    for path in ["/free", "/api/a", "/shut", "/near", "/near"] {
        check(&gateway, path, &[KEY]);
    }
    gateway.process.stop();
    let expected = [
        "allowed",
        "failed_open",
        "allowed",
        "failed_closed",
        "failed_local",
        "allowed",
        "denied",
    ];
    assert_eq!(outcomes(&log), expected);
    assert_eq!(lines(&log)[6]["fallback"], "local");
    assert_eq!(gateway.process.log().matches("failure policy").count(), 1);
}

#[test]
fn a_rotated_log_is_opened_again() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let old = folder.path().join("log.1");
    let gateway = start(&log, &[]);
    check(&gateway, "/api/first", &[]);
    wait_for("the first line", || lines(&log).len() == 1);
    fs::rename(&log, &old).unwrap();
    gateway.process.signal("HUP");
    check(&gateway, "/api/second", &[]);
    wait_for("the second line", || lines(&log).len() == 1);
    assert_eq!(lines(&log)[0]["path"], "/api/second");
    assert_eq!(lines(&old).len(), 1);
}

#[test]
fn a_pipe_that_nobody_reads_blocks_no_request_and_no_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    success(Command::new("mkfifo").arg(&pipe));
    // Each request fails open under all of these, so that a few of them fill the queue.
    let rules: String = (0..100)
        .map(|number| format!("[[rules]]\nname = 'r{number}'\nlimits = ['1/h']\n"))
        .collect();
    let flags = [
        "--store",
        "redis://127.0.0.1:0",
        "--decision-log",
        pipe.to_str().unwrap(),
    ];
    let mut gateway = Gateway::start(&rules, &flags);
    for _ in 0..90 {
        assert_eq!(check(&gateway, "/", &[]), 200);
    }
    assert!(gateway.metric(DROPPED) >= 800.0);
    assert!(gateway.process.stop().success());
}

#[cfg(target_os = "linux")]
#[test]
fn the_lines_that_a_full_disk_loses_are_counted() {
    let mut gateway = start(Path::new("/dev/full"), &[]);
    for _ in 0..3 {
        assert_eq!(check(&gateway, "/api/a", &[]), 429);
    }
    wait_for("the count", || gateway.metric(DROPPED) == 3.0);
    assert!(gateway.process.stop().success());
    assert!(
        gateway
            .process
            .log()
            .contains("cannot write the decision log")
    );
}

#[test]
fn a_log_that_cannot_be_opened_stops_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("rules.toml");
    fs::write(&rules, RULES).unwrap();
    let gateway = [
        "gateway",
        "--listen",
        "127.0.0.1:0",
        "--rules",
        rules.to_str().unwrap(),
    ];
    let error = failure(
        &[
            &gateway[..],
            &["--decision-log", folder.path().to_str().unwrap()],
        ]
        .concat(),
    );
    assert!(error.contains("cannot open the decision log"), "{error}");
    let error = failure(&[&gateway[..], &["--decision-log-all"]].concat());
    assert!(error.contains("needs --decision-log"), "{error}");
}

#[test]
fn a_hashed_parameter_is_not_in_the_logged_path() {
    let rules = "hashed = ['param:key']
        rules = [{ name = 'a', paths = ['/hooks/{key}/send'], by = ['param:key'], limits = ['0/h'] }]";
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let gateway = Gateway::start(rules, &["--decision-log", log.to_str().unwrap()]);
    for target in ["/hooks/my-secret/send", "/x/../hooks/my-%73ecret/send"] {
        assert_eq!(check(&gateway, target, &[]), 429);
    }
    wait_for("the lines", || lines(&log).len() == 2);
    for line in lines(&log) {
        assert_eq!(line["path"], "/hooks/*/send");
        assert!(!line.to_string().contains("ecret"), "{line}");
    }
}
