//! Named users: logins, roles, key prefixes, and faulty users files.

use tempfile::NamedTempFile;

use crate::support::{Conn, Process, assert_contains, assert_starts_with, failure, node};

const USERS: &str = include_str!("../data/v1.node-users.toml");

fn file_with(text: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

/// It has one worker, so that every connection can repeat another's last request.
fn node_with(users: &NamedTempFile, flags: &[&str]) -> Process {
    let common = ["--users", path(users), "--threads", "1", "--manual-clock"];
    node(&[&common[..], flags].concat())
}

fn log_in(node: &Process, name: &str) -> Conn {
    let mut conn = node.connect();
    assert_eq!(conn.call(&format!("AUTH {name} pw")), "OK");
    conn
}

#[test]
fn a_user_logs_in_with_any_of_its_passwords_and_nobody_else_is_served() {
    let users = file_with(format!("\u{feff}{}", USERS.replace('\n', "\r\n")));
    node_with(&users, &[]).connect().check(
        "PING -> -NOAUTH ...
        AUTH pw -> -WRONGPASS ...
        AUTH default pw -> -WRONGPASS ...
        AUTH reader hashed -> -WRONGPASS ...
        AUTH billing sha256:1a06df824ed741b53c785079a6347f00eec5af82f9850775409ca69dff4068a6 -> -WRONGPASS ...
        AUTH billing hashed -> OK
        HELLO 3 AUTH reader pw -> server tollgate ...
        AUTH root wrong -> -WRONGPASS ...
        DEL k -> -NOPERM User reader ...
        RESET -> RESET
        PING -> -NOAUTH ...",
    );
    node_with(&users, &["--password", "main"]).connect().check(
        "AUTH main -> OK
        FLUSHALL -> OK",
    );
}

#[test]
fn a_role_limits_the_commands() {
    let users = file_with(USERS);
    let node = node_with(&users, &[]);
    log_in(&node, "billing").check(
        "RL.HIT billing:1 log 9 1h -> 1 9 8 ...
        RL.CHARGE billing:1 log 9 1h -> 1 9 7 ...
        RL.REFUND billing:1 log 9 1h -> 1 9 8 ...
        RL.BAN billing:1 1h -> -NOPERM ...
        RL.UNBAN billing:1 -> -NOPERM ...
        RL.RESET billing:1 -> -NOPERM ...
        DEL billing:1 -> -NOPERM ...
        SAVE -> -NOPERM ...",
    );
    log_in(&node, "reader").check(
        "# This repeats the worker's last decision.
        RL.REFUND billing:1 log 9 1h -> -NOPERM ...
        RL.HIT billing:1 log 9 1h -> -NOPERM ...
        CL.THROTTLE k 1 1 1 -> -NOPERM ...
        RL.PEEK billing:1 log 9 1h -> 1 9 8 ...
        RL.CLOCK -> 0
        RL.CLOCK SET 5 -> -NOPERM ...
        FLUSHALL -> -NOPERM ...",
    );
    log_in(&node, "root").check(
        "RL.PEER 1 default 1 0 -> -NOPERM ...
        RL.CLOCK SET 5 -> OK
        DEL billing:1 -> 1",
    );
}

#[test]
fn prefixes_limit_the_keys_in_repeats_and_transactions_too() {
    let users = file_with(USERS);
    let node = node_with(&users, &[]);
    log_in(&node, "billing").check(
        "RL.HIT billing:1 log 9 1h -> 1 9 8 ...
        RL.HIT search:1 log 9 1h -> -NOPERM ...
        RL.HIT shared:1 log 9 1h -> 1 9 8 ...
        EXISTS billing:1 search:1 -> -NOPERM ...
        MULTI -> OK
        RL.HIT billing:1 log 9 1h -> QUEUED
        RL.HIT search:1 log 9 1h -> -NOPERM ...
        EXEC -> -EXECABORT ...
        RL.PEEK billing:1 log 9 1h -> 1 9 8 ...",
    );
    log_in(&node, "owner").check(
        "FLUSHALL -> -NOPERM ...
        FLUSHDB -> -NOPERM ...
        RL.CLOCK SET 5 -> -NOPERM ...
        DEL billing:1 shared:1 -> -NOPERM ...
        DEL billing:1 -> 1",
    );
    log_in(&node, "root").check("SCAN 0 COUNT 10000 -> 0 [shared:1]");
}

#[test]
fn listings_show_only_a_users_own() {
    let users = file_with(USERS);
    let node = node_with(&users, &[]);
    let mut root = log_in(&node, "root");
    root.pipeline(["RL.HIT search:1 log 9 1h"; 5]);
    root.call("RL.HIT billing:1 log 9 1h");
    let mut owner = log_in(&node, "owner");
    owner.check(
        "SCAN 0 COUNT 10000 -> 0 [billing:1]
        RL.TOP 1 -> [billing:1 1]
        DBSIZE -> 1
        MULTI -> OK
        DBSIZE -> QUEUED
        PING -> QUEUED
        EXEC -> 1 PONG",
    );
    assert!(!owner.call("INFO").contains("db0"));
    let own_connections = owner.call("CLIENT LIST");
    assert_eq!(own_connections.lines().count(), 1);
    assert_contains(&own_connections, " user=owner ");
    assert_eq!(root.call("CLIENT LIST").lines().count(), 2);
    root.check("DBSIZE -> 2");
}

#[test]
fn only_the_secret_opens_a_peer_link_unless_the_file_lists_the_default_user() {
    // A lone node checks the login, and then finds that it is in no cluster.
    for (lines, answer_to_default) in [
        ("new\nold", "-NOPERM"),
        ("new\nold\nuser:default", "-ERR this node is not in"),
    ] {
        let secret = file_with(lines);
        let node = node(&["--password", "pw", "--cluster-secret-file", path(&secret)]);
        let mut conn = log_in(&node, "default");
        assert_starts_with(&conn.call("RL.PEER 1 c 1 0"), answer_to_default);
        conn.check(
            "AUTH user:default -> -WRONGPASS ...
            AUTH default old -> -WRONGPASS ...
            AUTH old -> OK
            RL.PEER 1 c 1 0 -> -ERR this node is not in ...
            FLUSHALL -> OK",
        );
    }
}

#[test]
fn a_cluster_with_users_needs_a_login_for_peers() {
    let users = file_with(USERS);
    let serve = ["serve", "--port", "0", "--users", path(&users)];
    let error = failure(&[&serve[..], &["--etcd", "http://127.0.0.1:1"]].concat());
    assert_contains(&error, "needs --cluster-secret-file");
}

#[test]
fn a_faulty_file_stops_the_start_with_its_line_and_no_password() {
    let user = "[[users]]\nname = 'a'\nrole = 'read'\n";
    let good = format!("{user}passwords = ['s3cret']\n");
    let with_passwords = |value: &str| format!("{user}passwords = {value}\n");
    for (text, expected) in [
        (String::new(), "line 1: there is no [[users]]"),
        (user.into(), "line 1: this user has no passwords"),
        (with_passwords("['s3cret]"), "line 4: it is not valid TOML"),
        (with_passwords("[s3cret]"), "line 4: it is not valid TOML"),
        (with_passwords("'s3cret'"), "line 4: passwords must be a"),
        (with_passwords("[]"), "line 4: passwords must have"),
        (with_passwords("['']"), "line 4: a password must have"),
        (with_passwords("['sha256:s3cret']"), "line 4: sha256: must"),
        (good.replace("read", "boss"), "line 3: unknown role 'boss'"),
        (good.replace("'a'", "'a b'"), "line 2: a name must"),
        (good.replace("'a'", "'default'"), "set by --password"),
        (good.repeat(2), "line 5: a second user is named a"),
        (format!("{good}key = ['a']"), "line 5: unknown field 'key'"),
        (format!("{good}keys = ['']"), "line 5: a prefix cannot be"),
        (format!("{good}keys = ['a*']"), "line 5: keys are prefixes"),
    ] {
        let users = file_with(&text);
        let serve = ["serve", "--port", "0", "--password", "pw"];
        let error = failure(&[&serve[..], &["--users", path(&users)]].concat());
        assert_contains(&error, expected);
        assert!(!error.contains("s3cret"), "{error}");
    }
}
