//! The kinds of value that flags take.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::error::ErrorKind;

/// Reports a bad command line in one sentence. Help is printed whole.
pub(crate) fn complain(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    // A stray argument is echoed, and may be a URL with a password.
    let hide = |word: &'_ str| {
        if word.contains('@') {
            "'…'".to_owned()
        } else {
            word.to_owned()
        }
    };
    let text = error.to_string();
    let cause = text
        .split("\n\n")
        .filter(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
    let cause: Vec<_> = cause
        .map(|part| {
            part.split_whitespace()
                .map(hide)
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect();
    eprintln!("{}", cause.join("; "));
    ExitCode::from(2)
}

/// `host:port`.
pub(crate) fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text
        .to_socket_addrs()
        .map_err(|error| format!("expected host:port ({error})"))?;
    addresses
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or_else(|| "the host has no address".into())
}

/// An IP address or a host's name.
pub(crate) fn host(text: &str) -> Result<IpAddr, String> {
    let literal = text.trim_matches(['[', ']']).parse();
    literal.or_else(|_| {
        address(&format!("{text}:0"))
            .map(|address| address.ip())
            .map_err(|_| "no such host".into())
    })
}

/// A port, with `tcp://…` read as the default: Kubernetes sets `TOLLGATE_PORT` so for a Service named tollgate.
pub(crate) fn port(text: &str) -> Result<u16, &'static str> {
    let text = if text.starts_with("tcp://") {
        DEFAULT_PORT
    } else {
        text
    };
    text.parse()
        .map_err(|_| "expected a number from 0 to 65535")
}

pub(crate) const DEFAULT_PORT: &str = "6390";

/// An amount of memory, in powers of 1,024.
pub(crate) fn memory(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .ok()
        .and_then(|bytes| bytes.try_into().ok());
    bytes
        .filter(|bytes| *bytes >= 1 << 20)
        .ok_or("expected a size of at least 1mb, such as 512mb or 2gb")
}

/// A duration, such as `50ms`.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    tollgate_core::parse_spoken_duration_ms(text)
        .map(Duration::from_millis)
        .ok_or("expected a duration, such as 50ms")
}

/// The secret in a file: its one line, however an editor has saved it.
pub(crate) fn secret_file(path: &Path) -> anyhow::Result<String> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let secret = lines
        .next()
        .with_context(|| format!("{} is empty", path.display()))?;
    ensure!(
        lines.next().is_none(),
        "{} must hold one line, the secret alone",
        path.display()
    );
    Ok(secret.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_variable_that_kubernetes_sets_is_not_a_port() {
        assert_eq!(super::port("tcp://10.96.0.7:80"), Ok(6390));
    }
}
