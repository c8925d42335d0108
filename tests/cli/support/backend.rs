//! An HTTP backend that answers with the request that it got.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

const SWITCHING: &[u8] = b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n";

pub(crate) struct Backend {
    pub(crate) url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    arrivals: Mutex<Vec<Instant>>,
    /// No response is sent while this is locked.
    stall: Mutex<()>,
}

impl Backend {
    /// `X-Status` and `X-Cost` in a request come back in its response. After a 101, it echoes bytes.
    pub(crate) fn start() -> Backend {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let backend = Backend {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = backend.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let state = state.clone();
                std::thread::spawn(move || serve(&stream?, &state));
            }
        });
        backend
    }

    pub(crate) fn arrivals(&self) -> Vec<Instant> {
        self.state.arrivals.lock().unwrap().clone()
    }

    /// Holds responses back until the guard is dropped.
    pub(crate) fn stall(&self) -> MutexGuard<'_, ()> {
        self.state.stall.lock().unwrap()
    }
}

fn serve(mut stream: &TcpStream, state: &State) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    while let Some(request) = read_head(&mut reader)? {
        state.arrivals.lock().unwrap().push(Instant::now());
        drop(state.stall.lock());
        let header = |prefix| request.lines().find_map(|line| line.strip_prefix(prefix));
        let status = header("X-Status: ").unwrap_or("200");
        if status == "101" {
            stream.write_all(SWITCHING)?;
            io::copy(&mut reader, &mut stream)?;
            break;
        }
        let cost = header("X-Cost: ").unwrap_or("");
        let body_len: u64 = header("Content-Length: ").unwrap_or("0").parse().unwrap();
        let len = request.len() as u64 + body_len;
        let headers = format!("X-Cost: {cost}\r\nKeep-Alive: timeout=9\r\nContent-Length: {len}");
        stream
            .write_all(format!("HTTP/1.1 {status} Hm\r\n{headers}\r\n\r\n{request}").as_bytes())?;
        io::copy(&mut reader.by_ref().take(body_len), &mut stream)?;
    }
    Ok(())
}

/// It is `None` once the connection has closed.
fn read_head(reader: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(head))
}
