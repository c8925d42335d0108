//! One suite of behaviour, run over every kind of store.

use std::time::Duration;

use futures_util::future::join_all;
use tollgate_client::{
    Algorithm, Error, FailurePolicy, InvalidLimit, Limit, Limiter, ManualStore, Request,
};

use crate::features::has_every_feature;
use crate::support::{node, patient, request, url};

const HOUR: Duration = Duration::from_secs(3600);

async fn every_algorithm_allows_exactly_its_limit(limiter: &Limiter) {
    for algorithm in ["fixed", "log", "sliding", "token", "leaky"] {
        let limit = request(&format!("7/400d {algorithm}"));
        let hits =
            join_all((0..1000).map(|n| limiter.hit(format!("exact:{}", n % 50), &limit))).await;
        assert_eq!(
            hits.iter()
                .filter(|hit| hit.as_ref().unwrap().allowed)
                .count(),
            350,
            "{algorithm}"
        );
    }
}

async fn several_limits_are_all_or_nothing(limiter: &Limiter) {
    let tokens: Limit = "6000/400d token burst 3000".parse().unwrap();
    let both = request("5/month")
        .and(tokens.with_name("a b").unwrap().with_units(2000).unwrap())
        .unwrap();
    assert!(limiter.hit(b"\xff\r\n", &both).await.unwrap().allowed);
    let denied = limiter.hit(b"\xff\r\n", &both).await.unwrap();
    assert_eq!(
        (denied.allowed, denied.which, denied.limit, denied.remaining),
        (false, 1, 3000, 1000)
    );
    assert_eq!(
        limiter
            .peek(b"\xff\r\n", request("5/month"))
            .await
            .unwrap()
            .remaining,
        4
    );
}

async fn a_denial_ends_with_a_refund_a_reset_or_a_cheaper_hit(limiter: &Limiter) {
    let limit = request("3/h log");
    let dear = request("3/h log").cost(2).unwrap();
    let allowed = async |request| limiter.hit("forgiven", request).await.unwrap().allowed;
    assert_eq!(
        [
            allowed(&dear).await,
            allowed(&dear).await,
            allowed(&limit).await,
            allowed(&limit).await
        ],
        [true, false, true, false]
    );
    assert!(
        limiter
            .hit("forgiven", request("3/d log"))
            .await
            .unwrap()
            .allowed
    );
    limiter.refund("forgiven", &limit).await.unwrap();
    assert_eq!(
        [allowed(&limit).await, allowed(&limit).await],
        [true, false]
    );
    assert_eq!(limiter.reset("forgiven").await, Ok(2));
    assert!(allowed(&limit).await);
    assert!(!limiter.charge("forgiven", &dear).await.unwrap().allowed);
}

async fn strikes_earn_a_ban_until_it_is_lifted(limiter: &Limiter) {
    let login = request("1/h log").ban_after(3, HOUR, HOUR * 2).unwrap();
    for banned in [false, false, false, true, true] {
        assert_eq!(limiter.hit("struck", &login).await.unwrap().banned, banned);
    }
    assert!(limiter.ban("struck", HOUR).await.unwrap() > HOUR);
    assert_eq!(limiter.unban("struck").await, Ok(true));
    assert!(!limiter.hit("struck", &login).await.unwrap().banned);
}

async fn a_key_shows_its_counters_and_its_penalty(limiter: &Limiter) {
    assert_eq!(limiter.inspect("seen").await, Ok(Default::default()));
    let limit: Limit = "3/h log".parse().unwrap();
    let login = Request::new(limit.with_name("login").unwrap());
    let login = login.cost(2).unwrap().ban_after(5, HOUR, HOUR).unwrap();
    assert!(limiter.hit("seen", &login).await.unwrap().allowed);
    assert!(!limiter.hit("seen", &login).await.unwrap().allowed);

    let report = limiter.inspect("seen").await.unwrap();
    let [counter] = &report.counters[..] else {
        panic!("{report:?}");
    };
    assert_eq!(counter.name, b"login");
    assert_eq!(counter.algorithm, Algorithm::Log);
    assert_eq!((counter.window, counter.used), (HOUR, 2));
    assert!(counter.reset_after > HOUR / 2);
    let penalty = report.penalty.unwrap();
    assert_eq!((penalty.ban, penalty.strikes), (Duration::ZERO, 1));
    assert!(penalty.strikes_reset_after > HOUR / 2);
}

