//! SIGHUP, and the secret files of gateways, the rules service and the tools.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{
    Certificate, Gateway, Process, assert_contains, failure, http, metric, node, success, tollgate,
    wait_for,
};

const RULES: &str = "rules = [{ name = 'all', limits = ['1000/h log'], on_failure = 'closed' }]";
const CHECK: &[&str] = &["X-Forwarded-Uri: /"];

fn write(folder: &Path, name: &str, text: &str) -> String {
    let path = folder.join(name);
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

fn wait_for_log(process: &Process, text: &str) {
    wait_for(text, || process.log().contains(text));
}

fn server(args: &[&str]) -> Command {
    let mut command = tollgate();
    command.args(args).args(["--listen", "127.0.0.1:0"]);
    command
}

#[test]
fn sighup_reloads_files_that_have_not_changed_and_ends_no_server() {
    let folder = tempfile::tempdir().unwrap();
    let rules = write(folder.path(), "rules.toml", RULES);
    let yaml = write(folder.path(), "edge.yaml", "domain: edge\n");
    let tokens = write(folder.path(), "tokens", "s3cret\n");
    let reloaded_tokens = format!("reloaded {tokens}");
    for (args, reloaded) in [
        (["gateway", "--rules", &rules], "rules reloaded"),
        (["envoy", "--config", &yaml], "rules reloaded"),
        (["control", "--admin-token-file", &tokens], &reloaded_tokens),
    ] {
        let mut process = Process::start(server(&args).current_dir(&folder));
        process.signal("HUP");
        wait_for_log(&process, reloaded);
        assert!(process.stop().success(), "{args:?}");
    }
}

#[test]
fn a_gateway_dials_with_the_current_password_and_ca() {
    let folder = tempfile::tempdir().unwrap();
    let certificate = Certificate::generate();
    let tls = [
        "--tls-cert",
        &certificate.cert_path,
        "--tls-key",
        &certificate.key_path,
    ];
    let node = node(&[&tls[..], &["--password", "s3cret-new"]].concat());
    let other_ca = fs::read_to_string(&Certificate::generate().cert_path).unwrap();
    let ca = write(folder.path(), "ca.pem", &other_ca);
    let passwords = write(folder.path(), "passwords", "s3cret-old");
    let store = format!("rediss://{}", node.address);
    let flags = [
        "--store",
        &store,
        "--store-ca",
        &ca,
        "--store-password-file",
        &passwords,
    ];
    let mut gateway = Gateway::start(RULES, &flags);
    assert_eq!(gateway.ask("GET /", CHECK).status, 503);

    let own_ca = fs::read_to_string(&certificate.cert_path).unwrap();
    fs::write(&ca, format!("\u{feff}{own_ca}{other_ca}")).unwrap();
    wait_for_log(&gateway.process, &format!("reloaded {ca}"));
    assert_eq!(gateway.ask("GET /", CHECK).status, 503);
    fs::write(&passwords, "\u{feff}s3cret-old\r\ns3cret-new\r\n").unwrap();
    wait_for("the store", || gateway.ask("GET /", CHECK).status == 200);

    let status = success(tollgate().args(["cluster", "status"]).args(flags));
    assert_contains(&status, "lone");
    gateway.process.stop();
    assert!(!gateway.process.log().contains("s3cret"));
}

#[test]
fn tokens_overlap_and_a_faulty_file_keeps_the_old_ones() {
    let folder = tempfile::tempdir().unwrap();
    let rules = write(folder.path(), "rules.toml", RULES);
    let admin = write(folder.path(), "admin", "s3cret-admin");
    let readers = write(folder.path(), "readers", "s3cret-old");
    let mut command = server(&["control", "--metrics", "127.0.0.1:0"]);
    command.args(["--admin-token-file", &admin, "--rules-token-file", &readers]);
    let mut control = Process::start(command.current_dir(&folder));
    let metrics = control.logged_address("metrics on ");
    let url = format!("http://{}", control.address);
    let apply = [
        "rules",
        "apply",
        &rules,
        "--to",
        &url,
        "--admin-token-file",
        &admin,
    ];
    success(tollgate().args(apply));
    let address = control.address;
    let is_accepted = |token: &str| {
        let header = format!("Authorization: Bearer {token}");
        http(address, "GET /v1/rules", &[&header]).status == 200
    };

    // This gateway is a step ahead of the service.
    let own = write(folder.path(), "own", "s3cret-new\ns3cret-old");
    let gateway = Process::start(&mut server(&[
        "gateway",
        "--rules",
        &url,
        "--rules-token-file",
        &own,
    ]));
    fs::write(&readers, "s3cret-old\ns3cret-new").unwrap();
    wait_for("the new token", || is_accepted("s3cret-new"));
    assert!(is_accepted("s3cret-old"));

    let faulty = format!("tollgate_file_faulty{{file=\"{readers}\"}}");
    fs::write(&readers, "s3cret-new\ns3cret\u{2019}").unwrap();
    wait_for_log(&control, "line 2: a token must be printable ASCII");
    assert_eq!(metric(metrics, &faulty), 1.0);
    assert!(is_accepted("s3cret-old"));

    fs::write(&readers, "s3cret-third").unwrap();
    fs::write(&own, "s3cret-third").unwrap();
    wait_for("the old token to go", || !is_accepted("s3cret-old"));
    wait_for("the metric", || metric(metrics, &faulty) == 0.0);
    fs::write(&rules, RULES.replace("1000", "7")).unwrap();
    success(tollgate().args(apply));
    wait_for_log(&gateway, "rules reloaded");
    control.stop();
    assert_eq!(control.log().matches("line 2").count(), 1);
    assert!(!(control.log() + &gateway.log()).contains("s3cret"));
}

#[test]
fn a_login_that_cannot_work_stops_a_tool_and_is_not_echoed() {
    let folder = tempfile::tempdir().unwrap();
    let good = write(folder.path(), "good", "s3cret");
    let faulty = write(folder.path(), "faulty", "s3cret\ns3\0cret");
    let flag = "--store-password-file";
    for (flags, expected) in [
        (&["redis://s3cret@127.0.0.1:0"][..], "has no password"),
        (&["redis://:s3cret@127.0.0.1:0", flag, &good], "only one"),
        (&["redis://127.0.0.1:0", flag, &faulty], "faulty, line 2"),
    ] {
        let error = failure(&[&["cluster", "status", "--store"], flags].concat());
        assert_contains(&error, expected);
        assert!(!error.contains("s3"), "{error}");
    }
}

#[test]
fn a_user_who_lacks_permission_gets_the_failure_policy_and_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let users = "[[users]]\nname = 'edge'\npasswords = ['s3cret']\nrole = 'read'\n";
    let users_file = write(folder.path(), "users.toml", users);
    let node = node(&["--users", &users_file]);
    let store = format!("redis://edge:s3cret@{}", node.address);
    let gateway = Gateway::start(RULES, &["--store", &store]);
    assert_eq!(gateway.ask("GET /", CHECK).status, 503);
    assert_eq!(gateway.metric("store_errors_total"), 1.0);
    wait_for_log(&gateway.process, "the store refused a command: NOPERM");

    fs::write(&users_file, users.replace("read", "decide")).unwrap();
    wait_for("the role", || gateway.ask("GET /", CHECK).status == 200);
}
