//! Which counters a request lands on, however it is dressed up.

use http::{HeaderMap, HeaderName, HeaderValue};
use tollgate_core::Request;
use tollgate_rules::{RequestInfo, RuleSet, Step};

/// It panics if the store would refuse the step's limits together.
fn request_for(step: &Step) -> Request {
    let mut limits = step.limits().map(|(limit, _)| limit.clone());
    let mut request = Request::new(limits.next().unwrap());
    for limit in limits {
        request.push(limit).unwrap();
    }
    request
}

/// The plan for `METHOD target peer`, as `key rule*cost@limit …`, a line to a step.
fn plan(rules: &str, request: &str, headers: &[&str]) -> String {
    let [method, target, peer] = request.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{request}")
    };
    let header = |line: &&str| {
        let (name, value) = line.split_once(':').unwrap();
        (
            name.parse::<HeaderName>().unwrap(),
            HeaderValue::from_bytes(value.as_bytes()).unwrap(),
        )
    };
    let headers: HeaderMap = headers.iter().map(header).collect();
    let (method, target, peer) = (
        method.as_bytes(),
        target.as_bytes(),
        Some(peer.parse().unwrap()),
    );
    let facts = RequestInfo {
        method,
        authority: None,
        target,
        headers: &headers,
        peer,
        caller: None,
        is_check: false,
    };
    let steps = RuleSet::parse(rules)
        .unwrap()
        .plan(&facts)
        .unwrap()
        .steps
        .into_iter()
        .map(|step| {
            assert!(request_for(&step).limits().len() <= 16 && step.key.as_str().len() <= 1024);
            let parts = step.parts.iter().map(|part| {
                format!(
                    " {}*{}@{}",
                    part.rule.name,
                    part.cost,
                    part.limits[0].count()
                )
            });
            format!("{}{}", step.key, parts.collect::<String>())
        });
    steps.collect::<Vec<_>>().join("\n")
}

fn with_one_rule(settings: &str, rule: &str) -> String {
    format!("{settings}\n[[rules]]\nname = 'r'\nlimits = ['1/s']\n{rule}")
}

/// Keys are stored with the counts, so these may never change.
#[test]
fn the_example_gives_readable_keys_tiers_and_costs() {
    let rules = include_str!("../../../docs/examples/rules.toml");
    for (request, key, expected) in [
        ("GET / 203.0.113.5", "", "rl:ip=203.0.113.5 api*1@10"),
        (
            "GET / 203.0.113.5",
            "invented",
            "rl:ip=203.0.113.5 api*1@10",
        ),
        (
            "GET / 203.0.113.5",
            "key-7f3a",
            "rl:header.x-api-key=key-7f3a api*1@100",
        ),
        (
            "GET /export/a 203.0.113.5",
            "key-91c0",
            "rl:account=acme api*5@100 export*1@2",
        ),
        ("GET / 192.0.2.9", "", ""),
        (
            "GET / ::ffff:192.0.2.9",
            "key-7f3a",
            "rl:header.x-api-key=key-7f3a api*1@100",
        ),
        (
            "GET / 2001:db8:1:2:3::4",
            "",
            "rl:ip=2001:db8:1:2::/64 api*1@10",
        ),
        (
            "POST /users/7/reset 192.0.2.9",
            "",
            "rl:rule=login,ip=192.0.2.9 login*1@5",
        ),
    ] {
        assert_eq!(
            plan(rules, request, &[&format!("x-api-key: {key}")]),
            expected,
            "{request} {key}"
        );
    }
}

#[test]
fn no_spelling_of_a_path_dodges_its_rule_or_counts_twice() {
    let rules = with_one_rule("", "paths = ['/a/login']\nmethods = ['get']");
    for path in [
        "/a/login/",
        "//a///login",
        "/a/%6Cogin",
        "/A/LOGIN",
        "/a/./login",
        "/x/../a/login",
        "/../../a/login",
        "/a%2Flogin",
        "/a/x/%2e%2E/login",
        "/a/login;v=1",
        "/a/x/..;/login",
        r"/a\login",
        "/a/login?x=/..",
        "/a/login#x",
        "//x/a/login",
        r"/\x/a/login",
        "/a//../login",
        "/a/x%2F..%2Flogin",
        "/a/x%2Fy/../login",
    ] {
        assert_eq!(
            plan(&rules, &format!("HEAD {path} 10.0.0.1"), &[]),
            "rl:ip=10.0.0.1 r*1@1",
            "{path}"
        );
    }
    for request in [
        "GET /a",
        "GET /a/login/x",
        "GET /a/logins",
        "GET /a/%256Cogin",
        "GET /x?/a/login",
        "POST /a/login",
        "GET *",
    ] {
        assert_eq!(
            plan(&rules, &format!("{request} 10.0.0.1"), &[]),
            "",
            "{request}"
        );
    }
    let priced = with_one_rule("", "costs = [{ paths = ['/free/**'], cost = 0 }]");
    assert_eq!(
        plan(&priced, "GET /free/../dear 10.0.0.1", &[]),
        "rl:ip=10.0.0.1 r*1@1"
    );
    assert_eq!(
        plan(&priced, "GET /free 10.0.0.1", &[]),
        "rl:ip=10.0.0.1 r*0@1"
    );
}

