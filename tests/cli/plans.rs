//! Billing periods and overrides in a running gateway, and rules files that are large or restless.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use crate::support::{Control, Gateway, Process, http, manual_node, node, tollgate, wait_for};

const MANUAL: &str = include_str!("../../docs/plans.md");
const DAY_SECONDS: u64 = 24 * 60 * 60;
/// How often the writers below change the file.
const WRITE_INTERVAL: Duration = Duration::from_millis(100);

fn rules(clients: &str, rule: &str) -> String {
    format!("client = ['header:key']\n[[rules]]\nname = 'api'\n{rule}\n[clients]\n{clients}\n")
}

/// The limit, remaining and reset that a request is told.
fn ask(gateway: &Process, key: &str) -> [u64; 3] {
    let key = format!("Key: {key}");
    let response = http(gateway.address, "GET /", &["X-Forwarded-Uri: /", &key]);
    ["limit", "remaining", "reset"].map(|name| {
        let value = response.header(&format!("x-ratelimit-{name}"));
        value.expect(name).parse().unwrap()
    })
}

fn limit(gateway: &Process, key: &str) -> u64 {
    ask(gateway, key)[0]
}

#[test]
fn the_example_in_the_manual_is_sound() {
    let (_, rest) = MANUAL.split_once("```toml\n").unwrap();
    let (example, _) = rest.split_once("```").unwrap();
    tollgate_rules::RuleSet::parse(example).unwrap();
}

#[test]
fn a_month_turns_on_each_clients_billing_day() {
    let (node, mut clock) = manual_node();
    let clients = "ann.billing_start = '2026-01-14T00:00[America/New_York]'";
    let text = rules(clients, "limits = ['9/month from billing']");
    let gateway = Gateway::start(&text, &["--store", &node.url()]);
    let remaining = |key| ask(&gateway.process, key)[1];
    assert_eq!([remaining("ann"), remaining("bob")], [8, 8]);

    // The node's clock starts on 1 January 1970.
    let edge_ms = (13 * DAY_SECONDS + 5 * 60 * 60) * 1000;
    clock.call(&format!("RL.CLOCK SET {}", edge_ms - 1));
    assert_eq!([remaining("ann"), remaining("bob")], [7, 7]);
    clock.call(&format!("RL.CLOCK SET {edge_ms}"));
    assert_eq!([remaining("ann"), remaining("bob")], [8, 6]);
}

#[test]
fn an_override_starts_with_a_reload_and_ends_by_itself_and_usage_carries_over() {
    let rule = "limits = ['1000000/h log']";
    let gateway = Gateway::start(&rules("", rule), &[]);
    let mut used = 0;
    let mut is_limit = |wanted| {
        let [limit, remaining, _] = ask(&gateway.process, "ann");
        used += 1;
        assert_eq!(limit - remaining, used);
        limit == wanted
    };
    let set_override = |until: &str| {
        let client =
            format!("ann.overrides.api = {{ limits = ['2000000/h log'], until = {until} }}");
        fs::write(gateway.file(), rules(&client, rule)).unwrap();
    };
    assert!(is_limit(1_000_000));
    set_override("2199-01-01");
    wait_for("the override", || is_limit(2_000_000));
    let soon = SystemTime::now() + Duration::from_secs(1);
    set_override(&jiff::Timestamp::try_from(soon).unwrap().to_string());
    wait_for("its end", || is_limit(1_000_000));
    assert!(SystemTime::now() >= soon);
}

#[test]
fn terms_apply_to_a_synced_rule_and_under_the_local_policy() {
    let clients =
        "ann = { billing_start = 2026-01-14, overrides.api.limits = ['40/year from billing'] }";
    let node = node(&[]);
    let synced = rules(clients, "limits = ['10/h']\nsync = '50ms'");
    let gateway = Gateway::start(&synced, &["--store", &node.url()]);
    assert_eq!(ask(&gateway.process, "ann")[..2], [40, 39]);
    assert_eq!(limit(&gateway.process, "bob"), 10);

    let local = rules(clients, "limits = ['10/h']\non_failure = 'local'");
    let no_store = ["--store", "redis://127.0.0.1:0"];
    let gateway = Gateway::start(&format!("instances = 2\n{local}"), &no_store);
    assert_eq!(ask(&gateway.process, "ann")[..2], [20, 19]);
    assert_eq!(limit(&gateway.process, "bob"), 5);
}

fn follower(url: &str, copy: &Path) -> Process {
    let mut command = tollgate();
    command.args(["gateway", "--listen", "127.0.0.1:0", "--rules", url]);
    command.arg("--rules-cache").arg(copy);
    Process::start(command.env("TOLLGATE_RULES_TOKEN", "reader-secret"))
}

