//! Plays pipelines to any RESP server, faster than a node can answer them.
//!
//! A slower generator lets the server sleep between batches, and pay to wake. So the commands are
//! written to a buffer first, replies are counted by their line ends, and no call ever blocks.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use tollgate_protocol::encode_command;

const CONNECTIONS: usize = 50;
/// The most hits that are in the buffer at once. A longer run writes it several times.
const MAX_BUFFERED_HITS: u64 = 4_000_000;
const READ_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(900);

#[derive(clap::Args)]
pub(crate) struct Pipelines {
    address: SocketAddr,
    /// The commands of one hit, with `;` between them. `{key}` stands for its key, and `{id}` for a
    /// number of its own. With several of these, each key always gets the same one.
    #[arg(required = true)]
    plans: Vec<String>,
    #[arg(long)]
    hits: u64,
    #[arg(long)]
    keys: u64,
    /// Hits in each pipeline
    #[arg(long, default_value_t = 64)]
    depth: usize,
    /// Takes the keys in turn, and not at random
    #[arg(long)]
    in_order: bool,
    #[arg(long, default_value_t = 16)]
    shortest_key: u64,
    #[arg(long, default_value_t = 16)]
    longest_key: u64,
}

struct Batch {
    commands: Vec<u8>,
    hits: usize,
}

struct Connection<'a> {
    stream: TcpStream,
    unsent: &'a [u8],
    lines_owed: usize,
}

impl Pipelines {
    pub(crate) fn play(&self) -> anyhow::Result<()> {
        let lines_per_hit = self.count_reply_lines()?;
        for first in (1..self.hits).step_by(MAX_BUFFERED_HITS as usize) {
            let numbers: Vec<u64> = (first..self.hits.min(first + MAX_BUFFERED_HITS)).collect();
            let batches: Vec<Batch> = numbers
                .chunks(self.depth)
                .map(|numbers| self.batch(numbers))
                .collect();
            self.send(&batches, lines_per_hit)?;
        }
        Ok(())
    }

    /// Sends the first hit alone.
    fn count_reply_lines(&self) -> anyhow::Result<usize> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.write_all(&self.batch(&[0]).commands)?;
        stream.write_all(b"QUIT\r\n")?;
        let mut replies = Vec::new();
        stream.read_to_end(&mut replies)?;
        Ok(count_lines(&replies)? - 1)
    }

    fn batch(&self, hit_numbers: &[u64]) -> Batch {
        let mut commands = Vec::new();
        for &number in hit_numbers {
            let key_number = if self.in_order {
                number % self.keys
            } else {
                fastrand::u64(..self.keys)
            };
            let plan = &self.plans[key_number as usize % self.plans.len()];
            let hit = plan
                .replace("{key}", &self.key(key_number))
                .replace("{id}", &format!("{:016x}", fastrand::u64(..)));
            for command in hit.split(';') {
                let words: Vec<&[u8]> = command.split_whitespace().map(str::as_bytes).collect();
                commands.extend(encode_command(&words));
            }
        }
        Batch {
            commands,
            hits: hit_numbers.len(),
        }
    }

    fn key(&self, number: u64) -> String {
        let lengths = self.longest_key - self.shortest_key + 1;
        // Divided first, so that a key's length says nothing of its plan.
        let length = self.shortest_key + number / self.plans.len() as u64 % lengths;
        format!("key:{number:0digits$}", digits = length as usize - 4)
    }

    fn send(&self, batches: &[Batch], lines_per_hit: usize) -> anyhow::Result<()> {
        let mut connections = Vec::new();
        for _ in 0..CONNECTIONS {
            connections.push(Connection::open(self.address)?);
        }
        let mut batches = batches.iter();
        let mut input = vec![0; READ_BYTES];
        let deadline = Instant::now() + TIMEOUT;
        while batches.len() > 0 || connections.iter().any(|it| it.lines_owed > 0) {
            ensure!(Instant::now() < deadline, "the server is too slow");
            for connection in &mut connections {
                connection.read(&mut input)?;
                if connection.lines_owed == 0
                    && let Some(batch) = batches.next()
                {
                    connection.unsent = &batch.commands;
                    connection.lines_owed = batch.hits * lines_per_hit;
                }
                connection.write()?;
            }
        }
        Ok(())
    }
}

impl<'a> Connection<'a> {
    fn open(address: SocketAddr) -> anyhow::Result<Connection<'a>> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        Ok(Connection {
            stream,
            unsent: &[],
            lines_owed: 0,
        })
    }

    fn read(&mut self, input: &mut [u8]) -> anyhow::Result<()> {
        if self.lines_owed == 0 {
            return Ok(());
        }
        match self.stream.read(input) {
            Ok(0) => bail!("the server closed a connection"),
            Ok(len) => self.lines_owed -= count_lines(&input[..len])?,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn write(&mut self) -> anyhow::Result<()> {
        if self.unsent.is_empty() {
            return Ok(());
        }
        match self.stream.write(self.unsent) {
            Ok(len) => self.unsent = &self.unsent[len..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// Of the replies to hits, only an error has a space.
fn count_lines(replies: &[u8]) -> anyhow::Result<usize> {
    if memchr::memchr(b' ', replies).is_some() {
        bail!("the server answered {}", replies.escape_ascii());
    }
    Ok(memchr::memchr_iter(b'\n', replies).count())
}
