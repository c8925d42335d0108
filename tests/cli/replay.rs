//! `tollgate rules replay`.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::tollgate;

fn line(address: &str, time: &str, request: &str, status: u16) -> String {
    format!(
        "{address} - - [01/Mar/2026:{time}] \"{request} HTTP/1.1\" {status} 12 \"-\" \"curl/8\"\n"
    )
}

/// What it prints, and what it complains of.
fn replay(rules: &str, log: impl AsRef<[u8]>, flags: &[&str]) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rules.toml"), rules).unwrap();
    std::fs::write(folder.path().join("log"), log).unwrap();
    let output = tollgate()
        .args(["rules", "replay", "rules.toml", "log"])
        .args(flags)
        .current_dir(&folder)
        .output()
        .unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    (
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn report(rules: &str, log: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(&replay(rules, log, &["--json"]).0).unwrap()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_report_names_who_would_have_been_denied_and_what_the_log_lacks() {
    let rules = r#"rules = [
        { name = "api", limits = ["3/min fixed"], paths = ["/api/**"] },
        { name = "login", limits = ["1/h log"], methods = ["POST"], refund_on_status = ["2xx"] },
        { name = "trial", limits = ["1/day"], by = ["header:x-api-key"], paths = ["/api/**"], shadow = true },
        { name = "shop", limits = ["1/day"], hosts = ["shop.test"] },
    ]"#;
    let log = [
        line("192.0.2.1", "10:00:59 +0000", "GET /api/a", 200).repeat(5),
        // The next minute, in another zone.
        line("192.0.2.1", "11:01:00 +0100", "GET /%61pi/a", 200).repeat(4),
        "\nnot a log line\n".into(),
        line("192.0.2.2", "10:02:00 +0000", "POST /login", 200).repeat(3),
        line("192.0.2.2", "10:02:01 +0000", "POST /login", 401)
            .repeat(3)
            .replace('\n', "\r\n"),
        line(
            "192.0.2.2",
            "10:02:02 +0000",
            &format!("GET /{}", "a".repeat(70_000)),
            414,
        ),
    ];
    let expected = "\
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
    assert_eq!(replay(rules, log.concat(), &[]).0, expected);
    assert_eq!(
        replay(rules, log.each_ref().map(|part| gzip(part)).concat(), &[]).0,
        expected
    );
    let (start, complaint) = replay(
        rules,
        &[gzip(&log[0]), gzip(&log[1])[..20].into()].concat()[..],
        &[],
    );
    assert!(
        start.starts_with("5 requests") && complaint.contains("cannot read all"),
        "{start}{complaint}"
    );
    assert!(
        replay(rules, "{\"path\": \"/\"}\n", &[])
            .1
            .contains("common or combined")
    );
    assert!(
        replay(rules, log[0].replace('\n', "\r"), &[])
            .1
            .contains("common or combined")
    );
}

#[test]
fn lines_are_put_in_order_and_a_wild_date_moves_no_other() {
    let at = |second: u32| line("::1", &format!("10:00:{second:02} +0000"), "GET /", 200);
    let log = [
        at(0).replace("2026", "2126"),
        at(2),
        at(0),
        at(3),
        at(1),
        at(1),
    ]
    .concat();
    let report = report(r#"rules = [{ name = "api", limits = ["1/s token"] }]"#, log);
    assert_eq!(
        report["rules"][0]["most_denied"],
        json!([{ "client": "ip=::/64", "denied": 1 }])
    );
}

#[test]
fn a_long_log_of_one_off_clients_is_counted_exactly_in_little_memory() {
    let second = |n: u32| {
        let time = format!("{:02}:{:02}:{:02} +0000", n / 3600, n / 60 % 60, n % 60);
        [
            &*format!("10.{}.{}.{}", n >> 16, n >> 8 & 255, n & 255),
            "192.0.2.1",
        ]
        .map(|it| line(it, &time, "GET /", 200).repeat(2))
        .concat()
    };
    let log: String = (0..60_000).map(second).collect();
    let (report, _) = replay(
        r#"rules = [{ name = "api", limits = ["1/s fixed"] }]"#,
        log,
        &["--json", "--max-memory", "2mb"],
    );
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(
        json!([
            report["requests"],
            report["denied"],
            report["evicted"],
            report["late"]
        ]),
        json!([240_000, 120_000, 0, 0])
    );
    assert_eq!(
        report["rules"][0]["most_denied"][0],
        json!({ "client": "ip=192.0.2.1", "denied": 60_000 })
    );
    assert_eq!(report["rules"][0]["clients_are_exact"], false);
}

#[test]
fn the_manuals_example_is_what_it_prints() {
    let (rules, log) = (
        include_str!("../../docs/examples/rules.toml"),
        include_str!("../../docs/examples/access.log"),
    );
    assert!(
        include_str!("../../docs/replay.md")
            .contains(&format!("access.log\n{}```", replay(rules, log, &[]).0))
    );
}

#[test]
fn callers_behind_a_proxy_are_told_apart_if_the_log_allows() {
    let at = line("198.51.100.7 10.0.0.1", "10:00:00 +0000", "GET /", 200);
    let log = ["192.0.2.1", "192.0.2.2", "-", "-"]
        .map(|caller| at.replace('\n', &format!(" \"{caller}\"\n")))
        .concat();
    let report = report(
        "trusted_proxies = ['10.0.0.0/8']\nrules = [{ name = 'api', limits = ['1/h'] }]",
        log,
    );
    assert_eq!(
        report["rules"][0]["most_denied"],
        json!([{ "client": "ip=10.0.0.1", "denied": 1 }])
    );
    assert_eq!(report["unforwarded"], 2);
}
