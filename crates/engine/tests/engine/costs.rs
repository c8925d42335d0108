//! Costs that a response's head corrects.

use std::time::{Duration, UNIX_EPOCH};

use http::StatusCode;
use tollgate_client::{Limit, ManualStore, Request};

use crate::support::{CLIENT_KEY, Fixture, header_map, node};

#[tokio::test]
async fn a_refund_after_a_window_has_turned_takes_nothing_from_the_new_one() {
    let corrections = ["cost_header = 'x-cost'", "refund_on_status = [200]"];
    for algorithm in ["fixed", "sliding"] {
        for correction in corrections {
            let limit = format!("limits = ['1000/4s {algorithm}'], cost = 900");
            let rules = format!("rules = [{{ name = 'llm', {limit}, {correction} }}]");
            let store = ManualStore::new(1 << 20);
            let fixture = Fixture::new(&rules, store.limiter());
            let first = fixture.admit("/").await.unwrap();
            store.set_time(UNIX_EPOCH + Duration::from_millis(7900));
            fixture.admit("/").await.unwrap().commit();

            let mut headers = header_map(&["x-cost: 50"]);
            assert!(first.respond(StatusCode::OK, &mut headers).await.is_none());
            assert!(fixture.admit("/").await.is_err(), "{rules}");
        }
    }
}

#[tokio::test]
async fn a_response_shows_what_remains_after_its_own_true_cost() {
    let (_node, url) = node();
    for (index, more) in [
        "limits = ['100/h log']",
        "limits = ['100/h log', '100 concurrent']",
        "limits = ['100/h log'], sync = '1h'",
    ]
    .into_iter()
    .enumerate()
    {
        let rules = format!("rules = [{{ name = 'r{index}', cost_header = 'x-cost', {more} }}]");
        let fixture = Fixture::over(&url, &rules);
        for (cost, remaining) in [("39.5", "60"), ("lots", "59"), ("0", "59"), ("4e2", "0")] {
            let (headers, watch) = fixture.respond(&[&format!("x-cost: {cost}")]).await;
            assert_eq!(
                headers["x-ratelimit-remaining"], remaining,
                "{more}, {cost}"
            );
            drop(watch);
        }
        assert!(fixture.admit("/").await.is_err(), "{more}");
    }
}

#[tokio::test]
async fn rules_on_one_key_each_report_themselves_and_stay_one_command() {
    let fixture = Fixture::in_process(
        "rules = [
            { name = 'calls', limits = ['9/h log'], header_suffix = 'requests' },
            { name = 'words', limits = ['100/h log'], cost = 60, header_suffix = 'tokens' },
        ]",
    );
    let verdict = fixture.admit("/").await.unwrap();
    assert_eq!(verdict.steps().len(), 1);
    let mut allowed = header_map(&[]);
    verdict.respond(StatusCode::OK, &mut allowed).await;
    assert_eq!(allowed["x-ratelimit-remaining-requests"], "8");
    assert_eq!(allowed["x-ratelimit-remaining-tokens"], "40");

    let denied = fixture.refusal("/").await;
    assert_eq!(denied["x-ratelimit-remaining-requests"], "8");
    assert_eq!(denied["x-ratelimit-remaining-tokens"], "0");
}

#[tokio::test]
async fn a_key_that_is_full_of_reservations_still_counts_or_refuses() {
    let rules = "rules = [
        { name = 'cost', paths = ['/'], limits = ['100/h log'], cost_header = 'x-cost' },
        { name = 'place', paths = ['/place'], limits = ['5 concurrent'] },
    ]";
    let fixture = Fixture::new(rules, ManualStore::new(1 << 30).limiter());
    let filler = Request::new("1000000/h fixed".parse::<Limit>().unwrap());
    for id in 0..100_000 {
        let hit = filler.clone().id(id.to_string()).unwrap();
        fixture.limiter.hit(CLIENT_KEY, hit).await.unwrap();
    }
    let (headers, _) = fixture.respond(&["x-cost: 40"]).await;
    assert_eq!(headers["x-ratelimit-remaining"], "60");
    assert_eq!(fixture.refusal("/place").await["retry-after"], "1");
}
