//! Where a node is, and how to get in.

use percent_encoding::percent_decode_str;

use crate::Error;

const DEFAULT_PORT: u16 = 6390;

/// Not `Debug`, because of the password.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) tls: bool,
    pub(crate) password: Option<Vec<u8>>,
}

impl Endpoint {
    /// Reads `redis://[:password@]host[:port]` or `rediss://…`. No part of a faulty URL is echoed, as
    /// any part of it may be a misplaced password.
    pub(crate) fn parse(url: &str) -> Result<Endpoint, Error> {
        let faulty = |why| {
            Error::Setup(format!(
                "a store URL must be like redis://[:password@]host:port, but {why}"
            ))
        };
        let (scheme, rest) = url
            .trim()
            .split_once("://")
            .ok_or_else(|| faulty("one has no scheme"))?;
        let tls = match scheme.to_ascii_lowercase().as_str() {
            "redis" => false,
            "rediss" => true,
            _ => return Err(faulty("one's scheme is neither redis nor rediss")),
        };
        let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let password = match login.split_once(':') {
            Some(("" | "default", password)) => Some(percent_decode_str(password).collect()),
            None if login.is_empty() => None,
            _ => return Err(faulty("one names a user, and nodes have none")),
        };
        let place = place
            .strip_suffix("/0")
            .or(place.strip_suffix('/'))
            .unwrap_or(place);
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (
                host,
                port.parse()
                    .map_err(|_| faulty("one's port is not a number up to 65535"))?,
            ),
            None => (place, DEFAULT_PORT),
        };
        let host = host
            .trim_start_matches('[')
            .trim_end_matches(']')
            .to_ascii_lowercase();
        if host.is_empty()
            || !host
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte))
        {
            return Err(faulty("one's host is not a name or an address"));
        }
        Ok(Endpoint {
            host,
            port,
            tls,
            password,
        })
    }

    /// Another node of the same cluster, from the `host:port` that a node gives for it.
    pub(crate) fn sibling(&self, address: &str) -> Option<Endpoint> {
        let (host, port) = address.rsplit_once(':')?;
        Some(Endpoint {
            host: host.into(),
            port: port.parse().ok()?,
            ..self.clone()
        })
    }

    /// The node's name on the ring and in messages.
    pub(crate) fn name(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
                    endpoint.tls,
                    endpoint.password.as_deref()
                ),
                (name, tls, password)
            );
        }
        for url in [
            "secret",
            "secret://h",
            "redis://secret@h",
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
