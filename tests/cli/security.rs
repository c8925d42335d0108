//! Passwords, TLS, and web pages that try to send commands.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::support::{
    Certificate, assert_contains, assert_starts_with, failure, frame, manual_node, node, success,
    tollgate,
};

#[test]
fn nothing_is_served_before_the_password() {
    let mut node = node(&[
        "--password",
        "s3cret",
        "--threads",
        "1",
        "--log-level",
        "trace",
    ]);
    node.connect().check(
        "HELLO 3 AUTH default s3cret SETNAME me -> server tollgate ...
        RL.HIT k log 9 1h -> 1 9 8 ...",
    );
    let mut conn = node.connect();
    conn.check(
        "RL.HIT k log 9 1h -> -NOAUTH ...
        PING -> -NOAUTH ...
        MULTI -> -NOAUTH ...
        HELLO 3 -> -NOAUTH ...
        AUTH s3cre -> -WRONGPASS ...
        AUTH admin s3cret -> -WRONGPASS ...
        HELLO 3 AUTH default s3cret! -> -WRONGPASS ...
        AUTH s3cret -> OK
        RL.HIT k log 9 1h -> 1 9 7 ...
        RESET -> RESET
        RL.HIT k log 9 1h -> -NOAUTH ...",
    );
    conn.send("*2\r\n$4\r\nAUTH\r\n$20000\r\n");
    assert_starts_with(&conn.rest(), "-ERR Protocol error: too big request");
    drop(conn);

    assert!(node.stop().success());
    assert!(!node.log().contains("s3cret"));
}

#[test]
fn help_does_not_show_the_password_in_the_environment() {
    let help = success(
        tollgate()
            .args(["serve", "--help"])
            .env("TOLLGATE_PASSWORD", "s3cret"),
    );
    assert_contains(&help, "TOLLGATE_PASSWORD");
    assert!(!help.contains("s3cret"));
}

#[test]
fn a_password_file_works_however_it_was_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    for text in [
        "s3cret",
        "s3cret\n",
        "\u{feff}s3cret\r\n\r\n",
        "\ns3cret \r",
    ] {
        std::fs::write(path, text).unwrap();
        let node = node(&["--password-file", path]);
        node.connect().check("AUTH s3cret -> OK");
    }
    for (text, error) in [("\n", "is empty"), ("# title\ns3cret\n", "line 1")] {
        std::fs::write(path, text).unwrap();
        assert_contains(&failure(&["serve", "--password-file", path]), error);
    }
}

#[test]
fn an_http_request_is_dropped_before_its_body_runs() {
    let (node, mut conn) = manual_node();
    for head in [
        "POST / HTTP/1.1\r\n",
        "GET / HTTP/1.1\r\nhost: localhost\r\n",
    ] {
        let mut browser = node.connect();
        browser.send(format!("{head}\r\nRL.BAN victim 1d\r\n"));
        assert!(!browser.rest().contains("86400000"));
    }
    conn.check("DBSIZE -> 0");
}

fn connect_tls(address: SocketAddr, trusted: &Certificate) -> impl Read + Write {
    let root = CertificateDer::from_pem_file(&trusted.cert_path).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(root).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let server_name = "localhost".try_into().unwrap();
    let client = ClientConnection::new(Arc::new(config), server_name).unwrap();
    StreamOwned::new(client, TcpStream::connect(address).unwrap())
}

#[test]
fn tls_carries_a_long_pipeline_and_refuses_plain_text() {
    let certificate = Certificate::generate();
    let cert = &certificate.cert_path;
    let key = &certificate.key_path;
    let node = node(&["--tls-cert", cert, "--tls-key", key]);

    let mut tls = connect_tls(node.address, &certificate);
    let requests = frame("RL.HIT k log 1000 1h").repeat(200_000) + "QUIT\r\n";
    tls.write_all(requests.as_bytes()).unwrap();
    let mut replies = String::new();
    tls.read_to_string(&mut replies).unwrap();
    let allowed = replies.matches("*6\r\n:1").count();
    let denied = replies.matches("*6\r\n:0").count();
    assert_eq!(allowed, 1000);
    assert_eq!(denied, 199_000);

    let mut plain = node.connect();
    plain.send("PING\r\n");
    let mut answer = Vec::new();
    // The node may reset the connection, which makes the read fail.
    let _ = plain.socket().read_to_end(&mut answer);
    assert!(!answer.starts_with(b"+PONG"));
}

#[test]
fn a_pem_file_of_the_wrong_kind_stops_the_start() {
    let certificate = Certificate::generate();
    for (file, error) in [
        (&certificate.key_path, "no PEM certificate"),
        (&certificate.cert_path, "private key"),
    ] {
        let serve = ["serve", "--port", "0"];
        let tls_flags = ["--tls-cert", file, "--tls-key", file];
        assert_contains(&failure(&[&serve[..], &tls_flags].concat()), error);
    }
}
