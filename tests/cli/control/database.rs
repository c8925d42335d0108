//! The service's SQLite file: durability, the released format, and files that it must not use.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::RULES;
use crate::support::{Control, assert_contains, failure};

const V1_DATABASE: &[u8] = include_bytes!("../../data/v1.db");
/// It has a row in every table, and so an import that is still pending.
const V2_DATABASE: &[u8] = include_bytes!("../../data/v2.db");
/// The low byte of `user_version` in SQLite's header.
const FORMAT_VERSION_OFFSET: usize = 63;

#[test]
fn an_acknowledged_write_outlives_a_crash() {
    let mut control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let imported = control.write("POST /v1/clients", "a/b=,pro,acme\ngone,pro\n");
    assert_eq!(imported.json(), json!({ "imported": 2, "changed": 2 }));
    control.write("DELETE /v1/clients/gone", "");

    for account in ["0", "1", "2"] {
        let assignment = json!({ "tier": "pro", "account": account });
        control.write("PUT /v1/clients/k%201", &assignment.to_string());
        control = control.kill_and_restart();
        assert_eq!(control.get("/v1/clients/k%201").json(), assignment);
    }

    assert_eq!(control.get("/v1/rules").body, RULES);
    let client = control.get("/v1/clients/a%2Fb=").json();
    assert_eq!(client, json!({ "tier": "pro", "account": "acme" }));
    assert_eq!(control.ask("DELETE /v1/clients/gone", "").status, 404);
}

#[test]
fn a_version_1_database_opens_with_all_its_data() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tollgate.db"), V1_DATABASE).unwrap();
    let control = Control::start_in(folder, &[]);
    assert_eq!(control.get("/v1/rules/versions/1").body, "rules = []\n");
    assert_contains(&control.get("/v1/rules").body, "listed-key");
    let by_key = control.get("/v1/clients/sample-key").json();
    assert_eq!(by_key, json!({ "tier": "pro", "account": "acme" }));
    let by_address = control.get("/v1/clients/192.0.2.1").json();
    assert_eq!(by_address, json!({ "tier": "pro" }));
    assert_eq!(control.get("/v1/clients/removed-key").status, 404);

    control.write("PUT /v1/clients/sample-key/block", "{}");
    let control = control.kill_and_restart();
    assert_eq!(
        control.get("/v1/clients?has=block").json()["clients"][0]["id"],
        "sample-key"
    );
    assert_eq!(control.get("/v1/clients").json()["total"], 2);
}

#[test]
fn a_version_2_database_opens_with_all_its_data_and_without_its_pending_import() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tollgate.db"), V2_DATABASE).unwrap();
    let control = Control::start_in(folder, &[]);
    assert_contains(&control.get("/v1/rules").body, "listed-key");
    let entry = json!({ "tier": "pro", "account": "acme", "billing_start": "2026-01-14" });
    assert_eq!(control.get("/v1/clients/sample-key").json(), entry);
    for id in ["removed-key", "pending-key"] {
        assert_eq!(control.get(&format!("/v1/clients/{id}")).status, 404);
    }
    let raised = control.get("/v1/clients/raised-key/details").json();
    let own = &raised["overrides"]["api"];
    assert_eq!(own["until"], "2999-01-01T00:00:00Z");
    let blocked = control.get("/v1/clients?has=block").json();
    assert_eq!(blocked["clients"][0]["id"], "198.51.100.0/24");
    assert_eq!(blocked["clients"][1]["block"]["reason"], "scraping");
    assert_eq!(blocked["total"], 5);
}

fn failure_to_start(database: &Path) -> String {
    let database = database.to_str().unwrap();
    failure(&["control", "--listen", "127.0.0.1:0", "--db", database])
}

#[test]
fn two_services_cannot_share_a_database() {
    let control = Control::start(&[]);
    let error = failure_to_start(&control.folder.path().join("tollgate.db"));
    assert_contains(&error, "another rules service has it open");
}

#[test]
fn a_file_in_an_unknown_format_stops_the_start_and_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let mut newer = V1_DATABASE.to_vec();
    newer[FORMAT_VERSION_OFFSET] = 3;
    for (name, bytes, cause) in [
        ("newer.db", newer.as_slice(), "a later release"),
        ("rules.toml", RULES.as_bytes(), "not a database"),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        assert_contains(&failure_to_start(&path), cause);
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}
