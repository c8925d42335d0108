//! Hits with an `ID`, how their reservations end, and limits on requests in flight.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::support::{ALGORITHMS, Conn, count_allowed, manual_node, node};

#[test]
fn the_worked_examples_hold() {
    let (_node, mut conn) = manual_node();
    conn.check(include_str!("../data/transcript-reservations.txt"));
}

#[test]
fn a_cancel_gives_back_the_hits_own_cost() {
    let (_node, mut conn) = manual_node();
    for algo in ALGORITHMS {
        conn.check(&format!(
            "RL.HIT {algo} {algo} 10 1h COST 2 -> 1 10 8 ...
            RL.HIT {algo} {algo} 10 1h COST 3 ID x -> 1 10 5 ...
            RL.HIT {algo} {algo} 10 1h COST 4 ID y -> 1 10 1 ...
            RL.CANCEL {algo} x -> 1
            RL.CANCEL {algo} x -> 0
            RL.PEEK {algo} {algo} 10 1h -> 1 10 4 ...
            RL.RESET {algo} -> 1
            RL.HIT {algo} {algo} 10 1h COST 6 -> 1 10 4 ...
            RL.CANCEL {algo} y -> 1
            RL.PEEK {algo} {algo} 10 1h -> 1 10 4 ..."
        ));
    }
}

#[test]
fn a_resend_is_told_what_is_left_of_its_hold_even_under_a_ban() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.HIT k leaky 1 1s BURST 5 COST 2 -> 1 5 3 0 2000 1
        RL.HIT k leaky 1 1s BURST 5 ID x -> 1 5 2 2000 3000 1
        @500
        RL.BAN k 1h -> 3600000
        RL.HIT k leaky 1 1s BURST 5 ID x -> 1 5 2 1500 2500 1
        RL.HIT k leaky 1 1s BURST 5 ID y -> 0 5 0 3600000 3600000 0
        RL.CANCEL k y -> 0",
    );
}

#[test]
fn a_key_shows_its_reservations_and_lasts_as_long_as_they_do() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.HIT k concurrent 5 10s AS streams COST 2 ID x KEEP 1min -> 1 5 3 0 60000 1
        RL.INSPECT k -> [name streams algo concurrent window_ms 0 used 2 reset_ms 60000] [reservations 1]
        RL.RESET k -> 1
        RL.RENEW k x 1w -> 1
        RL.INSPECT k -> [reservations 1]
        TYPE k -> ratelimit
        TTL k -> 604800
        DEL k -> 1
        RL.SETTLE k x -> 0",
    );
}

/// Takes a place and frees it, 100 times over. It counts itself a holder only while it surely is.
fn race_for_places(mut conn: Conn, racer: usize, holders: &AtomicU64, most_holders: &AtomicU64) {
    for round in 0..100 {
        let id = format!("{racer}:{round}");
        let reply = conn.call(&format!("RL.HIT k concurrent 10 1m ID {id}"));
        if reply.starts_with("0 10 0 ") {
            continue;
        }
        assert!(reply.starts_with("1 10 "), "{reply}");
        most_holders.fetch_max(holders.fetch_add(1, SeqCst) + 1, SeqCst);
        let inspected = conn.call("RL.INSPECT k");
        let (_, rest) = inspected.split_once(" used ").unwrap();
        let used = rest.split(' ').next().unwrap().parse().unwrap();
        most_holders.fetch_max(used, SeqCst);
        holders.fetch_sub(1, SeqCst);
        let command = ["RL.SETTLE", "RL.CANCEL"][round % 2];
        conn.check(&format!("{command} k {id} -> 1"));
    }
}

#[test]
fn connections_that_race_for_ten_places_never_hold_eleven() {
    let node = node(&["--threads", "4", "--manual-clock"]);
    let holders = AtomicU64::new(0);
    let most_holders = AtomicU64::new(0);
    std::thread::scope(|scope| {
        for racer in 0..64 {
            let conn = node.connect();
            let (holders, most_holders) = (&holders, &most_holders);
            scope.spawn(move || race_for_places(conn, racer, holders, most_holders));
        }
    });
    assert!((1..=10).contains(&most_holders.into_inner()));
    node.connect().check("EXISTS k -> 0");

    // When nobody lets go, exactly ten get in.
    let mut racers: Vec<_> = (0..64).map(|_| node.connect()).collect();
    for (racer, conn) in racers.iter_mut().enumerate() {
        conn.send(format!("RL.HIT k concurrent 10 1m ID {racer}\r\n"));
    }
    let replies: Vec<_> = racers.iter_mut().map(Conn::reply).collect();
    assert_eq!(count_allowed(&replies), 10);
}

#[test]
fn a_transaction_reserves_renews_and_settles() {
    let (_node, mut conn) = manual_node();
    let replies = conn.pipeline([
        "MULTI",
        "RL.HIT a concurrent 1 1s AND KEY b log 9 1m UNITS 5 ID x ALL",
        "RL.HIT a concurrent 1 1s ID y",
        "RL.RENEW a x 5s",
        "RL.PEEK a concurrent 1 1s",
        "RL.SETTLE b x log 9 1m COST 2",
        "RL.HIT a concurrent 1 1s",
        "RL.CANCEL a x",
        "RL.PEEK a concurrent 1 1s AND KEY b log 9 1m ALL",
        "EXEC",
    ]);
    let expected = [
        "[1 1 0 0 1000 1 1 0 0 1000 9 4 0 60000]",
        "[0 1 0 1000 1000 1]",
        "1",
        "[0 1 0 5000 5000 1]",
        "1",
        "-ERR a hit on a concurrent limit needs an ID",
        "1",
        "[1 1 1 0 0 1 1 1 0 0 9 7 0 60000]",
    ];
    assert_eq!(replies.last().unwrap(), &expected.join(" "));
}

#[test]
fn a_pipeline_tells_ids_apart_that_differ_in_one_byte() {
    let (_node, mut conn) = manual_node();
    let hits = (0..300).map(|n| format!("RL.HIT k fixed 1000 1h ID {:03}", n % 100));
    assert_eq!(count_allowed(&conn.pipeline(hits)), 300);
    conn.check("RL.PEEK k fixed 1000 1h -> 1 1000 900 ...");
}

#[test]
fn each_repeat_in_a_pipeline_has_its_own_id() {
    let (_node, mut conn) = manual_node();
    let pipeline =
        |command: &'static str| (0..300).map(move |id| command.replace('*', &id.to_string()));
    let hit = "RL.HIT k fixed 1000 1h ID * KEEP 1m";
    conn.pipeline(pipeline(hit));
    // These are all resends.
    conn.pipeline(pipeline(hit));
    conn.check("RL.PEEK k fixed 1000 1h -> 1 1000 700 ...");

    let ends = [
        "RL.SETTLE k * fixed 1000 1h COST 3",
        "RL.CANCEL k *",
        "RL.SETTLE k *",
    ];
    let endings = || (0..300).map(|id| ends[id % 3].replace('*', &id.to_string()));
    assert_eq!(conn.pipeline(endings()), ["1"; 300]);
    assert_eq!(conn.pipeline(endings()), ["0"; 300]);
    conn.check("RL.PEEK k fixed 1000 1h -> 1 1000 600 ...");

    let long_id = "i".repeat(65);
    let replies = conn.pipeline([
        "RL.CANCEL k a",
        &format!("RL.CANCEL k {long_id}"),
        "RL.CANCEL k b",
    ]);
    assert_eq!([&replies[0], &replies[2]], ["0"; 2]);
    assert!(replies[1].starts_with("-ERR"), "{replies:?}");
}
