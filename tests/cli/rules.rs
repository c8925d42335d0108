//! Reloading a rules file, and the `rules` command.

mod cases;
mod explain;

use std::fs;
use std::process::Command;

use crate::support::{Gateway, assert_contains, failure, success, tollgate, wait_for};

const EXAMPLE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/rules.toml");
const MANUAL: &str = include_str!("../../docs/rules.md");

fn rules(limit: u32) -> String {
    format!("[[rules]]\nname = 'api'\nlimits = ['{limit}/h log']\n")
}

fn remaining_after_request(gateway: &Gateway) -> u32 {
    let response = gateway.ask("GET /", &["X-Forwarded-Uri: /"]);
    let remaining = response.header("x-ratelimit-remaining").unwrap();
    remaining.parse().unwrap()
}

#[track_caller]
fn wait_for_reloads(gateway: &Gateway, count: usize) {
    wait_for("the reload", || {
        gateway.process.log().matches("rules reloaded").count() == count
    });
}

#[test]
fn a_change_applies_however_the_file_was_replaced_and_counts_are_kept() {
    let gateway = Gateway::start(&rules(10), &[]);
    let path = |name| gateway.folder.path().join(name);
    assert_eq!(remaining_after_request(&gateway), 9);

    // The file is rewritten in place, with the same size and modification time.
    let modified = fs::metadata(gateway.file()).unwrap().modified().unwrap();
    fs::write(gateway.file(), rules(20)).unwrap();
    let file = fs::File::open(gateway.file()).unwrap();
    file.set_modified(modified).unwrap();
    wait_for_reloads(&gateway, 1);
    assert_eq!(remaining_after_request(&gateway), 18);

    // Another file is renamed over it.
    fs::write(path("new.toml"), rules(30)).unwrap();
    fs::rename(path("new.toml"), gateway.file()).unwrap();
    wait_for_reloads(&gateway, 2);
    assert_eq!(remaining_after_request(&gateway), 27);

    // The link to its folder is swapped, as Kubernetes does for a ConfigMap.
    fs::create_dir(path("second")).unwrap();
    fs::write(path("second/rules.toml"), rules(40)).unwrap();
    std::os::unix::fs::symlink("second", path("link")).unwrap();
    fs::rename(path("link"), path("data")).unwrap();
    wait_for_reloads(&gateway, 3);
    assert_eq!(remaining_after_request(&gateway), 36);
}

#[track_caller]
fn assert_reload_fails(gateway: &Gateway, error: &str) {
    wait_for(error, || gateway.process.log().contains(error));
    assert_eq!(gateway.metric("rules_faulty"), 1.0);
}

#[test]
fn a_bad_reload_leaves_the_old_rules_and_is_reported() {
    let gateway = Gateway::start(&rules(10), &[]);

    let half_written = &rules(99)[..36];
    fs::write(gateway.file(), half_written).unwrap();
    assert_reload_fails(&gateway, "line 3, column");
    assert_eq!(remaining_after_request(&gateway), 9);

    fs::write(gateway.file(), "").unwrap();
    assert_reload_fails(&gateway, "rules = []");
    assert_eq!(remaining_after_request(&gateway), 8);

    fs::remove_file(gateway.file()).unwrap();
    assert_reload_fails(&gateway, "cannot read");
    assert_eq!(remaining_after_request(&gateway), 7);

    fs::write(gateway.file(), "rules = []").unwrap();
    wait_for("the valid file", || gateway.metric("rules_faulty") == 0.0);
}

#[test]
fn check_names_one_rule_in_the_singular() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "rules = [{ name = 'all', limits = ['1/h'] }]").unwrap();
    let checked = success(tollgate().args(["rules", "check"]).arg(file.path()));
    assert_eq!(checked, "ok: 1 rule, 0 clients\n");
}

#[test]
fn check_and_explain_say_what_the_manual_shows() {
    assert_contains(MANUAL, &fs::read_to_string(EXAMPLE_PATH).unwrap());

    let checked = success(tollgate().args(["rules", "check", EXAMPLE_PATH]));
    assert_eq!(checked, "ok: 3 rules, 2 clients\n");

    let explained = success(
        tollgate()
            .args(["rules", "explain", EXAMPLE_PATH])
            .args(["GET", "https://api.example.com/export/all"])
            .args(["-H", "X-Api-Key: key-91c0"]),
    );
    assert_contains(&explained, "rl:account=acme");
    assert_contains(MANUAL, &explained);
}

#[test]
fn check_names_the_file_and_the_line_of_an_error() {
    let not_rules = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let error = failure(&["rules", "check", not_rules]);
    assert_contains(&error, "Cargo.toml: line ");
}

#[test]
fn the_error_for_a_bad_store_url_does_not_show_its_password() {
    let error = failure(&[
        "gateway",
        "--rules",
        EXAMPLE_PATH,
        "--listen",
        "127.0.0.1:0",
        "--store",
        "redis://:s3cret",
    ]);
    assert!(!error.contains("s3cret"), "{error}");
}

#[test]
fn check_refuses_for_forward_auth_what_needs_a_response() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    let rules = "rules = [{ name = 'a', limits = ['1/s'], cost_header = 'x-cost' }]";
    fs::write(path, rules).unwrap();
    success(tollgate().args(["rules", "check", path]));
    let error = failure(&["rules", "check", path, "--forward-auth"]);
    assert_contains(&error, "line 1");
}

#[test]
fn bash_completes_a_subcommand() {
    let script = r#"
        source <("$0" completions bash)
        COMP_WORDS=(tollgate rules rep)
        COMP_CWORD=2
        _tollgate tollgate rep rules
        echo "${COMPREPLY[@]}""#;
    let binary = env!("CARGO_BIN_EXE_tollgate");
    let completions = success(Command::new("bash").args(["-c", script, binary]));
    assert_eq!(completions, "replay\n");
}
