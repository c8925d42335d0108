//! The scanner and the reply writer, against the `redis-protocol` crate.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use redis_protocol::resp2::{decode::decode, encode::encode};
use tollgate_core::{Algorithm, Decision, Limit, Operation, Request, Wait, Window};
use tollgate_protocol::{
    MAX_REQUEST_BYTES, Pattern, ProtocolError, Replies, Scanner, parse_request,
};

type Command = Vec<Vec<u8>>;

fn frame(command: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let frame = OwnedFrame::Array(
        command
            .iter()
            .map(|arg| OwnedFrame::BulkString(arg.as_ref().to_vec()))
            .collect(),
    );
    let mut bytes = vec![0; frame.encode_len(false)];
    encode(&mut bytes, &frame, false).unwrap();
    bytes
}

/// Feeds the stream in pieces of these sizes, over and over.
fn scan_in_pieces(stream: &[u8], sizes: &[usize]) -> (Vec<Command>, Option<ProtocolError>) {
    let (mut scanner, mut commands) = (Scanner::default(), Vec::new());
    let (mut start, mut end, mut sizes) = (0, 0, sizes.iter().cycle());
    loop {
        match scanner.scan(&stream[start..end], MAX_REQUEST_BYTES) {
            Ok(Some((args, len))) => {
                commands.push(args.iter().map(<[u8]>::to_vec).collect());
                start += len;
            }
            Ok(None) if end < stream.len() => end = stream.len().min(end + sizes.next().unwrap()),
            outcome => return (commands, outcome.err()),
        }
    }
}

fn scan(stream: &[u8]) -> (Vec<Command>, Option<ProtocolError>) {
    scan_in_pieces(stream, &[stream.len()])
}

fn bytes(most: usize) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(
        prop_oneof![
            any::<u8>(),
            prop::sample::select(&b"\r\n\r\n*$-012 \"'\\x"[..])
        ],
        0..most,
    )
}

fn sizes() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(prop_oneof![1..4_usize, 1..200_usize], 1..8)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_scanner_agrees_with_redis_protocol_however_the_bytes_are_split(
        commands in prop::collection::vec(prop::collection::vec(bytes(30), 0..14), 1..6),
        sizes in sizes(),
    ) {
        let stream: Vec<u8> = commands.iter().flat_map(|command| frame(command)).collect();
        let (mut rest, mut decoded) = (&stream[..], Vec::<Command>::new());
        while let Ok(Some((OwnedFrame::Array(args), len))) = decode(rest) {
            decoded.push(args.iter().map(|arg| arg.as_bytes().unwrap().to_vec()).collect());
            rest = &rest[len..];
        }
        prop_assert_eq!(&decoded, &commands);
        prop_assert_eq!(scan_in_pieces(&stream, &sizes), (decoded, None));
    }

    #[test]
    fn damaged_input_gets_the_same_verdict_however_it_is_split(
        command in prop::collection::vec(bytes(8), 1..4), at in 0..40_usize, damage in bytes(6), sizes in sizes(),
    ) {
        let mut stream = frame(&command).repeat(2);
        stream.splice(at.min(stream.len())..at.min(stream.len()), damage);
        prop_assert_eq!(scan_in_pieces(&stream, &sizes), scan(&stream));
    }

    #[test]
    fn a_pattern_fits_exactly_the_requests_that_differ_in_their_key(
        first in prop::collection::vec(bytes(3), 2..5), at in 0..5_usize, other in bytes(3), cut in 0..3_usize,
    ) {
        let mut pattern = Pattern::default();
        pattern.learn(Scanner::default().scan(&frame(&first), MAX_REQUEST_BYTES).unwrap().unwrap().0);
        let mut second = first.clone();
        second[at % first.len()] = other;
        let stream = frame(&second);
        let fits = cut == 0 && (at % first.len() == 1 || first == second);
        prop_assert_eq!(pattern.find(&stream[..stream.len() - cut]), fits.then_some((&second[1][..], stream.len())));
    }

    #[test]
    fn slots_agree_with_redis_protocol(key in prop::collection::vec(prop_oneof![any::<u8>(), Just(b'{'), Just(b'}')], 0..40)) {
        prop_assert_eq!(tollgate_protocol::slot_of(&key), redis_protocol::redis_keyslot(&key));
    }

    #[test]
    fn decisions_are_six_integers(numbers in prop::array::uniform4((any::<u64>(), 1..64_u32)), flags: [bool; 3]) {
        let [limit, remaining, wait_ms, reset_ms] = numbers.map(|(number, shift)| number >> shift);
        let wait = if flags[1] { Wait::NEVER } else { Wait::from_ms(wait_ms) };
        let mut out = Replies::default();
        out.decision(&Decision { allowed: flags[0], limit, remaining, wait, reset_ms, which: flags[2].then_some(15) });
        let wait_ms = if flags[1] { -1 } else { wait_ms as i64 };
        let (allowed, which) = (u8::from(flags[0]), u8::from(flags[2]) * 16);
        let expected = format!("*6\r\n:{allowed}\r\n:{limit}\r\n:{remaining}\r\n:{wait_ms}\r\n:{reset_ms}\r\n:{which}\r\n");
        prop_assert_eq!(String::from_utf8(out.bytes).unwrap(), expected);
    }
}

