//! What gateways report, and what the service shows of it.

mod bad_input;
mod gateways;
mod history;
mod ranking;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Control, Process, http, tollgate, wait_for};

/// A forward-auth gateway that counts in its own process.
fn follower(control: &Control, flags: &[&str]) -> Process {
    let mut command = tollgate();
    command
        .args(["gateway", "--listen", "127.0.0.1:0", "--rules"])
        .arg(control.url())
        .args(flags)
        .env("TOLLGATE_RULES_TOKEN", "reader-secret")
        .env("TOLLGATE_STORE_TIMEOUT", "60s");
    Process::start(&mut command)
}

fn check(gateway: &Process, path: &str, header: &str) -> u16 {
    let uri = format!("X-Forwarded-Uri: {path}");
    http(gateway.address, "GET /", &[&uri, header]).status
}

/// Sends a request with each API key over one connection, and gives how many were denied.
fn flood(gateway: &Process, keys: impl IntoIterator<Item = String>) -> u64 {
    let mut reader = BufReader::new(TcpStream::connect(gateway.address).unwrap());
    let mut denied = 0;
    for key in keys {
        let head = format!("GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-Uri: /\r\nX-Api-Key: {key}");
        let request = format!("{head}\r\n\r\n");
        reader.get_mut().write_all(request.as_bytes()).unwrap();
        let mut body = Vec::new();
        for line in reader.by_ref().lines().map(Result::unwrap) {
            if line.is_empty() {
                break;
            }
            denied += u64::from(line.starts_with("HTTP/1.1 429"));
            if let Some(length) = line.to_lowercase().strip_prefix("content-length: ") {
                body.resize(length.parse().unwrap(), 0);
            }
        }
        reader.read_exact(&mut body).unwrap();
    }
    denied
}

/// The traffic, once this many requests have been reported.
#[track_caller]
fn traffic_after(control: &Control, requests: u64) -> Value {
    let mut traffic = Value::Null;
    wait_for("the reports", || {
        traffic = control.get("/v1/traffic").json();
        let count = |outcome| traffic["totals"][outcome].as_u64().unwrap();
        count("allowed") + count("denied") + count("blocked") + count("failed") >= requests
    });
    traffic
}

/// Some fields of each row of a list.
fn columns(rows: &Value, names: &[&str]) -> Value {
    let pick = |row: &Value| names.iter().map(|name| row[name].clone()).collect();
    Value::Array(rows.as_array().unwrap().iter().map(pick).collect())
}

/// A report of one client's denials.
fn report_of(sequence: u64, age_ms: u64, client: &str, count: u64) -> Value {
    json!({
        "gateway": {"name": "edge", "instance": 1, "release": "0.1.0"},
        "sequence": sequence,
        "age_ms": age_ms,
        "traffic": {"counts": [
            {"outcome": "denied", "count": count},
            {"client": client, "rule": "api", "policy": "2/1d log", "outcome": "denied", "count": count},
        ]},
    })
}
