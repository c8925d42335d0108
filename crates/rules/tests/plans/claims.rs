//! Clients and tiers that a token names. The engine's tests cover which tokens pass.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use http::{HeaderMap, Method, Uri};
use tollgate_rules::{
    BlockEnd, Caller, Claims, PlanError, RequestInfo, RuleSet, TokenError, TokenVerifier,
};

use crate::blocks::with_blocks;
use crate::support::keys_of;

const JWT: &str = "jwt.secret_env = 'S'";
const CLIENT: &str = "client = ['jwt:org', 'header:key', 'ip']";
const ACME: &str = r#"authorization: Bearer {"org":"acme"}"#;

/// Its tokens are plain JSON, and anything else is forged.
#[derive(Default)]
struct JsonTokens {
    calls: AtomicUsize,
}

impl TokenVerifier for JsonTokens {
    fn verify(&self, token: &[u8], _: SystemTime) -> Result<Arc<Claims>, TokenError> {
        self.calls.fetch_add(1, Relaxed);
        let payload = serde_json::from_slice(token).map_err(|_| TokenError::BadSignature)?;
        Ok(Arc::new(Claims::new(&payload)))
    }
}

/// Its rule allows 1 by default, 2 in `pro` and 3 in `gold`.
fn file(settings: &[&str]) -> String {
    let rule = "name = 'r'\nlimits = ['1/s']\ntiers = { pro = ['2/s'], gold = ['3/s'] }";
    format!("{}\n[[rules]]\n{rule}\n", settings.join("\n"))
}

fn compile(text: &str) -> RuleSet {
    let mut rules = RuleSet::parse(text).unwrap();
    rules.verify_tokens_with(Arc::new(JsonTokens::default()));
    rules
}

