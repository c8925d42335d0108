//! The formats of log lines. Each sample is of the same request.

use serde_json::{Value, json};

use super::{json_report, log_line, replay};
use crate::support::assert_contains;

/// It denies a sample's second copy only if every part of the request was read rightly.
const RULES: &str = r#"
    [[rules]]
    name = "orders"
    methods = ["POST"]
    paths = ["/orders/{id}"]
    by = ["ip", "param:id", "query:shop"]
    limits = ["1/h"]

    [[rules]]
    name = "failures"
    limits = ["1/h"]
    refund_on_status = ["201"]
    shadow = true

    [[rules]]
    name = "agents"
    hosts = ["api.test"]
    by = ["header:user-agent"]
    limits = ["1/h"]
    shadow = true"#;

const COMBINED: &str = r#"203.0.113.7 - - [01/Mar/2026:10:00:00 +0000] "POST /orders/9?shop=a HTTP/1.1" 201 2 "-" "app/1""#;
const CADDY: &str = r#"{"level":"info","ts":1772359202.5,"logger":"http.log.access.log0","msg":"handled request","request":{"remote_ip":"10.0.0.1","remote_port":"4200","client_ip":"203.0.113.7","proto":"HTTP/1.1","method":"POST","host":"api.test","uri":"/orders/9?shop=a","headers":{"User-Agent":["app/1"],"Authorization":["REDACTED"],"X-Api-Key":["k1"]}},"duration":2.25,"size":2,"status":201,"resp_headers":{"X-Cost":["40"]}}"#;
const CLOUDFLARE: &str = r#"{"ClientIP":"203.0.113.7","ClientRequestHost":"api.test","ClientRequestMethod":"POST","ClientRequestURI":"/orders/9?shop=a","ClientRequestUserAgent":"app/1","EdgeResponseStatus":201,"EdgeStartTimestamp":TIME}"#;

struct Sample {
    format: &'static str,
    line: String,
    has_host_and_agent: bool,
}

fn sample(format: &'static str, line: &str) -> Sample {
    Sample {
        format,
        line: line.to_owned(),
        has_host_and_agent: line.contains("api.test"),
    }
}

fn samples() -> Vec<Sample> {
    vec![
        sample("common or combined", COMBINED),
        sample("Caddy JSON", CADDY),
        sample(
            "Traefik JSON",
            r#"{"ClientAddr":"10.0.0.1:4200","ClientHost":"203.0.113.7, 10.0.0.2","DownstreamStatus":201,"Duration":3007612,"RequestHost":"api.test","RequestMethod":"POST","RequestPath":"/orders/9?x=1\u0026shop=a","StartUTC":"2026-03-01T10:00:00.539685754Z","request_User-Agent":"app/1","level":"info","time":"2026-03-01T10:00:01Z"}"#,
        ),
        sample(
            "nginx JSON",
            r#"{"time_local":"01/Mar/2026:11:00:00 +0100","remote_addr":"203.0.113.7","request":"POST /orders/9?shop=a HTTP/1.1","status":"201","request_time":"0.004","host":"api.test","http_referer":"\x22","http_user_agent":"app/1"}"#,
        ),
        sample(
            "nginx JSON",
            r#"{"time":"2026-03-01T10:00:00+00:00","remote_addr":"","x_forwarded_for":"203.0.113.7","status":201,"vhost":"api.test","path":"/orders/9","request_query":"shop=a","method":"POST","user_agent":"app/1"}"#,
        ),
        sample(
            "Envoy JSON",
            r#"{":authority":"api.test","downstream_remote_address":"203.0.113.7:4200","duration":6,"method":"POST","response_code":201,"start_time":"2026-03-01T10:00:00.905Z","user-agent":"app/1","x-envoy-origin-path":"/orders/9?shop=a","x-forwarded-for":null}"#,
        ),
        sample("Cloudflare JSON", &CLOUDFLARE.replace("TIME", "1772359200")),
        sample(
            "Cloudflare JSON",
            &CLOUDFLARE.replace("TIME", "1772359200044000000"),
        ),
        sample(
            "Cloudflare JSON",
            &CLOUDFLARE.replace("TIME", "\"2026-03-01T10:00:00Z\""),
        ),
        sample(
            "AWS ALB",
            r#"h2 2026-03-01T10:00:03.100000Z app/web/1a2b 203.0.113.7:4200 10.0.0.9:80 0.000 3.000 0.000 201 201 90 310 "POST https://api.test:443/orders/9?shop=a HTTP/2.0" "app/1" TLS_AES_128_GCM_SHA256 TLSv1.3 arn:group "Root=1-2-3" "api.test" "arn:cert" 0 2026-03-01T10:00:00.100000Z "forward" "-" "-""#,
        ),
        sample(
            "CloudFront",
            "2026-03-01\t10:00:00\tAMS1\t310\t203.0.113.7\tPOST\td1.cloudfront.test\t/orders/%2539\t201\t-\tapp/1\tshop=a\t-\tMiss\tid\tapi.test\thttps\t90\t0.082\t-",
        ),
        sample(
            "Envoy",
            r#"[2026-03-01T10:00:00.310Z] "POST /orders/9?shop=a HTTP/2" 201 - 90 2 12 11 "203.0.113.7" "app/1" "id" "api.test" "10.0.0.9:80""#,
        ),
        sample(
            "Envoy",
            r#"[2026-03-01T10:00:00.310Z] "POST /orders/9?shop=a HTTP/2" 201 - via_upstream - "-" 90 2 12 11 "-" "app/1" "id" "api.test" "10.0.0.9:80" inbound|80|| 10.0.0.1:1 10.0.0.9:80 203.0.113.7:4200 - default"#,
        ),
        sample(
            "HAProxy",
            r#"Mar  1 10:00:01 edge haproxy[81]: ::ffff:203.0.113.7:4200 [01/Mar/2026:10:00:00.655] web~ app/one 0/0/1/8/9 201 310 - - ---- 1/1/0/0/0 0/0 {a b|c} "POST /orders/9?shop=a HTTP/1.1""#,
        ),
    ]
}