#[test]
fn terms_reach_a_follower_and_its_copy_and_outlive_a_change_of_tier() {
    let control = Control::start(&[]);
    let copy = control.folder.path().join("copy");
    let has_format = |format: &str| {
        let header = format!("tollgate-rules-copy {format}\n");
        fs::read(&copy).unwrap().starts_with(header.as_bytes())
    };
    let rule = "limits = ['5/h']\ntiers.pro = ['50/h']";
    control.write("PUT /v1/rules", &rules("", rule));
    let gateway = follower(&control.url(), &copy);
    assert!(has_format("1"));

    let clients = "ann.overrides.api.limits = ['7/h']";
    control.write("PUT /v1/rules", &rules(clients, rule));
    control.write("PUT /v1/clients/ann", r#"{"tier": "pro"}"#);
    control.write("PUT /v1/clients/bob", r#"{"tier": "pro"}"#);
    wait_for("the last change", || limit(&gateway, "bob") == 50);
    assert_eq!(limit(&gateway, "ann"), 7);
    wait_for("the copy", || has_format("2"));
    assert_eq!(limit(&follower("http://127.0.0.1:0", &copy), "ann"), 7);
}

#[test]
fn a_copy_of_the_second_format_is_read() {
    let copy = tempfile::NamedTempFile::new().unwrap();
    fs::write(&copy, include_bytes!("../data/v2.rules-copy")).unwrap();
    let gateway = follower("http://127.0.0.1:0", copy.path());
    let keys = ["anybody", "override-key", "ended-key", "service-key"];
    assert_eq!(keys.map(|key| limit(&gateway, key)), [5, 7, 5, 50]);
    let denied = ["X-Forwarded-Uri: /", "Key: denied-key"];
    assert_eq!(http(gateway.address, "GET /", &denied).status, 403);
    // Its days start at 09:30 UTC.
    let reset = |key| ask(&gateway, key)[2] as i64;
    let offset = (reset("billing-key") - reset("anybody")).rem_euclid(DAY_SECONDS as i64);
    assert!((offset - (9 * 60 + 30) * 60).abs() < 600, "{offset}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_file_loads_in_a_small_multiple_of_its_size() {
    let peak_mib = |text: &str| Gateway::start(text, &[]).process.peak_mib();
    let row = |number| format!("key-{number:024} = {{ tier = 'default' }}\n");
    let clients: String = (0..40_000).map(row).collect();
    let size_mib = (clients.len() as u64).div_ceil(1 << 20);
    let empty = peak_mib(&rules("", "limits = []"));
    let large = peak_mib(&rules(&clients, "limits = []"));
    assert!(large <= empty + 6 * size_mib, "{large} MiB, and {empty}");
}

/// Calls `write` with 1, 2 and so on, until `check` has ended.
fn while_writing(write: impl Fn(u64) + Sync, check: impl FnOnce()) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_stopped = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = StopOnDrop(&is_stopped);
        scope.spawn(|| {
            for number in (1..).take_while(|_| !is_stopped.load(Ordering::Relaxed)) {
                write(number);
                thread::sleep(WRITE_INTERVAL);
            }
        });
        check();
    });
}

#[test]
fn a_file_that_never_rests_is_loaded_and_so_is_its_last_version() {
    let version = |number: u64| rules("", &format!("limits = ['{}/h']", 1000 + number));
    for is_renamed in [true, false] {
        let gateway = Gateway::start(&version(0), &[]);
        let (file, draft) = (gateway.file(), gateway.folder.path().join("draft"));
        let write = |number| {
            if is_renamed {
                fs::write(&draft, version(number)).unwrap();
                fs::rename(&draft, &file).unwrap();
            } else {
                fs::write(&file, version(number)).unwrap();
            }
        };
        while_writing(write, || {
            wait_for("a new version", || limit(&gateway.process, "k") > 1000);
        });
        write(9000);
        wait_for("the last version", || {
            limit(&gateway.process, "k") == 10_000
        });
    }
}

#[test]
fn a_file_that_is_written_slowly_is_not_loaded_before_its_end() {
    let gateway = Gateway::start(&rules("", "limits = ['5/h']"), &[]);
    let mut file = fs::File::create(gateway.file()).unwrap();
    file.write_all(rules("", "limits = ['7/h']").as_bytes())
        .unwrap();
    let mut longest_pause = Duration::ZERO;
    for number in 0..50 {
        let started = std::time::Instant::now();
        thread::sleep(WRITE_INTERVAL / 3);
        writeln!(file, "key-{number} = 'default'").unwrap();
        longest_pause = longest_pause.max(started.elapsed());
    }
    let early_loads = gateway.process.log().matches("rules reloaded").count();
    // A busy machine can hold the writer back for so long that the file is at rest.
    assert!(early_loads == 0 || longest_pause > WRITE_INTERVAL * 3 / 2);
    wait_for("the whole file", || limit(&gateway.process, "k") == 7);
}