/// Each step as `key@count`.
fn try_plan(
    rules: &RuleSet,
    lines: &[&'static str],
    caller: Option<&Caller>,
) -> Result<String, PlanError> {
    let mut headers = HeaderMap::new();
    for line in lines {
        let (name, value) = line.split_once(": ").unwrap();
        headers.append(name, value.parse().unwrap());
    }
    let uri = Uri::from_static("/");
    let request = RequestInfo {
        peer: Some([10, 0, 0, 1].into()),
        caller,
        ..RequestInfo::new(&Method::GET, &uri, &headers)
    };
    let mut steps = Vec::new();
    for step in rules.plan(&request)?.steps {
        steps.push(format!("{}@{}", step.key, step.parts[0].limits[0].count()));
    }
    Ok(steps.join(" "))
}

fn plan(rules: &RuleSet, lines: &[&'static str]) -> String {
    try_plan(rules, lines, None).unwrap()
}

#[test]
fn a_request_without_the_claim_is_counted_by_its_next_source() {
    let rules = compile(&file(&[JWT, CLIENT]));
    assert_eq!(plan(&rules, &[ACME, "key: k"]), "rl:jwt.org=acme@1");
    let respelled = r#"authorization: bEARER   {"org":"acme"}"#;
    assert_eq!(plan(&rules, &[respelled]), "rl:jwt.org=acme@1");
    for header in [
        "authorization: Bearer forged",
        "authorization: Bearer {}",
        r#"authorization: Bearer {"org":""}"#,
        r#"authorization: Basic {"org":"acme"}"#,
    ] {
        assert_eq!(plan(&rules, &[header, "key: k"]), "rl:header.key=k@1");
        assert_eq!(plan(&rules, &[header]), "rl:ip=10.0.0.1@1");
    }
}

#[test]
fn claims_are_named_with_dots() {
    let payload = r#"{
        "a": {"b": {"c": "nested"}, "x": "deep"}, "a.x": "shallow", "https://e.com/m": {"plan": "pro"},
        "id": 18446744073709551615, "half": 0.5, "one": 1.0, "yes": true,
        "huge": 18446744073709551617, "list": ["x"], "none": null
    }"#;
    let claims = Claims::new(&serde_json::from_str(payload).unwrap());
    for (name, value) in [
        ("a.b.c", "nested"),
        ("a.x", "shallow"),
        ("https://e.com/m.plan", "pro"),
        ("id", "18446744073709551615"),
        ("half", "0.5"),
        ("one", "1"),
        ("yes", "true"),
    ] {
        assert_eq!(claims.get(name), Some(value));
    }
    for name in ["a", "a.b", "A.x", "huge", "list", "none"] {
        assert_eq!(claims.get(name), None, "{name}");
    }
}

#[test]
fn two_tokens_are_both_counted_each_in_its_own_tier() {
    let rules = compile(&file(&[JWT, CLIENT, "tier_from = 'jwt:plan'"]));
    let other = r#"authorization: Bearer {"org":"other","plan":"pro"}"#;
    let forged = "authorization: Bearer forged";
    assert_eq!(
        plan(&rules, &[ACME, other]),
        "rl:jwt.org=acme@1 rl:jwt.org=other@2"
    );
    assert_eq!(
        plan(&rules, &[forged, ACME]),
        "rl:ip=10.0.0.1@1 rl:jwt.org=acme@1"
    );
    assert_eq!(
        plan(&rules, &[ACME, forged]),
        "rl:jwt.org=acme@1 rl:ip=10.0.0.1@1"
    );
    assert_eq!(plan(&rules, &[ACME, ACME]), "rl:jwt.org=acme@1");
}

#[test]
fn only_a_claim_reaches_a_claims_entry() {
    let clients = "clients = { 'JWT:acme' = 'pro', k = 'gold' }";
    let rules = compile(&file(&[JWT, CLIENT, clients]));
    assert_eq!(plan(&rules, &[ACME]), "rl:jwt.org=acme@2");
    assert_eq!(plan(&rules, &["key: JWT:acme"]), "rl:header.key=JWT:acme@1");
    assert_eq!(plan(&rules, &["key: jwt:acme"]), "rl:header.key=jwt:acme@1");
    assert_eq!(plan(&rules, &["key: acme"]), "rl:header.key=acme@1");
    let as_caller = try_plan(&rules, &[], Some(&Caller::new("jwt:acme")));
    assert_eq!(as_caller.unwrap(), "rl:caller=jwt:acme@1");
    let named_like_a_key = r#"authorization: Bearer {"org":"k"}"#;
    assert_eq!(plan(&rules, &[named_like_a_key]), "rl:jwt.org=k@1");
}

#[test]
fn without_a_jwt_table_the_prefix_means_nothing() {
    let rules = compile(&file(&[
        "client = ['header:key']",
        "clients.'jwt:acme' = 'pro'",
    ]));
    assert_eq!(plan(&rules, &["key: jwt:acme"]), "rl:header.key=jwt:acme@2");
}

#[test]
fn only_a_claim_is_exempted_or_denied_as_one() {
    let exempt = compile(&file(&[
        JWT,
        CLIENT,
        "exempt = [{ clients = ['jwt:acme'] }]",
    ]));
    assert_eq!(plan(&exempt, &[ACME]), "");
    assert_ne!(plan(&exempt, &["key: jwt:acme"]), "");
    assert_ne!(plan(&exempt, &[ACME, "authorization: Bearer forged"]), "");
    let deny = compile(&file(&[JWT, CLIENT, "deny = [{ clients = ['jwt:acme'] }]"]));
    let hidden = try_plan(&deny, &["authorization: Bearer forged", ACME], None);
    assert_eq!(hidden, Err(PlanError::Forbidden));
}

#[test]
fn a_claim_is_not_an_unknown_client() {
    let rules = compile(&file(&[JWT, CLIENT, "unknown_clients = 'ip'"]));
    assert_eq!(plan(&rules, &[ACME]), "rl:jwt.org=acme@1");
    assert_eq!(plan(&rules, &["key: k"]), "rl:ip=10.0.0.1@1");
    assert_eq!(keys_of(&rules, "jwt:acme"), ["rl:jwt.org=acme"]);
    assert!(keys_of(&rules, "acme").is_empty());
    assert_eq!(
        keys_of(&compile(&file(&[JWT, CLIENT])), "acme"),
        ["rl:caller=acme", "rl:header.key=acme"]
    );
}

#[test]
fn a_lowercase_claim_finds_an_entry_in_any_case() {
    let client = "client = ['lowercase:jwt:org', 'header:key']";
    let rules = compile(&file(&[JWT, client, "clients.'jwt:Acme' = 'pro'"]));
    let shouted = r#"authorization: Bearer {"org":"ACME"}"#;
    assert_eq!(plan(&rules, &[shouted]), "rl:jwt.org=acme@2");
}

#[test]
fn the_claimed_tier_ranks_between_the_header_and_the_clients() {
    let rules = compile(&file(&[
        JWT,
        CLIENT,
        "tier_from = 'jwt:plan'\ntier_header = 'tier'\ntrusted_proxies = ['10.0.0.1']",
        "clients.'jwt:acme' = 'gold'",
    ]));
    let pro = r#"authorization: Bearer {"org":"acme","plan":"pro"}"#;
    let unknown = r#"authorization: Bearer {"org":"acme","plan":"tin"}"#;
    assert_eq!(plan(&rules, &[pro, "tier: default"]), "rl:jwt.org=acme@1");
    assert_eq!(plan(&rules, &[pro]), "rl:jwt.org=acme@2");
    assert_eq!(plan(&rules, &[unknown]), "rl:jwt.org=acme@3");
}

#[test]
fn a_token_is_verified_once_and_only_if_a_claim_is_needed() {
    let tokens = Arc::new(JsonTokens::default());
    let by_address = file(&[JWT, CLIENT]).replace("tiers", "by = ['ip']\n# tiers");
    let by_claims = file(&[JWT, CLIENT, "tier_from = 'jwt:plan'"])
        + "by = ['client', 'jwt:sub']\nwhen.'jwt:org' = ['a*']";
    for (text, calls) in [(by_address, 0), (by_claims, 1)] {
        let mut rules = RuleSet::parse(&text).unwrap();
        rules.verify_tokens_with(tokens.clone());
        assert_ne!(plan(&rules, &[ACME]), "");
        assert_eq!(tokens.calls.load(Relaxed), calls);
    }
}

#[test]
fn a_faulty_setting_is_refused_with_its_place() {
    for (setting, column, cause) in [
        ("client = ['jwt:org']", 11, "needs a [jwt] table"),
        ("tier_from = 'jwt:plan'", 13, "needs a [jwt] table"),
        ("tier_from = 'header:plan'", 13, "expected jwt:CLAIM"),
        ("jwt = {}", 7, "needs `jwks` or `secret_env`"),
        ("jwt = { jwks = 'k', secret_env = 'S' }", 34, "not both"),
        ("jwt.jwks = 'ftp://h/k'", 12, "http or https URL"),
        ("jwt.jwks = 'https://h:x/k'", 12, "http or https URL"),
        ("jwt.jwks = 'https://u:hunter2@h/k'", 12, "a password"),
        (
            "jwt.secret_env = 'hunter2!'",
            18,
            "the name of an environment",
        ),
        ("jwt.secret = 'hunter2'", 5, "unknown field `secret`"),
        ("jwt = { jwks = 'k', audience = [] }", 32, "1 to 64 names"),
        (
            "jwt = { jwks = 'k', issuer = '' }",
            30,
            "leave `issuer` out",
        ),
    ] {
        let error = RuleSet::parse(&file(&[setting])).err().expect(setting);
        assert_eq!((error.line, error.column), (1, column), "{setting}");
        assert!(error.cause.contains(cause), "{error}");
        assert!(!error.cause.contains("hunter2"), "{error}");
    }
    for in_rule in [
        "by = ['lowercase:jwt:a']",
        "when.'jwt:a' = ['*']",
        "estimate_from = 'jwt:a'",
    ] {
        let error = RuleSet::parse(&(file(&[]) + in_rule)).err().expect(in_rule);
        assert!(error.line == 6 && error.cause.contains("[jwt]"), "{error}");
    }
}

#[test]
fn a_block_on_a_claim_covers_its_token_and_not_a_key_of_that_name() {
    let rules = compile(&file(&[JWT, CLIENT]));
    let rules = with_blocks(&rules, &[("jwt:acme", Some(BlockEnd::Never))]);
    let blocked = Err(PlanError::Blocked { until: None });
    assert_eq!(try_plan(&rules, &[ACME], None), blocked);
    assert_eq!(plan(&rules, &["key: acme"]), "rl:header.key=acme@1");
}
