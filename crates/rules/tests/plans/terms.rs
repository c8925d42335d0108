//! Where windows start, and clients' billing starts and overrides.

use std::time::SystemTime;

use http::{HeaderMap, Method, Uri};
use jiff::Timestamp;
use tollgate_rules::{RequestInfo, RuleSet, Visibility};

pub(crate) const NOW: &str = "2027-01-01T00:00:00Z";

/// `clients` is the rows of `[clients]`, from line 3.
pub(crate) fn file(clients: &str, rule: &str) -> String {
    format!("client = ['header:key']\n[clients]\n{clients}\n[[rules]]\nname = 'api'\n{rule}")
}

pub(crate) fn parse(clients: &str, rule: &str) -> RuleSet {
    RuleSet::parse(&file(clients, rule)).unwrap()
}

/// The limits on a request with this key, at this time.
pub(crate) fn limits_at(rules: &RuleSet, key: &str, time: &str) -> String {
    let mut headers = HeaderMap::new();
    headers.insert("key", key.parse().unwrap());
    let uri = Uri::from_static("/");
    let request = RequestInfo {
        peer: Some([192, 0, 2, 1].into()),
        time: Some(SystemTime::try_from(time.parse::<Timestamp>().unwrap()).unwrap()),
        ..RequestInfo::new(&Method::GET, &uri, &headers)
    };
    let mut texts = Vec::new();
    for step in rules.plan(&request).unwrap().steps {
        for (limit, part) in step.limits() {
            assert_eq!(limit.name(), part.rule.name.as_bytes());
            texts.push(limit.to_string());
        }
    }
    texts.join(", ")
}

pub(crate) fn limits(rules: &RuleSet, key: &str) -> String {
    limits_at(rules, key, NOW)
}

#[test]
fn a_start_makes_a_limit_fixed() {
    for (written, meaning) in [
        ("5/15m from first", "5/15m fixed from first"),
        ("5/15m Fixed FROM First", "5/15m fixed from first"),
        ("9 per year", "9/year fixed"),
        ("9/year from 2026-04-06", "9/year fixed from 2026-04-06"),
        (
            "9/d from 2026-01-14 09:30 +02:00",
            "9/1d fixed from 2026-01-14T09:30+02:00",
        ),
        (
            "9/d from 2026-01-14[Asia/Kolkata]",
            "9/1d fixed from 2026-01-14[Asia/Kolkata]",
        ),
        ("9/week From Billing", "9/7d fixed"),
    ] {
        let rules = parse("", &format!("limits = ['{written}']"));
        assert_eq!(limits(&rules, "anybody"), meaning);
    }
}

#[test]
fn a_billing_start_is_read_as_people_write_it() {
    for (written, start) in [
        ("2026-01-14", "2026-01-14"),
        ("2026-01-14T09:30:00Z", "2026-01-14T09:30:00Z"),
        ("2026-01-14 09:30:00-05:00", "2026-01-14T09:30:00-05:00"),
        ("' 2026-01-14 '", "2026-01-14"),
        ("'2026-01-14 09:30:00 UTC'", "2026-01-14T09:30:00Z"),
        (
            "'2026-01-14T00:00[America/New_York]'",
            "2026-01-14T00:00[America/New_York]",
        ),
    ] {
        let rules = parse(
            &format!("ann = {{ billing_start = {written} }}\nbob = 'default'"),
            "limits = ['5/d fixed', '9/month from billing']",
        );
        assert_eq!(
            limits(&rules, "ann"),
            format!("5/1d fixed, 9/month fixed from {start}")
        );
        assert_eq!(limits(&rules, "bob"), "5/1d fixed, 9/month fixed");
    }
}

#[test]
fn the_clients_of_an_account_share_its_billing_start_and_keep_their_own_overrides() {
    let rules = parse(
        "ann = { account = 'acme', overrides.api.limits = ['99/month from billing'] }
         bob = { account = 'acme', billing_start = 2026-01-14 }
         cy = { account = 'other' }",
        "limits = ['9/month from billing']",
    );
    assert_eq!(limits(&rules, "ann"), "99/month fixed from 2026-01-14");
    assert_eq!(limits(&rules, "bob"), "9/month fixed from 2026-01-14");
    assert_eq!(limits(&rules, "cy"), "9/month fixed");
    assert_eq!(limits(&rules, "acme"), "9/month fixed");
}

#[test]
fn an_override_replaces_one_rules_limits_for_one_client() {
    let rules = parse(
        "ann = { tier = 'pro', overrides.api = { limits = ['7/s', '70/m'] } }
         bob = { overrides.api.limits = [] }
         cy = { overrides.other.limits = ['3/h'] }",
        "limits = ['1/s']\n[[rules]]\nname = 'other'\ntiers.pro = ['2/h']",
    );
    assert_eq!(
        limits(&rules, "ann"),
        "7/1s sliding, 70/1m sliding, 2/1h sliding"
    );
    assert_eq!(limits(&rules, "bob"), "");
    assert_eq!(limits(&rules, "cy"), "1/1s sliding, 3/1h sliding");
    assert_eq!(limits(&rules, "anybody"), "1/1s sliding");
}