#[test]
fn inline_commands_follow_redis_quoting() {
    for (line, args) in [
        ("  a \t b\r\n", &["a", "b"][..]),
        ("a \"b c\" ''\n", &["a", "b c", ""]),
        (
            "\"\\x41\\n\\\"\\xzz\" 'it\\'s \\n'\r\n",
            &["A\n\"xzz", "it's \\n"],
        ),
        ("k\"e y\"\r\n", &["ke y"]),
        ("\r\n", &[]),
        ("*0\r\n", &[]),
        ("*-1\r\n", &[]),
    ] {
        assert_eq!(
            scan(line.as_bytes()),
            (
                vec![args.iter().map(|arg| arg.as_bytes().to_vec()).collect()],
                None
            )
        );
    }
}

#[test]
fn bad_and_oversized_frames_are_refused_without_waiting_for_their_bytes() {
    let megabyte = format!("$1048576\r\n{}\r\n", "x".repeat(1 << 20));
    for (stream, error) in [
        ("*131073\r\n".to_owned(), ProtocolError::ArrayLength),
        ("*x\r\n".to_owned(), ProtocolError::ArrayLength),
        (format!("*{}", "0".repeat(30)), ProtocolError::ArrayLength),
        ("*1\r\n$1048577".to_owned(), ProtocolError::BulkLength),
        ("*1\r\n$-1\r\n".to_owned(), ProtocolError::BulkLength),
        ("*1\r\n*1\r\n".to_owned(), ProtocolError::NotBulk(b'*')),
        ("*1\r\n$1\r\nabc".to_owned(), ProtocolError::BulkEnd),
        (
            format!("*9\r\n{}$1048576\r\n", megabyte.repeat(3)),
            ProtocolError::RequestSize(4 << 20),
        ),
        ("x".repeat(1 << 16), ProtocolError::InlineSize(1 << 16)),
        ("a \"b\r\n".to_owned(), ProtocolError::Quotes),
        ("a 'b'c\r\n".to_owned(), ProtocolError::Quotes),
    ] {
        assert_eq!(scan(stream.as_bytes()), (vec![], Some(error)));
    }
}

#[test]
fn scanning_and_parsing_allocate_nothing_once_warm() {
    let line = "RL.HIT k token 10 1s BURST 20 AS a AND log 5 1m UNITS 2 COST 3 BAN 1 1m 1h";
    let streams = [
        frame(&line.split(' ').collect::<Vec<_>>()),
        format!("{line}\r\n").into_bytes(),
    ];
    let mut scanner = Scanner::default();
    let mut request = Request::new(Limit::new(Algorithm::Fixed, 1, Window::MONTH).unwrap());
    let mut parse = || {
        for stream in &streams {
            let (args, _) = scanner.scan(stream, MAX_REQUEST_BYTES).unwrap().unwrap();
            parse_request(Operation::Hit, args.from(2).iter(), &mut request).unwrap();
        }
    };
    parse();
    assert_eq!(allocation_counter::measure(parse).count_total, 0);
    assert_eq!((request.limits().len(), request.cost()), (2, 3));
}
