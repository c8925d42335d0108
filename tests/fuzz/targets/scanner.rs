//! Any bytes scan the same whole and a byte at a time, and a pattern finds only what scanning would.

#![no_main]

use tollgate_protocol::{Pattern, ProtocolError, Scanner};

const MAX_BYTES: usize = 1024;

fn scan(stream: &[u8], step: usize) -> (Vec<Vec<Vec<u8>>>, Option<ProtocolError>) {
    let (mut scanner, mut pattern, mut commands) =
        (Scanner::default(), Pattern::default(), Vec::new());
    let (mut start, mut end) = (0, 0);
    loop {
        let input = &stream[start..end];
        match scanner.scan(input, MAX_BYTES) {
            Ok(Some((args, len))) => {
                if let Some(found) = pattern.find(input) {
                    assert_eq!(found, (&args[1], len));
                }
                pattern.learn(args);
                commands.push(args.iter().map(<[u8]>::to_vec).collect());
                start += len;
            }
            Ok(None) if end < stream.len() => end = stream.len().min(end + step),
            outcome => return (commands, outcome.err()),
        }
    }
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| assert_eq!(
    scan(stream, 1),
    scan(stream, stream.len())
));