async fn a_queue_holds_and_patience_is_not_overrun(limiter: &Limiter) {
    let queue = request("1/h leaky burst 5");
    assert!(
        limiter
            .until_allowed("queued", &queue, Duration::from_secs(5))
            .await
            .unwrap()
            .allowed
    );
    assert!(
        !limiter
            .until_allowed("queued", &queue, Duration::from_secs(5))
            .await
            .unwrap()
            .allowed
    );
    let second = limiter.hit("queued", &queue).await.unwrap();
    assert!(second.remaining == 3 && second.hold > HOUR / 2 && second.retry_after.is_none());
}

async fn bad_input_is_an_error(limiter: &Limiter) {
    assert_eq!(
        limiter.hit("", request("1/s")).await,
        Err(Error::Invalid(InvalidLimit::Key))
    );
    for n in 0..1024 {
        limiter
            .hit("crowded", request(&format!("1/{}h log", n + 1)))
            .await
            .unwrap();
    }
    assert_eq!(
        limiter.hit("crowded", request("1/h fixed")).await,
        Err(InvalidLimit::TooManyCounters.into())
    );
}

async fn a_key_shows_its_reservations_until_it_is_deleted(limiter: &Limiter) {
    let places = request("5/h concurrent").cost(2).unwrap();
    let guard = limiter.reserve("held", places).await.unwrap();
    let report = limiter.inspect("held").await.unwrap();
    let counter = &report.counters[0];
    assert_eq!((report.reservations, counter.used), (1, 2));
    assert_eq!(
        (counter.algorithm, counter.window),
        (Algorithm::Concurrent, Duration::ZERO)
    );
    assert_eq!(limiter.delete("held").await, Ok(true));
    assert_eq!(guard.renew().await, Ok(false));
    assert_eq!(limiter.delete("held").await, Ok(false));
}

async fn an_operators_call_refuses_a_plain_counter(limiter: &Limiter) {
    limiter.increment("number", 1, None).await.unwrap();
    let wrong_type = Some(Error::Invalid(InvalidLimit::WrongType));
    assert_eq!(limiter.ban("number", HOUR).await.err(), wrong_type);
    assert_eq!(limiter.unban("number").await.err(), wrong_type);
    assert_eq!(limiter.reset("number").await.err(), wrong_type);
    assert_eq!(limiter.inspect("number").await.err(), wrong_type);
    assert_eq!(limiter.delete("number").await, Ok(true));
}

pub(crate) async fn has_the_released_features(limiter: &Limiter) {
    every_algorithm_allows_exactly_its_limit(limiter).await;
    several_limits_are_all_or_nothing(limiter).await;
    a_denial_ends_with_a_refund_a_reset_or_a_cheaper_hit(limiter).await;
    strikes_earn_a_ban_until_it_is_lifted(limiter).await;
    a_key_shows_its_counters_and_its_penalty(limiter).await;
    a_queue_holds_and_patience_is_not_overrun(limiter).await;
    bad_input_is_an_error(limiter).await;
}

async fn only_the_keys_with_a_prefix_are_deleted(limiter: &Limiter) {
    let limit = request("1/h log");
    let keys: Vec<_> = (0..1500).map(|n| format!("[a]*:{n}")).collect();
    join_all(keys.iter().map(|key| limiter.hit(key, &limit))).await;
    assert!(!limiter.hit("[a]*:7", &limit).await.unwrap().allowed);
    // The prefix would match this key if it were read as a pattern.
    limiter.hit("ab:7", &limit).await.unwrap();

    assert_eq!(limiter.delete_prefixed("[a]*:").await, Ok(1500));
    assert!(limiter.hit("[a]*:7", &limit).await.unwrap().allowed);
    assert!(!limiter.hit("ab:7", &limit).await.unwrap().allowed);
    assert!(limiter.delete_prefixed("").await.is_err());
}

