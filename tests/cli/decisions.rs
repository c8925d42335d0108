//! The replies of the commands that decide, including the cases that other limiters have got wrong.

use crate::support::{ALGORITHMS, Process, count_allowed, manual_node, node, wait_for};

#[test]
fn the_worked_examples_hold() {
    let (_node, mut conn) = manual_node();
    conn.check(include_str!("../data/transcript.txt"));
}

#[test]
fn a_wait_is_exact() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.HIT k token 1 2s -> 1 1 0 0 2000 1
        @1500
        RL.HIT k token 1 2s -> 0 1 0 500 500 1
        @1999
        RL.HIT k token 1 2s -> 0 1 0 1 1 1
        @2000
        RL.HIT k token 1 2s -> 1 1 0 0 2000 1",
    );
}

#[test]
fn a_limit_of_one_passes_once() {
    let (_node, mut conn) = manual_node();
    for algo in ALGORITHMS {
        conn.check(&format!(
            "RL.HIT k {algo} 1 10s -> 1 1 0 0 ...
            RL.HIT k {algo} 1 10s -> 0 1 0 1000..."
        ));
    }
}

#[test]
fn a_rate_above_one_a_millisecond_keeps_its_burst() {
    let (_node, mut conn) = manual_node();
    let replies = conn.pipeline(["RL.HIT k token 1500 1s BURST 21"; 22]);
    assert_eq!(count_allowed(&replies), 21);
}

#[test]
fn denied_hits_use_no_quota() {
    let (_node, mut conn) = manual_node();
    for algo in ALGORITHMS {
        conn.check(&format!(
            "RL.HIT k {algo} 10 1m COST 8 -> 1 10 2 ...
            RL.HIT k {algo} 10 1m COST 5 -> 0 10 2 ...
            RL.HIT k {algo} 10 1m COST 1000000 -> 0 10 2 -1 ...
            RL.HIT k {algo} 10 1m COST 1 -> 1 10 1 ..."
        ));
    }
}

#[test]
fn steady_traffic_does_not_stop_the_refill() {
    let (_node, mut conn) = manual_node();
    for (second, remaining) in [9, 8, 7, 7, 6, 5, 5, 4, 3, 3].into_iter().enumerate() {
        conn.check(&format!("@{}", second * 1000));
        conn.check(&format!("RL.HIT k token 10 30s -> 1 10 {remaining} ..."));
    }
}

#[test]
fn a_limit_can_change_mid_window() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.HIT k fixed 10 1m COST 8 -> 1 10 2 0 60000 1
        RL.HIT k fixed 20 1m -> 1 20 11 0 60000 1
        RL.HIT k fixed 5 1m -> 0 5 0 60000 60000 1
        # A peek answers at the new rate but keeps the old one. A denied hit stores the new one.
        RL.HIT b token 10 10s COST 10 -> 1 10 0 0 10000 1
        RL.PEEK b token 5 10s -> 0 5 0 12000 20000 1
        PTTL b -> 10000
        RL.HIT b token 0 10s -> 0 0 0 -1 0 1
        PTTL b -> 10000
        RL.HIT b token 5 10s -> 0 5 0 12000 20000 1
        PTTL b -> 20000",
    );
}

#[test]
fn a_hit_never_shortens_a_ban() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.BAN k 1d -> 86400000
        RL.HIT k fixed 1 1m COST 2 BAN 1 1m 1m -> 0 1 0 -1 86400000 0
        RL.HIT k fixed 1 1m BAN 1 1m 1m -> 0 1 0 86400000 86400000 0
        RL.BAN k 1m -> 86400000
        RL.CHARGE k fixed 5 1m COST 2 -> 0 5 0 86400000 86400000 0
        RL.UNBAN k -> 1
        RL.UNBAN k -> 0
        RL.PEEK k fixed 5 1m -> 1 5 3 0 60000 1",
    );
}

#[test]
fn every_spelling_reaches_the_same_counter() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.HIT k token 9 60 -> 1 9 8 ...
        rl.hit k Token-Bucket 9 60S cost 1 burst 9 -> 1 9 7 ...
        Rl.Hit k GCRA 9 1m units 1 -> 1 9 6 ...
        RL.HIT k token_bucket 9 60000MS -> 1 9 5 ...
        RL.HIT k sliding-window_log 9 1m AND sliding_window_counter 9 1m \
            AND fixed_window 9 MONTH -> 1 9 8 ...
        RL.HIT k sliding_log 9 1m AND sliding_window 99 1m AND leaky_bucket 99 1m -> 1 9 7 ...
        RL.RESET k -> 5",
    );
}

