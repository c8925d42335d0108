//! A gateway process, with a rules file of its own.

use std::net::SocketAddr;
use std::path::PathBuf;

use tempfile::TempDir;

use super::http::{Response, http, metric};
use super::process::{Process, tollgate};

const RULES_FILE: &str = "data/rules.toml";

pub(crate) struct Gateway {
    pub(crate) process: Process,
    pub(crate) metrics: SocketAddr,
    pub(crate) folder: TempDir,
}

impl Gateway {
    /// The rules file's folder, `data`, is a symbolic link, as it is in Kubernetes.
    pub(crate) fn start(rules: &str, flags: &[&str]) -> Gateway {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("first")).unwrap();
        std::os::unix::fs::symlink("first", folder.path().join("data")).unwrap();
        let file = folder.path().join(RULES_FILE);
        std::fs::write(&file, rules).unwrap();

        let mut command = tollgate();
        command
            .args(["gateway", "--listen", "127.0.0.1:0"])
            .args(["--metrics", "127.0.0.1:0"])
            .arg("--rules")
            .arg(file)
            .args(flags)
            // A busy machine must not trigger the failure policy.
            .env("TOLLGATE_STORE_TIMEOUT", "60s");
        let mut process = Process::start(&mut command);
        Gateway {
            metrics: process.logged_address("metrics on "),
            process,
            folder,
        }
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.folder.path().join(RULES_FILE)
    }

    pub(crate) fn ask(&self, request: &str, headers: &[&str]) -> Response {
        http(self.process.address, request, headers)
    }

    /// The statuses of the same request, sent `count` times.
    pub(crate) fn statuses(&self, count: usize, request: &str, headers: &[&str]) -> Vec<u16> {
        (0..count)
            .map(|_| self.ask(request, headers).status)
            .collect()
    }

    pub(crate) fn metric(&self, series: &str) -> f64 {
        metric(self.metrics, &format!("tollgate_gateway_{series}"))
    }
}
