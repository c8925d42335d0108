//! A rules service, with a database of its own.

use tempfile::TempDir;

use super::http::{Response, http_with_body};
use super::process::{Process, tollgate};

pub(crate) const ADMIN: &str = "Authorization: Bearer admin-secret";
pub(crate) const READER: &str = "Authorization: Bearer reader-secret";

pub(crate) struct Control {
    pub(crate) process: Process,
    pub(crate) folder: TempDir,
}

impl Control {
    pub(crate) fn start(flags: &[&str]) -> Control {
        Control::start_in(tempfile::tempdir().unwrap(), flags)
    }

    /// The database is `tollgate.db` in the folder.
    pub(crate) fn start_in(folder: TempDir, flags: &[&str]) -> Control {
        let mut command = tollgate();
        command
            .args(["control", "--listen", "127.0.0.1:0"])
            .args(flags)
            .env("TOLLGATE_ADMIN_TOKEN", "admin-secret")
            .env("TOLLGATE_RULES_TOKEN", "reader-secret")
            .current_dir(&folder);
        Control {
            process: Process::start(&mut command),
            folder,
        }
    }

    /// Kills the service, and starts it again on another port.
    pub(crate) fn kill_and_restart(self) -> Control {
        drop(self.process);
        Control::start_in(self.folder, &[])
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.process.address)
    }

    /// Sends a request with the admin token.
    pub(crate) fn ask(&self, request: &str, body: &str) -> Response {
        http_with_body(self.process.address, request, &[ADMIN], body)
    }

    pub(crate) fn get(&self, path: &str) -> Response {
        self.ask(&format!("GET {path}"), "")
    }

    /// Sends a request with the admin token, and asserts that it succeeds.
    #[track_caller]
    pub(crate) fn write(&self, request: &str, body: &str) -> Response {
        let response = self.ask(request, body);
        assert!((200..300).contains(&response.status), "{response:?}");
        response
    }
}
