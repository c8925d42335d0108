//! Framing, pipelines, and clients that misbehave.

use std::net::Shutdown;

use crate::support::{
    Conn, Process, assert_contains, assert_starts_with, count_allowed, failure, frame, manual_node,
    node, tollgate, tollgate_with_ulimit, wait_for,
};

#[test]
fn replies_keep_their_order_in_a_mixed_pipeline() {
    let exchanges = [
        ("RL.HIT k fixed 3 1s", "1 3 2 "),
        ("RL.HIT k fixed x 1s", "-ERR limit"),
        ("RL.HIT k fixed 3 1s", "1 3 1 "),
        ("RL.HIT  fixed 3 1s", "-ERR key"),
        ("PTTL k", "1000"),
        ("RL.CLOCK SET 1000", "OK"),
        ("RL.HIT k fixed 3 1s", "1 3 2 "),
    ];
    let (_node, mut conn) = manual_node();
    let replies = conn.pipeline(exchanges.map(|(command, _)| command));
    for (reply, (_, expected_start)) in replies.iter().zip(exchanges) {
        assert_starts_with(reply, expected_start);
    }
}

#[test]
fn each_command_of_a_long_batch_keeps_its_own_limit() {
    let mut commands = Vec::new();
    let mut expected = Vec::new();
    for limit in 1..500 {
        // Most limits differ from the one before, but a few come in a long run.
        let run_length = if limit % 100 == 0 { 71 } else { 1 };
        for _ in 0..run_length {
            commands.push(format!("RL.HIT k{} fixed {limit} 1s", commands.len()));
            expected.push(format!("1 {limit} {} 0 1000 1", limit - 1));
        }
    }
    let (_node, mut conn) = manual_node();
    assert_eq!(conn.pipeline(commands), expected);
}

#[test]
fn commands_may_come_inline_or_a_byte_at_a_time() {
    let (_node, mut conn) = manual_node();
    let input = [
        "\r\n*0\r\n*-1\r\n",
        "RL.HIT \"a b\" log 2 1s\n",
        &frame("RL.HIT c log 2 1s"),
        &frame("RL.HIT c log 2 1s"),
        "ECHO 'x y'\r\n",
    ];
    for byte in input.concat().bytes() {
        conn.send([byte]);
    }
    assert_eq!(conn.reply(), "1 2 1 0 1000 1");
    assert_eq!(conn.reply(), "1 2 1 0 1000 1");
    assert_eq!(conn.reply(), "1 2 0 0 1000 1");
    assert_eq!(conn.reply(), "x y");
}

#[test]
fn a_protocol_error_follows_the_earlier_replies_and_closes_only_its_connection() {
    let (node, mut bystander) = manual_node();
    for malformed in [
        "*1\r\n$9999999999\r\n",
        "*99999999\r\n",
        "*1\r\n:1\r\n",
        "\"open\r\n",
        &"x".repeat(200_000),
    ] {
        let mut conn = node.connect();
        conn.send(frame("RL.HIT k fixed 9 1s") + malformed + "PING\r\n");
        assert_starts_with(&conn.reply(), "1 9 ");
        assert_starts_with(&conn.reply(), "-ERR Protocol error: ");
        assert_eq!(conn.rest(), "");
    }
    bystander.check("RL.PEEK k fixed 9 1s -> 1 9 4 0 1000 1");
}

#[test]
fn a_pipeline_of_200_000_hits_can_be_written_before_any_reply_is_read() {
    let (_node, mut conn) = manual_node();
    let replies = conn.pipeline(vec!["RL.HIT k token 1000000000000 400d"; 200_000]);
    assert_starts_with(&replies[199_999], "1 1000000000000 999999800000 ");
}

#[test]
fn a_client_that_closes_its_half_still_gets_every_reply() {
    let (_node, mut conn) = manual_node();
    conn.send("RL.HELP\r\n".repeat(5000) + "PING\r\n");
    conn.socket().shutdown(Shutdown::Write).unwrap();
    assert!(conn.rest().ends_with("+PONG\r\n"));
}

#[test]
fn a_bad_flag_or_a_taken_port_fails_with_one_line() {
    let node = node(&[]);
    let taken_port = node.address.port().to_string();
    for (flag, value, expected) in [
        ("--port", taken_port.as_str(), "cannot listen on 127.0.0.1:"),
        ("--port", "65536", "--port"),
        ("--threads", "0", "--threads"),
        ("--max-memory", "lots", "such as 512mb"),
        ("--metrics", "9090", "host:port"),
        ("--tls-cert", "cert.pem", "--tls-key"),
        ("--password", "", "password must"),
        ("--prot", "1", "'--port'"),
        ("redis://:s3cret@host", "1", "unexpected argument '…'"),
    ] {
        assert_contains(&failure(&["serve", flag, value]), expected);
    }
}

#[test]
fn flags_come_from_the_environment_too() {
    let variables = [
        ("TOLLGATE_PORT", "0"),
        ("TOLLGATE_MANUAL_CLOCK", "1"),
        ("TOLLGATE_MAX_MEMORY", "1.5GB"),
    ];
    let node = Process::start(tollgate().arg("serve").envs(variables));
    node.connect().check(
        "RL.CLOCK -> 0
        CONFIG GET maxmem* -> maxmemory 1610612736",
    );
}

#[test]
fn ten_thousand_connections_are_served_at_once() {
    // The other tests run in this process, and need descriptors too.
    const SPARE_DESCRIPTORS: u64 = 1000;
    let descriptors = rlimit::increase_nofile_limit(12_000).unwrap();
    let count = descriptors
        .saturating_sub(SPARE_DESCRIPTORS)
        .clamp(100, 10_000);
    let (node, mut observer) = manual_node();
    let mut conns: Vec<_> = (0..count).map(|_| node.connect()).collect();
    for conn in &mut conns {
        conn.send(frame("RL.HIT k fixed 77 1s"));
    }
    let replies: Vec<_> = conns.iter_mut().map(Conn::reply).collect();
    assert_eq!(count_allowed(&replies), 77);
    assert_eq!(observer.info("connected_clients"), count + 1);
}

#[test]
fn clients_past_the_limit_on_open_files_are_refused_and_snapshots_still_work() {
    let folder = tempfile::tempdir().unwrap();
    let node = Process::start(
        tollgate_with_ulimit("-n 64")
            .args(["serve", "--port", "0", "--threads", "2", "--data-dir"])
            .arg(folder.path()),
    );
    let mut conns: Vec<_> = (0..100).map(|_| node.connect()).collect();
    assert_eq!(conns[99].reply(), "-ERR max number of clients reached");
    conns[0].check("SAVE -> OK");
    conns.truncate(1);
    wait_for("the other connections to close", || {
        conns[0].info("connected_clients") == 1
    });
    node.connect().check("PING -> PONG");
}

#[test]
fn a_stop_answers_what_was_read_and_exits_cleanly() {
    let (mut node, mut conn) = manual_node();
    let mut observer = node.connect();
    conn.send(frame("RL.HIT k fixed 1000000 1s").repeat(300_000));
    wait_for("the hits to be read", || {
        let reply = observer.call("RL.PEEK k fixed 1000000 1s");
        reply.starts_with("1 1000000 700000 ")
    });
    node.signal("TERM");
    let reply_count = conn.rest().matches("*6").count();
    assert_eq!(reply_count, 300_000);
    assert!(node.stop().success());
}