#[test]
fn idle_keys_expire_without_traffic() {
    let node = node(&[]);
    let mut conn = node.connect();
    let mut hits = Vec::new();
    for n in 0..100_000 {
        let algo = ALGORITHMS[n % ALGORITHMS.len()];
        hits.push(format!("RL.HIT key:{n} {algo} 1 1s"));
    }
    conn.pipeline(hits);
    wait_for("the keys to expire", || {
        conn.number("DBSIZE") == 0 && conn.info("used_memory_dataset") == 0
    });
    assert_eq!(conn.info("expired_keys"), 100_000);
}

/// Sends a hit 320 times on a new connection, and returns how many were allowed.
fn hit_repeatedly(node: &Process, hit: &str) -> usize {
    let mut conn = node.connect();
    let mut allowed = 0;
    for _ in 0..20 {
        allowed += count_allowed(&conn.pipeline([hit; 16]));
    }
    allowed
}

#[test]
fn connections_racing_over_four_threads_get_exactly_the_limit() {
    let node = node(&["--threads", "4", "--manual-clock"]);
    for algo in ALGORITHMS {
        let key = algo;
        let hit = format!("RL.HIT {key} {algo} 5000 1h AND fixed 9000 1d");
        let allowed: usize = std::thread::scope(|scope| {
            let racers: Vec<_> = (0..32)
                .map(|_| scope.spawn(|| hit_repeatedly(&node, &hit)))
                .collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).sum()
        });
        assert_eq!(allowed, 5000, "{algo}");
        node.connect()
            .check(&format!("RL.PEEK {key} fixed 9000 1d -> 1 9000 4000 ..."));
    }
}

#[test]
fn throttle_answers_as_redis_cell_does() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "CL.THROTTLE k 4 1 1 6 -> 1 5 5 -1 0
        CL.THROTTLE k 4 1 1 4 -> 0 5 1 -1 4
        CL.THROTTLE k 4 1 1 -> 0 5 0 -1 5
        CL.THROTTLE k 4 1 1 1 -> 1 5 0 1 5
        CL.THROTTLE whole 0 1 2 -> 0 1 0 -1 2
        CL.THROTTLE whole 0 1 2 -> 1 1 0 2 2
        @3000
        CL.THROTTLE k 4 1 1 1 -> 0 5 2 -1 3
        @3100
        CL.THROTTLE k 4 1 1 1 -> 0 5 1 -1 4
        @8000
        CL.THROTTLE k 4 1 1 1 -> 0 5 4 -1 1
        @9500
        CL.THROTTLE k 4 1 1 1 -> 0 5 4 -1 1
        CL.THROTTLE k 4 1 1 0 -> 0 5 4 -1 1
        CL.THROTTLE k 4 1 1 2 -> 0 5 2 -1 3
        CL.THROTTLE k 4 1 1 5 -> 1 5 2 3 3
        RL.PEEK k token 1 1 BURST 5 -> 1 5 2 0 3000 1",
    );
}

#[test]
fn throttle_survives_extreme_numbers_and_keeps_high_rates() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "CL.THROTTLE k 0 0 60 -> -ERR count must...
        CL.THROTTLE k 0 1 0 -> -ERR period must...
        CL.THROTTLE k -1 1 1 -> -ERR max_burst must...
        CL.THROTTLE k 1 1 1 -1 -> -ERR quantity must...
        CL.THROTTLE k 9223372036854775807 1 1 -> -ERR max_burst must...
        CL.THROTTLE k 1 1 9223372036854775807 -> -ERR period must...
        CL.THROTTLE k 99999999999 1 1 -> -ERR max_burst would take...
        DBSIZE -> 0",
    );
    let replies = conn.pipeline(["CL.THROTTLE k 20 1500 1"; 22]);
    // Unlike `RL.HIT`, `CL.THROTTLE` answers 0 for a hit that is allowed.
    let allowed = replies.iter().filter(|reply| reply.starts_with('0'));
    assert_eq!(allowed.count(), 21);
}

#[test]
fn each_of_many_mixed_limits_is_applied_to_its_own_hits() {
    let (_node, mut conn) = manual_node();
    let mut random = fastrand::Rng::with_seed(1);
    // A worker remembers fewer commands than this, so some replace others.
    let mut used = [0; 700];
    for _ in 0..1500 {
        let plans: Vec<usize> = (0..20).map(|_| random.usize(..used.len())).collect();
        let hits = plans
            .iter()
            .map(|plan| format!("RL.HIT key:{plan} log {} 1h", 1000 + plan));
        for (&plan, reply) in plans.iter().zip(conn.pipeline(hits)) {
            used[plan] += 1;
            let limit = 1000 + plan;
            let remaining = limit - used[plan];
            assert_eq!(reply, format!("1 {limit} {remaining} 0 3600000 1"));
        }
    }
}
