//! An HTTP backend that answers with the request that it got.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub(crate) struct Backend {
    pub(crate) url: String,
    arrivals: Arc<Mutex<Vec<Instant>>>,
}

impl Backend {
    /// `X-Status` and `X-Cost` in a request come back in its response, after `X-Delay-Ms`. After a 101, it echoes bytes.
    pub(crate) fn start() -> Backend {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let backend = Backend {
            url: format!("http://{}", listener.local_addr().unwrap()),
            arrivals: Arc::default(),
        };
        let arrivals = backend.arrivals.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let arrivals = arrivals.clone();
                std::thread::spawn(move || serve(&stream?, &arrivals));
            }
        });
        backend
    }

    pub(crate) fn arrivals(&self) -> Vec<Instant> {
        self.arrivals.lock().unwrap().clone()
    }
}

fn serve(mut stream: &TcpStream, arrivals: &Mutex<Vec<Instant>>) -> std::io::Result<u64> {
    let mut reader = BufReader::new(stream);
    loop {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            if reader.read_line(&mut request)? == 0 {
                return Ok(0);
            }
        }
        arrivals.lock().unwrap().push(Instant::now());
        let header = |name, otherwise| {
            request
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .unwrap_or(otherwise)
                .to_owned()
        };
        let (status, cost, len) = (
            header("X-Status: ", "200"),
            header("X-Cost: ", ""),
            header("Content-Length: ", "0"),
        );
        std::thread::sleep(Duration::from_millis(
            header("X-Delay-Ms: ", "0").parse().unwrap(),
        ));
        if status == "101" {
            stream.write_all(
                b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n",
            )?;
            return std::io::copy(&mut reader, &mut stream);
        }
        let len: u64 = len.parse().unwrap();
        let head = format!(
            "X-Cost: {cost}\r\nKeep-Alive: timeout=9\r\nContent-Length: {}",
            request.len() as u64 + len
        );
        stream.write_all(format!("HTTP/1.1 {status} Hm\r\n{head}\r\n\r\n{request}").as_bytes())?;
        std::io::copy(&mut (&mut reader).take(len), &mut stream)?;
    }
}
