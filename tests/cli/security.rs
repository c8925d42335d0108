//! Passwords, TLS, and web pages that try to send commands.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::support::{certificate, failure, frame, manual_node, node, tollgate};

#[test]
fn nothing_is_served_before_the_password() {
    let node = node(&[
        "--password",
        "s3cret",
        "--threads",
        "1",
        "--log-level",
        "trace",
    ]);
    node.connect().check(
        "HELLO 3 AUTH default s3cret SETNAME me -> server tollgate ...\nRL.HIT k log 9 1h -> 1 9 8 ...",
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
    assert!(
        conn.rest()
            .starts_with("-ERR Protocol error: too big request")
    );
    assert!(!node.log().contains("s3cret"));
    let help = tollgate()
        .args(["serve", "--help"])
        .env("TOLLGATE_PASSWORD", "s3cret")
        .output()
        .unwrap()
        .stdout;
    assert!(!String::from_utf8(help).unwrap().contains("s3cret"));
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
        node(&["--password-file", path])
            .connect()
            .check("AUTH s3cret -> OK");
    }
    for (text, complaint) in [("\n", "is empty"), ("title\ns3cret\n", "one line")] {
        std::fs::write(path, text).unwrap();
        assert!(failure(&["serve", "--password-file", path]).contains(complaint));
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

#[test]
fn tls_carries_a_long_pipeline_and_shuts_out_plain_text() {
    let dir = tempfile::tempdir().unwrap();
    let [cert, key] = certificate(dir.path());
    let node = node(&["--tls-cert", &cert, "--tls-key", &key]);
    let mut roots = rustls::RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_file(&cert).unwrap())
        .unwrap();
    let config = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let client =
        rustls::ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    let mut stream = rustls::StreamOwned::new(client, TcpStream::connect(node.address).unwrap());
    stream
        .write_all((frame("RL.HIT k log 1000 1h").repeat(200_000) + "QUIT\r\n").as_bytes())
        .unwrap();
    let mut replies = String::new();
    stream.read_to_string(&mut replies).unwrap();
    assert_eq!(
        (
            replies.matches("*6\r\n:1").count(),
            replies.matches("*6\r\n:0").count()
        ),
        (1000, 199_000)
    );

    let mut plain = node.connect();
    plain.send("PING\r\n");
    let mut answer = Vec::new();
    let _ = plain.0.read_to_end(&mut answer);
    assert!(!answer.starts_with(b"+PONG"));
    assert!(
        failure(&[
            "serve",
            "--port",
            "0",
            "--tls-cert",
            &key,
            "--tls-key",
            &key
        ])
        .contains("no PEM certificate")
    );
    assert!(
        failure(&[
            "serve",
            "--port",
            "0",
            "--tls-cert",
            &cert,
            "--tls-key",
            &cert
        ])
        .contains("private key")
    );
}
