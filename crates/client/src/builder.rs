//! Sets a limiter up.

use std::path::PathBuf;
use std::time::Duration;

use tokio::runtime::Handle;
use tollgate_net::{CredentialFiles, Dialer, Endpoint};

use crate::local::LocalStore;
use crate::remote::{LinkSettings, RemoteStore};
use crate::{Error, FailurePolicy, Limiter};

const MAX_NODES: usize = 1024;
const MIN_TIMEOUT: Duration = Duration::from_millis(1);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
/// A dial has several round trips, so it gets more time than a call.
const MIN_DIAL_TIMEOUT: Duration = Duration::from_secs(2);

impl Limiter {
    /// A limiter over one node; over several, which it spreads keys across in the same way whatever
    /// their order; or over a cluster, which it follows from any one of its nodes.
    ///
    /// A URL is `redis://[[name]:password@]host:port`, or `rediss://…` for TLS. Connections are made
    /// in the background, on the current tokio runtime, so a node that is down is no error here.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let nodes = [(); 2].map(|()| tollgate_node::Node::start(Default::default()).unwrap());
    /// # let [first, second] = nodes.each_ref().map(|node| format!("redis://{}", node.address()));
    /// let limiter = tollgate_client::Limiter::connect([first, second])?;
    /// # Ok(()) }
    /// ```
    pub fn connect(urls: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Limiter, Error> {
        Limiter::builder().connect(urls)
    }

    /// A limiter whose counters live in this process.
    ///
    /// ```
    /// let limiter = tollgate_client::Limiter::in_process();
    /// ```
    pub fn in_process() -> Limiter {
        Limiter::builder().in_process()
    }

    /// Starts to set up a limiter with other than the defaults.
    ///
    /// ```
    /// let limiter = tollgate_client::Limiter::builder().max_memory(16 << 20).in_process();
    /// ```
    pub fn builder() -> Builder {
        Builder::new()
    }
}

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
    timeout: Duration,
    policy: FailurePolicy,
    max_memory: usize,
    files: CredentialFiles,
}

impl Builder {
    fn new() -> Builder {
        Builder {
            timeout: Duration::from_millis(50),
            policy: FailurePolicy::Open,
            max_memory: 256 << 20,
            files: CredentialFiles::default(),
        }
    }

    /// How long a node may take to answer a call, from 1 ms to 1 h. The default is 50 ms.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// # use {std::time::Duration, tollgate_client::Limiter};
    /// let connect = |timeout| Limiter::builder().timeout(timeout).connect(["redis://127.0.0.1:0"]);
    /// assert!(connect(Duration::from_millis(1)).is_ok());
    /// assert!(connect(Duration::ZERO).is_err());
    /// # }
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

    /// Trusts the PEM certificates in a file for `rediss://` nodes, in place of the system's. The file
    /// is read again when it changes.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let builder = tollgate_client::Limiter::builder().ca_file("missing.pem");
    /// let error = builder.connect(["rediss://127.0.0.1:0"]).unwrap_err();
    /// assert!(error.to_string().contains("missing.pem"));
    /// # }
    /// ```
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Builder {
        self.files.ca = Some(path.into());
        self
    }

    /// Takes the password from a file, in place of the URLs, which may still name a user as
    /// `redis://name@host:port`. The file is read again when it changes. If it has several lines,
    /// they are tried in order.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let builder = tollgate_client::Limiter::builder().password_file("missing.txt");
    /// let error = builder.connect(["redis://billing@127.0.0.1:0"]).unwrap_err();
    /// assert!(error.to_string().contains("missing.txt"));
    /// # }
    /// ```
    pub fn password_file(mut self, path: impl Into<PathBuf>) -> Builder {
        self.files.password = Some(path.into());
        self
    }

    /// Finishes as [`Limiter::in_process`] does.
    ///
    /// ```
    /// let limiter = tollgate_client::Limiter::builder().in_process();
    /// ```
    pub fn in_process(self) -> Limiter {
        self.finish(None)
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
        let seeds = Endpoint::parse_all(urls).map_err(setup_error)?;
        if !(1..=MAX_NODES).contains(&seeds.len()) {
            return Err(setup_error(format!(
                "there must be 1 to {MAX_NODES} store URLs"
            )));
        }
        if !(MIN_TIMEOUT..=MAX_TIMEOUT).contains(&self.timeout) {
            return Err(setup_error("the store timeout must be from 1 ms to 1 h"));
        }
        let dial_timeout = self.timeout.max(MIN_DIAL_TIMEOUT);
        let dialer = Dialer::new(&seeds, &self.files, dial_timeout).map_err(setup_error)?;
        let runtime =
            Handle::try_current().map_err(|_| setup_error("connecting needs a tokio runtime"))?;
        let settings = LinkSettings {
            runtime,
            dialer,
            timeout: self.timeout,
        };
        Ok(self.finish(Some(RemoteStore::connect(seeds, settings))))
    }

    fn finish(self, remote: Option<RemoteStore>) -> Limiter {
        let local = move || LocalStore::start(self.max_memory);
        Limiter::new(remote, local, self.policy)
    }
}

fn setup_error(cause: impl ToString) -> Error {
    Error::Setup(cause.to_string())
}
