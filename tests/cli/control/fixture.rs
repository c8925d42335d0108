//! A rules service, and a forward-auth gateway that follows it.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::support::{Control, Process, Response, assert_contains, http, node, tollgate, wait_for};

pub(super) struct Fixture {
    pub(super) control: Control,
    pub(super) gateway: Process,
    pub(super) node: Process,
    markers: Cell<u32>,
}

impl Fixture {
    /// The rules must read `X-Api-Key`.
    pub(super) fn start(rules: &str) -> Fixture {
        let node = node(&[]);
        let control = Control::start(&["--store", &node.url()]);
        control.write("PUT /v1/rules", rules);
        Fixture {
            gateway: follower(&control, &["--store", &node.url()]),
            control,
            node,
            markers: Cell::new(0),
        }
    }

    /// Makes a change, and waits until the gateway has it. The next answer then shows its effect.
    #[track_caller]
    pub(super) fn change(&self, request: &str, body: &str) -> Response {
        let response = self.control.write(request, body);
        let marker = format!("marker-{}", self.markers.replace(self.markers.get() + 1));
        self.control
            .write(&format!("PUT /v1/clients/{marker}/block"), "");
        wait_for("the change", || self.ask(&marker, "/marker").status == 403);
        response
    }

    #[track_caller]
    pub(super) fn assert_refused(&self, request: &str, body: &str, status: u16, cause: &str) {
        let response = self.control.ask(request, body);
        assert_eq!(response.status, status, "{request} {body}: {response:?}");
        assert_contains(response.json()["detail"].as_str().unwrap(), cause);
    }

    pub(super) fn ask(&self, key: &str, path: &str) -> Response {
        ask(&self.gateway, key, path)
    }

    pub(super) fn status(&self, key: &str) -> u16 {
        self.ask(key, "/api").status
    }

    /// How many requests pass before one is denied.
    pub(super) fn use_up(&self, key: &str) -> usize {
        (0..100).take_while(|_| self.status(key) == 200).count()
    }

    /// The limit that the gateway's next answer reports.
    pub(super) fn limit(&self, key: &str) -> Option<String> {
        let response = self.ask(key, "/api");
        response.header("x-ratelimit-limit").map(str::to_owned)
    }

    /// The JSON at a path under `/v1/clients/`.
    #[track_caller]
    pub(super) fn read(&self, path: &str) -> Value {
        self.control
            .write(&format!("GET /v1/clients/{path}"), "")
            .json()
    }
}

/// Its copy is in the service's folder.
pub(super) fn follower(control: &Control, flags: &[&str]) -> Process {
    let mut command = tollgate();
    command
        .args([
            "gateway",
            "--listen",
            "127.0.0.1:0",
            "--rules",
            &control.url(),
        ])
        .args(["--rules-cache", "rules.copy", "--store-timeout", "60s"])
        .args(flags)
        .env("TOLLGATE_RULES_TOKEN", "reader-secret")
        .current_dir(&control.folder);
    Process::start(&mut command)
}

/// A request from 198.51.100.7.
pub(super) fn ask(gateway: &Process, key: &str, path: &str) -> Response {
    let uri = format!("X-Forwarded-Uri: {path}");
    let key = format!("X-Api-Key: {key}");
    http(
        gateway.address,
        "GET /",
        &[&uri, &key, "X-Forwarded-For: 198.51.100.7"],
    )
}

/// One field of each item of a list.
pub(super) fn column(list: &Value, field: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    json!(items.map(|item| &item[field]).collect::<Vec<_>>())
}
