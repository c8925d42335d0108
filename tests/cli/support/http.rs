//! HTTP/1.1 in literal bytes, so that tests can send what no library would.

use std::io::Read;
use std::net::SocketAddr;

use super::resp::Conn;

#[derive(Debug)]
pub(crate) struct Response {
    pub(crate) status: u16,
    head: String,
    pub(crate) body: String,
}

impl Response {
    fn parse(text: &str) -> Response {
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let status = head.split_whitespace().nth(1).unwrap();
        Response {
            status: status.parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    #[track_caller]
    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).expect(&self.body)
    }

    pub(crate) fn header(&self, wanted: &str) -> Option<&str> {
        for line in self.head.lines() {
            if let Some((name, value)) = line.split_once(": ")
                && name.eq_ignore_ascii_case(wanted)
            {
                return Some(value);
            }
        }
        None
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
    let mut head = format!("{request} HTTP/1.1\r\n");
    if !headers.iter().any(|header| header.starts_with("Host:")) {
        head += "Host: test\r\n";
    }
    for header in headers {
        head += &format!("{header}\r\n");
    }
    if !body.is_empty() {
        head += &format!("Content-Length: {}\r\n", body.len());
    }
    let mut conn = Conn::open(address);
    conn.send(format!("{head}Connection: close\r\n\r\n{body}"));
    let mut bytes = Vec::new();
    conn.0.read_to_end(&mut bytes).unwrap();
    Response::parse(&String::from_utf8_lossy(&bytes))
}

/// The sum of the series whose lines start with `prefix`. It is 0 if there are none.
pub(crate) fn metric(address: SocketAddr, prefix: &str) -> f64 {
    let page = http(address, "GET /metrics", &[]).body;
    let mut sum = 0.0;
    for line in page.lines().filter(|line| line.starts_with(prefix)) {
        let (_series, value) = line.rsplit_once(' ').unwrap();
        sum += value.parse::<f64>().unwrap();
    }
    sum
}
