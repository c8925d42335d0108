//! `tollgate gateway`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::http::StatusCode;
use clap::builder::BoolishValueParser;
use clap::value_parser;
use tollgate_engine::TrafficCounter;
use tollgate_engine::source::{GatewayName, Live, Reporter, ServiceClient, watch_rules};
use tollgate_net::http_client::Protocol;
use tollgate_proxy::{CheckHeaders, Gateway, Upstream};
use tollgate_rules::{RuleSet, Visibility};

use crate::decision_log::DecisionLogFlags;
use crate::monitoring::MetricsPort;
use crate::store::StoreFlags;
use crate::tokens::{ADMIN_TOKEN, RULES_TOKEN, RulesTokenFlags, read_token};
use crate::{flags, serving, signals};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The rules file, which is reloaded when it changes; or the rules service's URL, with TOLLGATE_RULES_TOKEN set
    #[arg(
        long,
        env = "TOLLGATE_RULES",
        hide_env_values = true,
        value_name = "FILE|URL"
    )]
    rules: PathBuf,
    /// Keep a copy of the service's rules in this file, to start from while it is down
    #[arg(long, env = "TOLLGATE_RULES_CACHE", value_name = "FILE")]
    rules_cache: Option<PathBuf>,
    #[command(flatten)]
    rules_token: RulesTokenFlags,
    /// Trust the PEM certificates in this file in the rules service, in place of the system's
    #[arg(long, env = "TOLLGATE_RULES_CA", value_name = "FILE")]
    rules_ca: Option<PathBuf>,
    /// What the rules service calls this gateway [default: HOST:PORT]
    #[arg(long, env = "TOLLGATE_NAME", value_parser = GatewayName::new)]
    name: Option<GatewayName>,
    /// Leave the counts of requests, and with them clients' ids, out of the reports to the rules service
    #[arg(long, env = "TOLLGATE_NO_TRAFFIC_REPORTS", value_parser = BoolishValueParser::new())]
    no_traffic_reports: bool,
    /// The host:port to listen on
    #[arg(
        long,
        env = "TOLLGATE_LISTEN",
        default_value = "127.0.0.1:8390",
        value_name = "ADDR",
        value_parser = flags::address
    )]
    listen: SocketAddr,
    /// Proxy allowed requests to this backend [default: answer a proxy's forward-auth checks]
    #[arg(
        long,
        env = "TOLLGATE_UPSTREAM",
        hide_env_values = true,
        value_name = "URL"
    )]
    upstream: Option<String>,
    /// Answer 504 if the backend takes longer than this to begin a response
    #[arg(
        long,
        env = "TOLLGATE_UPSTREAM_TIMEOUT",
        default_value = "10m",
        value_name = "TIME",
        value_parser = flags::duration
    )]
    upstream_timeout: Duration,
    /// Speak HTTP/2 to the backend, as gRPC needs
    #[arg(long, env = "TOLLGATE_UPSTREAM_HTTP2", value_parser = BoolishValueParser::new())]
    upstream_http2: bool,
    /// How a forward-auth check describes its request: x-forwarded, ingress-nginx or envoy
    #[arg(
        long,
        env = "TOLLGATE_CHECK_HEADERS",
        default_value = "x-forwarded",
        value_name = "FAMILY"
    )]
    check_headers: CheckHeaders,
    /// The status of a denial; nginx needs 403
    #[arg(
        long,
        env = "TOLLGATE_DENY_STATUS",
        default_value = "429",
        value_name = "CODE",
        value_parser = value_parser!(u16).range(400..600)
    )]
    deny_status: u16,
    #[command(flatten)]
    store: StoreFlags,
    #[command(flatten)]
    decision_log: DecisionLogFlags,
    /// Serve /metrics, /healthz and /readyz on this host:port
    #[arg(long, env = "TOLLGATE_METRICS", value_name = "ADDR", value_parser = flags::address)]
    metrics: Option<SocketAddr>,
}

pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    check_forward_auth_flags(&flags)?;
    let mut stop = Box::pin(signals::stop_requested()?);
    let metrics = MetricsPort::open(flags.metrics)?;
    let upstream = upstream(&flags)?;
    let (mode, visibility) = match upstream {
        Some(_) => ("proxy", Visibility::RequestsAndResponses),
        None => ("forward-auth", Visibility::RequestsOnly),
    };
    let (rules, service) = tokio::select! {
        loaded = load_rules(&flags, visibility) => loaded?,
        () = &mut stop => return Ok(()),
    };
    let is_counted = service.is_some() && !flags.no_traffic_reports;
    let counter = is_counted.then(TrafficCounter::new);
    let gateway = Gateway {
        rules: rules.clone(),
        limiter: flags.store.limiter()?,
        upstream,
        check_headers: flags.check_headers,
        deny_status: StatusCode::from_u16(flags.deny_status)?,
        decision_log: flags.decision_log.open()?,
        traffic_counter: counter.clone(),
    };
    let server = serving::http_server(flags.listen, gateway.files_per_connection())?;
    let address = server.listener.local_addr()?;
    let reporter = service.map(|service| {
        let name = flags
            .name
            .unwrap_or_else(|| GatewayName::on_this_host(address.port().into()));
        Reporter::start(service, rules, name, counter)
    });
    let serve = gateway.serve(server, metrics.serve_ready_until(stop));
    tracing::info!(mode, "listening on {address}");
    serve.await;
    if let Some(reporter) = reporter {
        reporter.finish().await;
    }
    Ok(())
}

fn upstream(flags: &Flags) -> anyhow::Result<Option<Upstream>> {
    let Some(url) = &flags.upstream else {
        ensure!(!flags.upstream_http2, "--upstream-http2 needs --upstream");
        return Ok(None);
    };
    let protocol = if flags.upstream_http2 {
        Protocol::Http2
    } else {
        Protocol::Http1
    };
    Ok(Some(Upstream::new(url, protocol, flags.upstream_timeout)?))
}

fn check_forward_auth_flags(flags: &Flags) -> anyhow::Result<()> {
    ensure!(
        flags.upstream.is_none() || flags.check_headers == CheckHeaders::XForwarded,
        "--check-headers is for forward-auth, and has no meaning with --upstream"
    );
    if flags.check_headers == CheckHeaders::IngressNginx && !matches!(flags.deny_status, 401 | 403)
    {
        tracing::warn!(
            "ingress-nginx turns a denial's {} into 500; use --deny-status 403",
            flags.deny_status
        );
    }
    Ok(())
}

/// The rules, and the service that they come from, if they do.
async fn load_rules(
    flags: &Flags,
    visibility: Visibility,
) -> anyhow::Result<(Live<RuleSet>, Option<ServiceClient>)> {
    if let Some(url) = flags.rules.to_str()
        && url.contains("://")
    {
        let (rules, service) = follow_service(url, flags, visibility).await?;
        return Ok((rules, Some(service)));
    }
    ensure!(
        flags.rules_cache.is_none(),
        "--rules-cache needs --rules to be the URL of a rules service"
    );
    ensure!(
        flags.rules_ca.is_none(),
        "--rules-ca needs --rules to be the URL of a rules service"
    );
    Ok((watch_rules(&flags.rules, visibility)?, None))
}

async fn follow_service(
    url: &str,
    flags: &Flags,
    visibility: Visibility,
) -> anyhow::Result<(Live<RuleSet>, ServiceClient)> {
    let copy = flags.rules_cache.as_deref();
    let tokens = flags
        .rules_token
        .load()?
        .or(read_token(ADMIN_TOKEN)?)
        .with_context(|| {
            format!("set {RULES_TOKEN} or --rules-token-file to read from the rules service")
        })?;
    let service = ServiceClient::new(url, tokens, flags.rules_ca.as_deref())?;
    let rules = service.clone().follow(copy, visibility).await?;
    if copy.is_none() {
        tracing::warn!(
            "without --rules-cache, this gateway cannot start while the rules service is down"
        );
    }
    Ok((rules, service))
}
