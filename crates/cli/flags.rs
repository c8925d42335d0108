//! The kinds of value that flags take.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::process::ExitCode;
use std::time::Duration;

use clap::error::{ContextKind, ErrorKind};
use tollgate_net::DEFAULT_PORT;

const MIN_MEMORY_BYTES: usize = 1 << 20;

/// Reports a bad command line in one sentence. Help is printed whole.
pub(crate) fn report_error(mut error: clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    error.remove(ContextKind::Usage);
    let text = error.to_string();
    let mut causes = Vec::new();
    for paragraph in text.split("\n\n") {
        let words: Vec<_> = paragraph.split_whitespace().map(hide_password).collect();
        causes.push(words.join(" "));
    }
    // The last paragraph only points to --help.
    causes.pop();
    eprintln!("{}", causes.join("; "));
    ExitCode::from(2)
}

/// A stray argument is echoed, and may be a URL with a password.
fn hide_password(word: &str) -> &str {
    if word.contains('@') { "'…'" } else { word }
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
    if let Ok(literal) = text.trim_matches(['[', ']']).parse() {
        return Ok(literal);
    }
    let resolved = address(&format!("{text}:0")).map_err(|_| "no such host")?;
    Ok(resolved.ip())
}

/// A port, with `tcp://…` read as the default: Kubernetes sets `TOLLGATE_PORT` so for a Service named tollgate.
pub(crate) fn port(text: &str) -> Result<u16, &'static str> {
    if text.starts_with("tcp://") {
        return Ok(DEFAULT_PORT);
    }
    text.parse()
        .map_err(|_| "expected a number from 0 to 65535")
}

/// An amount of memory, in powers of 1,024.
pub(crate) fn memory(text: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "expected a size of at least 1mb, such as 512mb or 2gb";
    let parser = parse_size::Config::new().with_binary();
    let bytes = parser.parse_size(text).map_err(|_| EXPECTED)?;
    match usize::try_from(bytes) {
        Ok(bytes) if bytes >= MIN_MEMORY_BYTES => Ok(bytes),
        _ => Err(EXPECTED),
    }
}

/// A duration, such as `50ms`.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    tollgate_core::parse_spoken_duration_ms(text)
        .map(Duration::from_millis)
        .ok_or("expected a duration, such as 50ms")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_variable_that_kubernetes_sets_is_not_a_port() {
        assert_eq!(super::port("tcp://10.96.0.7:80"), Ok(6390));
    }
}
