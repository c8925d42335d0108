//! Rules that need more of a request than its line of the log may have.

use serde_json::json;

use super::{json_report, log_line, replay};
use crate::support::assert_contains;

const CONCURRENT: &str = "rules = [{ name = 'streams', limits = ['2 concurrent'] }]";

#[test]
fn a_request_holds_its_place_for_as_long_as_the_log_says() {
    let format = ["--format", "$remote_addr $msec $request_time \"$request\""];
    // They start 0.5, 1.5, 2.5 and 5.5 s in. Only the third finds two others running.
    let log = "\
        192.0.2.1 1772359203.500 1.000 \"GET / HTTP/1.1\"
        192.0.2.1 1772359205.250 3.750 \"GET / HTTP/1.1\"
        192.0.2.1 1772359206.500 1.000 \"GET / HTTP/1.1\"
        192.0.2.1 1772359260.500 60.000 \"GET / HTTP/1.1\"";
    let report = json_report(CONCURRENT, log, &format);
    assert_eq!(report["denied"], 1);
    assert_eq!(report["rules"][0]["warnings"], json!([]));
}

#[test]
fn what_no_line_has_is_reported_with_its_effect() {
    let log = log_line("192.0.2.1", "10:00:00 +0000", "POST /", 200).repeat(3);
    let printed = replay(CONCURRENT, &log, &[]);
    assert_contains(&printed.stdout, "3 matched, 0 denied");
    assert_contains(&printed.stdout, "needs durations, which the log lacks");

    let rules = r#"
        [[rules]]
        name = "tokens"
        when = { "json:/model" = ["large"] }
        by = ["lowercase:form:email"]
        limits = ["1/h"]
        estimate_from = "json:/max_tokens"
        cost_from = ["json:/usage/total_tokens"]"#;
    let printed = replay(rules, &log, &[]);
    for warning in [
        "form:email, which the log lacks, so clients are told apart without it",
        "json:/model, which the log lacks, so it matches no line",
        "json:/max_tokens, which the log lacks, so the rule's own cost is used",
        "the response's body or trailers, which the log lacks",
    ] {
        assert_contains(&printed.stdout, warning);
    }
}

#[test]
fn exempt_and_denied_requests_are_counted() {
    let rules = "
        client = ['header:x-api-key', 'ip']
        exempt = [{ paths = ['/healthz'] }, { clients = ['key-1'] }]
        deny = [{ networks = ['198.51.100.0/24'] }]
        rules = [{ name = 'api', by = ['ip'], limits = ['1/h'] }]";
    let log = log_line("192.0.2.1", "10:00:00 +0000", "GET /healthz", 200).repeat(3)
        + &log_line("198.51.100.1", "10:00:00 +0000", "GET /healthz", 200);
    let report = replay(rules, &log, &[]).stdout;
    let counts = "0 denied (0.0%)\n1 refused by [[deny]] (25.0%)\n3 exempt (75.0%)\n";
    assert_contains(&report, counts);
    assert_contains(&report, "entry needs header:x-api-key");
}
