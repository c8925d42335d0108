//! The part of the suite of behaviour that needs no operator's call, so the `Local` policy runs it too.

use std::time::Duration;

use futures_util::future::join_all;
use tollgate_client::{Error, InvalidLimit, Limit, Limiter, Start};

use crate::support::{PATIENCE, request};

const HOUR: Duration = Duration::from_secs(3600);

async fn remaining(limiter: &Limiter, key: &str, limit: &str) -> u64 {
    limiter.peek(key, request(limit)).await.unwrap().remaining
}

fn limit(text: &str) -> Limit {
    text.parse().unwrap()
}

async fn a_resend_counts_once_even_after_a_denial(limiter: &Limiter) {
    let with_id = |id| request("1/h log").id(id).unwrap();
    assert!(limiter.hit("resent", with_id("a")).await.unwrap().allowed);
    assert!(!limiter.hit("resent", with_id("b")).await.unwrap().allowed);
    let plain = limiter.hit("resent", request("1/h log")).await.unwrap();
    assert!(!plain.allowed);
    assert!(limiter.hit("resent", with_id("a")).await.unwrap().allowed);
    assert_eq!(limiter.cancel("resent", "a").await, Ok(true));
    assert_eq!(limiter.cancel("resent", "a").await, Ok(false));
    let plain = limiter.hit("resent", request("1/h log")).await.unwrap();
    assert!(plain.allowed);
}

async fn racing_guards_never_hold_too_many_places(limiter: &Limiter) {
    let ten = request("10/h concurrent");
    for _ in 0..5 {
        let guards = join_all((0..64).map(|_| limiter.reserve("racing", &ten))).await;
        let guards: Vec<_> = guards.into_iter().map(Result::unwrap).collect();
        let allowed = guards.iter().filter(|guard| guard.decision().allowed);
        assert_eq!(allowed.count(), 10);
    }
}

async fn each_ending_frees_the_place_and_leaves_its_own_cost(limiter: &Limiter) {
    let estimate = limit("1000/h log").with_units(100).unwrap();
    let both = request("1/h concurrent").and(estimate.clone()).unwrap();
    let reserve = async || {
        let guard = limiter.reserve("ended", &both).await.unwrap();
        assert!(guard.decision().allowed);
        guard
    };
    let left = async || remaining(limiter, "ended", "1000/h log").await;
    let true_cost = |units| estimate.clone().with_units(units).unwrap();

    assert_eq!(reserve().await.settle().await, Ok(true));
    assert_eq!(left().await, 900);
    assert_eq!(reserve().await.cancel().await, Ok(true));
    assert_eq!(left().await, 900);
    assert_eq!(reserve().await.settle_with(true_cost(30)).await, Ok(true));
    assert_eq!(left().await, 870);
    assert_eq!(reserve().await.settle_with(true_cost(170)).await, Ok(true));
    assert_eq!(left().await, 700);
    drop(reserve().await);
    assert_eq!(left().await, 600);
    reserve().await.set_cancel_on_drop(true);
    assert_eq!(left().await, 600);
    // The future is never polled.
    drop(reserve().await.settle_with(true_cost(1)));
    assert_eq!(left().await, 599);
    // The hit's own request serves, with its concurrent limit.
    assert_eq!(reserve().await.settle_with(&both).await, Ok(true));
    assert_eq!(left().await, 499);
}

async fn a_denied_guard_holds_nothing(limiter: &Limiter) {
    let one = request("1/h concurrent");
    let holder = limiter.reserve("full", &one).await.unwrap();
    let denied = limiter.reserve("full", &one).await.unwrap();
    assert!(!denied.decision().allowed && denied.id() != holder.id());
    assert_eq!(denied.renew().await, Ok(false));
    assert_eq!(denied.cancel().await, Ok(false));
    assert_eq!(holder.renew().await, Ok(true));
}

async fn a_guards_ending_lifts_a_remembered_denial(limiter: &Limiter) {
    let one = request("1/h log");
    let mut guard = limiter.reserve("lifted", &one).await.unwrap();
    assert!(!limiter.hit("lifted", &one).await.unwrap().allowed);
    guard.set_cancel_on_drop(true);
    drop(guard);
    assert!(limiter.hit("lifted", &one).await.unwrap().allowed);
}

async fn an_id_can_be_used_again_as_soon_as_its_guard_is_dropped(limiter: &Limiter) {
    let job = request("9/h log").and(limit("1/h concurrent")).unwrap();
    let job = job.id("job").unwrap();
    for left in [8, 7, 6] {
        let guard = limiter.reserve("again", &job).await.unwrap();
        assert_eq!(
            (guard.id(), guard.limits()[0].remaining),
            (&b"job"[..], left)
        );
        assert_eq!(guard.renew().await, Ok(true));
    }
}

