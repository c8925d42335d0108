//! Any bytes scan the same whole and a byte at a time, and a template finds only what scanning would.

#![no_main]

use tollgate_protocol::{ProtocolError, RequestTemplate, Scanner, TemplateTable};

const MAX_REQUEST_BYTES: usize = 1024;

type Command = Vec<Vec<u8>>;

/// What a stream holds: commands, and perhaps an error that ends it.
#[derive(Debug, PartialEq)]
struct Scan {
    commands: Vec<Command>,
    error: Option<ProtocolError>,
}

fn scan_in_pieces(stream: &[u8], piece_bytes: usize) -> Scan {
    let mut scanner = Scanner::default();
    let mut template = RequestTemplate::default();
    let mut templates = TemplateTable::default();
    let mut commands = Vec::new();
    let mut start = 0;
    let mut end = 0;
    loop {
        let input = &stream[start..end];
        match scanner.scan(input, MAX_REQUEST_BYTES) {
            Ok(Some((args, len))) => {
                if let Some((found, _)) = templates.match_start(input) {
                    assert_eq!(found.key, &args[1]);
                    assert!(found.id.is_empty() || args.iter().any(|arg| arg == found.id));
                    assert_eq!(found.len, len);
                }
                template.set(args);
                templates.insert(&mut template);
                commands.push(args.iter().map(<[u8]>::to_vec).collect());
                start += len;
            }
            Ok(None) if end < stream.len() => end = stream.len().min(end + piece_bytes),
            result => {
                let error = result.err();
                return Scan { commands, error };
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let bytewise = scan_in_pieces(stream, 1);
    let whole = scan_in_pieces(stream, stream.len());
    assert_eq!(bytewise, whole);
});
