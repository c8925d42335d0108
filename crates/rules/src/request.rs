//! The parts of an HTTP request that rules read.

use std::net::IpAddr;
use std::time::SystemTime;

use http::uri::InvalidUri;
use http::{HeaderMap, Method, Uri};
use percent_encoding::{AsciiSet, utf8_percent_encode};

use crate::bytes::before;

/// A gateway takes these in a target, and `Uri` does not.
const REFUSED_BY_URI: &AsciiSet = &AsciiSet::EMPTY.add(b'"').add(b'<').add(b'>').add(b'`');

/// Reads a path or a URL that a person has typed. Rules read the result as a gateway reads the text.
pub fn parse_target(text: &str) -> Result<Uri, InvalidUri> {
    let encoded = utf8_percent_encode(text, REFUSED_BY_URI);
    encoded.to_string().parse()
}

/// Who an application's own authentication found a request to be from.
///
/// Put it in the request's extensions before the layer runs. It takes the place of the rules file's
/// `client` sources.
///
/// ```
/// # use tollgate_rules::Caller;
/// let mut request = http::Request::new(());
/// request.extensions_mut().insert(Caller::new("user-42").with_tier("pro"));
/// ```
#[derive(Clone, Debug)]
pub struct Caller {
    pub(crate) id: String,
    pub(crate) tier: Option<String>,
}

impl Caller {
    /// A caller whose tier is looked up in the rules.
    pub fn new(id: impl Into<String>) -> Caller {
        Caller {
            id: id.into(),
            tier: None,
        }
    }

    /// Names the tier too.
    pub fn with_tier(self, tier: impl Into<String>) -> Caller {
        Caller {
            tier: Some(tier.into()),
            ..self
        }
    }
}

/// The parts of a request that rules read. Only `peer`, `caller` and `is_forward_auth` can be trusted:
/// the client chose the rest.
#[derive(Clone, Copy, Debug)]
pub struct RequestInfo<'a> {
    /// The method.
    pub method: &'a [u8],
    /// The host in the request's target, if it has one.
    pub authority: Option<&'a [u8]>,
    /// The path and the query.
    pub target: &'a [u8],
    /// The headers.
    pub headers: &'a HeaderMap,
    /// The body, if [`RuleSet::body_limit`](crate::RuleSet::body_limit) asked for it. With `None`,
    /// its fields count as missing.
    pub body: Option<&'a [u8]>,
    /// The other end of the connection.
    pub peer: Option<IpAddr>,
    /// Who the application says is calling.
    pub caller: Option<&'a Caller>,
    /// When it was made. With `None`, the system's clock is read if a rule needs the time.
    pub time: Option<SystemTime>,
    /// Whether this is a proxy's forward-auth check of a request, and not the request itself.
    /// Loopback is then a trusted proxy.
    pub is_forward_auth: bool,
}

impl<'a> RequestInfo<'a> {
    /// A request with no known peer or caller.
    pub fn new(method: &'a Method, uri: &'a Uri, headers: &'a HeaderMap) -> RequestInfo<'a> {
        let target = uri.path_and_query().map_or("", |target| target.as_str());
        RequestInfo {
            method: method.as_str().as_bytes(),
            authority: uri.host().map(str::as_bytes),
            target: target.as_bytes(),
            headers,
            peer: None,
            caller: None,
            body: None,
            time: None,
            is_forward_auth: false,
        }
    }

    /// When it was made.
    pub fn now(&self) -> SystemTime {
        self.time.unwrap_or_else(SystemTime::now)
    }

    /// The target, without its query or fragment.
    pub fn path(&self) -> &'a [u8] {
        let ends_path = |byte: &u8| matches!(byte, b'?' | b'#');
        match self.target.iter().position(ends_path) {
            Some(end) => &self.target[..end],
            None => self.target,
        }
    }

    /// The query, without its `?`. It is empty if the target has none.
    pub(crate) fn query(&self) -> &'a [u8] {
        match &self.target[self.path().len()..] {
            [b'?', rest @ ..] => before(rest, b'#'),
            _ => &[],
        }
    }

    /// The items of a header that is a list, over all its lines. Empty items are skipped.
    pub(crate) fn header_items(
        &self,
        name: &str,
        separator: u8,
    ) -> impl DoubleEndedIterator<Item = &'a [u8]> + use<'a> {
        self.headers
            .get_all(name)
            .into_iter()
            .flat_map(move |line| line.as_bytes().split(move |byte| *byte == separator))
            .map(<[u8]>::trim_ascii)
            .filter(|item| !item.is_empty())
    }
}