async fn a_reservation_is_renewed_and_settled_by_its_id(limiter: &Limiter) {
    let job = request("1/h concurrent").and(limit("50/h log")).unwrap();
    let job = job.id("job").unwrap().keep(HOUR * 2).unwrap();
    let hit = limiter.hit("by-id", &job).await.unwrap();
    assert!(hit.allowed && hit.reset_after > HOUR);
    assert_eq!(limiter.renew("by-id", "job", HOUR * 9).await, Ok(true));
    assert!(limiter.peek("by-id", &job).await.unwrap().reset_after > HOUR * 8);
    let true_cost = request("50/h log").cost(20).unwrap();
    assert_eq!(
        limiter.settle_with("by-id", "job", true_cost).await,
        Ok(true)
    );
    assert_eq!(remaining(limiter, "by-id", "50/h log").await, 30);
    assert_eq!(remaining(limiter, "by-id", "1/h concurrent").await, 1);
    assert_eq!(limiter.settle("by-id", "job").await, Ok(false));
    assert_eq!(limiter.renew("by-id", "job", HOUR).await, Ok(false));
}

async fn every_limit_reports_its_status(limiter: &Limiter) {
    let three = request("9/h log").and(limit("3/d log")).unwrap();
    let three = three.and(limit("2/2d log").with_units(0).unwrap()).unwrap();
    let three = three.cost(2).unwrap();
    assert!(
        limiter
            .hit_all("all", &three)
            .await
            .unwrap()
            .decision
            .allowed
    );
    // Over a node, the first denial is remembered without statuses, and the second with them.
    assert!(!limiter.hit("all", &three).await.unwrap().allowed);
    for _ in 0..2 {
        let full = limiter.hit_all("all", &three).await.unwrap();
        assert_eq!((full.decision.allowed, full.decision.which), (false, 1));
        let statuses = full.limits.iter();
        let figures = statuses.map(|status| (status.allowed, status.limit, status.remaining));
        assert!(figures.eq([(true, 9, 7), (false, 3, 1), (true, 2, 2)]));
        assert_eq!(full.limits[0].retry_after, None);
        assert!(full.limits[1].retry_after.unwrap() > HOUR * 23);
    }
    let too_dear = limiter.peek_all("all", three.cost(10).unwrap()).await;
    let status = too_dear.unwrap().limits[0];
    assert_eq!((status.allowed, status.retry_after), (false, None));
}

async fn several_keys_are_all_or_nothing(limiter: &Limiter) {
    let member = |key| request("3/h log").and_on(key, limit("2/h log")).unwrap();
    let ann = member("{acme}:ann");
    let guard = limiter
        .reserve("{acme}", ann.clone().cost(2).unwrap())
        .await;
    let guard = guard.unwrap();
    let denied = limiter.hit("{acme}", &ann).await.unwrap();
    assert_eq!((denied.allowed, denied.which), (false, 1));
    assert_eq!(remaining(limiter, "{acme}", "3/h log").await, 1);

    // A change to the second key alone ends the denial.
    assert_eq!(limiter.cancel("{acme}:ann", guard.id()).await, Ok(true));
    assert!(limiter.hit("{acme}", &ann).await.unwrap().allowed);
    assert_eq!(guard.cancel().await, Ok(false));
    assert_eq!(remaining(limiter, "{acme}", "3/h log").await, 2);

    let bob = member("{acme}:bob");
    let guard = limiter
        .reserve("{acme}", bob.clone().cost(2).unwrap())
        .await;
    assert_eq!(guard.unwrap().settle_with(&bob).await, Ok(true));
    assert_eq!(remaining(limiter, "{acme}", "3/h log").await, 1);
    assert_eq!(remaining(limiter, "{acme}:bob", "2/h log").await, 1);
}

async fn refused_costs_still_free_the_place(limiter: &Limiter) {
    let one = request("1/h concurrent");
    let elsewhere = request("9/h").and_on("other", limit("9/h")).unwrap();
    let guard = limiter.reserve("refused", &one).await.unwrap();
    assert!(matches!(
        guard.settle_with(elsewhere).await,
        Err(Error::Setup(_))
    ));

    let guard = limiter.reserve("refused", &one).await.unwrap();
    assert!(guard.decision().allowed);
    let fill = |n| limiter.hit("refused", request(&format!("1/{n}h log")));
    join_all((1..=1024).map(fill)).await;
    let two_more = request("9/400d token").and(limit("9/400d fixed")).unwrap();
    assert_eq!(
        guard.settle_with(two_more).await,
        Err(InvalidLimit::TooManyCounters.into())
    );
    assert_eq!(remaining(limiter, "refused", "1/h concurrent").await, 1);
}

async fn a_window_starts_where_it_is_told_to(limiter: &Limiter) {
    let first = limit("5/h fixed").with_start(Start::FIRST).unwrap();
    assert_eq!(limiter.hit("first", first).await.unwrap().reset_after, HOUR);
    let year = limiter.hit("year", request("5/year from first")).await;
    assert!((365..=366).contains(&(year.unwrap().reset_after.as_secs() / 86_400)));

    let billed = request("5/month from 2026-01-14T00:00[America/New_York]");
    assert_eq!(limiter.hit("billed", &billed).await.unwrap().remaining, 4);
    assert_eq!(remaining(limiter, "billed", "5/month").await, 4);
}

