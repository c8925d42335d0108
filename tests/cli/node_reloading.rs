//! A node's files of users, passwords and certificates, changed while it runs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::{Certificate, Process, assert_contains, http, node, tollgate, wait_for};

fn user(name: &str, password: &str, rights: &str) -> String {
    format!("[[users]]\nname = '{name}'\npasswords = ['{password}']\n{rights}\n")
}

/// Replaces a file as Kubernetes does: by renaming a new symbolic link over the old one.
fn swap_in(path: &Path, text: &str) {
    let target = path.with_extension(fastrand::u64(..).to_string());
    let link = path.with_extension("link");
    fs::write(&target, text).unwrap();
    symlink(&target, &link).unwrap();
    fs::rename(&link, path).unwrap();
}

fn wait_for_login(node: &Process, credentials: &str) {
    let auth = format!("AUTH {credentials}");
    wait_for("the reload", || node.connect().call(&auth) == "OK");
}

#[test]
fn a_new_users_file_applies_to_open_connections() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("users");
    let names = ["kept", "narrowed", "removed"];
    let before = names.map(|name| user(name, "old", "role = 'admin'"));
    swap_in(&path, &before.concat());
    let node = node(&["--users", path.to_str().unwrap()]);
    let [mut kept, mut narrowed, mut removed] = names.map(|name| {
        let mut conn = node.connect();
        conn.check(&format!("AUTH {name} old -> OK\nMULTI -> OK"));
        conn.check("RL.HIT b log 9 1h -> QUEUED");
        conn
    });

    let after = [
        user("kept", "new", "role = 'admin'"),
        user("narrowed", "old", "role = 'decide'\nkeys = ['a']"),
    ];
    swap_in(&path, &after.concat());
    assert_eq!(removed.rest(), "");
    node.connect().check("AUTH kept old -> -WRONGPASS ...");
    kept.check("EXEC -> [1 9 8 ...");
    narrowed.check(
        "EXEC -> -EXECABORT ...
        RL.HIT a log 9 1h -> 1 9 8 ...
        RL.HIT b log 9 1h -> -NOPERM ...
        DEL a -> -NOPERM ...",
    );
}

#[test]
fn a_faulty_users_file_leaves_the_old_one_in_force() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("users");
    let file = path.to_str().unwrap();
    swap_in(&path, &user("a", "s3cret", "role = 'read'"));
    let mut node = node(&["--users", file, "--metrics", "127.0.0.1:0"]);
    let metrics = node.logged_address("metrics on ");

    swap_in(&path, "[[users]]\npasswords = ['s3cret");
    wait_for("the error", || node.log().contains("line 2: it is not"));
    let faulty = format!("tollgate_file_faulty{{file=\"{file}\"}} 1");
    assert_contains(&http(metrics, "GET /metrics", &[]).body, &faulty);
    node.connect().check("AUTH a s3cret -> OK");

    swap_in(&path, &user("a", "mended", "role = 'read'"));
    wait_for_login(&node, "a mended");
    assert!(!node.log().contains("s3cret"));
}

#[test]
fn passwords_overlap_and_sighup_reads_them_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("password");
    swap_in(&path, "old");
    let mut node = node(&["--password-file", path.to_str().unwrap()]);
    node.signal("HUP");
    wait_for("the reload", || node.log().contains("reloaded"));

    swap_in(&path, "old\nnew");
    wait_for_login(&node, "new");
    let mut early = node.connect();
    early.check("AUTH old -> OK");
    swap_in(&path, "new");
    wait_for("the removal", || node.connect().call("AUTH old") != "OK");
    early.check("PING -> PONG");
    drop(early);
    assert!(node.stop().success());
}

#[test]
fn a_certificate_and_its_key_are_replaced_one_after_the_other() {
    let served = Certificate::generate();
    let new = Certificate::generate();
    let old_cert = tempfile::NamedTempFile::new().unwrap();
    fs::copy(&served.cert_path, &old_cert).unwrap();
    let cert = &served.cert_path;
    let node = node(&["--tls-cert", cert, "--tls-key", &served.key_path]);
    let url = format!("rediss://{}", node.address);
    let is_vouched_for_by = |ca: &Path| {
        let mut bench = tollgate();
        bench.args(["bench", "--store", &url, "--duration", "10ms", "--store-ca"]);
        bench.arg(ca).output().unwrap().status.success()
    };

    fs::copy(&new.cert_path, &served.cert_path).unwrap();
    wait_for("the mismatch", || node.log().contains("stays in force"));
    assert!(is_vouched_for_by(old_cert.path()));
    fs::copy(&new.key_path, &served.key_path).unwrap();
    wait_for("the reload", || node.log().contains("reloaded"));
    assert!(is_vouched_for_by(new.cert_path.as_ref()));
    assert!(!is_vouched_for_by(old_cert.path()));
}
