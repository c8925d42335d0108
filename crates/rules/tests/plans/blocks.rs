//! Which requests a block covers.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{Method, Uri};
use tollgate_rules::{
    BlockEnd, Caller, ClientChanges, FeedFormat, PlanError, RequestInfo, RuleSet, UnusableId,
    Update,
};

use crate::support::{parse_headers, with_one_rule};

const FOREVER: Option<BlockEnd> = Some(BlockEnd::Never);
const BLOCKED: Option<PlanError> = Some(PlanError::Blocked { until: None });

/// Sends blocks through the feed. `None` removes one.
pub(crate) fn with_blocks(rules: &RuleSet, blocks: &[(&str, Option<BlockEnd>)]) -> RuleSet {
    let mut clients = ClientChanges::default();
    for (id, end) in blocks {
        clients.push_block(rules.subject_to_block(id).block_target(), *end);
    }
    receive(rules, Some(1), clients)
}

fn receive(rules: &RuleSet, since: Option<u64>, clients: ClientChanges) -> RuleSet {
    let update = Update {
        since,
        change_id: 2,
        rules: None,
        clients,
    };
    let received = Update::decode(&update.encode(FeedFormat::V2)).unwrap();
    rules.clone().with_update(rules, &received).unwrap()
}

fn blocking(id: &str, settings: &str, rule: &str) -> RuleSet {
    let rules = RuleSet::parse(&with_one_rule(settings, rule)).unwrap();
    with_blocks(&rules, &[(id, FOREVER)])
}

fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

/// The refusal of a request that is written `target peer`.
fn refusal_at(
    rules: &RuleSet,
    request: &str,
    headers: &[&str],
    time: SystemTime,
) -> Option<PlanError> {
    let (target, peer) = request.split_once(' ').unwrap();
    let uri: Uri = target.parse().unwrap();
    let headers = parse_headers(headers);
    let request = RequestInfo {
        peer: Some(peer.parse().unwrap()),
        time: Some(time),
        ..RequestInfo::new(&Method::GET, &uri, &headers)
    };
    rules.plan(&request).err()
}

fn refusal(rules: &RuleSet, request: &str, headers: &[&str]) -> Option<PlanError> {
    refusal_at(rules, request, headers, at(0))
}

#[test]
fn a_block_covers_every_name_that_a_request_carries() {
    let settings = "client = ['header:a', 'lowercase:query:q', 'cookie:c', 'param:p']";
    let rules = blocking("bad", settings, "paths = ['/u/{p}']");
    for (target, headers) in [
        ("/", &["a:bad"][..]),
        ("/", &["a:good", "a:bad"]),
        ("/?q=BAD", &["a:good"]),
        ("/", &["a:good", "cookie:c=bad"]),
        ("/u/bad", &["a:good"]),
        ("/x/../u/%62ad", &[]),
    ] {
        let request = format!("{target} 10.0.0.1");
        assert_eq!(
            refusal(&rules, &request, headers),
            BLOCKED,
            "{target} {headers:?}"
        );
    }
    assert_eq!(
        refusal(&rules, "/bad?r=bad 10.0.0.1", &["a:BAD", "b:bad"]),
        None
    );
}

