//! `tollgate rules explain`.

use std::io::{self, Write};
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Context;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};
use clap::builder::BoolishValueParser;
use tollgate_engine::source::{ServiceClient, load_rules, load_rules_and_keys};
use tollgate_rules::{RequestInfo, RuleSet, Visibility, parse_target};

use crate::tokens::{ADMIN_TOKEN, RULES_TOKEN, RulesTokenFlags, read_token};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The rules file, or the rules service's URL, with the token in TOLLGATE_RULES_TOKEN
    file: PathBuf,
    /// The request's method
    method: Method,
    /// Its URL, or only its path
    #[arg(value_parser = parse_target)]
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
    /// Its body, or @FILE
    #[arg(short = 'd', long, env = "TOLLGATE_BODY", hide_env_values = true)]
    body: Option<String>,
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
    pub(super) forward_auth: bool,
    /// Print the explanation as JSON
    #[arg(long, env = "TOLLGATE_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    #[command(flatten)]
    rules_token: RulesTokenFlags,
    /// Trust the PEM certificates in this file in the rules service, in place of the system's
    #[arg(long, env = "TOLLGATE_RULES_CA", value_name = "FILE")]
    rules_ca: Option<PathBuf>,
}

pub(super) fn run(flags: &Flags, visibility: Visibility) -> anyhow::Result<()> {
    let mut headers = HeaderMap::new();
    for text in &flags.headers {
        let (name, value) = parse_header(text).context("a header must be like \"Name: value\"")?;
        headers.append(name, value);
    }
    let body = flags.body.as_deref().map(read_body).transpose()?;
    let rules = match flags.file.to_str() {
        Some(url) if url.contains("://") => fetch_rules(url, flags, visibility)?,
        // Keys may need a secret or the network, so they are loaded only if there is a token.
        _ if headers.contains_key(AUTHORIZATION) => load_rules_and_keys(&flags.file, visibility)?,
        _ => load_rules(&flags.file, visibility)?,
    };
    let request = RequestInfo {
        body: body.as_deref(),
        peer: Some(flags.peer),
        is_forward_auth: flags.forward_auth,
        ..RequestInfo::new(&flags.method, &flags.url, &headers)
    };
    let explanation = rules.explain(&request)?;
    if flags.json {
        let json = serde_json::to_string_pretty(&explanation)?;
        writeln!(io::stdout(), "{json}")?;
    } else {
        write!(io::stdout(), "{explanation}")?;
    }
    Ok(())
}

/// The rules and clients that a gateway would get.
#[tokio::main(flavor = "current_thread")]
async fn fetch_rules(url: &str, flags: &Flags, visibility: Visibility) -> anyhow::Result<RuleSet> {
    let tokens = match flags.rules_token.load()? {
        Some(tokens) => tokens,
        None => read_token(ADMIN_TOKEN)?
            .with_context(|| format!("set {RULES_TOKEN} or {ADMIN_TOKEN} to read the rules"))?,
    };
    let service = ServiceClient::new(url, tokens, flags.rules_ca.as_deref())?;
    let rules = service.follow(None, visibility).await?;
    Ok(RuleSet::clone(&rules.current()))
}

fn read_body(text: &str) -> anyhow::Result<Vec<u8>> {
    match text.strip_prefix('@') {
        Some(path) => std::fs::read(path).with_context(|| format!("cannot read {path}")),
        None => Ok(text.into()),
    }
}

fn parse_header(text: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':')?;
    let value = HeaderValue::from_bytes(value.trim().as_bytes()).ok()?;
    Some((name.trim().parse().ok()?, value))
}
