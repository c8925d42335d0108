//! `tollgate control`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tollgate_client::Limiter;
use tollgate_control::{Control, Tokens};

use crate::store::NodeFlags;
use crate::tokens::{ADMIN_TOKEN, RULES_TOKEN, read_token};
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
}

pub(crate) async fn run(flags: Flags) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    let given_admin_token = read_token(ADMIN_TOKEN)?;
    let admin_token = match &given_admin_token {
        Some(token) => token.clone(),
        None => Tokens::generate()?,
    };
    let tokens = Tokens::new(&admin_token, read_token(RULES_TOKEN)?.as_deref());
    let store = flags
        .nodes
        .connect(Limiter::builder().timeout(STORE_TIMEOUT))?;
    let server = serving::http_server(flags.listen, FILES_PER_CONNECTION)?;
    let control = Control::open(&flags.db, tokens, store)?;
    if given_admin_token.is_none() {
        // Not through the log, which may be shipped elsewhere.
        println!("{ADMIN_TOKEN}={admin_token}");
    }
    tracing::info!("listening on {}", server.listener.local_addr()?);
    let stop = async {
        stop.await;
        control.close();
    };
    server.serve_service(control.router(), stop).await;
    Ok(())
}
