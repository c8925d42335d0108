//! The scanner, the templates and the reply writer, against the `redis-protocol` crate.

use std::collections::HashMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::encode::encode;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tollgate_core::{Algorithm, Decision, Limit, Operation, Request, Wait, Window};
use tollgate_protocol::{
    MAX_REQUEST_BYTES, ProtocolError, Replies, RequestTemplate, Scanner, TemplateMatch,
    TemplateTable, parse_request, slot_of,
};

type Command = Vec<Vec<u8>>;

/// What a stream holds: commands, and perhaps an error that ends it.
#[derive(Debug, PartialEq)]
struct Scan {
    commands: Vec<Command>,
    error: Option<ProtocolError>,
}

fn frame(command: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let args = command
        .iter()
        .map(|arg| OwnedFrame::BulkString(arg.as_ref().to_vec()));
    let frame = OwnedFrame::Array(args.collect());
    let mut bytes = vec![0; frame.encode_len(false)];
    encode(&mut bytes, &frame, false).unwrap();
    bytes
}

fn decode_with_redis_protocol(mut stream: &[u8]) -> Vec<Command> {
    let mut commands = Vec::new();
    while let Ok(Some((OwnedFrame::Array(args), len))) = decode(stream) {
        let args = args.iter().map(|arg| arg.as_bytes().unwrap().to_vec());
        commands.push(args.collect());
        stream = &stream[len..];
    }
    commands
}

/// Feeds the stream in pieces of these sizes, over and over.
fn scan_in_pieces(stream: &[u8], sizes: &[usize]) -> Scan {
    let mut scanner = Scanner::default();
    let mut sizes = sizes.iter().cycle();
    let mut commands = Vec::new();
    let mut start = 0;
    let mut end = 0;
    loop {
        match scanner.scan(&stream[start..end], MAX_REQUEST_BYTES) {
            Ok(Some((args, len))) => {
                commands.push(args.iter().map(<[u8]>::to_vec).collect());
                start += len;
            }
            Ok(None) if end < stream.len() => end = stream.len().min(end + sizes.next().unwrap()),
            result => {
                let error = result.err();
                return Scan { commands, error };
            }
        }
    }
}

fn scan(stream: &[u8]) -> Scan {
    scan_in_pieces(stream, &[stream.len()])
}

fn template_of(command: &Command) -> RequestTemplate {
    let stream = frame(command);
    let mut scanner = Scanner::default();
    let (args, _) = scanner.scan(&stream, MAX_REQUEST_BYTES).unwrap().unwrap();
    let mut template = RequestTemplate::default();
    template.set(args);
    template
}

/// Fewer than `len` bytes, of which many mean something in RESP.
fn bytes(len: usize) -> impl Strategy<Value = Vec<u8>> {
    let meaningful = prop::sample::select(&b"\r\n\r\n*$-012 \"'\\x"[..]);
    vec(prop_oneof![any::<u8>(), meaningful], 0..len)
}

fn piece_sizes() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![1..4_usize, 1..200_usize], 1..8)
}