async fn a_plain_counters_expiry_can_be_moved(limiter: &Limiter) {
    assert_eq!(limiter.expire("moved", HOUR).await, Ok(false));
    limiter.increment("moved", 3, Some(HOUR)).await.unwrap();
    assert_eq!(limiter.expire("moved", HOUR * 5).await, Ok(true));
    let count = limiter.count("moved").await.unwrap();
    assert_eq!(count.value, 3);
    assert!(count.expires_in > Some(HOUR * 4));

    limiter.hit("limited", request("1/h log")).await.unwrap();
    let wrong_type = Err(Error::Invalid(InvalidLimit::WrongType));
    assert_eq!(limiter.expire("limited", HOUR).await, wrong_type);
    assert!(limiter.expire("moved", Duration::ZERO).await.is_err());
}

async fn behaves(limiter: Limiter) {
    has_the_released_features(&limiter).await;
    has_every_feature(&limiter).await;
    a_key_shows_its_reservations_until_it_is_deleted(&limiter).await;
    an_operators_call_refuses_a_plain_counter(&limiter).await;
    only_the_keys_with_a_prefix_are_deleted(&limiter).await;
    a_plain_counters_expiry_can_be_moved(&limiter).await;
}

async fn refuses_keys_that_share_no_tag(limiter: &Limiter) {
    let apart = request("5/h").and_on("b", "5/h".parse().unwrap()).unwrap();
    let Err(Error::Setup(message)) = limiter.hit("a", apart).await else {
        panic!("keys in different slots were not refused");
    };
    assert!(message.contains("{tag}"), "{message}");
    assert_eq!(limiter.inspect("a").await, Ok(Default::default()));
}

#[tokio::test]
async fn in_the_process() {
    behaves(Limiter::in_process()).await;
}

#[tokio::test]
async fn on_a_manual_clock() {
    behaves(ManualStore::new(16 << 20).limiter()).await;
}

#[tokio::test]
async fn under_the_local_policy() {
    let limiter = patient().connect(["redis://127.0.0.1:0"]).unwrap();
    has_every_feature(&limiter.policy_only(FailurePolicy::Local { instances: 1 })).await;
}

#[tokio::test]
async fn over_one_node() {
    let node = node(|config| config.password = Some("p@ss".into()));
    behaves(
        patient()
            .connect([format!("redis://:p%40ss@{}", node.address())])
            .unwrap(),
    )
    .await;
}

#[tokio::test]
async fn over_independent_nodes_in_any_order() {
    let nodes = [(); 3].map(|()| node(|_| ()));
    let urls = nodes.each_ref().map(|node| url(node.address()));
    refuses_keys_that_share_no_tag(&patient().connect(&urls).unwrap()).await;
    behaves(patient().connect(&urls).unwrap()).await;
    let exhausted = async |limiter: Limiter| {
        let peeks =
            join_all((0..50).map(|n| limiter.peek(format!("exact:{n}"), request("7/400d log"))))
                .await;
        peeks
            .iter()
            .filter(|peek| !peek.as_ref().unwrap().allowed)
            .count()
    };
    assert_eq!(
        exhausted(patient().connect(urls.iter().rev()).unwrap()).await,
        50
    );
    assert!((1..50).contains(&exhausted(patient().connect(&urls[..1]).unwrap()).await));
}

#[tokio::test]
#[ignore = "scripts/interop runs it, with a cluster's node at STORE"]
async fn over_a_cluster() {
    let limiter = patient()
        .connect([std::env::var("STORE").unwrap()])
        .unwrap();
    // The first time, the limiter does not yet know that its node is in a cluster.
    refuses_keys_that_share_no_tag(&limiter).await;
    refuses_keys_that_share_no_tag(&limiter).await;
    behaves(limiter).await;
}
