//! A server process that ends with its test.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use super::{Conn, wait_for};

pub(crate) fn tollgate() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tollgate"));
    command.env_clear();
    command
}

/// The binary, under a shell's `ulimit`.
pub(crate) fn limited(limit: &str) -> Command {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!(r#"ulimit {limit} && exec "$0" "$@""#),
        env!("CARGO_BIN_EXE_tollgate"),
    ]);
    command
}

/// The one line that a failing run prints.
#[track_caller]
pub(crate) fn failure(args: &[&str]) -> String {
    let output = tollgate().args(args).output().unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success() && complaint.lines().count() == 1,
        "{args:?} gave {complaint}"
    );
    complaint
}

pub(crate) struct Process {
    child: Child,
    log: Arc<Mutex<String>>,
    pub(crate) address: SocketAddr,
}

impl Process {
    /// Starts a server, and waits for the line that says where it listens.
    pub(crate) fn start(command: &mut Command) -> Process {
        let mut child = command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (log, stderr) = (
            Arc::new(Mutex::new(String::new())),
            BufReader::new(child.stderr.take().unwrap()),
        );
        let sink = log.clone();
        std::thread::spawn(move || {
            stderr
                .lines()
                .for_each(|line| *sink.lock().unwrap() += &(line.unwrap() + "\n"))
        });
        let mut process = Process {
            child,
            log,
            address: ([0; 4], 0).into(),
        };
        process.address = process.logged_address("listening on ");
        process
    }

    /// The address that the log gives after `words`.
    pub(crate) fn logged_address(&mut self, words: &str) -> SocketAddr {
        wait_for(words, || {
            self.log().contains(words) || self.child.try_wait().unwrap().is_some()
        });
        let log = self.log();
        let address = log
            .split_once(words)
            .and_then(|(_, rest)| rest.split_whitespace().next());
        address.expect("the process has ended").parse().unwrap()
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    pub(crate) fn connect(&self) -> Conn {
        Conn::open(self.address)
    }

    pub(crate) fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// The most memory that has been resident, in MiB.
    #[cfg(target_os = "linux")]
    pub(crate) fn peak_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
            >> 10
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Sends SIGTERM, and waits for the exit.
    pub(crate) fn stop(&mut self) -> ExitStatus {
        self.signal("TERM");
        wait_for("the process to exit", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("log of {}:\n{}", self.address, self.log());
        }
    }
}
