//! `--tls-cert` and `--tls-key`, and the gateways and commands that trust a private CA.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use rustls::{ClientConnection, StreamOwned};
use tollgate_gateway::{Rules, RulesService};

use super::RULES;
use crate::support::{
    ADMIN, Certificate, Control, PATIENCE, Process, assert_contains, assert_starts_with, http,
    success, tollgate, wait_for,
};

fn start(certificate: &Certificate) -> Control {
    let control = Control::start(&[
        "--tls-cert",
        &certificate.cert_path,
        "--tls-key",
        &certificate.key_path,
    ]);
    fs::write(control.folder.path().join("rules.toml"), RULES).unwrap();
    control
}

fn url(control: &Control) -> String {
    format!("https://{}", control.process.address)
}

fn command(control: &Control, args: &[&str]) -> Command {
    let mut command = tollgate();
    command
        .args(args)
        .env("TOLLGATE_ADMIN_TOKEN", "admin-secret")
        .current_dir(&control.folder);
    command
}

fn apply(control: &Control, ca_file: &str) -> Command {
    let to = url(control);
    let args = [
        "rules",
        "apply",
        "rules.toml",
        "--to",
        &to,
        "--rules-ca",
        ca_file,
    ];
    command(control, &args)
}

fn connect(control: &Control, ca_file: &str) -> StreamOwned<ClientConnection, TcpStream> {
    let config = tollgate_net::tls::client_config(Some(Path::new(ca_file)), None).unwrap();
    let session = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
    let socket = TcpStream::connect(control.process.address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    StreamOwned::new(session.unwrap(), socket)
}

#[test]
fn a_gateway_follows_over_tls_and_through_a_new_certificate() {
    let (served, next) = (Certificate::generate(), Certificate::generate());
    let mut control = start(&served);
    let ca_file = control.folder.path().join("ca.pem");
    fs::copy(&served.cert_path, &ca_file).unwrap();
    assert_contains(&success(&mut apply(&control, "ca.pem")), "version 1");
    let url = url(&control);
    let explain = ["rules", "explain", &url, "GET", "/", "--rules-ca=ca.pem"];
    assert_contains(&success(&mut command(&control, &explain)), "2/1d log");

    let flags = [
        "gateway",
        "--listen=127.0.0.1:0",
        "--rules",
        &url,
        "--rules-ca=ca.pem",
    ];
    let gateway = Process::start(&mut command(&control, &flags));
    let limit = || {
        let response = http(gateway.address, "GET /", &["X-Forwarded-Uri: /"]);
        response.header("x-ratelimit-limit").unwrap().to_owned()
    };
    assert_eq!(limit(), "2");

    fs::copy(&next.cert_path, &ca_file).unwrap();
    fs::copy(&next.cert_path, &served.cert_path).unwrap();
    fs::copy(&next.key_path, &served.key_path).unwrap();
    wait_for("the service", || control.process.log().contains("reloaded"));
    wait_for("the gateway", || gateway.log().contains("reloaded ca.pem"));
    let rules = RULES.replace("2/day", "3/day");
    fs::write(control.folder.path().join("rules.toml"), rules).unwrap();
    success(&mut apply(&control, "ca.pem"));
    wait_for("the new rules", || limit() == "3");

    // Neither the gateway's stream nor a handshake that never begins holds up a stop.
    let _silent = TcpStream::connect(control.process.address).unwrap();
    assert!(control.process.stop().success());
}

#[tokio::test]
async fn the_layer_trusts_only_its_ca_file() {
    let (served, other) = (Certificate::generate(), Certificate::generate());
    let control = start(&served);
    let follow = |ca_file: &str| {
        Rules::follow(RulesService::new(url(&control), "admin-secret").ca_file(ca_file))
    };
    follow(&served.cert_path).await.unwrap();
    let error = follow(&other.cert_path).await.unwrap_err();
    assert_contains(&error.to_string(), "invalid peer certificate");
}

#[test]
fn another_ca_and_plain_http_are_refused() {
    let (served, other) = (Certificate::generate(), Certificate::generate());
    let control = start(&served);
    let error_of = |mut command: Command| {
        let output = command.output().unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    assert_contains(
        &error_of(apply(&control, &other.cert_path)),
        "invalid peer certificate",
    );
    assert_contains(&error_of(apply(&control, "missing.pem")), "missing.pem");

    let plain = control.url();
    let mut args = vec!["rules", "apply", "rules.toml", "--to", &plain];
    assert_contains(&error_of(command(&control, &args)), "speaks only TLS");
    args.extend(["--rules-ca", &served.cert_path]);
    assert_contains(
        &error_of(command(&control, &args)),
        "must start with https://",
    );
}

#[test]
fn a_caller_that_sends_a_whole_body_first_still_reads_its_refusal() {
    let certificate = Certificate::generate();
    let control = start(&certificate);
    let mut stream = connect(&control, &certificate.cert_path);
    let body = vec![b' '; 20 << 20];
    let length = body.len();
    let kept_alive = "GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n";
    let head =
        format!("PUT /v1/rules HTTP/1.1\r\nHost: test\r\n{ADMIN}\r\nContent-Length: {length}");
    write!(stream, "{kept_alive}{head}\r\n\r\n").unwrap();
    stream.write_all(&body).unwrap();
    let mut responses = String::new();
    stream.read_to_string(&mut responses).unwrap();
    assert_starts_with(&responses, "HTTP/1.1 200");
    assert_contains(&responses, "HTTP/1.1 413");
}
