//! More stalled callers than there are file descriptors for.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use super::peers::{GET, OK, Peer, backend, post};
use crate::support::{Process, tollgate_with_ulimit};

/// It leaves room for 36 connections.
const ULIMIT: &str = "-n 128";
const CALLERS: usize = 60;
const RULES: &str = "rules = [{ name = 'a', limits = ['9999/h log'], refund_on_status = [500] }]";

pub(super) fn small_proxy() -> Process {
    let url = backend(|stream| drop(std::thread::spawn(|| serve(stream))));
    let mut rules = tempfile::NamedTempFile::new().unwrap();
    rules.write_all(RULES.as_bytes()).unwrap();
    let mut command = tollgate_with_ulimit(ULIMIT);
    command.args(["gateway", "--listen", "127.0.0.1:0", "--upstream", &url]);
    Process::start(command.arg("--rules").arg(rules.path()))
}

fn serve(stream: TcpStream) -> io::Result<u64> {
    let mut peer = Peer::new(stream);
    loop {
        match peer.head().split(' ').nth(1) {
            Some("/") => peer.send(OK),
            Some("/endless") => {
                peer.send("HTTP/1.1 200 OK\r\n\r\n");
                return io::copy(&mut io::repeat(b'x').take(1 << 30), peer.0.get_mut());
            }
            Some("/stream") => {
                peer.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
                return io::copy(&mut peer.0, &mut io::sink());
            }
            Some("/tunnel") => {
                peer.send("HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n");
                let mut writer = peer.0.get_ref().try_clone()?;
                return io::copy(&mut peer.0, &mut writer);
            }
            _ => return io::copy(&mut peer.0, &mut io::sink()),
        }
    }
}

/// Others are served past a crowd that has sent `request`, and what is quiet but not stalled lives.
fn others_are_served_past(request: &str, hangs_up: bool) {
    let proxy = small_proxy();
    let upgrade = "/tunnel HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: echo";
    let mut tunnel = Peer::calling(proxy.address, GET.replace("/ HTTP/1.1", upgrade));
    tunnel.head();
    let mut stream = Peer::calling(proxy.address, GET.replace("/ ", "/stream "));
    stream.head();

    let mut crowd: Vec<_> = (0..CALLERS)
        .map(|_| Peer::calling(proxy.address, request))
        .collect();
    if hangs_up {
        crowd.clear();
    }
    assert_eq!(Peer::calling(proxy.address, GET).status(), 200);

    tunnel.send("echo");
    assert_eq!(tunnel.take(4), "echo");
    let stream = stream.0.get_mut();
    stream.set_nonblocking(true).unwrap();
    let is_open = |error: io::Error| error.kind() == io::ErrorKind::WouldBlock;
    assert!(stream.read(&mut [0]).is_err_and(is_open));
}

#[test]
fn callers_that_give_up_on_a_hung_route() {
    others_are_served_past(&GET.replace("/ ", "/hung "), true);
}

#[test]
fn stalled_uploads() {
    others_are_served_past(&(post("/hung", 8, "") + "half"), false);
}

#[test]
fn stalled_uploads_whose_responses_have_begun() {
    others_are_served_past(&(post("/stream", 8, "") + "half"), false);
}

#[test]
fn callers_that_stop_reading() {
    others_are_served_past(&GET.replace("/ ", "/endless "), false);
}

#[test]
fn idle_connections() {
    others_are_served_past(GET, false);
}

#[test]
fn half_sent_heads() {
    others_are_served_past("GET / HT", false);
}

#[test]
fn connections_that_send_nothing() {
    others_are_served_past("", false);
}
