//! Framing, pipelines, and clients that misbehave.

use std::net::Shutdown;

use crate::support::{
    Conn, Process, failure, frame, limited, manual_node, node, tollgate, wait_for,
};

#[test]
fn replies_keep_their_order_in_a_mixed_pipeline() {
    let commands = [
        "RL.HIT k fixed 3 1s",
        "RL.HIT k fixed x 1s",
        "RL.HIT k fixed 3 1s",
        "RL.HIT  fixed 3 1s",
        "PTTL k",
    ];
    let replies = manual_node().1.pipeline(
        commands
            .into_iter()
            .chain(["RL.CLOCK SET 1000", commands[0]]),
    );
    let starts = [
        "1 3 2 ",
        "-ERR limit",
        "1 3 1 ",
        "-ERR key",
        "1000",
        "OK",
        "1 3 2 ",
    ];
    assert!(
        replies
            .iter()
            .zip(starts)
            .all(|(reply, start)| reply.starts_with(start)),
        "{replies:?}"
    );
}

#[test]
fn each_command_of_a_long_batch_keeps_its_own_limit() {
    let limits = (1..500)
        .flat_map(|limit| std::iter::repeat_n(limit, 1 + usize::from(limit % 100 == 0) * 70));
    let commands = limits
        .clone()
        .enumerate()
        .map(|(n, limit)| format!("RL.HIT k{n} fixed {limit} 1s"));
    let expected: Vec<_> = limits
        .map(|limit| format!("1 {limit} {} 0 1000 1", limit - 1))
        .collect();
    assert_eq!(manual_node().1.pipeline(commands), expected);
}

#[test]
fn commands_may_come_inline_or_a_byte_at_a_time() {
    let (_node, mut conn) = manual_node();
    let stream = format!(
        "\r\n*0\r\n*-1\r\nRL.HIT \"a b\" log 2 1s\n{}ECHO 'x y'\r\n",
        frame("RL.HIT c log 2 1s").repeat(2)
    );
    stream.bytes().for_each(|byte| conn.send([byte]));
    let replies = [(); 4].map(|()| conn.reply());
    assert_eq!(
        replies,
        ["1 2 1 0 1000 1", "1 2 1 0 1000 1", "1 2 0 0 1000 1", "x y"]
    );
}

#[test]
fn a_protocol_error_follows_the_earlier_replies_and_closes_only_its_connection() {
    let (node, mut bystander) = manual_node();
    for bad in [
        "*1\r\n$9999999999\r\n",
        "*99999999\r\n",
        "*1\r\n:1\r\n",
        "\"open\r\n",
        &"x".repeat(200_000),
    ] {
        let mut conn = node.connect();
        conn.send(format!("{}{bad}PING\r\n", frame("RL.HIT k fixed 9 1s")));
        assert!(conn.reply().starts_with("1 9 "));
        assert!(conn.reply().starts_with("-ERR Protocol error: "));
        assert_eq!(conn.rest(), "");
    }
    bystander.check("RL.PEEK k fixed 9 1s -> 1 9 4 0 1000 1");
}

#[test]
fn a_pipeline_of_200_000_hits_can_be_written_before_any_reply_is_read() {
    let replies = manual_node()
        .1
        .pipeline(vec!["RL.HIT k token 1000000000000 400d"; 200_000]);
    assert!(replies[199_999].starts_with("1 1000000000000 999999800000 "));
}

#[test]
fn a_client_that_closes_its_half_still_gets_every_reply() {
    let (_node, mut conn) = manual_node();
    conn.send("RL.HELP\r\n".repeat(5000) + "PING\r\n");
    conn.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert!(conn.rest().ends_with("+PONG\r\n"));
}

#[test]
fn a_bad_flag_or_a_taken_port_is_one_sentence_and_a_failure() {
    let node = node(&[]);
    let port = node.address.port().to_string();
    for (flags, complaint) in [
        (["--port", &port], "cannot listen on 127.0.0.1:"),
        (["--port", "65536"], "--port"),
        (["--threads", "0"], "--threads"),
        (["--max-memory", "lots"], "such as 512mb"),
        (["--metrics", "9090"], "host:port"),
        (["--tls-cert", "cert.pem"], "--tls-key"),
        (["--password", ""], "password must"),
        (["--prot", "1"], "'--port'"),
        (["redis://:s3cret@host", "1"], "unexpected argument '…'"),
    ] {
        assert!(
            failure(&[&["serve"], &flags[..]].concat()).contains(complaint),
            "{flags:?}"
        );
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
    node.connect()
        .check("RL.CLOCK -> 0\nCONFIG GET maxmem* -> maxmemory 1610612736");
}

#[test]
fn ten_thousand_connections_are_served_at_once() {
    let room = rlimit::increase_nofile_limit(12_000).unwrap();
    let count = room.saturating_sub(1000).clamp(100, 10_000);
    let (node, mut first) = manual_node();
    let mut conns: Vec<_> = (0..count).map(|_| node.connect()).collect();
    conns
        .iter_mut()
        .for_each(|conn| conn.send(frame("RL.HIT k fixed 77 1s")));
    assert_eq!(
        conns
            .iter_mut()
            .map(Conn::reply)
            .filter(|reply| reply.starts_with('1'))
            .count(),
        77
    );
    assert_eq!(first.info("connected_clients"), count + 1);
}

#[test]
fn clients_past_the_limit_on_open_files_are_told_so_and_snapshots_go_on() {
    let dir = tempfile::tempdir().unwrap();
    let node = Process::start(
        limited("-n 64")
            .args(["serve", "--port", "0", "--threads", "2", "--data-dir"])
            .arg(dir.path()),
    );
    let mut conns: Vec<_> = (0..100).map(|_| node.connect()).collect();
    assert_eq!(conns[99].reply(), "-ERR max number of clients reached");
    conns[0].check("SAVE -> OK");
    conns.truncate(1);
    wait_for("seats to come free", || {
        conns[0].info("connected_clients") == 1
    });
    node.connect().check("PING -> PONG");
}

#[test]
fn a_stop_answers_what_was_read_and_exits_cleanly() {
    let (mut node, mut conn) = manual_node();
    let mut watcher = node.connect();
    conn.send(frame("RL.HIT k fixed 1000000 1s").repeat(300_000));
    wait_for("the hits to be read", || {
        watcher
            .call("RL.PEEK k fixed 1000000 1s")
            .starts_with("1 1000000 700000 ")
    });
    node.signal("TERM");
    assert_eq!(conn.rest().matches("*6").count(), 300_000);
    assert!(node.stop().success());
}
