//! HTTP load at a steady rate, and a backend for it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::ensure;
use axum::serve::ListenerExt;

const CONNECTIONS: u32 = 25;
const REQUESTS: u32 = 25_000;
const GAP: Duration = Duration::from_micros(200);

pub(crate) async fn backend(address: SocketAddr) -> anyhow::Result<()> {
    let listener = tokio::net::TcpListener::bind(address)
        .await?
        .tap_io(|stream| _ = stream.set_nodelay(true));
    Ok(axum::serve(listener, axum::Router::new().fallback("ok\n")).await?)
}

/// Latency runs from when a request was due, so a slow response cannot hide those queued behind it.
fn send_share(address: SocketAddr, first: u32, start: Instant) -> anyhow::Result<Vec<Duration>> {
    let (mut stream, mut response) = (TcpStream::connect(address)?, [0; 1024]);
    stream.set_nodelay(true)?;
    let send = |number: u32| {
        let (route, client) = (fastrand::u32(..10), fastrand::u32(..200_000));
        let request =
            format!("GET /r{route}/7 HTTP/1.1\r\nHost: bench\r\nX-Api-Key: key-{client}\r\n\r\n");
        let due = start + GAP * number;
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        stream.write_all(request.as_bytes())?;
        let mut len = 0;
        while !response[..len].ends_with(b"ok\n") {
            let read = stream.read(&mut response[len..])?;
            len += read;
            ensure!(
                read > 0 && response.starts_with(b"HTTP/1.1 200"),
                "a request was refused"
            );
        }
        Ok(due.elapsed())
    };
    (first..REQUESTS)
        .step_by(CONNECTIONS as usize)
        .map(send)
        .collect()
}

pub(crate) fn steady(address: SocketAddr) -> anyhow::Result<()> {
    let start = Instant::now() + Duration::from_millis(100);
    let senders: Vec<_> = (0..CONNECTIONS)
        .map(|first| std::thread::spawn(move || send_share(address, first, start)))
        .collect();
    let shares: anyhow::Result<Vec<_>> = senders
        .into_iter()
        .map(|sender| sender.join().expect("no panic"))
        .collect();
    let mut latencies = shares?.concat();
    latencies.sort_unstable();
    let percentile = |percent: usize| latencies[latencies.len() * percent / 100].as_micros();
    println!("{} {}", percentile(50), percentile(99));
    Ok(())
}