fn most_denied(report: &Value, rule: usize) -> &Value {
    &report["rules"][rule]["most_denied"][0]["client"]
}

/// `copy` is one request, in as many lines as it takes.
#[track_caller]
fn assert_is_read(sample: &Sample, copy: &str, flags: &[&str]) {
    let log = format!("{copy}\n{{\"level\":\"info\",\"msg\":\"ready\"}}\n{copy}\r\n");
    let printed = replay(RULES, &log, flags);
    assert_eq!(
        printed.stderr,
        format!("format: {}\n", sample.format),
        "{log}"
    );
    let summary = "2 requests, from 2026-03-01T10:00:00Z to 2026-03-01T10:00:00Z\n\
                   1 denied (50.0%)\n1 unreadable line";
    assert_contains(&printed.stdout, summary);
    assert_contains(
        &printed.stdout,
        "1  ip=203.0.113.7,param.id=9,query.shop=a\n",
    );
    let lacks_host = printed.stdout.contains("needs the host");
    let lacks_agent = printed.stdout.contains("needs header:user-agent");
    assert_eq!(
        !lacks_host && !lacks_agent,
        sample.has_host_and_agent,
        "{log}"
    );

    // An hour's limit of one is left to the second request only if the first one's status was read.
    let later = copy
        .replace("10:00:0", "10:30:0")
        .replace("11:00:0", "11:30:0")
        .replace("17723592", "17723610");
    let log = format!("{copy}\n{later}\n");
    let report = json_report(&RULES.replacen("1/h", "9/h", 1), &log, flags);
    assert_eq!(report["rules"][1]["matched"], 2, "{log}");
    assert_eq!(report["rules"][1]["denied"], 0, "{log}");
    if sample.has_host_and_agent {
        assert_eq!(most_denied(&report, 2), "header.user-agent=app/1", "{log}");
    }
}

#[test]
fn every_format_is_found_and_read() {
    for sample in samples() {
        assert_is_read(&sample, &sample.line, &[]);
    }
}

#[test]
fn what_kubernetes_and_docker_add_is_taken_off() {
    let time = "2026-03-02T00:00:00.123456789Z";
    let docker = |text: &str| {
        format!(
            r#"{{"log":{},"stream":"stdout","time":"{time}"}}"#,
            json!(text)
        )
    };
    for sample in [
        sample("common or combined", COMBINED),
        sample("Caddy JSON", CADDY),
    ] {
        let line = &sample.line;
        // The first part ends in a space.
        let (start, end) = line.split_at(line.find(' ').unwrap() + 1);
        for wrapped in [
            format!("{time} stdout F {line}"),
            format!("{time} stdout P {start}\n{time} stderr F \n{time} stdout F {end}"),
            format!("{time} {line}"),
            format!("[pod/web-0/proxy] {line}"),
            format!("[pod/web-0/proxy] {time} {line}"),
            format!("{}\n{}", docker(start), docker(&format!("{end}\n"))),
        ] {
            assert_is_read(&sample, &wrapped, &[]);
        }
    }
}

#[test]
fn cloudfronts_header_names_its_fields() {
    let log = "#Version: 1.0\n#Fields: c-ip cs-method cs-uri-stem date time\n".to_owned()
        + &"203.0.113.7\tPOST\t/orders/9\t2026-03-01\t10:00:00\n".repeat(2);
    let report = json_report(RULES, &log, &[]);
    assert_eq!(report["format"], "CloudFront");
    assert_eq!(report["unreadable"], 0);
    assert_eq!(most_denied(&report, 0), "ip=203.0.113.7,param.id=9");
    assert_contains(&report["rules"][0]["warnings"].to_string(), "query:shop");
    assert_contains(&report["rules"][1]["warnings"].to_string(), "the status");
}

