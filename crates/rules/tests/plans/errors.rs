//! Which rules files are refused, and with what message.

use tollgate_rules::{RuleSet, RulesError};

use crate::support::with_one_rule;

fn error_in(text: &str) -> RulesError {
    RuleSet::parse(text).err().expect("the file is refused")
}

#[test]
fn an_error_has_its_line_column_and_cause_and_never_a_client_id() {
    for (settings, rule, expected) in [
        ("", "limit = 1", "line 5, column 1: unknown field `limit`"),
        (
            "",
            "tiers.pro = ['10/fortnight']",
            "line 5, column 14: \"10/fortnight\": a limit is count/window",
        ),
        (
            "",
            "tiers.pro = ['1/m', '2/60s']",
            "line 5, column 21: \"2/60s\": a rule has at most",
        ),
        ("", "paths = ['/a/**/b']", "line 5, column 10: "),
        ("", "paths = ['login']", "starts with /"),
        ("", "paths = []", "or be left out"),
        ("", "paths = ['/cut", "line 5, column"),
        ("", "by = ['param:id']", "none of this rule's paths"),
        ("", "max_wait = '1s'", "needs a leaky limit"),
        ("", "refund_on_status = ['6xx']", "a status must"),
        (
            "",
            "ban = { after = 0, within = '1m', for = '1h' }",
            "`after` must",
        ),
        ("", "cost = -1", "line 5, column 8"),
        (
            "",
            "[[rules]]\nname = 'r'\nlimits = []",
            "line 6, column 8: there are two rules named",
        ),
        ("", "[[rules]]\nname = 'cut'", "has no `limits`"),
        (
            "on_failure = 'ajar'",
            "",
            "line 1, column 14: \"ajar\": expected open, closed or local",
        ),
        ("instances = 0", "", "at least 1"),
        (
            "trusted_proxies = ['10.0.0.0/33']",
            "",
            "expected an address or a network",
        ),
        (
            "clients.s3cret = 'gold'",
            "",
            "line 1, column 18: the tier \"gold\" is neither",
        ),
        ("clients.s3cret = { teir = 'gold' }", "", "a client must be"),
        (
            "networks.'10.0.0.0/8' = 'gold'",
            "",
            "line 1, column 25: the tier",
        ),
    ] {
        let error = error_in(&with_one_rule(settings, rule)).to_string();
        assert!(error.contains(expected), "{settings}{rule} gave {error}");
        assert!(!error.contains("s3cret"), "{settings}{rule} gave {error}");
    }
}

#[test]
fn a_file_without_rules_must_say_so() {
    assert!(error_in("# nothing\n").cause.contains("rules = []"));
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let text = format!("rules = {}", "[".repeat(100_000));
    assert!(RuleSet::parse(&text).is_err());
}

#[test]
fn a_byte_order_mark_and_windows_line_ends_are_accepted() {
    let rules = RuleSet::parse("\u{feff}rules = []\r\n").unwrap();
    assert!(rules.rules().is_empty());
}
