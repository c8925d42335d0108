//! `cost_from` and `concurrent` in a rules file, and costs as text.

use tollgate_rules::{RuleSet, Visibility, parse_cost};

use crate::support::with_one_rule;

#[test]
fn a_faulty_setting_is_refused_with_its_place_and_cause() {
    for (rule, column, cause) in [
        (
            "cost_from = ['query:n']",
            14,
            "expected header:NAME, trailer",
        ),
        ("cost_from = ['json:usage.total']", 14, "starts with /"),
        ("cost_from = ['json:/a~b']", 14, "writes ~ as ~0"),
        ("cost_from = ['trailer:a b']", 14, "the name of a header"),
        ("cost_from = ['header:a', 'Header:A']", 26, "counted twice"),
        ("cost_from = []", 13, "or be left out"),
        (
            "cost_header = 'a'\ncost_from = ['header:b']",
            15,
            "or `cost_from`",
        ),
        (
            "sync = '1s'\ntiers.pro = ['5 concurrent']",
            8,
            "a concurrent limit",
        ),
    ] {
        let error = RuleSet::parse(&with_one_rule("", rule)).err().unwrap();
        let error = error.to_string();
        assert!(
            error.contains(&format!("line 5, column {column}: ")),
            "{error}"
        );
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn forward_auth_refuses_a_rule_that_needs_the_response_and_names_it() {
    for rule in ["cost_from = ['json:/n']", "tiers.pro = ['5 concurrent']"] {
        let rules = RuleSet::parse(&with_one_rule("", rule)).unwrap();
        let error = rules.check_usable(Visibility::RequestsOnly).unwrap_err();
        assert!(error.to_string().contains(r#"in the rule "r""#), "{error}");
    }
}

#[test]
fn a_cost_is_any_number_that_is_not_negative_rounded_up() {
    for text in ["40", " 40 ", "40.0", "39.5", "39.001", "4e1", "+40"] {
        assert_eq!(parse_cost(text.as_bytes()), Some(40), "{text}");
    }
    assert_eq!(parse_cost(b"1e999"), Some(1_000_000_000_000_000));
    for text in ["", "lots", "-1", "inf", "NaN", "40, 40", "0x28"] {
        assert_eq!(parse_cost(text.as_bytes()), None, "{text}");
    }
}
