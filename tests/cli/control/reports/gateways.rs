//! The list of gateways, and how a gateway reports.

use serde_json::{Value, json};

use super::{check, columns, follower, report_of, traffic_after};
use crate::control::RULES;
use crate::support::{Control, READER, failure, http, wait_for};

#[track_caller]
fn wait_for_gateways(control: &Control, names: &[&str], expected: Value) {
    wait_for(&expected.to_string(), || {
        columns(&control.get("/v1/gateways").json()["gateways"], names) == expected
    });
}

#[test]
fn a_gateway_shows_its_version_or_the_fault_that_stops_it() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let _auth = follower(&control, &["--name", "auth"]);
    let upstream = control.url();
    let _proxy = follower(&control, &["--name", "proxy", "--upstream", &upstream]);
    let names = ["name", "version", "is_current"];
    wait_for_gateways(
        &control,
        &names,
        json!([["auth", 1, true], ["proxy", 1, true]]),
    );

    // Forward-auth sees no response.
    control.write("PUT /v1/rules", &format!("{RULES}cost_header = 'x-cost'"));
    wait_for_gateways(
        &control,
        &names,
        json!([["auth", 1, false], ["proxy", 2, true]]),
    );
    wait_for("the fault", || {
        let fault = &control.get("/v1/gateways").json()["gateways"][0]["fault"];
        fault
            .as_str()
            .is_some_and(|fault| fault.contains("cost_header"))
    });

    control.write("PUT /v1/rules", RULES);
    let names = ["version", "fault", "address", "applies_blocks"];
    let row = json!([3, null, "127.0.0.1", true]);
    wait_for_gateways(&control, &names, json!([row, row]));
}

#[test]
fn a_gateway_that_stops_reports_its_last_requests_and_leaves_the_list() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let mut gateway = follower(&control, &[]);
    let mut quiet = follower(&control, &["--name", "~quiet", "--no-traffic-reports"]);
    wait_for_gateways(&control, &["version"], json!([[1], [1]]));
    let list = control.get("/v1/gateways").json();
    let name = list["gateways"][0]["name"].as_str().unwrap();
    assert!(name.ends_with(&format!(":{}", gateway.address.port())));

    assert_eq!(check(&quiet, "/", "X-Api-Key: hidden"), 200);
    assert_eq!(check(&gateway, "/", "X-Api-Key: ann"), 200);
    assert!(gateway.stop().success());
    wait_for_gateways(&control, &["name"], json!([["~quiet"]]));
    assert!(quiet.stop().success());
    wait_for_gateways(&control, &["name"], json!([]));
    control.write("POST /v1/reports", &report_of(1, 0, "last", 5).to_string());
    let busiest = &traffic_after(&control, 6)["busiest"];
    assert_eq!(columns(busiest, &["client"]), json!([["last"], ["ann"]]));
}

#[test]
fn a_gateway_of_the_first_release_is_seen_by_its_polls() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let address = control.process.address;
    http(address, "GET /v1/feed?format=2", &[READER]);
    http(
        address,
        "GET /v1/feed",
        &[READER, "X-Forwarded-For: 10.0.0.9"],
    );
    let names = ["name", "version", "applies_blocks", "last_report"];
    wait_for_gateways(&control, &names, json!([["10.0.0.9", 1, false, null]]));
}

#[test]
fn a_faulty_name_is_refused() {
    for name in [" ", "a\nb", &"n".repeat(129)] {
        let complaint = failure(&["gateway", "--rules", "rules.toml", "--name", name]);
        assert!(complaint.contains("1 to 128 bytes"), "{complaint}");
    }
}