#[test]
fn a_block_covers_a_caller_and_a_field_of_a_body_that_a_rule_reads() {
    let rules = blocking("bad", "client = ['json:/user']", "paths = ['/login']");
    let headers = parse_headers(&["content-type:application/json"]);
    let login = Uri::from_static("/login");
    let mut request = RequestInfo::new(&Method::POST, &login, &headers);
    request.peer = Some([10, 0, 0, 1].into());
    assert!(rules.body_limit(&request).is_some());
    request.body = Some(br#"{"user": "good", "user": "bad"}"#);
    assert_eq!(rules.plan(&request).err(), BLOCKED);

    let upload = Uri::from_static("/upload");
    let mut request = RequestInfo::new(&Method::POST, &upload, &headers);
    assert_eq!(rules.body_limit(&request), None);
    let caller = Caller::new("bad");
    request.caller = Some(&caller);
    assert_eq!(rules.plan(&request).err(), BLOCKED);
}

#[test]
fn the_sources_of_rules_name_clients_only_if_the_file_has_none() {
    let rule = "by = ['header:org']";
    let rules = blocking("42", "", rule);
    assert_eq!(refusal(&rules, "/ 10.0.0.1", &["org:42"]), BLOCKED);
    let rules = blocking("42", "client = ['header:user']", rule);
    assert_eq!(refusal(&rules, "/ 10.0.0.1", &["user:7", "org:42"]), None);
}

#[test]
fn a_block_on_an_address_or_a_network_covers_any_name() {
    for (id, inside, outside) in [
        ("192.0.2.7", "::ffff:192.0.2.7", "192.0.2.8"),
        ("192.0.2.7/32", "192.0.2.7", "192.0.2.8"),
        ("198.51.100.9/24", "198.51.100.200", "198.51.101.9"),
        ("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"),
        ("0.0.0.0/0", "10.0.0.1", "2001:db8::1"),
    ] {
        let rules = blocking(id, "client = ['header:k']", "");
        assert_eq!(
            refusal(&rules, &format!("/ {inside}"), &["k:a"]),
            BLOCKED,
            "{id}"
        );
        assert_eq!(
            refusal(&rules, &format!("/ {outside}"), &["k:a"]),
            None,
            "{id}"
        );
    }
}

#[test]
fn a_name_that_looks_like_another_kind_of_id_can_be_blocked() {
    for id in ["192.0.2.7", "account:7", "10.1.0.0/16"] {
        let rules = blocking(id, "client = ['header:k']", "");
        assert_eq!(
            refusal(&rules, "/ 10.0.0.1", &[&format!("k:{id}")]),
            BLOCKED,
            "{id}"
        );
    }
}

#[test]
fn a_hashed_id_blocks_its_client() {
    let settings = "client = ['header:k']\nhashed = ['header:k', 'ip']";
    let rules = RuleSet::parse(&with_one_rule(settings, "")).unwrap();
    for (id, peer, key) in [
        ("key-7f3a-s3cret", "10.0.0.1", "k:key-7f3a-s3cret"),
        ("192.0.2.7", "192.0.2.7", "k:a"),
        ("2001:db8::/64", "2001:db8::5", "k:a"),
    ] {
        let shown = rules.subject(id).shown;
        assert!(!shown.contains(id), "{shown}");
        let blocked = with_blocks(&rules, &[(&shown, FOREVER)]);
        assert_eq!(
            refusal(&blocked, &format!("/ {peer}"), &[key]),
            BLOCKED,
            "{id}"
        );
        let lifted = with_blocks(&blocked, &[(id, None)]);
        assert_eq!(refusal(&lifted, &format!("/ {peer}"), &[key]), None, "{id}");
    }
}

#[test]
fn the_longest_block_applies_until_its_instant() {
    let settings = "client = ['header:k']\nclients.a.account = 'acme'";
    let rules = RuleSet::parse(&with_one_rule(settings, "")).unwrap();
    let until = |seconds| Some(BlockEnd::At(at(seconds)));
    let blocks = [
        ("10.0.0.0/24", until(10)),
        ("10.0.0.0/8", until(20)),
        ("account:acme", until(30)),
    ];
    let rules = with_blocks(&rules, &blocks);
    // A gateway's copy is written from this export.
    let rules = receive(&rules, None, rules.export_service_clients());
    for (key, now, end) in [
        ("k:b", 0, Some(20)),
        ("k:b", 19, Some(20)),
        ("k:b", 20, None),
        ("k:a", 0, Some(30)),
        ("k:a", 30, None),
    ] {
        let expected = end.map(|end| PlanError::Blocked {
            until: Some(at(end)),
        });
        assert_eq!(
            refusal_at(&rules, "/ 10.0.0.1", &[key], at(now)),
            expected,
            "{key} {now}"
        );
    }
    let replaced = receive(&rules, None, ClientChanges::default());
    assert_eq!(refusal(&replaced, "/ 10.0.0.1", &["k:a"]), None);
}

#[test]
fn an_id_that_no_request_could_have_is_told_from_a_name() {
    let rules = RuleSet::parse(&with_one_rule("client = ['header:k']", "")).unwrap();
    let check = |id| rules.check_could_be_name(&rules.subject(id)).err();
    for id in [
        "rl:all",
        "rl:header.k=a",
        "header.k=a",
        "ip=192.0.2.7",
        "envoy:edge,a=b",
    ] {
        assert_eq!(check(id), Some(UnusableId::StoreKey), "{id}");
    }
    for id in [
        "198.51.100.0/33",
        "198.51.100.*",
        "192.0.2.7:443",
        "2001:db8::/x",
    ] {
        assert_eq!(check(id), Some(UnusableId::FaultyNetwork), "{id}");
    }
    for id in ["a/b", "YWJj==", "ключ-1", "1.5", "a.b.c.d", "jwt:x"] {
        assert_eq!(check(id), None, "{id}");
    }
}
