//! The `tollgate` command: flags, logging and wiring.

mod bench;
mod cluster;
mod control;
mod envoy;
mod flags;
mod gateway;
mod joining;
mod machine;
mod monitoring;
mod replay;
mod rules;
mod serve;
mod serving;
mod signals;
mod store;
mod tokens;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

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
    log_level: tracing::Level,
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

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return flags::complain(&error),
    };
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("warn,tollgate={}", cli.log_level)))
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false)
        .init();
    let outcome = match cli.command {
        Command::Serve(flags) => serve::run(*flags),
        Command::Gateway(flags) => serving::run(gateway::run(flags)),
        Command::Envoy(flags) => serving::run(envoy::run(flags)),
        Command::Control(flags) => serving::run(control::run(flags)),
        Command::Rules(command) => rules::run(command),
        Command::Cluster(command) => cluster::run(command),
        Command::Bench(flags) => bench::run(flags),
        Command::Completions { shell } => {
            // Through a buffer, since the generator panics if its reader has gone.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tollgate", &mut script);
            std::io::stdout().write_all(&script).map_err(Into::into)
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn every_flag_is_also_a_variable() {
    let mut commands = vec![Cli::command()];
    while let Some(command) = commands.pop() {
        for (flag, long) in command
            .get_arguments()
            .filter_map(|flag| Some((flag, flag.get_long()?)))
        {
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
