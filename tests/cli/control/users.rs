//! `--users`: named users, and the file that has them.

use std::fs;

use serde_json::json;

use super::RULES;
use crate::support::{
    ADMIN, Control, Process, READER, assert_contains, failure, http, http_with_body, metric,
    tollgate, wait_for,
};

/// Each user's token is its name and `-secret`.
const USERS: &str = include_str!("../../data/v1.service-users.toml");

pub(super) fn bearer(name: &str) -> String {
    format!("Authorization: Bearer {name}-secret")
}

pub(super) fn start_with_users(flags: &[&str]) -> Control {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("users.toml"), USERS).unwrap();
    Control::start_in(folder, &[&["--users", "users.toml"], flags].concat())
}

#[test]
fn a_caller_learns_who_it_is_and_which_role_it_lacks() {
    let control = start_with_users(&[]);
    let address = control.process.address;
    control.write("PUT /v1/rules", RULES);
    let expected = json!({
        "name": "sam", "role": "support", "tiers": ["free", "pro"], "rules": ["api"],
        "version": 1, "has_store": false,
    });
    assert_eq!(
        http(address, "GET /v1/me", &[&bearer("sam")]).json(),
        expected
    );
    assert_eq!(
        http(address, "GET /v1/me", &[ADMIN]).json()["name"],
        "admin token"
    );

    let refusal = |credentials: &str| {
        let body = r#"{"tier": "pro"}"#;
        http_with_body(address, "PUT /v1/clients/k", &[credentials], body).json()
    };
    assert_eq!(
        refusal(&bearer("rita"))["detail"],
        "this needs the role support or admin, and rita has the role read"
    );
    assert_eq!(refusal(READER)["detail"], "this needs the admin token");
    assert_eq!(control.get("/v1/clients/k").status, 404);
}

#[test]
fn the_file_is_reloaded_and_a_faulty_one_changes_nothing() {
    let mut control = start_with_users(&["--metrics", "127.0.0.1:0"]);
    let metrics = control.process.logged_address("metrics on ");
    let file = control.folder.path().join("users.toml");
    let me = |name| http(control.process.address, "GET /v1/me", &[&bearer(name)]);

    let changed = USERS.replace("Support", "read").replace("ada-", "new-");
    fs::write(&file, changed).unwrap();
    wait_for("the new token", || me("new").status == 200);
    assert_eq!(me("ada").status, 401);
    assert_eq!(me("sam").json()["role"], "read");

    fs::write(&file, USERS.replace("Support", "decide")).unwrap();
    wait_for("the fault", || {
        metric(metrics, "tollgate_file_faulty") == 1.0
    });
    assert_eq!(me("new").json()["name"], "ada");
    assert_eq!(me("ada").status, 401);
}

#[test]
fn with_users_no_admin_token_is_made() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("users.toml"), USERS).unwrap();
    let script = r#"exec "$0" control --listen 127.0.0.1:0 --users users.toml > printed"#;
    let mut command = std::process::Command::new("sh");
    command.args(["-c", script]).arg(tollgate().get_program());
    let service = Process::start(command.env_clear().current_dir(&folder));
    assert_eq!(
        http(service.address, "GET /v1/me", &[&bearer("ada")]).status,
        200
    );
    assert_eq!(
        fs::read_to_string(folder.path().join("printed")).unwrap(),
        ""
    );
}

#[test]
fn a_faulty_file_stops_a_start_with_its_line_and_no_token() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("users.toml");
    let db = folder.path().join("tollgate.db");
    for (right, wrong, expected) in [
        (
            "\"Support\"",
            "\"decide\"",
            "line 9: unknown role 'decide'; expected gateway, read, support or admin",
        ),
        (
            "\"Support\"",
            "\"read\"\nkeys = []",
            "line 10: unknown field 'keys'",
        ),
        (
            "an-old-secret",
            "ada-secret",
            "line 8: sam has the same token as ada",
        ),
        (
            "an-old-secret",
            "“secret”",
            "line 8: a token must be printable ASCII",
        ),
        (
            "an-old-secret",
            "secret ",
            "line 8: a token cannot start or end with a space",
        ),
        ("\"sam\"", "\"ada\"", "line 6: a second user is named ada"),
        ("\"sam\"", "\"admin token\"", "line 7: a name must have"),
    ] {
        fs::write(&file, USERS.replace(right, wrong)).unwrap();
        let error = failure(&[
            "control",
            "--listen=127.0.0.1:0",
            &format!("--db={}", db.display()),
            &format!("--users={}", file.display()),
        ]);
        assert_contains(&error, expected);
        assert!(!error.contains("secret"), "{error}");
    }
}
