//! Where a node is, and how to get in.

use percent_encoding::percent_decode_str;

/// The port of a node, unless another is given.
pub const DEFAULT_PORT: u16 = 6390;

/// What is wrong with a node's URL. No part of the URL is echoed, as any part may be a misplaced
/// password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a store URL must be like redis://[[name]:password@]host:port, but {}", self.cause())]
pub enum UrlError {
    /// It has no `://`.
    NoScheme,
    /// Its scheme is not `redis` or `rediss`.
    Scheme,
    /// Its port is faulty.
    Port,
    /// Its host is faulty.
    Host,
    /// Something follows its port.
    Suffix,
}

impl UrlError {
    fn cause(self) -> &'static str {
        match self {
            UrlError::NoScheme => "one has no scheme",
            UrlError::Scheme => "one's scheme is neither redis nor rediss",
            UrlError::Port => "one's port is not a number up to 65535",
            UrlError::Host => "one's host is not a name or an address",
            UrlError::Suffix => "one ends in options or a database, and a node has only database 0",
        }
    }
}

/// A node's address and login. It is not `Debug`, because of the password.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) uses_tls: bool,
    /// It is `None` for the default user.
    pub(crate) user: Option<Vec<u8>>,
    pub(crate) password: Option<Vec<u8>>,
}

impl Endpoint {
    /// Reads `redis://[[name][:password]@]host[:port]` or `rediss://…`.
    pub fn parse(url: &str) -> Result<Endpoint, UrlError> {
        let (scheme, rest) = url.trim().split_once("://").ok_or(UrlError::NoScheme)?;
        let uses_tls = match scheme.to_ascii_lowercase().as_str() {
            "redis" => false,
            "rediss" => true,
            _ => return Err(UrlError::Scheme),
        };
        let (login, address) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = match login.split_once(':') {
            Some((user, password)) => (user, Some(password)),
            None => (login, None),
        };
        let is_default_user = user.is_empty() || (user == "default" && password.is_some());
        // Redis URLs often end in the number of a database.
        let address = address
            .strip_suffix("/0")
            .or(address.strip_suffix('/'))
            .unwrap_or(address);
        if address.contains(['/', '?']) {
            return Err(UrlError::Suffix);
        }
        let has_port = address.contains(':') && !address.ends_with(']');
        let (host, port) = if has_port {
            split_address(address).ok_or(UrlError::Port)?
        } else {
            (without_brackets(address), DEFAULT_PORT)
        };
        if !is_host(host) {
            return Err(UrlError::Host);
        }
        Ok(Endpoint {
            host: host.to_ascii_lowercase(),
            port,
            uses_tls,
            user: (!is_default_user).then(|| percent_decode_str(user).collect()),
            password: password.map(|password| percent_decode_str(password).collect()),
        })
    }

    /// Reads several URLs.
    pub fn parse_all(
        urls: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Endpoint>, UrlError> {
        urls.into_iter()
            .map(|url| Endpoint::parse(url.as_ref()))
            .collect()
    }

    /// Another node of the same cluster, which has the same login and use of TLS.
    pub fn sibling(&self, host: &str, port: u16) -> Endpoint {
        Endpoint {
            host: host.to_owned(),
            port,
            ..self.clone()
        }
    }

    /// The node's name on the ring and in messages.
    pub fn name(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

/// The host and the port in `host:port`. An IPv6 address may have brackets or not.
pub fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    Some((without_brackets(host), port.parse().ok()?))
}

fn without_brackets(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

fn is_host(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_name_a_user() {
        for (url, user, password) in [
            ("redis://billing:a:b@h", Some("billing"), Some("a:b")),
            ("redis://team%3Aa@h", Some("team:a"), None),
            ("redis://:x@h", None, Some("x")),
        ] {
            let endpoint = Endpoint::parse(url).unwrap().sibling("other", 1);
            assert_eq!(endpoint.user, user.map(Vec::from));
            assert_eq!(endpoint.password, password.map(Vec::from));
        }
    }

    #[test]
    fn urls_are_read_and_faulty_ones_are_not_echoed() {
        for (url, name, tls, password) in [
            ("redis://Store", "store:6390", false, None),
            (
                " REDISS://:p%40ss@w0rd@10.0.0.1:7/0",
                "10.0.0.1:7",
                true,
                Some(&b"p@ss@w0rd"[..]),
            ),
            ("redis://default:x@[::1]:7/", "::1:7", false, Some(b"x")),
            ("redis://[::1]", "::1:6390", false, None),
        ] {
            let endpoint = Endpoint::parse(url).unwrap();
            assert_eq!(
                (
                    endpoint.name().as_str(),
                    endpoint.uses_tls,
                    endpoint.password.as_deref()
                ),
                (name, tls, password)
            );
        }
        for url in [
            "secret",
            "secret://h",
            "redis://:secret",
            "redis://h:secret",
            "redis://h/secret",
        ] {
            assert!(
                !Endpoint::parse(url)
                    .err()
                    .unwrap()
                    .to_string()
                    .contains("secret")
            );
        }
    }
}
