//! The failure policy, while the store is down.

use http::HeaderMap;
use tollgate_engine::{Refusal, Unavailable};

use crate::support::{Fixture, response_costing};

const DEAD_NODE: &str = "redis://127.0.0.1:0";

/// What the response says is left, if it says.
async fn remaining_after(fixture: &Fixture, path: &'static str) -> Option<u64> {
    let verdict = fixture.admit(path).await.unwrap();
    let status = verdict.limit_status();
    verdict.commit();
    let mut headers = HeaderMap::new();
    status?.write_headers(&mut headers);
    headers["x-ratelimit-remaining"]
        .to_str()
        .unwrap()
        .parse()
        .ok()
}

#[tokio::test]
async fn among_rules_on_one_key_the_strictest_policy_decides() {
    let rules = "instances = 2
    rules = [
        { name = 'open', limits = ['0/h log'] },
        { name = 'local', paths = ['/local/**'], limits = ['10/h log'], on_failure = 'local' },
        { name = 'closed', paths = ['/local/closed'], limits = ['9/h log'], on_failure = 'closed' },
    ]";
    let fixture = Fixture::over(DEAD_NODE, rules);
    assert_eq!(remaining_after(&fixture, "/").await, None);
    assert_eq!(remaining_after(&fixture, "/local").await, Some(4));
    assert!(matches!(
        fixture.admit("/local/closed").await,
        Err(Refusal::Unavailable(Unavailable::StoreDown))
    ));
    assert_eq!(remaining_after(&fixture, "/local").await, Some(3));
}

#[tokio::test]
async fn what_was_counted_locally_is_given_back_and_settled_locally() {
    let rules = "on_failure = 'local'
    rules = [
        { name = 'own', limits = ['100/h log'], cost_header = 'x-cost' },
        { name = 'all', by = [], paths = ['/shut'], limits = ['0/h log'] },
    ]";
    let fixture = Fixture::over(DEAD_NODE, rules);
    assert!(matches!(
        fixture.admit("/shut").await,
        Err(Refusal::Denied(_))
    ));
    assert_eq!(remaining_after(&fixture, "/").await, Some(99));

    let verdict = fixture.admit("/").await.unwrap();
    let Ok(_) = verdict.forward(async || response_costing(50)).await;
    assert_eq!(remaining_after(&fixture, "/").await, Some(48));
}
