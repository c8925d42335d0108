//! `tollgate control`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tollgate_client::Limiter;
use tollgate_control::{Control, Tokens};
use tollgate_net::Secrets;

use crate::monitoring::MetricsPort;
use crate::store::NodeFlags;
use crate::tokens::{ADMIN_TOKEN, AdminTokenFlags, RulesTokenFlags};
use crate::{flags, serving, signals};

const STORE_TIMEOUT: Duration = Duration::from_secs(1);
/// Its socket, and the database.
const FILES_PER_CONNECTION: f64 = 2.0;

#[derive(clap::Args)]
#[command(
    after_help = "TOLLGATE_ADMIN_TOKEN may do everything, and is made and printed if it is not set. \
                  TOLLGATE_RULES_TOKEN, which gateways use, may read."
)]
pub(crate) struct Flags {
    /// The host:port to listen on
    #[arg(
        long,
        env = "TOLLGATE_LISTEN",
        default_value = "127.0.0.1:7390",
        value_name = "ADDR",
        value_parser = flags::address
    )]
    listen: SocketAddr,
    /// The SQLite file, which is made if it is missing
    #[arg(
        long,
        env = "TOLLGATE_DB",
        default_value = "tollgate.db",
        value_name = "FILE"
    )]
    db: PathBuf,
    #[command(flatten)]
    nodes: NodeFlags,
    #[command(flatten)]
    admin_token: AdminTokenFlags,
    #[command(flatten)]
    rules_token: RulesTokenFlags,
    /// Serve /metrics, /healthz and /readyz on this host:port
    #[arg(long, env = "TOLLGATE_METRICS", value_name = "ADDR", value_parser = flags::address)]
    metrics: Option<SocketAddr>,
}

pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    let metrics = MetricsPort::open(flags.metrics)?;
    let given_admin_tokens = flags.admin_token.load()?;
    let admin_tokens = match &given_admin_tokens {
        Some(tokens) => tokens.clone(),
        None => Secrets::fixed(&Tokens::generate()?),
    };
    let tokens = Tokens::new(admin_tokens.clone(), flags.rules_token.load()?);
    let store = flags
        .nodes
        .connect(Limiter::builder().timeout(STORE_TIMEOUT))?;
    let server = serving::http_server(flags.listen, FILES_PER_CONNECTION)?;
    let control = Control::open(&flags.db, tokens, store)?;
    if given_admin_tokens.is_none() {
        // Not through the log, which may be shipped elsewhere.
        println!("{ADMIN_TOKEN}={}", admin_tokens.current().first());
    }
    let stop = metrics.serve_ready_until(stop);
    tracing::info!("listening on {}", server.listener.local_addr()?);
    let stop = async {
        stop.await;
        control.close();
    };
    server.serve_service(control.router(), stop).await;
    Ok(())
}
