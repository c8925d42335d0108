//! Reloading a rules file, and the `rules` command.

use std::fs;

use crate::support::{Gateway, failure, tollgate, wait_for};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/rules.toml");

fn rules(limit: u32) -> String {
    format!("[[rules]]\nname = 'api'\nlimits = ['{limit}/h log']\n")
}

fn remaining(gateway: &Gateway) -> u32 {
    gateway
        .ask("GET /", &["X-Forwarded-Uri: /"])
        .header("x-ratelimit-remaining")
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_change_applies_however_the_file_was_replaced_and_counts_are_kept() {
    let gateway = Gateway::start(&rules(10), &[]);
    let path = |name| gateway.folder.path().join(name);
    let applied = |count| {
        wait_for("the reload", || {
            gateway.process.log().matches("rules reloaded").count() == count
        })
    };
    assert_eq!(remaining(&gateway), 9);

    let modified = fs::metadata(gateway.file()).unwrap().modified().unwrap();
    fs::write(gateway.file(), rules(20)).unwrap();
    fs::File::open(gateway.file())
        .unwrap()
        .set_modified(modified)
        .unwrap();
    applied(1);
    assert_eq!(remaining(&gateway), 18);

    fs::write(path("new.toml"), rules(30)).unwrap();
    fs::rename(path("new.toml"), gateway.file()).unwrap();
    applied(2);
    assert_eq!(remaining(&gateway), 27);

    fs::create_dir(path("second")).unwrap();
    fs::write(path("second/rules.toml"), rules(40)).unwrap();
    std::os::unix::fs::symlink("second", path("link")).unwrap();
    fs::rename(path("link"), path("data")).unwrap();
    applied(3);
    assert_eq!(remaining(&gateway), 36);
}

#[test]
fn a_bad_reload_leaves_the_old_rules_and_is_reported() {
    let gateway = Gateway::start(&rules(10), &[]);
    for (left, text, complaint) in [
        (9, Some(&rules(99)[..36]), "line 3, column"),
        (8, Some(""), "rules = []"),
        (7, None, "cannot read"),
    ] {
        text.map_or_else(
            || fs::remove_file(gateway.file()),
            |text| fs::write(gateway.file(), text),
        )
        .unwrap();
        wait_for(complaint, || gateway.process.log().contains(complaint));
        assert_eq!(
            (remaining(&gateway), gateway.metric("rules_faulty")),
            (left, 1.0)
        );
    }
    fs::write(gateway.file(), "rules = []").unwrap();
    wait_for("the mended file", || gateway.metric("rules_faulty") == 0.0);
}

#[test]
fn check_and_explain_say_what_the_manual_shows() {
    let printed = |args: &[&str]| {
        String::from_utf8(tollgate().arg("rules").args(args).output().unwrap().stdout).unwrap()
    };
    assert_eq!(printed(&["check", EXAMPLE]), "ok: 3 rules, 2 clients\n");
    let explained = printed(&[
        "explain",
        EXAMPLE,
        "GET",
        "https://api.example.com/export/all",
        "-H",
        "X-Api-Key: key-91c0",
    ]);
    assert!(
        explained.contains("rl:account=acme")
            && include_str!("../../docs/rules.md").contains(&explained),
        "{explained}"
    );
    assert!(include_str!("../../docs/rules.md").contains(&fs::read_to_string(EXAMPLE).unwrap()));
    assert!(
        failure(&[
            "rules",
            "check",
            concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")
        ])
        .contains("Cargo.toml: line ")
    );
    assert!(
        !failure(&[
            "gateway",
            "--rules",
            EXAMPLE,
            "--listen",
            "127.0.0.1:0",
            "--store",
            "redis://:s3cret"
        ])
        .contains("s3cret")
    );
}

#[test]
fn check_refuses_for_forward_auth_what_needs_a_response() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        "rules = [{ name = 'a', limits = ['1/s'], cost_header = 'x-cost' }]",
    )
    .unwrap();
    let check = [
        "rules",
        "check",
        file.path().to_str().unwrap(),
        "--forward-auth",
    ];
    assert!(
        tollgate()
            .args(&check[..3])
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(failure(&check).contains("line 1"));
}

#[test]
fn bash_completes_a_subcommand() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(tollgate rules rep) COMP_CWORD=2
                    _tollgate tollgate rep rules; echo "${COMPREPLY[@]}""#;
    let output = std::process::Command::new("bash")
        .args(["-c", script, env!("CARGO_BIN_EXE_tollgate")])
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"replay\n");
}
