//! `tollgate gateway`.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use axum::http::StatusCode;
use clap::value_parser;
use tollgate_gateway::Rules;
use tollgate_gateway::server::{Gateway, Upstream, watch_rules};
use tollgate_gateway::service::RulesService;

use crate::control::{ADMIN_TOKEN, RULES_TOKEN, token};
use crate::store::StoreFlags;
use crate::{flags, monitoring, serving, signals};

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
    /// The host:port to listen on
    #[arg(long, env = "TOLLGATE_LISTEN", default_value = "127.0.0.1:8390", value_name = "ADDR", value_parser = flags::address)]
    listen: SocketAddr,
    /// Proxy allowed requests to this backend [default: answer a proxy's forward-auth checks]
    #[arg(
        long,
        env = "TOLLGATE_UPSTREAM",
        hide_env_values = true,
        value_name = "URL"
    )]
    upstream: Option<String>,
    /// The status of a denial; nginx needs 403
    #[arg(long, env = "TOLLGATE_DENY_STATUS", default_value = "429", value_name = "CODE", value_parser = value_parser!(u16).range(400..600))]
    deny_status: u16,
    #[command(flatten)]
    store: StoreFlags,
    /// Serve /metrics, /healthz and /readyz on this host:port
    #[arg(long, env = "TOLLGATE_METRICS", value_name = "ADDR", value_parser = flags::address)]
    metrics: Option<SocketAddr>,
}

impl Flags {
    async fn rules(&self) -> anyhow::Result<Rules> {
        let sees_responses = self.upstream.is_some();
        let Some(url) = self.rules.to_str().filter(|text| text.contains("://")) else {
            ensure!(
                self.rules_cache.is_none(),
                "--rules-cache needs --rules to be the URL of a rules service"
            );
            return Ok(watch_rules(&self.rules, sees_responses)?);
        };
        let token = token(RULES_TOKEN)?.or(token(ADMIN_TOKEN)?);
        let token =
            token.with_context(|| format!("set {RULES_TOKEN} to read from the rules service"))?;
        let rules = RulesService::new(url, &token)?
            .follow(self.rules_cache.as_deref(), sees_responses)
            .await?;
        if self.rules_cache.is_none() {
            tracing::warn!(
                "without --rules-cache, this gateway cannot start while the rules service is down"
            );
        }
        Ok(rules)
    }
}

pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    let mut stop = Box::pin(signals::stop_requested()?);
    let metrics = monitoring::Port::open(flags.metrics)?;
    let upstream = flags
        .upstream
        .as_deref()
        .map(Upstream::new)
        .transpose()
        .map_err(anyhow::Error::msg)?;
    let rules = tokio::select! {
        rules = flags.rules() => rules?,
        () = &mut stop => return Ok(()),
    };
    let listener = serving::listen(flags.listen)?;
    let mode = if upstream.is_some() {
        "proxy"
    } else {
        "forward-auth"
    };
    let gateway = Gateway::new(
        rules,
        flags.store.limiter()?,
        upstream,
        StatusCode::from_u16(flags.deny_status)?,
    );
    let stop = serving::ready_until(metrics, stop);
    tracing::info!(mode, "listening on {}", listener.local_addr()?);
    gateway
        .serve(listener, serving::max_connections()?, stop)
        .await;
    Ok(())
}
