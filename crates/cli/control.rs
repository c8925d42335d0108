//! `tollgate control`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use tollgate_client::Limiter;
use tollgate_control::{Control, Tokens};
use tollgate_gateway::server::serve_router;

use crate::store::NodeFlags;
use crate::{flags, serving, signals};

pub(crate) const ADMIN_TOKEN: &str = "TOLLGATE_ADMIN_TOKEN";
pub(crate) const RULES_TOKEN: &str = "TOLLGATE_RULES_TOKEN";

#[derive(clap::Args)]
#[command(
    after_help = "TOLLGATE_ADMIN_TOKEN may do everything, and is made and printed if it is not set. \
                        TOLLGATE_RULES_TOKEN, which gateways use, may read."
)]
pub(crate) struct Flags {
    /// The host:port to listen on
    #[arg(long, env = "TOLLGATE_LISTEN", default_value = "127.0.0.1:7390", value_name = "ADDR", value_parser = flags::address)]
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
}

/// The token in a variable, unless that is unset or empty.
pub(crate) fn token(variable: &str) -> anyhow::Result<Option<String>> {
    let token = std::env::var_os(variable)
        .unwrap_or_default()
        .to_string_lossy()
        .trim()
        .to_owned();
    ensure!(
        token.chars().all(|c| matches!(c, ' '..='~')),
        "{variable} must be printable ASCII"
    );
    Ok(Some(token).filter(|token| !token.is_empty()))
}

pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    let (given, reading) = (token(ADMIN_TOKEN)?, token(RULES_TOKEN)?);
    let admin = given
        .clone()
        .map_or_else(Tokens::invent, Ok)
        .map_err(anyhow::Error::msg)?;
    let builder = Limiter::builder().timeout(Duration::from_secs(1));
    let store = flags.nodes.connect(builder)?;
    let listener = serving::listen(flags.listen)?;
    let control = Control::open(&flags.db, Tokens::new(&admin, reading.as_deref()), store)?;
    if given.is_none() {
        // Not through the log, which may be shipped elsewhere.
        println!("{ADMIN_TOKEN}={admin}");
    }
    tracing::info!("listening on {}", listener.local_addr()?);
    let stop = async {
        stop.await;
        control.close();
    };
    serve_router(
        control.router(),
        listener,
        serving::max_connections()?,
        stop,
    )
    .await;
    Ok(())
}
