//! Commands about the node: `TIME`, `SAVE` and `CONFIG GET`.

use tollgate_protocol::{Args, ErrorReply, Replies};

use super::call::{Call, CommandResult, NextStep};
use super::glob::Glob;
use crate::config::Config;
use crate::saver::SAVE_INTERVAL;

const MICROS_PER_SECOND: u64 = 1_000_000;
const MAX_PATTERNS: usize = 64;

pub(super) fn time(call: &mut Call, _: Args) -> CommandResult {
    let unix_micros = call.now.0;
    call.out.array(2);
    call.out.bulk((unix_micros / MICROS_PER_SECOND).to_string());
    call.out.bulk((unix_micros % MICROS_PER_SECOND).to_string());
    Ok(())
}

/// Only this connection waits for the snapshot.
pub(super) fn save(call: &mut Call, _: Args) -> CommandResult {
    let Some(saver) = &call.node.saver else {
        let detail = "SAVE needs a node started with --data-dir";
        return Err(ErrorReply::generic(detail));
    };
    let saved = saver.save();
    call.next = NextStep::AwaitReply(Box::pin(async {
        let mut out = Replies::default();
        match saved.await {
            Ok(()) => out.ok(),
            Err(error) => out.error(&error),
        }
        out.bytes
    }));
    Ok(())
}

pub(super) fn config_get(call: &mut Call, args: Args) -> CommandResult {
    if args.len() > MAX_PATTERNS {
        return Err(ErrorReply::generic(format_args!(
            "CONFIG GET takes at most {MAX_PATTERNS} patterns"
        )));
    }
    let mut globs = Vec::new();
    for pattern in args.iter() {
        call.add_work(pattern.len());
        let glob = Glob::parse(&pattern.to_ascii_lowercase()).map_err(ErrorReply::generic)?;
        globs.push(glob);
    }
    let mut settings = redis_settings(&call.node.config);
    settings.retain(|(name, _)| globs.iter().any(|glob| glob.is_match(name.as_bytes())));
    call.out.map(settings.len());
    for (name, value) in settings {
        call.out.field(name).bulk(value);
    }
    Ok(())
}

/// The names and values of the settings that Redis's tools ask for.
fn redis_settings(config: &Config) -> Vec<(&'static str, String)> {
    // Redis gives the seconds between snapshots, and the fewest changes that one needs.
    let save = match config.data_dir {
        Some(_) => format!("{} 0", SAVE_INTERVAL.as_secs()),
        None => String::new(),
    };
    vec![
        ("save", save),
        ("appendonly", "no".to_owned()),
        ("databases", "1".to_owned()),
        ("maxmemory", config.max_memory.to_string()),
        ("maxclients", config.max_clients.to_string()),
    ]
}
