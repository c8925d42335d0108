//! Dials a peer, and does the RESP handshake that opens a link.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;
use tollgate_cluster::IncarnationId;
use tollgate_cluster::wire::VERSIONS;
use tollgate_net::{Stream, split_address};
use tollgate_protocol::{ErrorCode, encode_command};

use super::link::LinkError;
use crate::access::{Access, PeerLogin};

const DIAL_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REPLY_BYTES: u64 = 1024;

/// No node has this id. Dialling it asks who is there, and opens no link.
pub(crate) const PROBE: IncarnationId = 0;

pub(super) type PeerStream = BufReader<Box<dyn Stream>>;

/// A connection that has done the handshake.
pub(super) struct Handshake {
    pub(super) stream: PeerStream,
    /// The version of the peer protocol that both ends speak on it.
    pub(super) version: u64,
    /// The node that answered.
    incarnation: IncarnationId,
}

pub(super) struct PeerDialer {
    cluster: String,
    access: Arc<Access>,
}

impl PeerDialer {
    pub(super) fn new(cluster: String, access: Arc<Access>) -> PeerDialer {
        PeerDialer { cluster, access }
    }

    /// Asks which node is at `address`.
    pub(super) async fn probe(
        &self,
        address: &str,
        from: IncarnationId,
    ) -> Result<IncarnationId, LinkError> {
        let handshake = timeout(DIAL_TIMEOUT, self.handshake(address, from, PROBE)).await??;
        Ok(handshake.incarnation)
    }

    /// Opens a link to the node `to`.
    pub(super) async fn open_link(
        &self,
        address: &str,
        from: IncarnationId,
        to: IncarnationId,
    ) -> Result<Handshake, LinkError> {
        let handshake = timeout(DIAL_TIMEOUT, self.handshake(address, from, to)).await??;
        if handshake.incarnation != to {
            return Err(LinkError::WrongIncarnation);
        }
        tracing::debug!(
            address,
            version = handshake.version,
            "opened a link to a peer"
        );
        Ok(handshake)
    }

    async fn handshake(
        &self,
        address: &str,
        from: IncarnationId,
        to: IncarnationId,
    ) -> Result<Handshake, LinkError> {
        let (host, port) = split_address(address).ok_or(LinkError::BadAddress)?;
        let connector = self.access.peer_connector();
        let mut stream = BufReader::new(connector.connect(host, port).await?);
        if let Some(login) = self.access.peer_login() {
            log_in(&mut stream, &login).await?;
        }
        let command = [
            "RL.PEER",
            &VERSIONS.end().to_string(),
            &self.cluster,
            &from.to_string(),
            &to.to_string(),
        ];
        let greeting = ask(&mut stream, &command.map(str::as_bytes)).await?;
        let (version, incarnation) = parse_greeting(&greeting).ok_or(LinkError::NoCommonVersion)?;
        Ok(Handshake {
            stream,
            version,
            incarnation,
        })
    }
}

/// `AUTH` goes with no user, because a node that has no password refuses that form with a plain
/// `ERR`. Such a node could not dial back.
async fn log_in(stream: &mut PeerStream, login: &PeerLogin) -> Result<(), LinkError> {
    let refusal = match login {
        PeerLogin::ClusterSecret(_) => LinkError::WrongSecret,
        PeerLogin::Password(_) => LinkError::WrongPassword,
    };
    match ask(stream, &[b"AUTH", login.as_bytes()]).await {
        Ok(_) => Ok(()),
        Err(LinkError::WrongPassword) => Err(refusal),
        Err(LinkError::ErrorReply(reply)) if ErrorCode::of(&reply) == ErrorCode::Generic => {
            Err(refusal)
        }
        Err(error) => Err(error),
    }
}

/// Sends a command whose reply is one line.
async fn ask(stream: &mut PeerStream, command: &[&[u8]]) -> Result<String, LinkError> {
    stream.write_all(&encode_command(command)).await?;
    stream.flush().await?;
    let mut line = String::new();
    stream.take(MAX_REPLY_BYTES).read_line(&mut line).await?;
    let Some((kind, reply)) = line.trim_end().split_at_checked(1) else {
        return Err(LinkError::closed());
    };
    let is_about_password =
        [ErrorCode::NoAuth, ErrorCode::WrongPass].contains(&ErrorCode::of(reply));
    match kind {
        "+" => Ok(reply.to_owned()),
        "-" if is_about_password => Err(LinkError::WrongPassword),
        "-" => Err(LinkError::ErrorReply(reply.to_owned())),
        _ => Err(LinkError::NotTollgate),
    }
}

/// Reads `version incarnation`, if this release speaks the version. A later release may add words.
fn parse_greeting(greeting: &str) -> Option<(u64, IncarnationId)> {
    let mut words = greeting.split(' ');
    let version: u64 = words.next()?.parse().ok()?;
    if !VERSIONS.contains(&version) {
        return None;
    }
    let incarnation = words.next()?.parse().ok()?;
    Some((version, incarnation))
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;
    use crate::access::{AccountSources, Accounts};

    /// Probes a mock peer, which expects `request` and answers `reply`.
    async fn probe(
        password: Option<&str>,
        request: &[u8],
        reply: &str,
    ) -> Result<IncarnationId, LinkError> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let peer = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut received = vec![0; request.len()];
            stream.read_exact(&mut received).await.unwrap();
            assert_eq!(received, request);
            stream.write_all(reply.as_bytes()).await.unwrap();
        };
        let sources = AccountSources {
            password: password.map(str::to_owned),
            ..AccountSources::default()
        };
        let accounts = Accounts::watch(sources, true).unwrap();
        let dialer = PeerDialer::new("c".into(), Arc::new(Access::new(accounts, None)));
        let ((), result) = tokio::join!(peer, dialer.probe(&address, 7));
        result
    }

    const RL_PEER: &[u8] = b"*5\r\n$7\r\nRL.PEER\r\n$1\r\n2\r\n$1\r\nc\r\n$1\r\n7\r\n$1\r\n0\r\n";
    const AUTH: &[u8] = b"*2\r\n$4\r\nAUTH\r\n$2\r\npw\r\n";

    #[tokio::test]
    async fn a_greeting_gives_the_incarnation_if_its_version_is_known() {
        assert_eq!(probe(None, RL_PEER, "+1 300\r\n").await.unwrap(), 300);
        assert_eq!(probe(None, RL_PEER, "+1 300 x\r\n").await.unwrap(), 300);
        let unknown = probe(None, RL_PEER, "+99 300\r\n").await;
        assert!(matches!(unknown, Err(LinkError::NoCommonVersion)));
    }

    #[tokio::test]
    async fn a_wrong_missing_or_needless_password_is_reported_as_such() {
        for (password, request, reply) in [
            (Some("pw"), AUTH, "-WRONGPASS invalid password\r\n"),
            (Some("pw"), AUTH, "-ERR there is no password\r\n"),
            (None, RL_PEER, "-NOAUTH Authentication required.\r\n"),
        ] {
            let result = probe(password, request, reply).await;
            assert!(matches!(result, Err(LinkError::WrongPassword)), "{reply}");
        }
    }

    #[tokio::test]
    async fn other_errors_keep_the_peers_words_and_a_hang_up_is_no_refusal() {
        let full = "-ERR max number of clients reached\r\n";
        let error = probe(Some("pw"), AUTH, full).await.unwrap_err();
        assert_eq!(error.to_string(), "ERR max number of clients reached");
        assert!(error.is_refusal());
        assert!(!probe(None, RL_PEER, "").await.unwrap_err().is_refusal());
    }
}
