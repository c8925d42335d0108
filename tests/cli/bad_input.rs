//! A faulty reservation, start or key gets an error that names the argument, and changes nothing.

use crate::support::{Conn, assert_contains, assert_starts_with, count_allowed, manual_node};

fn all_state(conn: &mut Conn) -> Vec<String> {
    conn.pipeline(["RL.INSPECT k", "PTTL k", "GET plain", "DBSIZE"])
}

#[track_caller]
fn assert_refused(conn: &mut Conn, command: &str, named: &str) {
    let before = all_state(conn);
    let reply = conn.call(command);
    assert_starts_with(&reply, "-");
    assert_contains(&reply, named);
    assert_eq!(all_state(conn), before, "{command}");
}

#[test]
fn a_faulty_option_is_named_and_the_limit_before_it_is_not_charged() {
    let (_node, mut conn) = manual_node();
    conn.check("RL.HIT k log 9 1h ID x -> 1 9 8 ...");
    let long_id = format!("ID {}", "i".repeat(65));
    let long_key = format!("AND KEY {} log 1 1s", "k".repeat(1025));
    for (words, named) in [
        (
            "AND fixed 1 1d START 2026-01-01T00:00[Mars/Olympus]",
            "START must name a known time zone",
        ),
        (
            "AND fixed 1 1d START 2026-01-01T00:00+09:00[America/New_York]",
            "START",
        ),
        ("AND fixed 1 month START 2026-02-29", "START"),
        ("AND fixed 1 month START 2026-13-01", "START"),
        ("AND fixed 1 month START 2026-01-01T25:00Z", "START"),
        ("AND fixed 1 month START 2026-01-01T09:30", "START"),
        ("AND fixed 1 month START soon", "START"),
        ("AND fixed 1 month START", "START"),
        ("START first", "START"),
        ("AND sliding 1 year", "year"),
        ("AND concurrent 1 1s", "ID"),
        ("AND concurrent 1 1s BURST 2 ID y", "BURST"),
        (
            "AND concurrent 1 1s AND concurrent 1 2s ID y",
            "same counter",
        ),
        ("ID", "ID"),
        ("ID ", "ID"),
        (&long_id, "ID"),
        ("ID y ID z", "ID"),
        ("KEEP 1m", "KEEP"),
        ("ID y KEEP 0", "KEEP"),
        ("ID y KEEP 401d", "KEEP"),
        ("AND KEY other log 1 1s BAN 1 1m 1h", "BAN"),
        ("AND KEY k log 5 1h", "same counter"),
        ("AND KEY", "KEY"),
        (&long_key, "key"),
    ] {
        assert_refused(&mut conn, &format!("RL.HIT k log 9 1h {words}"), named);
    }
}

#[test]
fn a_command_refuses_what_is_not_for_it_and_the_reservation_stays() {
    let (_node, mut conn) = manual_node();
    conn.check("RL.HIT k log 9 1h ID x -> 1 9 8 ...");
    for (command, named) in [
        ("RL.PEEK k log 9 1h ID x", "ID"),
        ("RL.CHARGE k log 9 1h ID y", "ID"),
        ("RL.CHARGE k log 9 1h ALL", "ALL"),
        ("RL.CHARGE k log 9 1h AND concurrent 1 1s", "concurrent"),
        ("RL.REFUND k log 9 1h AND concurrent 1 1s", "concurrent"),
        ("RL.CHARGE k log 9 1h AND KEY other log 1 1s", "KEY"),
        ("RL.SETTLE k x log 9 1h AND KEY other log 1 1s", "KEY"),
        ("RL.SETTLE k x log 9 1h COST -1", "COST"),
        ("RL.SETTLE k x log 9 never", "window"),
        ("RL.SETTLE k ", "ID"),
        ("RL.CANCEL k x log", "wrong number of arguments"),
        ("RL.RENEW k x 0", "duration"),
        ("RL.RENEW k x 401d", "duration"),
    ] {
        assert_refused(&mut conn, command, named);
    }
}

#[test]
fn a_plain_counter_among_the_keys_refuses_the_whole_command() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.HIT k log 9 1h ID x -> 1 9 8 ...
        INCR plain -> 1",
    );
    for command in [
        "RL.HIT k log 9 1h AND KEY plain log 9 1h ID y",
        "RL.HIT plain log 9 1h",
        "RL.PEEK plain log 9 1h",
        "RL.CHARGE plain log 9 1h",
        "RL.SETTLE plain x",
        "RL.CANCEL plain x",
        "RL.RENEW plain x 1s",
        "RL.BAN plain 1h",
        "RL.UNBAN plain",
        "RL.RESET plain",
        "RL.INSPECT plain",
        "CL.THROTTLE plain 1 1 1",
        "INCR k",
    ] {
        assert_refused(&mut conn, command, "-WRONGTYPE");
    }
}

#[test]
fn one_reservation_too_many_is_refused_on_every_key_of_the_hit() {
    let (_node, mut conn) = manual_node();
    let hits = (0..100_000).map(|n| format!("RL.HIT k concurrent 200000 1m ID {n}"));
    assert_eq!(count_allowed(&conn.pipeline(hits)), 100_000);
    for command in [
        "RL.HIT k concurrent 200000 1m ID more",
        "RL.HIT other log 9 1h AND KEY k log 9 1h ID more",
    ] {
        assert_refused(&mut conn, command, "this ID has no room");
    }
    conn.check(
        "RL.HIT k log 9 1h -> 1 9 8 ...
        RL.SETTLE k 5 -> 1
        RL.HIT k concurrent 200000 1m ID more -> 1 200000 100000 0 60000 1
        @60000
        RL.HIT k concurrent 200000 1m ID later -> 1 200000 199999 0 60000 1",
    );
}
