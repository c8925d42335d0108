//! Gateways that follow a rules service.

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::support::{Control, Process, http, metric, tollgate, wait_for};

const NOBODY: &str = "http://127.0.0.1:0";

fn rules(free: u32) -> String {
    format!(
        r#"client = ["header:x-api-key"]
        clients = {{ listed-key = "pro" }} # and once, commented-key
        rules = [{{ name = "api", limits = ["{free}/day log"], tiers.pro = ["900000/day log"] }}]"#
    )
}

fn command(url: &str, copy: &Path) -> Command {
    let mut command = tollgate();
    command.args([
        "gateway",
        "--listen",
        "127.0.0.1:0",
        "--metrics",
        "127.0.0.1:0",
        "--rules",
        url,
        "--rules-cache",
    ]);
    command
        .arg(copy)
        .env("TOLLGATE_RULES_TOKEN", "reader-secret");
    command
}

fn header(gateway: &Process, key: &str, name: &str) -> Option<u32> {
    let response = http(
        gateway.address,
        "GET /",
        &["X-Forwarded-Uri: /", &format!("X-Api-Key: {key}")],
    );
    response.header(name).map(|value| value.parse().unwrap())
}

fn limit(gateway: &Process, key: &str) -> Option<u32> {
    header(gateway, key, "x-ratelimit-limit")
}

fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

/// Passes connections on to an address that can be changed.
struct Relay {
    url: String,
    target: Arc<Mutex<SocketAddr>>,
}

impl Relay {
    fn to(target: SocketAddr) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay {
            url: format!("http://{}", listener.local_addr().unwrap()),
            target: Arc::new(Mutex::new(target)),
        };
        let target = relay.target.clone();
        std::thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                if let Ok(service) = TcpStream::connect(*target.lock().unwrap()) {
                    copy_in_background(&caller, &service);
                    copy_in_background(&service, &caller);
                }
            }
        });
        relay
    }

    fn switch_to(&self, target: SocketAddr) {
        *self.target.lock().unwrap() = target;
    }
}

fn copy_in_background(from: &TcpStream, to: &TcpStream) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    });
}

#[test]
fn ten_gateways_follow_rules_and_plans_and_keep_usage() {
    let control = Control::start(&[]);
    let copy = control.folder.path().join("shared/copy");
    let fleet = [(); 10].map(|()| Process::start(&mut command(&control.url(), &copy)));
    let reaches = |key, expected| {
        for gateway in &fleet {
            wait_for(key, || limit(gateway, key) == expected);
        }
    };
    reaches("anybody", None);
    control.write("PUT /v1/rules", &rules(5));
    reaches("anybody", Some(5));
    assert_eq!(
        header(&fleet[0], "steady", "x-ratelimit-remaining"),
        Some(4)
    );
    control.write("PUT /v1/rules", &rules(7));
    reaches("anybody", Some(7));
    assert_eq!(
        header(&fleet[0], "steady", "x-ratelimit-remaining"),
        Some(5)
    );
    control.write(
        "POST /v1/clients",
        "steady,pro\nupgraded-key,pro\nlisted-key,default",
    );
    reaches("upgraded-key", Some(900_000));
    reaches("listed-key", Some(7));
    assert_eq!(
        header(&fleet[0], "steady", "x-ratelimit-remaining"),
        Some(899_997)
    );
    control.write("DELETE /v1/clients/listed-key", "");
    reaches("listed-key", Some(900_000));

    // They have all written to one copy.
    wait_for("the copy", || {
        limit(&Process::start(&mut command(NOBODY, &copy)), "listed-key") == Some(900_000)
    });
    let written = String::from_utf8_lossy(&std::fs::read(&copy).unwrap()).into_owned()
        + &fleet[0].log()
        + &control.process.log();
    assert!(
        ["listed-key", "commented-key", "upgraded-key", "secret"]
            .iter()
            .all(|secret| !written.contains(secret))
    );
}

