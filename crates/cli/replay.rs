//! `tollgate rules replay`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::builder::BoolishValueParser;
use flate2::bufread::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressStyle};
use tollgate_engine::source::load_rules;
use tollgate_replay::{Replay, ReplayOptions, Template};
use tollgate_rules::Visibility;

use crate::flags;

const BUFFER_BYTES: usize = 256 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The rules file
    file: PathBuf,
    /// The log, plain or gzipped; - is standard input
    access_log: PathBuf,
    /// The log's nginx log_format, if replay does not know its format
    #[arg(long, env = "TOLLGATE_FORMAT", value_name = "LOG_FORMAT")]
    format: Option<Template>,
    /// How many of the most denied clients to list for each rule
    #[arg(long, env = "TOLLGATE_TOP", default_value = "10", value_name = "N")]
    top: usize,
    /// Print the report as JSON
    #[arg(long, env = "TOLLGATE_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    /// The memory that counters may hold
    #[arg(
        long,
        env = "TOLLGATE_MAX_MEMORY",
        default_value = "1gb",
        value_name = "SIZE",
        value_parser = flags::memory
    )]
    max_memory: usize,
    /// How much of the log is held to put its lines in order
    #[arg(
        long,
        env = "TOLLGATE_SORT_BUFFER",
        default_value = "4mb",
        value_name = "SIZE",
        value_parser = flags::memory
    )]
    sort_buffer: usize,
}

fn open(flags: &Flags, progress: &ProgressBar) -> io::Result<Box<dyn BufRead>> {
    let source: Box<dyn Read> = if flags.access_log.as_os_str() == "-" {
        Box::new(io::stdin())
    } else {
        let file = File::open(&flags.access_log)?;
        progress.set_length(file.metadata()?.len());
        Box::new(file)
    };
    let mut log = BufReader::with_capacity(BUFFER_BYTES, progress.wrap_read(source));
    if log.fill_buf()?.starts_with(&GZIP_MAGIC) {
        let unzipped = MultiGzDecoder::new(log);
        return Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, unzipped)));
    }
    Ok(Box::new(log))
}

pub(crate) fn run(flags: Flags) -> anyhow::Result<()> {
    let rules = load_rules(&flags.file, Visibility::RequestsAndResponses)?;
    let style = ProgressStyle::with_template("{wide_bar} {bytes}, {eta} left")?;
    let progress = ProgressBar::no_length().with_style(style);
    let name = flags.access_log.display();
    let log = open(&flags, &progress).with_context(|| format!("cannot read {name}"))?;
    let options = ReplayOptions {
        max_memory: flags.max_memory,
        sort_buffer: flags.sort_buffer,
        template: flags.format.clone(),
    };
    let (mut report, read) = Replay::new(rules, options).run(log);
    progress.finish_and_clear();
    if let Some(format) = report.format() {
        writeln!(io::stderr(), "format: {format}")?;
    }
    report.top = flags.top;
    if flags.json {
        writeln!(io::stdout(), "{:#}", report.to_json())?;
    } else {
        write!(io::stdout(), "{report}")?;
    }
    read.with_context(|| format!("cannot read all of {name}, so the report is of its start"))?;
    if report.requests > 0 || report.unreadable == 0 {
        return Ok(());
    }
    if flags.format.is_some() {
        bail!("no line of {name} matches --format");
    }
    bail!(
        "no line of {name} is in the common or combined log format, or another that replay knows: \
         describe it with --format"
    )
}
