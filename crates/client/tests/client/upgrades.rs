//! Nodes that are older than this client.

use std::time::Duration;

use tollgate_client::{Error, Limiter};

use crate::behaviour::has_the_released_features;
use crate::support::{patient, request};

const HOUR: Duration = Duration::from_secs(3600);

/// One call for each feature that leaves state which the first release cannot hold.
async fn errors_of_new_state(limiter: &Limiter, key: &str) -> Vec<Option<Error>> {
    vec![
        limiter.reserve(key, request("5 concurrent")).await.err(),
        limiter
            .hit(key, request("5/h").id("a").unwrap())
            .await
            .err(),
        limiter.hit(key, request("5/year")).await.err(),
        limiter.hit(key, request("5/h from first")).await.err(),
        limiter.increment(key, 1, None).await.err(),
    ]
}

fn assert_all_ask_for_an_upgrade(errors: Vec<Option<Error>>) {
    for (index, error) in errors.into_iter().enumerate() {
        let Some(Error::UpgradeNeeded(message)) = error else {
            panic!("call {index} gave {error:?}");
        };
        assert!(message.contains("upgraded"), "{message}");
    }
}

#[tokio::test]
#[ignore = "scripts/compat runs it, with a released node at STORE"]
async fn a_released_node_asks_for_an_upgrade() {
    let limiter = patient()
        .connect([std::env::var("STORE").unwrap()])
        .unwrap();
    let two_keys = request("5/h")
        .and_on("{k}2", "5/h".parse().unwrap())
        .unwrap();
    let mut errors = errors_of_new_state(&limiter, "k").await;
    errors.extend([
        limiter.hit("{k}", two_keys).await.err(),
        limiter.hit_all("k", request("5/h")).await.err(),
        limiter.settle("k", "a").await.err(),
        limiter.cancel("k", "a").await.err(),
        limiter.renew("k", "a", HOUR).await.err(),
        limiter.count("n").await.err(),
    ]);
    assert_all_ask_for_an_upgrade(errors);
    has_the_released_features(&limiter).await;
}

#[tokio::test]
#[ignore = "scripts/compat runs it, with a node of a partly upgraded cluster at STORE"]
async fn a_mixed_cluster_asks_for_an_upgrade() {
    let limiter = patient()
        .connect([std::env::var("STORE").unwrap()])
        .unwrap();
    // Some of these keys are on the released node, and some on the other.
    for number in 0..40 {
        assert_all_ask_for_an_upgrade(
            errors_of_new_state(&limiter, &format!("new:{number}")).await,
        );
    }
    has_the_released_features(&limiter).await;
}
