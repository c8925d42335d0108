//! A file that is read in pieces means what the whole would, in every spelling of TOML.

use tollgate_rules::{RuleSet, RulesError};

use crate::terms::limits;

const SETTINGS: &str = "client = ['header:key']
rules = [{ name = 'api', limits = ['1/s'], tiers.pro = ['2/s'] }]
";
/// Enough for several pieces.
const COUNT: usize = 1500;

fn error_in(text: &str) -> RulesError {
    RuleSet::parse(text).err().expect(text)
}

/// `pattern` for each client, with its number in place of `N`.
fn rows(pattern: &str) -> String {
    let row = |number: usize| pattern.replace('N', &number.to_string());
    (0..COUNT).map(row).collect()
}

#[test]
fn every_spelling_gives_the_same_clients() {
    let (tier, own) = ("tier = 'pro'", "overrides.api.limits = ['N/h']");
    for clients in [
        format!(
            "[clients]\n{}",
            rows(&format!("kN = {{ {tier}, {own} }} # ]\r\n"))
        ),
        format!(
            "clients = {{\n{}}}",
            rows(&format!("kN = {{ {tier}, {own} }},\n"))
        ),
        format!(
            "clients = {{{}{}}}",
            rows(&format!("kN.{tier},")),
            rows(&format!("kN.{own},"))
        ),
        rows(&format!("[clients.kN]\n{tier}\n"))
            + &rows("[clients.'kN'.overrides.api]\nlimits = [\n'N/h']\n"),
        rows(&format!("clients.kN.{tier}\n"))
            + &rows(&format!("\"clients\" . \"\\u006bN\".{own}\n")),
        rows(&format!("[clients.kN]\n{own}\n")) + "[clients]\n",
    ] {
        let rules = RuleSet::parse(&format!("{SETTINGS}{clients}")).unwrap();
        assert_eq!(rules.client_count(), COUNT);
        for number in [0, 7, COUNT - 1] {
            assert_eq!(
                limits(&rules, &format!("k{number}")),
                format!("{number}/1h sliding")
            );
        }
    }
}

#[test]
fn a_fault_far_into_a_table_has_its_true_place() {
    let before = format!("{SETTINGS}[clients]\n{}", rows("kN = 'pro' # note\n\n"));
    for (row, column, cause) in [
        ("  k7 = 'pro'", 3, "duplicate key"),
        ("[clients.k7]", 10, "duplicate key"),
        ("'k7 ' = 'pro'", 9, "listed twice"),
        ("é = 'pro'", 1, "invalid unquoted key"),
        ("'é' = 'gold'", 7, "the tier \"gold\""),
        ("a = 'pro' 'pro'", 11, "unexpected"),
        ("a = ", 5, ""),
        ("# \u{7}", 3, "control character"),
        ("\u{feff}a = 'pro'", 1, "byte order mark"),
        ("[clients]", 2, "duplicate key"),
    ] {
        let error = error_in(&format!("{before}{row}\n"));
        assert_eq!(
            (error.line, error.column),
            (2 * COUNT + 4, column),
            "{row}: {error}"
        );
        assert!(error.cause.contains(cause), "{row}: {error}");
    }
}

#[test]
fn rules_keep_their_order_and_their_subtables() {
    let rule = "[[rules]]\nname = 'rN'\n[clients.kN]\ntier = 'tN'\n[rules.tiers]\ntN = ['N/s']\n";
    let rules = RuleSet::parse(&format!("client = ['header:key']\n{}", rows(rule))).unwrap();
    for (number, rule) in rules.rules().iter().enumerate() {
        assert_eq!(rule.name, format!("r{number}"));
    }
    assert_eq!(limits(&rules, "k1234"), "1234/1s sliding");
}

/// The `toml` crate, on the whole text, is the reference.
#[test]
fn any_three_statements_are_refused_just_when_they_are_not_toml() {
    let statements = [
        "clients = {}",
        "clients = { a = 'default', b.account = 'x' }",
        "clients = { a = 'default',, }",
        "clients = { a = 'default' ]",
        "clients.a.tier = 'default'",
        "clients.b = 'default'",
        "[clients]",
        "[clients]\na.account = 'x'",
        "[clients.a]",
        "[clients.a.overrides]",
        "[clients.b]\naccount = '''\n[clients]'''",
        "[clients",
        "[networks]\n'::1' = 'default'",
        "networks.'::1' = 'default'",
        "[[rules]]\nname = 'r'\nlimits = []",
        "[rules.tiers]",
    ];
    for first in statements {
        for second in statements {
            for third in statements {
                let text =
                    format!("{first}\n{second}\n{third}\n[[rules]]\nname = 'z'\nlimits = []");
                let error = RuleSet::parse(&text).err();
                let cause = error.as_ref().map_or("", |error| &error.cause);
                let is_about_meaning = [
                    "unknown field",
                    "must be",
                    "two rules",
                    "has no",
                    "invalid type",
                    "expected an address",
                ]
                .iter()
                .any(|words| cause.contains(words));
                if text.parse::<toml::Table>().is_ok() {
                    assert!(error.is_none() || is_about_meaning, "{text}\n{cause}");
                } else {
                    assert!(error.is_some(), "{text}");
                }
            }
        }
    }
}

#[test]
fn a_bracket_that_is_not_closed_is_reported_before_what_it_hides() {
    let error = error_in("[clients]\na = { tier = 'pro'\n[[rules]]\nname = 'r'\nlimits = []");
    assert!((2..=3).contains(&error.line), "{error}");
    assert!(!error.cause.contains("no [[rules]]"), "{error}");
}

#[test]
fn a_huge_list_is_refused_by_its_length() {
    let error = error_in(&format!("rules = []\njunk = [{}]", ",".repeat(2_000_000)));
    assert_eq!((error.line, error.column), (2, 1));
    assert!(error.cause.contains("2000000 keys, values"), "{error}");
    let error = error_in(&format!("rules = [{}]", "1,".repeat(10_001)));
    assert!(error.cause.contains("at most 10000 rules"), "{error}");
}
