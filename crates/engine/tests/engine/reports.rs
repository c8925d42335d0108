//! The counts that an engine keeps for its reports.

use http::{HeaderMap, Method, Uri};
use tollgate_client::ManualStore;
use tollgate_engine::{Engine, TrafficCounter};
use tollgate_rules::report::{MAX_COUNTS, Outcome, Traffic};
use tollgate_rules::{RequestInfo, RuleSet};

/// What is reported of a request with each API key, sent from a thread for each list of keys.
fn traffic_of(rules: &str, threads: &[Vec<String>]) -> Traffic {
    let rules = RuleSet::parse(&format!("client = ['header:x-api-key']\n{rules}")).unwrap();
    let counter = TrafficCounter::new();
    let engine = Engine::without_backend(&ManualStore::new(1 << 24).limiter())
        .with_traffic_counter(Some(counter.clone()));
    let send = async |key: &str| {
        let uri = Uri::from_static("/");
        let mut headers = HeaderMap::new();
        headers.insert("x-api-key", key.parse().unwrap());
        let request = RequestInfo {
            peer: Some([192, 0, 2, 1].into()),
            ..RequestInfo::new(&Method::GET, &uri, &headers)
        };
        if let Ok(verdict) = engine.admit_request(&rules, request).await {
            verdict.commit();
        }
    };
    std::thread::scope(|scope| {
        for keys in threads {
            scope.spawn(|| {
                let mut builder = tokio::runtime::Builder::new_current_thread();
                let runtime = builder.enable_all().build().unwrap();
                keys.iter().for_each(|key| runtime.block_on(send(key)));
            });
        }
    });
    let traffic = counter.take(&rules);
    assert!(counter.take(&rules).counts.is_empty());
    traffic
}

fn count_of(traffic: &Traffic, client: &str, rule: &str, outcome: Outcome) -> u64 {
    let rows = traffic.counts.iter();
    rows.filter(|row| row.client == client && row.rule == rule && row.outcome == outcome)
        .map(|row| row.count)
        .sum()
}

#[test]
fn threads_counts_add_up() {
    let rules = "rules = [{ name = 'api', limits = ['10/day log'] }]";
    let traffic = traffic_of(rules, &vec![vec!["ann".to_owned(); 25]; 4]);
    for (client, rule) in [("", ""), ("", "api"), ("ann", ""), ("ann", "api")] {
        assert_eq!(count_of(&traffic, client, rule, Outcome::Allowed), 10);
    }
    assert_eq!(count_of(&traffic, "ann", "api", Outcome::Denied), 90);
}

#[test]
fn a_full_sketch_keeps_its_repeat_clients_exact_and_the_report_bounded() {
    let key_of = |number: u32| match number {
        0..3 => "early".to_owned(),
        15_000.. if number.is_multiple_of(100) => "late".to_owned(),
        _ => format!("once-{number}"),
    };
    let traffic = traffic_of("rules = []", &[(0..20_000).map(key_of).collect()]);
    assert_eq!(count_of(&traffic, "", "", Outcome::Allowed), 20_000);
    assert_eq!(count_of(&traffic, "early", "", Outcome::Allowed), 3);
    assert!((49..=50).contains(&count_of(&traffic, "late", "", Outcome::Allowed)));
    assert!(traffic.counts.len() <= MAX_COUNTS);
}

#[test]
fn an_unknown_client_that_is_counted_by_address_is_reported_so() {
    let rules = "unknown_clients = 'ip'
        clients = { ann = 'default' }
        rules = [{ name = 'api', limits = ['10/day'] }]";
    let traffic = traffic_of(rules, &[["ann", "x", "y"].map(str::to_owned).to_vec()]);
    assert_eq!(count_of(&traffic, "ann", "", Outcome::Allowed), 1);
    assert_eq!(count_of(&traffic, "192.0.2.1", "", Outcome::Allowed), 2);
}
