//! Runs the binary, either to its end or as a server that ends with its test.

use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::resp::Conn;
use super::wait::wait_for;

const BINARY: &str = env!("CARGO_BIN_EXE_tollgate");

/// The binary, with an empty environment.
pub(crate) fn tollgate() -> Command {
    let mut command = Command::new(BINARY);
    command.env_clear();
    command
}

/// The binary, under a limit such as `-n 64`.
pub(crate) fn tollgate_with_ulimit(limit: &str) -> Command {
    let script = format!(r#"ulimit {limit} && exec "$0" "$@""#);
    let mut command = Command::new("sh");
    command.args(["-c", &script, BINARY]);
    command
}

/// Asserts that a run succeeds, and returns what it printed.
#[track_caller]
pub(crate) fn success(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts that a run fails with an error of one line, and returns that line.
#[track_caller]
pub(crate) fn failure(args: &[&str]) -> String {
    let output = tollgate().args(args).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success(), "{args:?} succeeded: {error}");
    assert_eq!(error.lines().count(), 1, "{args:?} gave {error}");
    error
}

/// A server, which is killed when this is dropped.
pub(crate) struct Process {
    child: Child,
    log: Arc<Mutex<String>>,
    log_reader: JoinHandle<()>,
    pub(crate) address: SocketAddr,
}

impl Process {
    /// Starts a server, and waits for the line that says where it listens.
    pub(crate) fn start(command: &mut Command) -> Process {
        let mut process = Process::spawn(command);
        process.address = process.logged_address("listening on ");
        process
    }

    /// Starts a program, and waits for nothing. Its `address` is not set.
    pub(crate) fn spawn(command: &mut Command) -> Process {
        let mut child = command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let log = Arc::default();
        let log_reader = spawn_log_reader(child.stderr.take().unwrap(), Arc::clone(&log));
        Process {
            child,
            log,
            log_reader,
            address: SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)),
        }
    }

    /// Waits for `label` to be logged, and returns the address that follows it.
    pub(crate) fn logged_address(&mut self, label: &str) -> SocketAddr {
        wait_for(label, || self.log().contains(label) || self.has_ended());
        let log = self.log();
        let (_, rest) = log.split_once(label).expect("the process has ended");
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Whether the process has exited, and all of its log has been read.
    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some() && self.log_reader.is_finished()
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    pub(crate) fn connect(&self) -> Conn {
        Conn::open(self.address)
    }

    /// What has been read of the log so far. It is complete only after `stop`.
    pub(crate) fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// The peak resident memory, in MiB.
    #[cfg(target_os = "linux")]
    pub(crate) fn peak_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let (_, rest) = status.split_once("VmHWM:").unwrap();
        let kib: u64 = rest.split_whitespace().next().unwrap().parse().unwrap();
        kib / 1024
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        success(Command::new("sh").args(["-c", &kill]));
    }

    /// Sends SIGTERM, and waits for the exit.
    pub(crate) fn stop(&mut self) -> ExitStatus {
        self.signal("TERM");
        wait_for("the process to exit", || self.has_ended());
        self.child.wait().unwrap()
    }
}

fn spawn_log_reader(stderr: ChildStderr, log: Arc<Mutex<String>>) -> JoinHandle<()> {
    std::thread::spawn(move || {
        for line in BufReader::new(stderr).lines() {
            let line = line.unwrap() + "\n";
            log.lock().unwrap().push_str(&line);
        }
    })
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
