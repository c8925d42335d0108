//! `tollgate bench`.

use serde_json::Value;

use crate::support::{failure, node, tollgate};

fn bench(store: &str, flags: &str) -> Value {
    let output = tollgate()
        .args(["bench", "--json", "--store", store])
        .args(flags.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_set_rate_sends_exactly_its_hits_to_the_nodes_that_a_client_would() {
    let nodes = [node(&[]), node(&[])];
    let store = format!("{},{}", nodes[0].url(), nodes[1].url());
    let report = bench(
        &store,
        &format!(
            "--rate 2000 --duration 500ms --keys 100 --sequential --limit 7/day --idle {}",
            nodes[0].url()
        ),
    );
    assert_eq!(
        [&report["allowed"], &report["denied"], &report["errors"]],
        [700, 300, 0]
    );
    assert!(report["idle_ping_ms"]["max"].as_f64() > Some(0.0));
    let keys = nodes
        .each_ref()
        .map(|node| node.connect().call("DBSIZE").parse::<u32>().unwrap());
    assert!(keys[0] > 0 && keys[0] + keys[1] == 100, "{keys:?}");
}

#[test]
fn flat_out_it_counts_what_the_node_does_and_zipf_favours_the_first_key() {
    let node = node(&["--password", "p"]);
    let report = bench(
        &node.url().replace("//", "//:p@"),
        "--duration 300ms --zipf 3 --limit 1000000000/400d",
    );
    let mut conn = node.connect();
    conn.check("AUTH p -> OK");
    assert_eq!(report["decisions"], conn.info("allowed_hits"));
    assert!(conn.call("RL.TOP 1").starts_with("[bench:0000000000 "));
    assert!(failure(&["bench", "--store", &node.url()]).contains("NOAUTH"));
}