/// A number that fits a RESP integer, and is as likely to be short as long.
fn number() -> impl Strategy<Value = u64> {
    (any::<u64>(), 1..64_u32).prop_map(|(number, shift)| number >> shift)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn the_scanner_agrees_with_redis_protocol_however_the_bytes_are_split(
        commands in vec(vec(bytes(30), 0..14), 1..6),
        sizes in piece_sizes(),
    ) {
        let stream: Vec<u8> = commands.iter().flat_map(|command| frame(command)).collect();
        prop_assert_eq!(&decode_with_redis_protocol(&stream), &commands);
        prop_assert_eq!(scan_in_pieces(&stream, &sizes), Scan { commands, error: None });
    }

    #[test]
    fn damaged_input_scans_the_same_however_it_is_split(
        command in vec(bytes(8), 1..4),
        offset in 0..40_usize,
        damage in bytes(6),
        sizes in piece_sizes(),
    ) {
        let mut stream = frame(&command).repeat(2);
        let offset = offset.min(stream.len());
        stream.splice(offset..offset, damage);
        prop_assert_eq!(scan_in_pieces(&stream, &sizes), scan(&stream));
    }

    #[test]
    fn a_template_fits_exactly_the_requests_that_differ_in_their_key(
        original in vec(bytes(3), 2..5),
        changed_index in 0..5_usize,
        replacement in bytes(3),
        missing_bytes in 0..3_usize,
    ) {
        const KEY_INDEX: usize = 1;
        let changed_index = changed_index % original.len();
        let mut changed = original.clone();
        changed[changed_index] = replacement;
        let stream = frame(&changed);

        let found = template_of(&original).match_start(&stream[..stream.len() - missing_bytes]);

        if missing_bytes == 0 && (changed_index == KEY_INDEX || changed == original) {
            let expected = TemplateMatch { key: &changed[KEY_INDEX], id: b"", len: stream.len() };
            prop_assert_eq!(found, Some(expected));
        } else {
            prop_assert_eq!(found, None);
        }
    }

    #[test]
    fn a_table_finds_each_template_whatever_follows_the_request(
        commands in vec(vec(vec(b'a'..=b'b', 1..3), 2..5), 1..5),
        key in bytes(12),
        following in bytes(40),
    ) {
        let mut table = TemplateTable::default();
        let mut inserted = HashMap::new();
        for command in &commands {
            let place = table.insert(&mut template_of(command)).unwrap();
            inserted.insert(place, command.clone());
        }
        for mut command in commands {
            command[1] = key.clone();
            let request = frame(&command);
            let stream = [&request[..], &following].concat();

            let (found, place) = table.match_start(&stream).unwrap();

            prop_assert_eq!(found, TemplateMatch { key: &key, id: b"", len: request.len() });
            let mut original = inserted[&place].clone();
            original[1] = key.clone();
            prop_assert_eq!(original, command);
            prop_assert_eq!(table.match_start(&request[..request.len() - 1]), None);
        }
    }

    #[test]
    fn slots_agree_with_redis_protocol(
        key in vec(prop_oneof![any::<u8>(), Just(b'{'), Just(b'}')], 0..40),
    ) {
        prop_assert_eq!(slot_of(&key), redis_protocol::redis_keyslot(&key));
    }

    #[test]
    fn decisions_are_six_integers(
        allowed: bool,
        limit in number(),
        remaining in number(),
        wait_ms in prop::option::of(number()),
        reset_ms in number(),
        which in prop::option::of(0..16_u8),
    ) {
        let wait = wait_ms.map_or(Wait::NEVER, Wait::from_ms);
        let mut out = Replies::default();
        out.decision(&Decision { allowed, limit, remaining, wait, reset_ms, which });

        let allowed = u8::from(allowed);
        let wait_ms = wait_ms.map_or(-1, |ms| ms as i64);
        let which = which.map_or(0, |index| index + 1);
        let expected = format!(
            "*6\r\n:{allowed}\r\n:{limit}\r\n:{remaining}\r\n:{wait_ms}\r\n:{reset_ms}\r\n:{which}\r\n"
        );
        prop_assert_eq!(String::from_utf8(out.bytes).unwrap(), expected);
    }
}

#[test]
fn a_template_has_a_gap_for_an_id_wherever_it_is() {
    let commands = [
        "RL.HIT KEY log 5 1m ID *",
        "RL.HIT KEY log 5 1m ID * KEEP 1s ALL",
        "RL.HIT KEY log 5 1m ID * AND token 9 1s",
        "RL.HIT KEY log 5 1m AS ID AND token 9 1s AS ID BAN 1 1s 1s ID * COST 2",
        "RL.SETTLE KEY *",
        "rl.settle KEY * log 5 1m COST 2",
        "RL.CANCEL KEY *",
    ];
    let words = |command: &str, id: &str| -> Command {
        let words = command.split(' ').map(|word| word.replace('*', id));
        words.map(String::into_bytes).collect()
    };
    for command in commands {
        let mut table = TemplateTable::default();
        let place = table.insert(&mut template_of(&words(command, "first")));
        for id in ["a", "ID", &"i".repeat(64)] {
            // Another template is now the first to be tried.
            table.insert(&mut template_of(&words("RL.PEEK KEY log 5 1m", "")));
            let request = frame(&words(command, id));
            let expected = TemplateMatch {
                key: b"KEY",
                id: id.as_bytes(),
                len: request.len(),
            };
            assert_eq!(
                table.match_start(&request),
                Some((expected, place.unwrap())),
                "{command}"
            );
        }
        for id in ["", &"i".repeat(65)] {
            assert_eq!(table.match_start(&frame(&words(command, id))), None);
        }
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
        let command = args.iter().map(|arg| arg.as_bytes().to_vec()).collect();
        let expected = Scan {
            commands: vec![command],
            error: None,
        };
        assert_eq!(scan(line.as_bytes()), expected);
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
        let expected = Scan {
            commands: Vec::new(),
            error: Some(error),
        };
        assert_eq!(scan(stream.as_bytes()), expected);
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
            parse_request(Operation::Hit, args.skip(2).iter(), &mut request).unwrap();
        }
    };
    parse();
    assert_eq!(allocation_counter::measure(parse).count_total, 0);
    assert_eq!(request.limits().len(), 2);
    assert_eq!(request.cost(), 3);
}
