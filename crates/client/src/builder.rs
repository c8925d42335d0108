//! Sets a limiter up.

use std::path::PathBuf;
use std::time::Duration;

use tokio::runtime::Handle;

use crate::dial::Dialer;
use crate::endpoint::Endpoint;
use crate::link::Settings;
use crate::router::Router;
use crate::{Error, FailurePolicy, Limiter};

const MAX_NODES: usize = 1024;

/// Sets a [`Limiter`] up.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
/// # use {std::time::Duration, tollgate_client::{FailurePolicy, Limit, Limiter, Source}};
/// # let nodes = ["redis://127.0.0.1:0"];
/// let limiter = Limiter::builder()
///     .timeout(Duration::from_millis(20))
///     .on_failure(FailurePolicy::Local { instances: 4 })
///     .connect(nodes)?;
///
/// // While no node answers, this process allows its quarter.
/// let decision = limiter.hit("ann", "100/min".parse::<Limit>()?).await?;
/// assert_eq!((decision.source, decision.remaining), (Source::FailedLocal, 24));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(crate) timeout: Duration,
    pub(crate) policy: FailurePolicy,
    pub(crate) max_memory: usize,
    ca_file: Option<PathBuf>,
}

impl Builder {
    pub(crate) fn new() -> Builder {
        Builder {
            timeout: Duration::from_millis(50),
            policy: FailurePolicy::Open,
            max_memory: 256 << 20,
            ca_file: None,
        }
    }

    /// How long a call may take, from 1 ms to 1 h. The default is 50 ms.
    ///
    /// ```
    /// # use {std::time::Duration, tollgate_client::Limiter};
    /// assert!(Limiter::builder().timeout(Duration::ZERO).connect(["redis://localhost"]).is_err());
    /// ```
    pub fn timeout(self, timeout: Duration) -> Builder {
        Builder { timeout, ..self }
    }

    /// What answers when the store cannot. The default is [`FailurePolicy::Open`].
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{FailurePolicy, Limit, Limiter};
    /// # let dead_node = "redis://127.0.0.1:0";
    /// let limiter = Limiter::builder().on_failure(FailurePolicy::Closed).connect([dead_node])?;
    /// assert!(!limiter.hit("ann", "5/s".parse::<Limit>()?).await?.allowed);
    /// # Ok(()) }
    /// ```
    pub fn on_failure(self, policy: FailurePolicy) -> Builder {
        Builder { policy, ..self }
    }

    /// The memory that counters in this process may hold before they are evicted. The default is 256 MiB,
    /// and less than 1 MiB counts as 1 MiB.
    ///
    /// ```
    /// let limiter = tollgate_client::Limiter::builder().max_memory(16 << 20).in_process();
    /// ```
    pub fn max_memory(self, bytes: usize) -> Builder {
        Builder {
            max_memory: bytes.max(1 << 20),
            ..self
        }
    }

    /// Trusts the PEM certificates in a file for `rediss://` nodes, in place of the system's.
    ///
    /// ```
    /// let limiter = tollgate_client::Limiter::builder().ca_file("missing.pem").connect(["rediss://localhost"]);
    /// assert!(limiter.is_err());
    /// ```
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Builder {
        Builder {
            ca_file: Some(path.into()),
            ..self
        }
    }

    /// Finishes as [`Limiter::in_process`] does.
    ///
    /// ```
    /// let limiter = tollgate_client::Limiter::builder().in_process();
    /// ```
    pub fn in_process(self) -> Limiter {
        Limiter::over(None, &self)
    }

    /// Finishes as [`Limiter::connect`] does.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let node = tollgate_node::Node::start(Default::default()).unwrap();
    /// # let url = format!("redis://{}", node.address());
    /// let limiter = tollgate_client::Limiter::builder().connect([url])?;
    /// # Ok(()) }
    /// ```
    pub fn connect(
        self,
        urls: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Limiter, Error> {
        let endpoints = urls
            .into_iter()
            .map(|url| Endpoint::parse(url.as_ref()))
            .collect::<Result<Vec<_>, _>>()?;
        if !(1..=MAX_NODES).contains(&endpoints.len()) {
            return Err(Error::Setup(format!(
                "there must be 1 to {MAX_NODES} store URLs"
            )));
        }
        if !(Duration::from_millis(1)..=Duration::from_secs(3600)).contains(&self.timeout) {
            return Err(Error::Setup(
                "the store timeout must be from 1 ms to 1 h".into(),
            ));
        }
        let dialer = if endpoints.iter().any(|endpoint| endpoint.tls) {
            self.tls_dialer()?
        } else {
            Dialer::default()
        };
        let runtime = Handle::try_current()
            .map_err(|_| Error::Setup("connecting needs a tokio runtime".into()))?;
        Ok(Limiter::over(
            Some(Router::start(
                endpoints,
                Settings {
                    runtime,
                    dialer,
                    timeout: self.timeout,
                },
            )),
            &self,
        ))
    }

    #[cfg(feature = "tls")]
    pub(crate) fn tls_dialer(&self) -> Result<Dialer, Error> {
        let config = tollgate_protocol::tls::trusting(self.ca_file.as_deref(), true)
            .map_err(Error::Setup)?;
        Ok(Dialer {
            tls: Some(std::sync::Arc::new(config.with_no_client_auth()).into()),
        })
    }

    #[cfg(not(feature = "tls"))]
    pub(crate) fn tls_dialer(&self) -> Result<Dialer, Error> {
        let _ = &self.ca_file;
        Err(Error::Setup(
            "rediss:// needs the `tls` feature of tollgate-client".into(),
        ))
    }
}
