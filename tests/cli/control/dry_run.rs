//! `tollgate rules apply --dry-run`.

use crate::support::{Control, assert_contains, tollgate};

const RULES: &str = "\
[[rules]]
name = 'api'
limits = ['10/min']
tiers.gold = []
tiers.pro = ['100/min']
";

struct Printed {
    is_success: bool,
    stdout: String,
}

fn dry_run(control: &Control, rules: &str, flags: &[&str]) -> Printed {
    let file = control.folder.path().join("new.toml");
    std::fs::write(&file, rules).unwrap();
    let output = tollgate()
        .args(["rules", "apply", "--dry-run", "--to", &control.url()])
        .arg(file)
        .args(flags)
        .env("TOLLGATE_ADMIN_TOKEN", "admin-secret")
        .output()
        .unwrap();
    assert_eq!(control.get("/v1/rules").header("etag"), Some("\"1\""));
    Printed {
        is_success: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
    }
}

#[test]
fn it_prints_the_diff_and_changes_nothing() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);

    let printed = dry_run(&control, &RULES.replace("'10/", "'20/"), &[]);
    assert!(printed.is_success);
    assert_contains(&printed.stdout, "--- version 1\n");
    assert_contains(
        &printed.stdout,
        "-limits = ['10/min']\n+limits = ['20/min']\n",
    );

    let from_windows = format!("\u{feff}{}", RULES.replace('\n', "\r\n"));
    let printed = dry_run(&control, &from_windows, &["--if-version", "1"]);
    assert!(printed.is_success);
    assert_contains(&printed.stdout, "the same as version 1");
}

#[test]
fn it_gives_every_refusal() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    control.write("PUT /v1/clients/ann", r#"{"tier": "gold"}"#);
    control.write("PUT /v1/clients/bob", r#"{"tier": "pro"}"#);

    let printed = dry_run(&control, "rules = []\n", &["--if-version", "7"]);
    assert!(!printed.is_success);
    for refusal in [
        "version 1 is in force",
        "no tier \"gold\"",
        "no tier \"pro\"",
    ] {
        assert_contains(&printed.stdout, refusal);
    }

    let printed = dry_run(&control, &RULES.replace("10/min", "ten"), &[]);
    assert!(!printed.is_success);
    assert_contains(&printed.stdout, "refused: line 3, column");
}
