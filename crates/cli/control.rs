//! `tollgate control`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tollgate_client::Limiter;
use tollgate_control::{Control, Tokens, Users};
use tollgate_net::Secrets;
use tollgate_net::tls::Identity;

use crate::certificate::CertificateFlags;
use crate::monitoring::{MetricsPort, Monitored};
use crate::store::NodeFlags;
use crate::tokens::{ADMIN_TOKEN, AdminTokenFlags, RulesTokenFlags};
use crate::{flags, serving, signals};

const STORE_TIMEOUT: Duration = Duration::from_secs(1);
/// Its socket, and the database.
const FILES_PER_CONNECTION: f64 = 2.0;

#[derive(clap::Args)]
#[command(
    after_help = "TOLLGATE_ADMIN_TOKEN may do everything, and is made and printed if neither it \
                  nor --users is set. TOLLGATE_RULES_TOKEN, which gateways use, may read the rules \
                  and report."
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
    /// Named users, each with tokens and a role: gateway, read, support or admin
    #[arg(long, env = "TOLLGATE_USERS", value_name = "FILE")]
    users: Option<PathBuf>,
    #[command(flatten)]
    certificate: CertificateFlags,
    /// Serve /metrics, /healthz and /readyz on this host:port
    #[arg(long, env = "TOLLGATE_METRICS", value_name = "ADDR", value_parser = flags::address)]
    metrics: Option<SocketAddr>,
}

pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    let metrics = MetricsPort::open(flags.metrics)?;
    let mut tokens = Tokens {
        admin: flags.admin_token.load()?,
        rules: flags.rules_token.load()?,
        users: flags.users.as_deref().map(Users::watch).transpose()?,
    };
    let mut generated_token = None;
    if tokens.admin.is_none() && tokens.users.is_none() {
        let token = Tokens::generate()?;
        tokens.admin = Some(Secrets::fixed(&token));
        generated_token = Some(token);
    }
    let identity = flags.certificate.into_identity();
    let tls = identity.as_ref().map(Identity::watch).transpose()?;
    let store = flags
        .nodes
        .connect(Limiter::builder().timeout(STORE_TIMEOUT))?;
    let server = serving::http_server(flags.listen, FILES_PER_CONNECTION)?;
    let control = Control::open(&flags.db, tokens, store)?;
    if let Some(token) = generated_token {
        // Not through the log, which may be shipped elsewhere.
        println!("{ADMIN_TOKEN}={token}");
    }
    metrics.serve(control.clone());
    tracing::info!("listening on {}", server.listener.local_addr()?);
    let stop = async {
        stop.await;
        control.close();
    };
    let router = control.router();
    match tls {
        Some(tls) => server.serve_service_with_tls(tls, router, stop).await,
        None => server.serve_service(router, stop).await,
    }
    Ok(())
}

impl Monitored for Control {
    fn is_ready(&self) -> bool {
        !self.is_closed()
    }

    fn publish_metrics(&self) {
        self.publish_gauges();
    }
}
