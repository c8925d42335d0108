//! `tollgate rules test`.

use crate::support::{assert_contains, tollgate};

const RULES: &str = include_str!("../../../docs/examples/rules.toml");
const MANUAL: &str = include_str!("../../../docs/testing-rules.md");
const EXAMPLES: [(&str, &str); 2] = [
    (
        include_str!("../../../docs/examples/saas.toml"),
        include_str!("../../../docs/examples/saas.cases.toml"),
    ),
    (
        include_str!("../../../docs/examples/llm.toml"),
        include_str!("../../../docs/examples/llm.cases.toml"),
    ),
];

/// What it prints, as an error if it fails.
fn test(rules: &str, cases: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rules.toml"), rules).unwrap();
    std::fs::write(folder.path().join("cases.toml"), cases).unwrap();
    let output = tollgate()
        .args(["rules", "test", "rules.toml", "cases.toml"])
        .current_dir(&folder)
        .output()
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    match output.status.code() {
        Some(0) => Ok(printed),
        Some(1) => Err(printed),
        _ => panic!("{printed}"),
    }
}

fn one_request(fields: &str) -> String {
    format!("[[cases]]\nname = 'a'\n\n[[cases.requests]]\n{fields}\n")
}

#[test]
fn the_examples_pass_their_cases_however_those_are_saved() {
    for (rules, cases) in EXAMPLES {
        let printed = test(rules, cases).unwrap_or_else(|printed| panic!("{printed}"));
        let count = cases.matches("[[cases]]").count();
        assert_contains(&printed, &format!("{count} passed, 0 failed"));
        let from_windows = format!("\u{feff}{}", cases.replace('\n', "\r\n"));
        assert_eq!(test(rules, &from_windows), Ok(printed));
    }
}

#[test]
fn the_manuals_case_fails_as_it_shows() {
    let (_, rest) = MANUAL.split_once("```toml\n").unwrap();
    let (cases, _) = rest.split_once("```").unwrap();
    let printed = test(RULES, cases).unwrap_err();
    let (report, _) = printed.split_once("error: ").unwrap();
    assert_contains(MANUAL, &format!("cases.toml\n{report}```"));
}

#[test]
fn each_kind_of_expectation_can_fail() {
    for (fields, failure) in [
        (
            "repeat = 30\nstatus = 200",
            "line 4: GET /, number 21 of 30",
        ),
        ("status = 429", "got 200 (allowed, with 19 remaining)"),
        ("status = 200\nrule = 'api'", "expected a denial by api"),
        (
            "status = 200\nexpect_headers.x-ratelimit-remaining = 7",
            "to be \"7\", got \"19\"",
        ),
    ] {
        assert_contains(&test(RULES, &one_request(fields)).unwrap_err(), failure);
    }
}

#[test]
fn each_case_has_counters_of_its_own() {
    let case = one_request("repeat = 20\nstatus = 200");
    assert_contains(&test(RULES, &case.repeat(2)).unwrap(), "2 passed");
}

#[test]
fn a_faulty_file_is_refused_with_its_line() {
    for (cases, error) in [
        (String::new(), "line 1, column 1: the file has no [[cases]]"),
        ("[[cases]]\nname = 'a'".to_owned(), "has no requests"),
        (
            one_request("path = '/'"),
            "line 4, column 1: this request expects nothing",
        ),
        (
            one_request("stauts = 200"),
            "line 5, column 1: unknown field",
        ),
        (
            one_request("status = 20"),
            "line 5, column 10: expected a status",
        ),
        (one_request("repeat = 0\nstatus = 200"), "expected a count"),
        (one_request("path = 'login'\nstatus = 200"), "starts with /"),
        (
            one_request("rule = 'nope'\nstatus = 429"),
            "no rule has this name",
        ),
        (one_request("claims.sub = 'a'\nstatus = 200"), "no [jwt]"),
        (
            one_request("body = ''\njson.a = 1\nstatus = 200"),
            "another body",
        ),
        (
            one_request("at = 2020-01-01T00:00:00Z\nstatus = 200"),
            "cannot go back",
        ),
        (
            one_request("at = 2027-01-01T00:00:00\nstatus = 200"),
            "with an offset",
        ),
        (
            one_request("repeat = 999999\nevery = '1d'\nstatus = 200"),
            "2199",
        ),
    ] {
        assert_contains(&test(RULES, &cases).unwrap_err(), error);
    }
}
