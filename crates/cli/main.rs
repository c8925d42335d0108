//! The `tollgate` command: flags, logging and wiring.

mod allocator;
mod bench;
mod certificate;
mod cluster;
mod control;
mod decision_log;
mod envoy;
mod flags;
mod gateway;
mod joining;
mod machine;
mod monitoring;
mod panics;
mod replay;
mod rules;
mod serve;
mod serving;
mod signals;
mod store;
mod tokens;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// An in-memory datastore for rate limiting that speaks the Redis protocol.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// What to log: error, warn, info, debug or trace
    #[arg(
        long,
        global = true,
        env = "TOLLGATE_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log_level: Level,
}

#[derive(Subcommand)]
enum Command {
    /// Run a node
    Serve(Box<serve::Flags>),
    /// Limit HTTP requests, as a reverse proxy or a forward-auth server
    Gateway(gateway::Flags),
    /// Answer Envoy's rate limit calls, by envoyproxy/ratelimit's YAML
    Envoy(envoy::Flags),
    /// Run the rules service and its console
    Control(control::Flags),
    /// Work with a rules file
    #[command(subcommand)]
    Rules(rules::Command),
    /// Look at a cluster
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Put load on nodes, and measure their rate and latency
    Bench(bench::Flags),
    /// Print a shell's completions
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// The others are tools, which SIGHUP should end with their terminal.
    fn is_server(&self) -> bool {
        match self {
            Command::Serve(_) | Command::Gateway(_) | Command::Envoy(_) | Command::Control(_) => {
                true
            }
            Command::Rules(_)
            | Command::Cluster(_)
            | Command::Bench(_)
            | Command::Completions { .. } => false,
        }
    }
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return flags::report_error(error),
    };
    start_logging(cli.log_level);
    match run(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    if command.is_server() {
        panics::exit_on_panic();
        signals::reload_on_hangup()?;
        allocator::purge_in_background()?;
    }
    match command {
        Command::Serve(flags) => serve::run(*flags),
        Command::Gateway(flags) => serving::run(gateway::run(flags)),
        Command::Envoy(flags) => serving::run(envoy::run(flags)),
        Command::Control(flags) => serving::run(control::run(flags)),
        Command::Rules(command) => rules::run(command),
        Command::Cluster(command) => cluster::run(command),
        Command::Bench(flags) => bench::run(flags),
        Command::Completions { shell } => Ok(print_completions(shell)?),
    }
}

/// The level is for Tollgate's own crates. Libraries log only their warnings.
fn start_logging(level: Level) {
    let filter = Targets::new()
        .with_default(Level::WARN)
        .with_target("tollgate", level);
    let format = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(format)
        .with(filter)
        .init();
}

fn print_completions(shell: clap_complete::Shell) -> io::Result<()> {
    // Through a buffer, since the generator panics if its reader has gone.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tollgate", &mut script);
    io::stdout().write_all(&script)
}

#[test]
fn every_flag_is_also_a_variable() {
    let mut commands = vec![Cli::command()];
    while let Some(command) = commands.pop() {
        for flag in command.get_arguments() {
            let Some(long) = flag.get_long() else {
                continue;
            };
            let variable = format!("TOLLGATE_{}", long.to_uppercase().replace('-', "_"));
            assert_eq!(
                flag.get_env(),
                Some(variable.as_ref()),
                "{} --{long}",
                command.get_name()
            );
        }
        commands.extend(command.get_subcommands().cloned());
    }
}
