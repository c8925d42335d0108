//! Opens a client's connection to a node: TCP, then TLS, then `HELLO` with the password.

use std::io;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tollgate_protocol::{ErrorCode, encode_command};

use crate::credentials::Credentials;
use crate::{CredentialFiles, CredentialsError, Endpoint, ReadProbe, Stream};

const MAX_REPLY_BYTES: usize = 16 << 20;

/// Why a node cannot be used.
#[derive(Debug)]
pub enum DialError {
    /// The node may answer later.
    Unreachable(io::Error),
    /// The node answered, and retrying will not help until somebody mends something.
    Refused(String),
}

impl From<io::Error> for DialError {
    fn from(error: io::Error) -> DialError {
        DialError::Unreachable(error)
    }
}

/// A [`DialError`], and the node that it is about.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub struct NodeError {
    /// The node's `host:port`.
    pub node: String,
    /// What went wrong.
    pub error: DialError,
}

impl NodeError {
    fn message(&self) -> String {
        match &self.error {
            DialError::Unreachable(error) => format!("cannot reach {}: {error}", self.node),
            DialError::Refused(cause) => format!("{} refuses: {cause}", self.node),
        }
    }
}

/// Dials nodes.
#[derive(Clone)]
pub struct Dialer {
    credentials: Credentials,
    timeout: Duration,
}

impl Dialer {
    /// A dialer for these nodes and their siblings. Each dial uses what is in `files` at the time.
    /// A dial may take `timeout`, and so may each [`NodeConnection::ask`].
    pub fn new(
        nodes: &[Endpoint],
        files: &CredentialFiles,
        timeout: Duration,
    ) -> Result<Dialer, CredentialsError> {
        Ok(Dialer {
            credentials: Credentials::watch(nodes, files)?,
            timeout,
        })
    }

    /// Connects, and logs in.
    pub async fn dial(&self, endpoint: &Endpoint) -> Result<NodeConnection, NodeError> {
        within(self.timeout, &endpoint.name(), self.try_passwords(endpoint)).await
    }

    /// During a rotation, the node may not have the first password yet.
    async fn try_passwords(&self, endpoint: &Endpoint) -> Result<NodeConnection, DialError> {
        let mut passwords = self.credentials.passwords_for(endpoint).into_iter();
        let mut result = self.log_in(endpoint, passwords.next()).await;
        while let Err(DialError::Refused(reply)) = &result
            && ErrorCode::of(reply) == ErrorCode::WrongPass
            && let Some(password) = passwords.next()
        {
            result = self.log_in(endpoint, Some(password)).await;
        }
        result
    }

    async fn log_in(
        &self,
        endpoint: &Endpoint,
        password: Option<Vec<u8>>,
    ) -> Result<NodeConnection, DialError> {
        let (mut stream, probe) = self.connect(endpoint).await?;
        let mut hello: Vec<&[u8]> = vec![b"HELLO", b"2"];
        if let Some(password) = &password {
            let user = endpoint.user.as_deref().unwrap_or(b"default");
            hello.extend([b"AUTH", user, password]);
        }
        let greeting = exchange(&mut stream, &hello).await?;
        Ok(NodeConnection {
            stream,
            probe,
            is_clustered: is_in_cluster_mode(&greeting),
            node: endpoint.name(),
            timeout: self.timeout,
        })
    }

    async fn connect(
        &self,
        endpoint: &Endpoint,
    ) -> Result<(Box<dyn Stream>, ReadProbe), DialError> {
        let connector = self.credentials.connector_for(endpoint);
        match connector
            .connect_with_probe(&endpoint.host, endpoint.port)
            .await
        {
            Ok(connected) => Ok(connected),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(DialError::Refused(format!("TLS: {error}")))
            }
            Err(error) => Err(DialError::Unreachable(error)),
        }
    }
}

/// A connection to a node, which has logged in.
pub struct NodeConnection {
    /// The connection.
    pub stream: Box<dyn Stream>,
    /// A second handle on its socket.
    pub probe: ReadProbe,
    /// Whether the node is in a cluster.
    pub is_clustered: bool,
    node: String,
    timeout: Duration,
}

impl NodeConnection {
    /// Sends one command, and waits for its reply. An error reply is [`DialError::Refused`].
    pub async fn ask(&mut self, command: &[&[u8]]) -> Result<OwnedFrame, NodeError> {
        within(
            self.timeout,
            &self.node,
            exchange(&mut self.stream, command),
        )
        .await
    }
}

/// Takes the first reply out of `input`, if all of it is there.
pub fn take_reply(input: &mut BytesMut) -> io::Result<Option<OwnedFrame>> {
    match decode(input) {
        Ok(Some((reply, len))) => {
            input.advance(len);
            Ok(Some(reply))
        }
        Ok(None) if input.len() <= MAX_REPLY_BYTES => Ok(None),
        Ok(None) | Err(_) => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "its answer is not RESP; is the port, or TLS, wrong?",
        )),
    }
}

async fn within<T>(
    timeout: Duration,
    node: &str,
    call: impl Future<Output = Result<T, DialError>>,
) -> Result<T, NodeError> {
    let error = match tokio::time::timeout(timeout, call).await {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error,
        Err(elapsed) => DialError::Unreachable(elapsed.into()),
    };
    let node = node.to_owned();
    Err(NodeError { node, error })
}

async fn exchange(
    stream: &mut Box<dyn Stream>,
    command: &[&[u8]],
) -> Result<OwnedFrame, DialError> {
    stream.write_all(&encode_command(command)).await?;
    stream.flush().await?;
    let mut input = BytesMut::new();
    loop {
        let reply =
            take_reply(&mut input).map_err(|error| DialError::Refused(error.to_string()))?;
        match reply {
            Some(OwnedFrame::Error(text)) if ErrorCode::of(&text) == ErrorCode::TooManyClients => {
                return Err(DialError::Unreachable(io::Error::other(text)));
            }
            Some(OwnedFrame::Error(text)) => return Err(DialError::Refused(text)),
            Some(reply) => return Ok(reply),
            None => {}
        }
        if stream.read_buf(&mut input).await? == 0 {
            return Err(DialError::Unreachable(io::ErrorKind::UnexpectedEof.into()));
        }
    }
}

/// Whether a reply to `HELLO` has the field `mode: cluster`.
fn is_in_cluster_mode(greeting: &OwnedFrame) -> bool {
    let OwnedFrame::Array(fields) = greeting else {
        return false;
    };
    let (pairs, _) = fields.as_chunks();
    pairs
        .iter()
        .any(|[name, value]| name.as_str() == Some("mode") && value.as_str() == Some("cluster"))
}
