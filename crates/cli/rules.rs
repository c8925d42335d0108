//! `tollgate rules`.

use std::io::Write;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::Context;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};
use clap::builder::BoolishValueParser;
use tollgate_gateway::server::load_rules;
use tollgate_gateway::service::RulesService;
use tollgate_rules::RequestInfo;

use crate::control::{ADMIN_TOKEN, token};
use crate::replay;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check a rules file
    Check {
        /// The rules file
        file: PathBuf,
        /// Also refuse what a forward-auth gateway cannot do
        #[arg(long, env = "TOLLGATE_FORWARD_AUTH", value_parser = BoolishValueParser::new())]
        forward_auth: bool,
    },
    /// Show a request's identity, tier, matching rules and store keys
    Explain {
        /// The rules file
        file: PathBuf,
        /// The request's method
        method: Method,
        /// Its URL, or only its path
        url: Uri,
        /// A header, as "Name: value"; may be repeated
        #[arg(
            short = 'H',
            long = "header",
            env = "TOLLGATE_HEADER",
            value_name = "HEADER",
            hide_env_values = true
        )]
        headers: Vec<String>,
        /// The address that the connection comes from
        #[arg(
            long,
            env = "TOLLGATE_PEER",
            default_value = "127.0.0.1",
            value_name = "IP"
        )]
        peer: IpAddr,
        /// Explain it as a forward-auth check, for which loopback is a trusted proxy
        #[arg(long, env = "TOLLGATE_FORWARD_AUTH", value_parser = BoolishValueParser::new())]
        forward_auth: bool,
    },
    /// Run an access log through a rules file, and report who would have been denied
    Replay(replay::Flags),
    /// Put a rules file in force at a rules service, with the token in TOLLGATE_ADMIN_TOKEN
    Apply {
        /// The rules file
        file: PathBuf,
        /// The rules service
        #[arg(long, env = "TOLLGATE_TO", hide_env_values = true, value_name = "URL")]
        to: String,
        /// Only if this is the version in force
        #[arg(long, env = "TOLLGATE_IF_VERSION", value_name = "N")]
        if_version: Option<u64>,
    },
}

fn header(text: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':')?;
    Some((
        name.trim().parse().ok()?,
        HeaderValue::from_bytes(value.trim().as_bytes()).ok()?,
    ))
}

#[tokio::main(flavor = "current_thread")]
async fn apply(file: &Path, url: &str, if_version: Option<u64>) -> anyhow::Result<u64> {
    let text = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let token =
        token(ADMIN_TOKEN)?.with_context(|| format!("set {ADMIN_TOKEN} to change the rules"))?;
    RulesService::new(url, &token)?
        .apply(text, if_version)
        .await
        .with_context(|| file.display().to_string())
}

pub(crate) fn run(command: Command) -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    match command {
        Command::Check { file, forward_auth } => {
            let rules = load_rules(&file, !forward_auth)?;
            writeln!(
                out,
                "ok: {} rules, {} clients",
                rules.rules().len(),
                rules.client_count()
            )?;
        }
        Command::Replay(flags) => replay::run(flags)?,
        Command::Apply {
            file,
            to,
            if_version,
        } => writeln!(out, "applied as version {}", apply(&file, &to, if_version)?)?,
        Command::Explain {
            file,
            method,
            url,
            headers,
            peer,
            forward_auth,
        } => {
            let rules = load_rules(&file, !forward_auth)?;
            let headers: Option<HeaderMap> = headers.iter().map(|text| header(text)).collect();
            let facts = RequestInfo {
                method: method.as_str().as_bytes(),
                authority: url.host().map(str::as_bytes),
                target: url
                    .path_and_query()
                    .map_or(&[], |target| target.as_str().as_bytes()),
                headers: &headers.context("a header must be like \"Name: value\"")?,
                peer: Some(peer),
                caller: None,
                is_check: forward_auth,
            };
            write!(out, "{}", rules.explain(&facts)?)?;
        }
    }
    Ok(())
}
