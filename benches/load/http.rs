//! HTTP load at a steady rate, and a backend for it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use axum::serve::ListenerExt;

const CONNECTIONS: u32 = 25;
const REQUESTS: u32 = 25_000;
const REQUEST_INTERVAL: Duration = Duration::from_micros(200);
/// Time for every thread to connect before the first request is due.
const START_DELAY: Duration = Duration::from_millis(100);
const ROUTES: u32 = 10;
const API_KEYS: u32 = 200_000;
const BODY: &str = "ok\n";
const MAX_RESPONSE_BYTES: usize = 1024;

pub(crate) async fn serve_backend(address: SocketAddr) -> anyhow::Result<()> {
    let listener = tokio::net::TcpListener::bind(address).await?;
    let listener = listener.tap_io(|stream| {
        // This fails only if the connection has already closed.
        let _ = stream.set_nodelay(true);
    });
    axum::serve(listener, axum::Router::new().fallback(BODY)).await?;
    Ok(())
}

/// Prints the median and the 99th percentile of latency, in microseconds.
pub(crate) fn measure_latency(address: SocketAddr) -> anyhow::Result<()> {
    let start = Instant::now() + START_DELAY;
    let mut threads = Vec::new();
    for index in 0..CONNECTIONS {
        threads.push(thread::spawn(move || send_requests(address, index, start)));
    }
    let mut latencies = Vec::new();
    for thread in threads {
        latencies.extend(thread.join().expect("a sender does not panic")?);
    }
    latencies.sort_unstable();
    let percentile = |percent: usize| latencies[latencies.len() * percent / 100].as_micros();
    println!("{} {}", percentile(50), percentile(99));
    Ok(())
}

/// Sends one connection's share of the requests, and returns their latencies. A latency counts from
/// when the request was due, so a slow response cannot hide the delay of those behind it.
fn send_requests(
    address: SocketAddr,
    connection_index: u32,
    start: Instant,
) -> anyhow::Result<Vec<Duration>> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    let mut latencies = Vec::new();
    for number in (connection_index..REQUESTS).step_by(CONNECTIONS as usize) {
        let request = random_request();
        let due = start + REQUEST_INTERVAL * number;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        stream.write_all(request.as_bytes())?;
        read_response(&mut stream)?;
        latencies.push(due.elapsed());
    }
    Ok(latencies)
}

fn random_request() -> String {
    let route = fastrand::u32(..ROUTES);
    let api_key = fastrand::u32(..API_KEYS);
    format!("GET /r{route}/7 HTTP/1.1\r\nHost: bench\r\nX-Api-Key: key-{api_key}\r\n\r\n")
}

fn read_response(stream: &mut TcpStream) -> anyhow::Result<()> {
    let mut response = [0; MAX_RESPONSE_BYTES];
    let mut len = 0;
    while !response[..len].ends_with(BODY.as_bytes()) {
        let bytes_read = stream.read(&mut response[len..])?;
        len += bytes_read;
        ensure!(
            bytes_read > 0 && response.starts_with(b"HTTP/1.1 200"),
            "a request was refused"
        );
    }
    Ok(())
}
