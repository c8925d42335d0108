//! Commands about the node.

use tollgate_protocol::{Args, Replies};

use super::glob::Glob;
use super::{Call, Outcome};
use crate::session::Next;

const MAX_PATTERNS: usize = 64;

pub(super) fn time(call: &mut Call, _: Args) -> Outcome {
    call.out.array(2);
    call.out.bulk((call.now.0 / 1_000_000).to_string());
    call.out.bulk((call.now.0 % 1_000_000).to_string());
    Ok(())
}

pub(super) fn save(call: &mut Call, _: Args) -> Outcome {
    let saved = call
        .node
        .saver
        .as_ref()
        .ok_or("SAVE needs a node started with --data-dir")?
        .save();
    call.next = Next::Wait(Box::pin(async {
        let mut out = Replies::default();
        match saved.await {
            Ok(()) => out.ok(),
            Err(cause) => out.error(format_args!("ERR {cause}")),
        }
        out.bytes
    }));
    Ok(())
}

pub(super) fn config_get(call: &mut Call, args: Args) -> Outcome {
    if args.len() > MAX_PATTERNS {
        return Err(format!("CONFIG GET takes at most {MAX_PATTERNS} patterns").into());
    }
    let patterns = args
        .iter()
        .map(|pattern| Glob::parse(&pattern.to_ascii_lowercase()));
    let patterns = patterns.collect::<Result<Vec<_>, _>>()?;
    let config = &call.node.config;
    let mut settings = vec![
        (
            "save",
            if config.data_dir.is_some() {
                "30 0"
            } else {
                ""
            }
            .to_owned(),
        ),
        ("appendonly", "no".to_owned()),
        ("databases", "1".to_owned()),
        ("maxmemory", config.max_memory.to_string()),
        ("maxclients", config.max_clients.to_string()),
    ];
    settings.retain(|(name, _)| {
        patterns
            .iter()
            .any(|pattern| pattern.is_match(name.as_bytes()))
    });
    call.out.map(settings.len());
    settings
        .iter()
        .for_each(|(name, value)| call.out.field(name).bulk(value));
    Ok(())
}
