//! Framing, pipelines, and clients that misbehave.

use std::net::Shutdown;

use crate::support::{frame, manual_node, node, tollgate};

#[test]
fn replies_keep_their_order_in_a_mixed_pipeline() {
    let commands =
        ["RL.HIT k fixed 3 1s", "RL.HIT k fixed x 1s", "RL.HIT k fixed 3 1s", "RL.HIT  fixed 3 1s", "PTTL k"];
    let replies = manual_node().1.pipeline(commands.into_iter().chain(["RL.CLOCK SET 1000", commands[0]]));
    let starts = ["1 3 2 ", "-ERR limit", "1 3 1 ", "-ERR key", "1000", "OK", "1 3 2 "];
    assert!(replies.iter().zip(starts).all(|(reply, start)| reply.starts_with(start)), "{replies:?}");
}

#[test]
fn each_command_of_a_long_batch_keeps_its_own_limit() {
    let limits =
        (1..500).flat_map(|limit| std::iter::repeat_n(limit, 1 + usize::from(limit % 100 == 0) * 70));
    let commands = limits.clone().enumerate().map(|(n, limit)| format!("RL.HIT k{n} fixed {limit} 1s"));
    let expected: Vec<_> = limits.map(|limit| format!("1 {limit} {} 0 1000 1", limit - 1)).collect();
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
    assert_eq!(replies, ["1 2 1 0 1000 1", "1 2 1 0 1000 1", "1 2 0 0 1000 1", "x y"]);
}

#[test]
fn a_protocol_error_follows_the_earlier_replies_and_closes_only_its_connection() {
    let (node, mut bystander) = manual_node();
    for bad in ["*1\r\n$9999999999\r\n", "*99999999\r\n", "*1\r\n:1\r\n", "\"open\r\n", &"x".repeat(200_000)]
    {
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
    let replies = manual_node().1.pipeline(vec!["RL.HIT k token 1000000000000 400d"; 200_000]);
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
fn a_taken_port_is_one_sentence_and_a_failure() {
    let mut node = node(&[]);
    let output = tollgate().args(["serve", "--port", &node.address.port().to_string()]).output().unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    assert!(complaint.starts_with(&format!("error: cannot listen on {}", node.address)), "{complaint}");
    assert_eq!(complaint.lines().count(), 1);
    assert!(node.stop().success());
}
