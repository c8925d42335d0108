//! `tollgate rules replay`.

mod formats;
mod missing_inputs;

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::{assert_contains, assert_starts_with, tollgate};

/// A line of an access log in the combined format.
fn log_line(address: &str, time: &str, request: &str, status: u16) -> String {
    format!(
        "{address} - - [01/Mar/2026:{time}] \"{request} HTTP/1.1\" {status} 12 \"-\" \"curl/8\"\n"
    )
}

struct Printed {
    stdout: String,
    stderr: String,
}

fn replay(rules: &str, log: impl AsRef<[u8]>, flags: &[&str]) -> Printed {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rules.toml"), rules).unwrap();
    std::fs::write(folder.path().join("log"), log).unwrap();
    let output = tollgate()
        .args(["rules", "replay", "rules.toml", "log"])
        .args(flags)
        .current_dir(&folder)
        .output()
        .unwrap();
    let has_error = String::from_utf8_lossy(&output.stderr).contains("error: ");
    assert_eq!(output.status.success(), !has_error);
    Printed {
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn json_report(rules: &str, log: &str, flags: &[&str]) -> Value {
    let printed = replay(rules, log, &[&["--json"], flags].concat());
    serde_json::from_str(&printed.stdout).expect(&printed.stderr)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

const SAMPLE_RULES: &str = r#"
    [[rules]]
    name = "api"
    limits = ["3/min fixed"]
    paths = ["/api/**"]

    [[rules]]
    name = "login"
    limits = ["1/h log"]
    methods = ["POST"]
    refund_on_status = ["2xx"]

    [[rules]]
    name = "trial"
    limits = ["1/day"]
    by = ["header:x-api-key"]
    paths = ["/api/**"]
    shadow = true

    [[rules]]
    name = "shop"
    limits = ["1/day"]
    hosts = ["shop.test"]"#;

const SAMPLE_REPORT: &str = "\
15 requests, from 2026-03-01T10:00:59Z to 2026-03-01T10:02:01Z
5 denied (33.3%)
2 unreadable lines skipped (line 11, line 18)

rule api: 9 matched, 3 denied (33.3%)
         3  ip=192.0.2.1

rule login: 6 matched, 2 denied (33.3%)
         2  ip=192.0.2.2

rule trial (shadow): 9 matched, 5 denied (55.6%)
  warning: needs header:x-api-key, which the log lacks, so clients are told apart without it, as by address
         5  ip=192.0.2.1

rule shop: 0 matched, 0 denied (0.0%)
  warning: needs the host, which the log lacks, so it matches no line without one
";

/// The sample log, in parts that can be compressed one by one.
fn sample_log() -> [String; 6] {
    let failed_login = log_line("192.0.2.2", "10:02:01 +0000", "POST /login", 401);
    let overlong_request = format!("GET /{}", "a".repeat(70_000));
    [
        log_line("192.0.2.1", "10:00:59 +0000", "GET /api/a", 200).repeat(5),
        // This is the next minute, in another time zone.
        log_line("192.0.2.1", "11:01:00 +0100", "GET /%61pi/a", 200).repeat(4),
        "\nnot a log line\n".into(),
        log_line("192.0.2.2", "10:02:00 +0000", "POST /login", 200).repeat(3),
        failed_login.replace('\n', "\r\n").repeat(3),
        log_line("192.0.2.2", "10:02:02 +0000", &overlong_request, 414),
    ]
}

#[test]
fn the_report_names_who_would_have_been_denied_and_what_the_log_lacks() {
    let printed = replay(SAMPLE_RULES, sample_log().concat(), &[]);
    assert_eq!(printed.stdout, SAMPLE_REPORT);
}

#[test]
fn concatenated_gzip_files_are_read_as_one_log() {
    let compressed = sample_log().map(|part| gzip(&part)).concat();
    assert_eq!(replay(SAMPLE_RULES, compressed, &[]).stdout, SAMPLE_REPORT);
}

#[test]
fn a_truncated_gzip_file_is_reported_as_far_as_it_can_be_read() {
    let log = sample_log();
    let mut truncated = gzip(&log[0]);
    truncated.extend(&gzip(&log[1])[..20]);
    let printed = replay(SAMPLE_RULES, truncated, &[]);
    assert_starts_with(&printed.stdout, "5 requests");
    assert_contains(&printed.stderr, "cannot read all");
}

#[test]
fn one_of_a_thing_is_named_in_the_singular() {
    let rules = "rules = [{ name = 'all', limits = ['1/h'] }]";
    let line = |address| log_line(address, "10:00:00 +0000", "GET /", 200);
    let printed = replay(rules, line("192.0.2.1"), &[]);
    assert_starts_with(&printed.stdout, "1 request, from");

    let log = [line("192.0.2.1"), line("192.0.2.2")].concat().repeat(2);
    let printed = replay(rules, log, &["--top", "1"]);
    assert_contains(&printed.stdout, "and 1 more client\n");
}

#[test]
fn a_log_in_another_format_is_refused() {
    let json_lines = "{\"path\": \"/\"}\n";
    let without_line_feeds = sample_log()[0].replace('\n', "\r");
    for log in [json_lines, &without_line_feeds] {
        assert_contains(&replay(SAMPLE_RULES, log, &[]).stderr, "common or combined");
    }
}

#[test]
fn lines_are_put_in_order_and_a_far_off_date_does_not_affect_the_others() {
    let rules = r#"rules = [{ name = "api", limits = ["1/s token"] }]"#;
    let line_at = |second: u32| log_line("::1", &format!("10:00:{second:02} +0000"), "GET /", 200);
    let mut log = line_at(0).replace("2026", "2126");
    for second in [2, 0, 3, 1, 1] {
        log += &line_at(second);
    }
    let report = json_report(rules, &log, &[]);
    assert_eq!(
        report["rules"][0]["most_denied"],
        json!([{ "client": "ip=::/64", "denied": 1 }])
    );
}

#[test]
fn a_long_log_of_one_off_clients_is_counted_exactly_in_little_memory() {
    let rules = r#"rules = [{ name = "api", limits = ["1/s fixed"] }]"#;
    // In each second, a new client and a regular one send two requests each.
    let mut log = String::new();
    for n in 0..60_000_u32 {
        let time = format!("{:02}:{:02}:{:02} +0000", n / 3600, n / 60 % 60, n % 60);
        let new_client = format!("10.0.{}.{}", n / 256, n % 256);
        log += &log_line(&new_client, &time, "GET /", 200).repeat(2);
        log += &log_line("192.0.2.1", &time, "GET /", 200).repeat(2);
    }
    let report = json_report(rules, &log, &["--max-memory", "2mb"]);
    assert_eq!(report["requests"], 240_000);
    assert_eq!(report["denied"], 120_000);
    assert_eq!(report["evicted"], 0);
    assert_eq!(report["late"], 0);
    assert_eq!(
        report["rules"][0]["most_denied"][0],
        json!({ "client": "ip=192.0.2.1", "denied": 60_000 })
    );
    assert_eq!(report["rules"][0]["clients_are_exact"], false);
}

#[test]
fn the_manuals_example_is_what_it_prints() {
    let rules = include_str!("../../docs/examples/rules.toml");
    let log = include_str!("../../docs/examples/access.log");
    let manual = include_str!("../../docs/replay.md");
    let report = replay(rules, log, &[]).stdout;
    assert!(!report.is_empty());
    assert_contains(manual, &format!("access.log\n{report}```"));
}

#[test]
fn callers_behind_a_proxy_are_told_apart_if_the_log_allows() {
    let rules = "
        trusted_proxies = ['10.0.0.0/8']
        rules = [{ name = 'api', limits = ['1/h'] }]";
    let line = log_line("198.51.100.7 10.0.0.1", "10:00:00 +0000", "GET /", 200);
    let mut log = String::new();
    for forwarded_for in ["192.0.2.1", "192.0.2.2", "-", "-"] {
        log += &format!("{} \"{forwarded_for}\"\n", line.trim_end());
    }
    let report = json_report(rules, &log, &[]);
    assert_eq!(
        report["rules"][0]["most_denied"],
        json!([{ "client": "ip=10.0.0.1", "denied": 1 }])
    );
    assert_eq!(report["unforwarded"], 2);
}
