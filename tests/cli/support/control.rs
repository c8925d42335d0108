//! A rules service, with a database of its own.

use std::process::Command;

use tempfile::TempDir;

use super::http::Response;
use super::{Process, http_with_body, tollgate};

pub(crate) const ADMIN: &str = "Authorization: Bearer admin-secret";
pub(crate) const READER: &str = "Authorization: Bearer reader-secret";

pub(crate) struct Control {
    pub(crate) process: Process,
    pub(crate) folder: TempDir,
}

impl Control {
    pub(crate) fn start(flags: &[&str]) -> Control {
        let folder = tempfile::tempdir().unwrap();
        Control {
            process: Process::start(Control::command(&folder, "127.0.0.1:0").args(flags)),
            folder,
        }
    }

    /// Its database is `tollgate.db` in the folder.
    pub(crate) fn command(folder: &TempDir, address: &str) -> Command {
        let mut command = tollgate();
        command
            .args(["control", "--listen", address])
            .current_dir(folder);
        command.envs([
            ("TOLLGATE_ADMIN_TOKEN", "admin-secret"),
            ("TOLLGATE_RULES_TOKEN", "reader-secret"),
        ]);
        command
    }

    /// Kills it, and starts it again on another port.
    pub(crate) fn crash(self) -> Control {
        drop(self.process);
        Control {
            process: Process::start(&mut Control::command(&self.folder, "127.0.0.1:0")),
            folder: self.folder,
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.process.address)
    }

    /// As the admin.
    pub(crate) fn ask(&self, request: &str, body: &str) -> Response {
        http_with_body(self.process.address, request, &[ADMIN], body)
    }

    #[track_caller]
    pub(crate) fn write(&self, request: &str, body: &str) -> Response {
        let response = self.ask(request, body);
        assert!((200..300).contains(&response.status), "{response:?}");
        response
    }
}