#[test]
fn a_copy_that_another_gateway_has_rewritten_is_not_added_to() {
    let control = Control::start(&[]);
    let copy = control.folder.path().join("copy");
    control.write("PUT /v1/rules", &rules(5));
    let _gateway = Process::start(&mut command(&control.url(), &copy));
    std::fs::write(&copy, include_bytes!("../data/v1.rules-copy")).unwrap();
    control.write("PUT /v1/rules", &rules(7));
    wait_for("the copy", || {
        limit(&Process::start(&mut command(NOBODY, &copy)), "k") == Some(7)
    });
}

#[test]
fn gateways_go_on_without_the_service_and_follow_the_one_that_replaces_it() {
    let mut control = Control::start(&[]);
    control.write("PUT /v1/rules", &rules(5));
    control.write("PUT /v1/clients/old", r#"{"tier": "pro"}"#);
    let relay = Relay::to(control.process.address);
    let url = &relay.url;
    let copy = control.folder.path().join("copy");
    let mut first = Process::start(&mut command(url, &copy));
    let metrics = first.logged_address("metrics on ");
    relay.switch_to("127.0.0.1:0".parse().unwrap());
    assert!(control.process.stop().success());
    wait_for("the outage to show", || {
        metric(metrics, "tollgate_gateway_rules_service_up") == 0.0
    });
    let fleet = [first, Process::start(&mut command(url, &copy))];
    let limits = |gateway| ["old", "new"].map(|key| limit(gateway, key).unwrap());
    assert!(
        complaint(&mut command(url, &control.folder.path().join("none")))
            .contains("cannot reach the rules service")
    );

    let empty = Control::start(&[]);
    relay.switch_to(empty.process.address);
    wait_for("the new service", || {
        metric(metrics, "tollgate_gateway_rules_service_up") == 1.0
    });
    for gateway in &fleet {
        assert_eq!(limits(gateway), [900_000, 5]);
    }
    empty.write("PUT /v1/rules", &rules(7));
    empty.write("PUT /v1/clients/new", r#"{"tier": "pro"}"#);
    for gateway in &fleet {
        wait_for("the new database", || limits(gateway) == [7, 900_000]);
    }
}

#[test]
fn gateways_keep_their_clients_until_a_new_database_has_some() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", &rules(5));
    control.write("PUT /v1/clients/old", r#"{"tier": "pro"}"#);
    let relay = Relay::to(control.process.address);
    let copy = control.folder.path().join("copy");
    let mut first = Process::start(&mut command(&relay.url, &copy));
    let metrics = first.logged_address("metrics on ");
    let kept = || metric(metrics, "tollgate_gateway_clients_kept");
    let limits = |gateway: &Process| ["old", "new"].map(|key| limit(gateway, key).unwrap());

    let empty = Control::start(&[]);
    relay.switch_to(empty.process.address);
    drop(control.process);
    let has_warning = |text| empty.get("/v1/clients/old/details").body.contains(text);
    assert!(has_warning("until it has rules"));
    for free in [7, 8] {
        empty.write("PUT /v1/rules", &rules(free));
        wait_for("the new rules", || limit(&first, "new") == Some(free));
        assert_eq!(limits(&first), [900_000, free]);
    }
    wait_for("the metric", || kept() == 1.0);
    wait_for("the warning", || has_warning("An earlier database's plans"));
    wait_for("the copy", || {
        limits(&Process::start(&mut command(NOBODY, &copy))) == [900_000, 8]
    });
    let restarted = Process::start(&mut command(&relay.url, &copy));
    assert_eq!(limits(&restarted), [900_000, 8]);

    empty.write("PUT /v1/clients/new", r#"{"tier": "pro"}"#);
    for gateway in [&first, &restarted] {
        wait_for("the new clients", || limits(gateway) == [8, 900_000]);
    }
    wait_for("the metric", || kept() == 0.0);

    // To remove the last client is no loss.
    empty.write("DELETE /v1/clients/new", "");
    wait_for("the removal", || limits(&first) == [8, 8]);
}

#[test]
fn a_gateway_that_starts_from_a_copy_in_format_1_learns_of_the_last_clients_removal() {
    let control = Control::start(&[]);
    let copy = control.folder.path().join("copy");
    control.write("PUT /v1/rules", &rules(5));
    control.write("PUT /v1/clients/only", r#"{"tier": "pro"}"#);
    drop(Process::start(&mut command(&control.url(), &copy)));
    control.write("DELETE /v1/clients/only", "");
    control.write("PUT /v1/clients/bad/block", r#"{"for": "1h"}"#);

    let gateway = Process::start(&mut command(&control.url(), &copy));
    assert_eq!(limit(&gateway, "only"), Some(5));
    assert_eq!(limit(&gateway, "bad"), Some(0));
}

#[test]
fn the_first_block_is_appended_to_the_copy() {
    let control = Control::start(&[]);
    let copy = control.folder.path().join("copy");
    control.write("PUT /v1/rules", &rules(5));
    let _gateway = Process::start(&mut command(&control.url(), &copy));
    let before = std::fs::read(&copy).unwrap();
    let frames = before.strip_prefix(b"tollgate-rules-copy 1\n").unwrap();

    control.write("PUT /v1/clients/bad/block", r#"{"for": "1h"}"#);
    wait_for("the copy", || {
        limit(&Process::start(&mut command(NOBODY, &copy)), "bad") == Some(0)
    });
    let after = std::fs::read(&copy).unwrap();
    assert!(after.starts_with(&[b"tollgate-rules-copy 2\n", frames].concat()));
}

#[test]
fn rules_that_a_gateway_cannot_use_leave_its_old_ones_in_force_and_in_the_copy() {
    let control = Control::start(&[]);
    let copy = control.folder.path().join("copy");
    control.write("PUT /v1/rules", &rules(5));
    let mut gateway = Process::start(&mut command(&control.url(), &copy));
    control.write(
        "PUT /v1/rules",
        &rules(7).replace("name =", "cost_header = \"x-cost\", name ="),
    );
    control.write("PUT /v1/clients/k", r#"{"tier": "pro"}"#);
    let metrics = gateway.logged_address("metrics on ");
    wait_for("the plan", || {
        limit(&gateway, "k") == Some(900_000)
            && metric(metrics, "tollgate_gateway_rules_faulty") == 1.0
    });
    assert_eq!(limit(&gateway, "other"), Some(5));
    assert_eq!(
        limit(
            &Process::start(&mut command(&control.url(), &copy)),
            "other"
        ),
        Some(5)
    );
    let proxy_copy = copy.with_extension("proxy");
    drop(Process::start(
        command(&control.url(), &proxy_copy).args(["--upstream", NOBODY]),
    ));
    assert!(complaint(&mut command(&control.url(), &proxy_copy)).contains("sees responses"));
    assert!(
        complaint(command(&control.url(), &copy).env("TOLLGATE_RULES_TOKEN", "x"))
            .contains("the token is wrong")
    );
}

#[test]
fn a_copy_of_the_first_format_is_read_as_far_as_it_is_sound() {
    let sample = include_bytes!("../data/v1.rules-copy");
    let copy = tempfile::NamedTempFile::new().unwrap();
    for (len, last_change) in [(sample.len(), 5), (sample.len() - 1, 900_000)] {
        std::fs::write(&copy, &sample[..len]).unwrap();
        let gateway = Process::start(&mut command(NOBODY, copy.path()));
        let limits = ["anybody", "listed-key", "sample-key", "removed-key"]
            .map(|key| limit(&gateway, key).unwrap());
        assert_eq!(limits, [5, 900_000, 900_000, last_change]);
    }
    std::fs::write(&copy, &sample[..60]).unwrap();
    assert!(complaint(&mut command(NOBODY, copy.path())).contains("cannot reach"));
    std::fs::write(&copy, rules(5)).unwrap();
    assert!(complaint(&mut command(NOBODY, copy.path())).contains("not a copy of the rules"));
}