#[test]
fn an_address_can_have_an_override() {
    let text = file(
        "'192.0.2.1'.overrides.api.limits = ['7/s']",
        "limits = ['1/s']",
    );
    let rules = RuleSet::parse(&format!("unknown_clients = 'ip'\n{text}")).unwrap();
    assert_eq!(limits(&rules, "invented"), "7/1s sliding");
}

#[test]
fn an_override_can_last_until_the_calendars_last_day() {
    for until in ["9999-12-31", "9999-12-31T23:59:59Z"] {
        let client = format!("ann.overrides.api = {{ limits = ['7/s'], until = {until} }}");
        let rules = parse(&client, "limits = ['1/s']");
        assert_eq!(limits(&rules, "ann"), "7/1s sliding", "{until}");
    }
}

#[test]
fn an_override_ends_at_its_time() {
    for until in [
        "2027-03-01",
        "2027-03-01T00:00:00Z",
        "2027-03-01 02:00:00+02:00",
        "'2027-03-01'",
        "'2027-03-01t00:00z'",
        "'2027-02-28T19:00[America/New_York]'",
        "'2027-03-01[Europe/London]'",
    ] {
        let client = format!("ann.overrides.api = {{ limits = ['7/s'], until = {until} }}");
        let rules = parse(&client, "limits = ['1/s']");
        let before = limits_at(&rules, "ann", "2027-02-28T23:59:59.999Z");
        let after = limits_at(&rules, "ann", "2027-03-01T00:00:00Z");
        assert_eq!([before, after], ["7/1s sliding", "1/1s sliding"], "{until}");
    }
}

#[test]
fn faulty_terms_are_refused_with_their_place_and_never_the_clients_id() {
    for (row, column, cause) in [
        (".billing_start = 2026-02-30", 24, "invalid date"),
        (
            ".billing_start = '14/01/2026'",
            24,
            "expected a time such as",
        ),
        (".billing_start = 'first'", 24, "expected a time such as"),
        (".billing_start = 14", 24, "expected a time such as"),
        (".billing_start = 09:30:00", 24, "expected a time such as"),
        (
            ".billing_start = 2026-01-14T09:30:00",
            24,
            "needs Z, an offset",
        ),
        (
            ".billing_start = '2026-01-14[Mars/Olympus]'",
            24,
            "time zone must be",
        ),
        (".overrides.nope.limits = []", 18, "no rule named \"nope\""),
        (".overrides.api = ['1/s']", 24, "an override must be like"),
        (
            ".overrides.api = { until = 2027-01-01 }",
            24,
            "has no `limits`",
        ),
        (".overrides.api.limit = []", 22, "an override must be like"),
        (".overrides.api.limits = '1/s'", 31, "must be a list"),
        (
            ".overrides.api.limits = ['1/s', '2/s']",
            39,
            "no two with the same",
        ),
        (
            ".overrides.api.limits = ['1/d log from billing']",
            32,
            "`from` is for the fixed",
        ),
        (
            ".overrides.api.limits = ['1/d from biling']",
            32,
            "`from billing`",
        ),
        (
            ".overrides.api.limits = ['1/s leaky']",
            31,
            "a rule with `sync`",
        ),
        (
            ".overrides.api = { limits = [], until = 'soon' }",
            47,
            "expected a time",
        ),
        (".s3cret = 'default'", 8, "an id with dots needs quotes"),
    ] {
        let text = file(&format!("s3cret{row}"), "limits = ['1/s']\nsync = '1s'");
        let error = RuleSet::parse(&text).err().expect(row);
        assert_eq!((error.line, error.column), (3, column), "{row}: {error}");
        assert!(error.cause.contains(cause), "{row}: {error}");
        assert!(!error.cause.contains("s3cret"), "{row}: {error}");
    }
}

#[test]
fn an_account_cannot_have_two_billing_starts() {
    let clients = "a = { account = 'acme', billing_start = 2026-01-14 }\n\
                   b = { account = 'acme', billing_start = 2026-01-15 }";
    let error = RuleSet::parse(&file(clients, "limits = []")).err().unwrap();
    assert_eq!((error.line, error.column), (4, 41));
    assert!(error.cause.contains("2026-01-14"), "{error}");
}

#[test]
fn forward_auth_refuses_an_override_that_holds_places() {
    let rules = parse(
        "ann.overrides.api.limits = ['2 concurrent']",
        "limits = ['1/s']",
    );
    assert_eq!(limits(&rules, "ann"), "2/30s concurrent");
    let error = rules.check_usable(Visibility::RequestsOnly).unwrap_err();
    assert_eq!((error.line, error.column), (3, 28));
    assert!(error.cause.contains("\"api\""), "{error}");
}
