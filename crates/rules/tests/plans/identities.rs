//! Who a request is counted as, and in which tier.

use crate::support::{plan, with_one_rule};

#[test]
fn the_address_is_the_nearest_hop_that_is_not_a_trusted_proxy() {
    let rules = with_one_rule("trusted_proxies = ['10.0.0.0/8', '::1']", "");
    for (peer, forwarded_for, address) in [
        ("203.0.113.5", &["1.1.1.1"][..], "203.0.113.5"),
        ("127.0.0.1", &["1.1.1.1"], "127.0.0.1"),
        (
            "10.0.0.1",
            &["1.1.1.1, 203.0.113.5, 10.0.0.2"],
            "203.0.113.5",
        ),
        ("::1", &["1.1.1.1", "203.0.113.5:4711"], "203.0.113.5"),
        ("10.0.0.1", &["é, [::ffff:203.0.113.5]:80"], "203.0.113.5"),
        ("10.0.0.1", &["1.1.1.1, unknown"], "10.0.0.1"),
        ("10.0.0.1", &[], "10.0.0.1"),
    ] {
        let headers: Vec<_> = forwarded_for
            .iter()
            .map(|hops| format!("x-forwarded-for: {hops}"))
            .collect();
        let headers: Vec<_> = headers.iter().map(String::as_str).collect();
        assert_eq!(
            plan(&rules, &format!("GET / {peer}"), &headers),
            format!("rl:ip={address} r*1@1")
        );
    }
}

#[test]
fn each_source_is_read_as_a_backend_would_and_falls_back_to_the_address() {
    for (by, target, header, key) in [
        (
            "'cookie:sid'",
            "/u/1",
            "cookie: a=1; sid=\"%41b\"",
            "cookie.sid=Ab",
        ),
        ("'query:k'", "/u/1?x=1&%6B=a+b%FF", "x:", "query.k=a%20b%FF"),
        ("'param:id'", "/u/%41nn", "x:", "param.id=Ann"),
        (
            "'Header:Authorization'",
            "/u/1",
            "authorization: bEARER   abc",
            "header.authorization=abc",
        ),
        (
            "'header:x'",
            "/u/1",
            "x: {tag},ip=1.1.1.1",
            "header.x=%7Btag%7D%2Cip%3D1.1.1.1",
        ),
        (
            "'header:authorization'",
            "/u/1",
            "authorization: BASIC \t dTpw",
            "header.authorization=basic%20dTpw",
        ),
        ("'header:x'", "/u/1", "x:", "ip=10.0.0.1"),
        (
            "'query:k', 'param:id'",
            "/u/1",
            "x:",
            "ip=10.0.0.1,param.id=1",
        ),
        ("", "/u/1", "x:", "all"),
    ] {
        let rules = with_one_rule("", &format!("paths = ['/u/{{id}}']\nby = [{by}]"));
        assert_eq!(
            plan(&rules, &format!("GET {target} 10.0.0.1"), &[header]),
            format!("rl:{key} r*1@1")
        );
    }
}

#[test]
fn a_fingerprint_depends_on_the_address_and_the_browser() {
    let rules = with_one_rule("client = ['fingerprint']", "");
    let plan_for = |peer, agent| plan(&rules, &format!("GET / {peer}"), &[agent]);
    let original = plan_for("10.0.0.1", "user-agent: a");
    assert_eq!(original, plan_for("10.0.0.1", "user-agent: a"));
    assert_ne!(original, plan_for("10.0.0.1", "user-agent: b"));
    assert_ne!(original, plan_for("10.0.0.2", "user-agent: a"));
}

#[test]
fn long_values_that_differ_only_at_the_end_have_different_keys() {
    let rules = with_one_rule("client = ['header:k']", "");
    let plan_for = |last_char: char| {
        let header = format!("k: {}{last_char}", "{".repeat(9000));
        plan(&rules, "GET / 10.0.0.1", &[&header])
    };
    assert_ne!(plan_for('a'), plan_for('b'));
    assert!(!plan_for('a').contains('{'));
}

#[test]
fn a_repeated_source_counts_under_its_first_and_last_values() {
    let rules = with_one_rule("client = ['header:k']", "");
    assert_eq!(
        plan(&rules, "GET / 10.0.0.1", &["k: decoy", "k: real"]),
        "rl:header.k=decoy r*1@1\nrl:header.k=real r*1@1"
    );
}

#[test]
fn a_client_cannot_choose_its_own_tier() {
    let settings = "
        client = ['header:k']
        tier_header = 'x-tier'
        trusted_proxies = ['10.0.0.1']
        clients.'192.0.2.1' = 'pro'";
    let rules = with_one_rule(settings, "tiers.pro = ['9/s']");
    assert_eq!(
        plan(&rules, "GET / 10.0.0.1", &["x-tier: pro"]),
        "rl:ip=10.0.0.1 r*1@9"
    );
    assert_eq!(
        plan(&rules, "GET / 10.0.0.2", &["x-tier: pro"]),
        "rl:ip=10.0.0.2 r*1@1"
    );
    assert_eq!(
        plan(&rules, "GET / 192.0.2.1", &[]),
        "rl:ip=192.0.2.1 r*1@9"
    );
    assert_eq!(
        plan(&rules, "GET / 10.0.0.2", &["k: 192.0.2.1"]),
        "rl:header.k=192.0.2.1 r*1@1"
    );
}

#[test]
fn a_typed_target_is_counted_as_the_same_bytes_from_a_caller() {
    let rules = with_one_rule("", "by = ['query:f']");
    for target in ["/x?f=a>1", "/<x>?f=\"a`\"", "/x?f=é%41"] {
        let typed = tollgate_rules::parse_target(target).unwrap();
        assert_eq!(
            plan(&rules, &format!("GET {typed} 10.0.0.1"), &[]),
            plan(&rules, &format!("GET {target} 10.0.0.1"), &[]),
        );
    }
}