#[test]
fn a_log_format_is_taken_as_people_paste_it() {
    let line = r#"2026-03-01T10:00:00+00:00 203.0.113.7, 10.0.0.2 10.0.0.8:80, 10.0.0.9:80 api.test/orders/9?shop=a "POST"	201 ua="app/1""#;
    let sample = sample("nginx log_format", line);
    for format in [
        r#"$time_iso8601 $http_x_forwarded_for $upstream_addr $host$request_uri "$request_method"\t$status ua="$http_user_agent""#,
        r#"'$time_iso8601 $http_x_forwarded_for $upstream_addr ' '${host}$uri$is_args$args "$request_method"\t$status ua="$http_user_agent"'"#,
        r#"log_format  edge escape=json '$time_iso8601 $http_x_forwarded_for '  # it's a list
                "$upstream_addr $host$request_uri \"$request_method\"\t"
                '$status ua="$http_user_agent"';"#,
    ] {
        assert_is_read(&sample, line, &["--format", format]);
    }
    let with_prefix = format!("2026-03-02T00:00:00Z {line}");
    let format = "$time_iso8601 $remote_addr $a $host$request_uri \"$request_method\"\t$status ua=\"$http_user_agent\"";
    assert_is_read(&sample, &with_prefix, &["--format", format]);
}

#[test]
fn a_faulty_log_format_is_refused_with_its_cause() {
    for (format, cause) in [
        (" - [] \"\"", "single quotes"),
        ("$remote_addr $msec $status", "needs $request"),
        ("$msec \"$request\"", "needs $remote_addr"),
        ("log_format a '$msec", "not closed"),
        ("$msec$remote_addr \"$request\"", "nothing separates $msec"),
        ("$remote_addr|$msec|$request", "matches --format"),
    ] {
        assert_contains(
            &replay(RULES, COMBINED, &["--format", format]).stderr,
            cause,
        );
    }
}

#[test]
fn a_list_of_addresses_or_a_host_name_is_counted_under_the_client() {
    let rules = "rules = [{ name = 'api', limits = ['1/h'] }]";
    let behind_proxies = format!("trusted_proxies = ['10.0.0.0/8']\n{rules}");
    for (rules, start, client) in [
        (rules, "203.0.113.1, 10.0.0.1", "ip=203.0.113.1"),
        (rules, "203.0.113.1,10.0.0.1", "ip=203.0.113.1"),
        (
            rules,
            "shop.test:443 203.0.113.1, 10.0.0.1",
            "ip=203.0.113.1",
        ),
        (
            &behind_proxies,
            "192.0.2.9, 203.0.113.1, 10.0.0.1",
            "ip=203.0.113.1",
        ),
        (rules, "ann.example.net", "host=ann.example.net"),
        (
            rules,
            "shop.test:443 ann.example.net",
            "host=ann.example.net",
        ),
    ] {
        let line = log_line(start, "10:00:00 +0000", "GET /", 200);
        let another_client = line.replace("113.1", "113.2").replace("ann", "bob");
        let report = json_report(rules, &(line.repeat(2) + &another_client), &[]);
        let expected = json!([{ "client": client, "denied": 1 }]);
        assert_eq!(report["rules"][0]["most_denied"], expected, "{start}");
        assert_eq!(report["requests"], 3, "{start}");
    }
}

#[test]
fn logged_headers_are_used_and_redacted_ones_are_missed() {
    let rules = r#"rules = [
        { name = "keys", by = ["header:x-api-key"], limits = ["40/h"], cost_header = "x-cost" },
        { name = "tokens", by = ["header:authorization"], limits = ["9/h"] },
    ]"#;
    let later = CADDY.replace("1772359202", "1772359212");
    let report = json_report(rules, &format!("{CADDY}\n{later}\n"), &[]);
    assert_eq!(most_denied(&report, 0), "header.x-api-key=k1");
    assert_eq!(report["rules"][0]["warnings"], json!([]));
    assert_contains(&report["rules"][1]["warnings"].to_string(), "authorization");
}

#[test]
fn a_request_with_no_address_is_not_judged_by_address() {
    let line =
        r#"[2026-03-01T10:00:00.310Z] "GET / HTTP/2" 0 DC 0 0 1 - "-" "app/1" "id" "api.test" "-""#;
    let report = json_report(RULES, &format!("{line}\n{COMBINED}\n"), &[]);
    assert_eq!(report["unaddressed"], 1);
    assert_eq!(report["format"], "common or combined (1), Envoy (1)");
}
