//! Callers and backends that send literal bytes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use crate::support::{Gateway, PATIENCE};

pub(super) const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
pub(super) const GET: &str = "GET / HTTP/1.1\r\nHost: test\r\n\r\n";

/// One end of a connection.
pub(super) struct Peer(pub(super) BufReader<TcpStream>);

impl Peer {
    pub(super) fn new(stream: TcpStream) -> Peer {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Peer(BufReader::new(stream))
    }

    /// A caller that has sent these bytes.
    pub(super) fn calling(address: SocketAddr, bytes: impl AsRef<[u8]>) -> Peer {
        let mut peer = Peer::new(TcpStream::connect(address).unwrap());
        peer.send(bytes);
        peer
    }

    #[track_caller]
    pub(super) fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub(super) fn half_close(&self) {
        self.0.get_ref().shutdown(Shutdown::Write).unwrap();
    }

    /// A head, with what is not ASCII escaped. It is cut short if the connection ends.
    #[track_caller]
    pub(super) fn head(&mut self) -> String {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && self.0.read_until(b'\n', &mut head).unwrap() > 0 {}
        let mut text = String::new();
        for byte in head {
            if byte.is_ascii() {
                text.push(byte.into());
            } else {
                text += &format!("\\x{byte:x}");
            }
        }
        text
    }

    #[track_caller]
    pub(super) fn take(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// Reads a whole response that has a length.
    #[track_caller]
    pub(super) fn status(&mut self) -> u16 {
        let head = self.head();
        let (_, rest) = head.split_once("Content-Length: ").expect(&head);
        self.take(rest.lines().next().unwrap().parse().unwrap());
        head["HTTP/1.1 ".len()..][..3].parse().unwrap()
    }

    /// Waits for the other end to close, and gives what came before that.
    #[track_caller]
    pub(super) fn rest(&mut self) -> String {
        let mut bytes = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut bytes) {
            assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
        }
        String::from_utf8_lossy(&bytes).into()
    }
}

/// A gateway, and a backend whose part the test plays.
pub(super) struct Proxy {
    pub(super) gateway: Gateway,
    connections: Receiver<TcpStream>,
}

impl Proxy {
    pub(super) fn start(rules: &str, flags: &[&str]) -> Proxy {
        let (sender, connections) = channel();
        let url = backend(move |stream| drop(sender.send(stream)));
        Proxy {
            gateway: Gateway::start(rules, &[&["--upstream", &url], flags].concat()),
            connections,
        }
    }

    pub(super) fn call(&self, bytes: impl AsRef<[u8]>) -> Peer {
        Peer::calling(self.gateway.process.address, bytes)
    }

    /// The gateway's next connection to the backend.
    #[track_caller]
    pub(super) fn accept(&self) -> Peer {
        Peer::new(self.connections.recv_timeout(PATIENCE).unwrap())
    }

    pub(super) fn has_connected(&self) -> bool {
        self.connections.try_recv().is_ok()
    }
}

/// Listens on a free port, and gives its URL.
pub(super) fn backend(on_connection: impl Fn(TcpStream) + Send + 'static) -> String {
    let listener = tollgate_net::bind(([127, 0, 0, 1], 0).into()).unwrap();
    listener.set_nonblocking(false).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().flatten().for_each(on_connection));
    url
}

pub(super) fn post(path: &str, length: usize, headers: &str) -> String {
    format!("POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n{headers}\r\n")
}