async fn a_worker_waits_for_a_place_and_not_for_its_lease(limiter: &Limiter) {
    let one = request("1/400d concurrent");
    let first = limiter.reserve("worker", &one).await.unwrap();
    let impatient = limiter.until_reserved("worker", &one, Duration::ZERO).await;
    assert!(!impatient.unwrap().decision().allowed);
    let finish_first = async {
        limiter.peek("worker", &one).await.unwrap();
        drop(first);
    };
    let wait = limiter.until_reserved("worker", &one, PATIENCE);
    let (second, ()) = tokio::join!(biased; wait, finish_first);
    assert!(second.unwrap().decision().allowed);
}

async fn mistakes_are_errors(limiter: &Limiter) {
    let invalid = |cause: InvalidLimit| Some(Error::Invalid(cause));
    let places = request("5 concurrent");
    let two_keys = request("5/h").and_on("{k}2", limit("5/h")).unwrap();
    let banning = two_keys.clone().ban_after(1, HOUR, HOUR).unwrap();
    let kept = request("5/h").keep(HOUR).unwrap();
    for (result, cause) in [
        (
            limiter.hit("{k}", &places).await,
            InvalidLimit::ConcurrentWithoutId,
        ),
        (
            limiter.charge("{k}", &places).await,
            InvalidLimit::ConcurrentCharge,
        ),
        (
            limiter.refund("{k}", &two_keys).await,
            InvalidLimit::KeyOperation,
        ),
        (limiter.hit("{k}", &banning).await, InvalidLimit::BanWithKey),
        (limiter.hit("{k}", &kept).await, InvalidLimit::KeepWithoutId),
    ] {
        assert_eq!(result.err(), invalid(cause));
    }
    assert_eq!(
        limiter.settle("{k}", "").await.err(),
        invalid(InvalidLimit::Id)
    );
    assert_eq!(
        limiter.reserve("", &places).await.err(),
        invalid(InvalidLimit::Key)
    );
    assert_eq!(
        limiter.renew("{k}", "a", Duration::ZERO).await.err(),
        invalid(InvalidLimit::Renewal)
    );

    for request in [places, two_keys, kept, request("5/h").id("a").unwrap()] {
        assert!(matches!(request.synced(HOUR), Err(Error::Setup(_))));
    }
    let synced = request("5/h").synced(HOUR).unwrap();
    assert!(matches!(
        limiter.reserve("{k}", &synced).await,
        Err(Error::Setup(_))
    ));
    assert!(matches!(
        limiter.hit_all("{k}", &synced).await,
        Err(Error::Setup(_))
    ));
}

async fn a_plain_counter_counts_and_keeps_its_first_expiry(limiter: &Limiter) {
    let missing = limiter.count("plain").await.unwrap();
    assert_eq!((missing.value, missing.expires_in), (0, None));
    let lasting = limiter.increment("plain", 5, None).await.unwrap();
    assert_eq!((lasting.value, lasting.expires_in), (5, None));
    limiter.increment("plain", -7, Some(HOUR)).await.unwrap();
    let count = limiter.increment("plain", 1, Some(HOUR * 9)).await.unwrap();
    assert_eq!(count.value, -1);
    assert!((HOUR / 2..=HOUR).contains(&count.expires_in.unwrap()));

    let overflow = limiter.increment("plain", i64::MIN, None).await;
    assert!(overflow.unwrap_err().to_string().contains("overflow"));
    assert_eq!(limiter.count("plain").await.unwrap().value, -1);
    let at_once = limiter.increment("plain", 1, Some(Duration::ZERO)).await;
    assert!(matches!(at_once, Err(Error::Setup(_))));

    let wrong_type = Some(Error::Invalid(InvalidLimit::WrongType));
    assert_eq!(limiter.hit("plain", request("5/h")).await.err(), wrong_type);
    limiter.hit("limited", request("5/h")).await.unwrap();
    assert_eq!(
        limiter.increment("limited", 1, None).await.err(),
        wrong_type
    );
    assert_eq!(limiter.count("limited").await.err(), wrong_type);
}

pub(crate) async fn has_every_feature(limiter: &Limiter) {
    a_resend_counts_once_even_after_a_denial(limiter).await;
    racing_guards_never_hold_too_many_places(limiter).await;
    each_ending_frees_the_place_and_leaves_its_own_cost(limiter).await;
    a_denied_guard_holds_nothing(limiter).await;
    a_guards_ending_lifts_a_remembered_denial(limiter).await;
    an_id_can_be_used_again_as_soon_as_its_guard_is_dropped(limiter).await;
    a_reservation_is_renewed_and_settled_by_its_id(limiter).await;
    every_limit_reports_its_status(limiter).await;
    several_keys_are_all_or_nothing(limiter).await;
    refused_costs_still_free_the_place(limiter).await;
    a_window_starts_where_it_is_told_to(limiter).await;
    a_worker_waits_for_a_place_and_not_for_its_lease(limiter).await;
    mistakes_are_errors(limiter).await;
    a_plain_counter_counts_and_keeps_its_first_expiry(limiter).await;
}
