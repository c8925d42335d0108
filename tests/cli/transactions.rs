//! `MULTI` and `EXEC`.

use crate::support::{manual_node, node};

#[test]
fn a_transaction_runs_whole_or_not_at_all() {
    manual_node().1.check(
        "EXEC -> -ERR EXEC without MULTI
        DISCARD -> -ERR DISCARD without MULTI
        RL.HIT k fixed 5 1s -> 1 5 4 0 1000 1
        MULTI -> OK
        RL.HIT k fixed 5 1s -> QUEUED
        MULTI -> -ERR MULTI calls can not be nested
        RL.HIT k fixed 5 never -> QUEUED
        DBSIZE -> QUEUED
        EXEC -> [1 5 3 0 1000 1] -ERR window must...
        MULTI -> OK
        RL.HIT k fixed 5 1s -> QUEUED
        RL.HIT k -> -ERR wrong number...
        DEL k -> QUEUED
        EXEC -> -EXECABORT Transaction discarded because of previous errors.
        MULTI -> OK
        FLUSHDB -> QUEUED
        DISCARD -> OK
        MULTI -> OK
        SAVE -> -ERR Command not allowed inside a transaction
        RESET -> RESET
        RL.PEEK k fixed 5 1s -> 1 5 3 0 1000 1",
    );
}

#[test]
fn transactions_on_several_keys_do_not_interleave() {
    let node = node(&["--threads", "4", "--manual-clock"]);
    std::thread::scope(|scope| {
        for (first, second, other) in [
            ("a", "b", "PING"),
            ("b", "a", "EXISTS b a"),
            ("a", "b", "INFO nothing"),
        ]
        .repeat(3)
        {
            let mut conn = node.connect();
            let hit = |key| format!("RL.HIT {key} fixed 1000000 1h");
            let commands = ["MULTI", &hit(first), other, &hit(second), "EXEC"].map(str::to_owned);
            scope.spawn(move || {
                for _ in 0..300 {
                    let reply = conn.pipeline(&commands).pop().unwrap();
                    assert_eq!(
                        reply[..reply.find(']').unwrap()],
                        reply[reply.rfind('[').unwrap()..reply.len() - 1]
                    );
                }
            });
        }
    });
}

#[test]
fn a_transaction_takes_200_000_hits_and_refuses_far_more() {
    let (_node, mut conn) = manual_node();
    let mut run = |hits| {
        conn.pipeline(
            ["MULTI"]
                .into_iter()
                .chain(vec!["RL.HIT k fixed 200000 1s"; hits])
                .chain(["EXEC"]),
        )
    };
    assert!(run(500_001).pop().unwrap().starts_with("-EXECABORT"));
    assert!(
        run(200_000)
            .pop()
            .unwrap()
            .ends_with("[1 200000 0 0 1000 1]")
    );
}
