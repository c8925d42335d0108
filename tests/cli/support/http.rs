//! HTTP/1.1 in literal bytes, so that tests can send what no library would.

use std::io::Read;
use std::net::SocketAddr;

use super::Conn;

#[derive(Debug)]
pub(crate) struct Response {
    pub(crate) status: u16,
    head: String,
    pub(crate) body: String,
}

impl Response {
    #[track_caller]
    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).expect(&self.body)
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers
            .find(|(its_name, _)| its_name.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }
}

/// Sends a request such as `GET /path`, on a connection of its own.
pub(crate) fn http(address: SocketAddr, request: &str, headers: &[&str]) -> Response {
    http_with_body(address, request, headers, "")
}

pub(crate) fn http_with_body(
    address: SocketAddr,
    request: &str,
    headers: &[&str],
    body: &str,
) -> Response {
    let mut conn = Conn::open(address);
    let headers: String = headers
        .iter()
        .map(|header| format!("{header}\r\n"))
        .collect();
    let host = if headers.starts_with("Host:") {
        ""
    } else {
        "Host: test\r\n"
    };
    let length = if body.is_empty() {
        String::new()
    } else {
        format!("Content-Length: {}\r\n", body.len())
    };
    conn.send(format!(
        "{request} HTTP/1.1\r\n{host}{headers}{length}Connection: close\r\n\r\n{body}"
    ));
    let mut bytes = Vec::new();
    conn.0.read_to_end(&mut bytes).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Response {
        status: head[9..12].parse().unwrap(),
        head: head.into(),
        body: body.into(),
    }
}

/// The sum of the series that start with `series`.
pub(crate) fn metric(address: SocketAddr, series: &str) -> f64 {
    let text = http(address, "GET /metrics", &[]).body;
    let lines = text.lines().filter(|line| line.starts_with(series));
    lines
        .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap())
        .sum()
}