#[test]
fn hosts_match_in_any_case_and_with_any_port() {
    let rules = with_one_rule("", "hosts = ['API.example.com', '*.example.org']");
    let matches = |host| {
        !plan(
            &rules,
            "GET / 10.0.0.1",
            &[&format!("host:{host}"), "x-forwarded-host:other"],
        )
        .is_empty()
    };
    assert!(
        [
            "api.example.com",
            "Api.Example.Com.:443",
            "api.example.com:]",
            "api.example.com:80@x",
            "x@api.example.com",
            "a.b.example.org"
        ]
        .into_iter()
        .all(matches)
    );
    assert!(
        ![
            "example.com",
            "x.api.example.com",
            "example.org",
            "badexample.org",
            ""
        ]
        .into_iter()
        .any(matches)
    );
}

#[test]
fn the_address_is_the_nearest_hop_that_is_not_a_trusted_proxy() {
    let rules = with_one_rule("trusted_proxies = ['10.0.0.0/8', '::1']", "");
    for (peer, forwarded, address) in [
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
        let headers: Vec<_> = forwarded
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
    let rules = with_one_rule("client = ['fingerprint']", "");
    let print = |peer, agent| plan(&rules, &format!("GET / {peer}"), &[agent]);
    assert_eq!(
        print("10.0.0.1", "user-agent: a"),
        print("10.0.0.1", "user-agent: a")
    );
    assert_ne!(
        print("10.0.0.1", "user-agent: a"),
        print("10.0.0.1", "user-agent: b")
    );
    assert_ne!(
        print("10.0.0.1", "user-agent: a"),
        print("10.0.0.2", "user-agent: a")
    );
}

#[test]
fn long_values_stay_apart_and_a_repeated_one_counts_under_both() {
    let rules = with_one_rule("client = ['header:k']", "");
    let long = |end| {
        plan(
            &rules,
            "GET / 10.0.0.1",
            &[&format!("k: {}{end}", "{".repeat(9000))],
        )
    };
    assert!(long('a') != long('b') && !long('a').contains('{'));
    assert_eq!(
        plan(&rules, "GET / 10.0.0.1", &["k: decoy", "k: real"]),
        "rl:header.k=decoy r*1@1\nrl:header.k=real r*1@1"
    );
}

#[test]
fn a_tier_cannot_be_claimed() {
    let settings = "client = ['header:k']\ntier_header = 'x-tier'\ntrusted_proxies = ['10.0.0.1']\nclients.'192.0.2.1' = 'pro'";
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
fn rules_on_one_identity_share_a_command_up_to_its_size() {
    let rules: String = (0..20)
        .map(|n| format!("[[rules]]\nname = 'r{n}'\nlimits = ['1/s']\n"))
        .collect();
    let rules = format!("[[rules]]\nname = 'all'\nby = []\nlimits = ['1/s']\n{rules}shadow = true");
    let steps = plan(&rules, "GET / 10.0.0.1", &[]);
    let shape: Vec<_> = steps
        .lines()
        .map(|step| (step.split(' ').next().unwrap(), step.matches('*').count()))
        .collect();
    assert_eq!(
        shape,
        [
            ("rl:ip=10.0.0.1", 16),
            ("rl:ip=10.0.0.1", 3),
            ("rl:all", 1),
            ("rl:rule=r19,ip=10.0.0.1", 1)
        ]
    );
}

#[test]
fn a_fault_is_refused_with_its_line_column_and_cause() {
    for (settings, rule, complaint) in [
        ("", "limit = 1", "line 5, column 1: unknown field `limit`"),
        (
            "",
            "tiers.pro = ['10/fortnight']",
            "line 5, column 14: \"10/fortnight\": a limit is count/window",
        ),
        (
            "",
            "tiers.pro = ['1/m', '2/60s']",
            "line 5, column 21: \"2/60s\": a rule has at most",
        ),
        ("", "paths = ['/a/**/b']", "line 5, column 10: "),
        ("", "paths = ['login']", "starts with /"),
        ("", "paths = []", "or be left out"),
        ("", "paths = ['/cut", "line 5, column"),
        ("", "by = ['param:id']", "none of this rule's paths"),
        ("", "max_wait = '1s'", "needs a leaky limit"),
        ("", "refund_on_status = ['6xx']", "a status must"),
        (
            "",
            "ban = { after = 0, within = '1m', for = '1h' }",
            "`after` must",
        ),
        ("", "cost = -1", "line 5, column 8"),
        (
            "",
            "[[rules]]\nname = 'r'\nlimits = []",
            "line 6, column 8: there are two rules named",
        ),
        ("", "[[rules]]\nname = 'cut'", "has no `limits`"),
        (
            "on_failure = 'ajar'",
            "",
            "line 1, column 14: \"ajar\": expected open, closed or local",
        ),
        ("instances = 0", "", "at least 1"),
        (
            "trusted_proxies = ['10.0.0.0/33']",
            "",
            "expected an address or a network",
        ),
        (
            "clients.s3cret = 'gold'",
            "",
            "line 1, column 18: the tier \"gold\" is neither",
        ),
        ("clients.s3cret = { teir = 'gold' }", "", "a client must be"),
        (
            "networks.'10.0.0.0/8' = 'gold'",
            "",
            "line 1, column 25: the tier",
        ),
    ] {
        let error = RuleSet::parse(&with_one_rule(settings, rule))
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.contains(complaint) && !error.contains("s3cret"),
            "{settings}{rule} gave {error}"
        );
    }
    assert!(
        RuleSet::parse("# nothing\n")
            .err()
            .unwrap()
            .cause
            .contains("rules = []")
    );
    assert!(RuleSet::parse(&format!("rules = {}", "[".repeat(100_000))).is_err());
    assert!(
        RuleSet::parse("\u{feff}rules = []\r\n")
            .unwrap()
            .rules()
            .is_empty()
    );
}
