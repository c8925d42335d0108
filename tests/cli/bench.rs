//! `tollgate bench`.

use serde_json::Value;

use crate::support::{
    Process, assert_contains, assert_starts_with, failure, node, success, tollgate, wait_for,
};

fn bench(store: &str, flags: &str) -> Value {
    let mut command = tollgate();
    command.args(["bench", "--json", "--store", store]);
    command.args(flags.split(' '));
    serde_json::from_str(&success(&mut command)).unwrap()
}

#[test]
fn a_set_rate_sends_an_exact_number_of_hits_and_spreads_them_over_the_nodes() {
    let first = node(&[]);
    let second = node(&[]);
    let store = format!("{},{}", first.url(), second.url());
    let load = "--rate 2000 --duration 500ms --keys 100 --sequential --limit 7/day";
    let report = bench(&store, &format!("{load} --idle {}", first.url()));
    assert_eq!(report["allowed"], 700);
    assert_eq!(report["denied"], 300);
    assert_eq!(report["errors"], 0);
    assert!(report["idle_ping_ms"]["max"].as_f64().unwrap() > 0.0);

    let keys_on_first = first.connect().number("DBSIZE");
    let keys_on_second = second.connect().number("DBSIZE");
    assert!(keys_on_first > 0);
    assert!(keys_on_second > 0);
    assert_eq!(keys_on_first + keys_on_second, 100);
}

#[test]
fn at_full_speed_its_count_matches_the_nodes_and_zipf_favours_the_first_key() {
    let node = node(&["--password", "p"]);
    let store = format!("redis://:p@{}", node.address);
    let report = bench(&store, "--duration 300ms --zipf 3 --limit 1000000000/400d");
    let mut conn = node.connect();
    conn.check("AUTH p -> OK");
    assert_eq!(report["decisions"], conn.info("allowed_hits"));
    assert_starts_with(&conn.call("RL.TOP 1"), "[bench:0000000000 ");
    assert_contains(&failure(&["bench", "--store", &node.url()]), "NOAUTH");
}

/// Each connection has a hit to send every 200 s.
const SPARSE_LOAD: &str = "--rate 1 --connections 200";

#[test]
fn a_low_rate_does_not_prolong_the_run() {
    let node = node(&[]);
    let report = bench(&node.url(), &format!("{SPARSE_LOAD} --duration 100ms"));
    assert_eq!(report["decisions"], 1);
    assert!(report["seconds"].as_f64().unwrap() < 100.0);
}

#[test]
fn a_signal_ends_a_run_whose_next_hits_are_far_off() {
    let node = node(&[]);
    let mut command = tollgate();
    command.args(["bench", "--store", &node.url(), "--duration", "1h"]);
    let mut bench = Process::spawn(command.args(SPARSE_LOAD.split(' ')));
    let mut conn = node.connect();
    wait_for("the first hit", || conn.info("allowed_hits") > 0);
    assert!(bench.stop().success());
}
