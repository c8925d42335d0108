use tollgate_bindings::{Exchange, Gate};

use crate::support::{added_number, admitted, gate, get, respond, run};

const TWO_RULES: &str = "
    [[rules]]
    name = 'requests'
    limits = ['100/d log']
    header_suffix = 'requests'

    [[rules]]
    name = 'tokens'
    limits = ['1000/d log']
    cost = 10
    cost_header = 'x-cost'
    header_suffix = 'tokens'
";

/// What is left of the requests and the tokens, after one more request that costs no tokens.
fn remaining(gate: &Gate) -> (u64, u64) {
    let plan = respond(&admitted(gate, get("/")), &[("x-cost", "0")]);
    let left = |rule| added_number(&plan, &format!("x-ratelimit-remaining-{rule}"));
    (left("requests"), left("tokens"))
}

fn finish(exchange: &Exchange) {
    run(exchange.finish());
}

#[test]
fn a_cost_with_no_rule_spares_the_rule_that_counts_requests() {
    let gate = gate(TWO_RULES);
    let exchange = admitted(&gate, get("/"));
    exchange.set_cost(40, None);
    let plan = respond(&exchange, &[("content-length", "2"), ("x-cost", "7")]);
    assert_eq!(added_number(&plan, "x-ratelimit-remaining-tokens"), 960);
    finish(&exchange);
    assert_eq!(remaining(&gate), (98, 960));
}

#[test]
fn the_last_report_of_a_stream_counts_even_if_it_is_cut_short() {
    let gate = gate(TWO_RULES);
    let exchange = admitted(&gate, get("/"));
    exchange.set_cost(1, None);
    assert!(respond(&exchange, &[]).is_watched);
    exchange.set_cost(300, None);
    exchange.set_cost(5, Some("requests".to_owned()));
    exchange.close();
    assert_eq!(remaining(&gate), (94, 700));
}

#[test]
fn the_only_rule_takes_a_report_and_its_header_shows_it() {
    let gate = gate("[[rules]]\nname = 'rows'\nlimits = ['100/d log']");
    let exchange = admitted(&gate, get("/"));
    exchange.set_cost(30, None);
    let plan = respond(&exchange, &[("content-length", "2")]);
    assert_eq!(added_number(&plan, "x-ratelimit-remaining"), 70);
}

#[test]
fn an_exception_counts_as_a_500() {
    let gate = gate("[[rules]]\nname = 'api'\nlimits = ['5/d log']\nrefund_on_status = ['5xx']");
    run(admitted(&gate, get("/")).fail());
    let plan = respond(&admitted(&gate, get("/")), &[]);
    assert_eq!(added_number(&plan, "x-ratelimit-remaining"), 4);
}

#[test]
fn a_report_counts_even_if_there_is_never_a_response() {
    let gate = gate(TWO_RULES);
    let exchange = admitted(&gate, get("/"));
    exchange.set_cost(300, None);
    exchange.close();
    assert_eq!(remaining(&gate), (98, 700));
}
