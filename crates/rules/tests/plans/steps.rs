//! The keys of a plan's steps, and how rules are grouped into steps.

use crate::support::plan;

/// Keys are stored with the counts, so these may never change.
#[test]
fn the_example_gives_readable_keys_tiers_and_costs() {
    let rules = include_str!("../../../../docs/examples/rules.toml");
    for (request, api_key, expected) in [
        ("GET / 203.0.113.5", "", "rl:ip=203.0.113.5 api*1@10"),
        (
            "GET / 203.0.113.5",
            "invented",
            "rl:ip=203.0.113.5 api*1@10",
        ),
        (
            "GET / 203.0.113.5",
            "key-7f3a",
            "rl:header.x-api-key=key-7f3a api*1@100",
        ),
        (
            "GET /export/a 203.0.113.5",
            "key-91c0",
            "rl:account=acme api*5@100 export*1@2",
        ),
        ("GET / 192.0.2.9", "", ""),
        (
            "GET / ::ffff:192.0.2.9",
            "key-7f3a",
            "rl:header.x-api-key=key-7f3a api*1@100",
        ),
        (
            "GET / 2001:db8:1:2:3::4",
            "",
            "rl:ip=2001:db8:1:2::/64 api*1@10",
        ),
        (
            "POST /users/7/reset 192.0.2.9",
            "",
            "rl:rule=login,ip=192.0.2.9 login*1@5",
        ),
    ] {
        assert_eq!(
            plan(rules, request, &[&format!("x-api-key: {api_key}")]),
            expected,
            "{request} {api_key}"
        );
    }
}

#[test]
fn rules_on_one_identity_share_a_command_up_to_its_size() {
    let mut rules = String::from("[[rules]]\nname = 'all'\nby = []\nlimits = ['1/s']\n");
    for number in 0..20 {
        rules += &format!("[[rules]]\nname = 'r{number}'\nlimits = ['1/s']\n");
    }
    // This line belongs to the last rule.
    rules += "shadow = true";

    let steps = plan(&rules, "GET / 10.0.0.1", &[]);
    let mut rule_counts = Vec::new();
    for step in steps.lines() {
        let (key, parts) = step.split_once(' ').unwrap();
        rule_counts.push((key, parts.split(' ').count()));
    }
    assert_eq!(
        rule_counts,
        [
            ("rl:ip=10.0.0.1", 16),
            ("rl:ip=10.0.0.1", 3),
            ("rl:all", 1),
            ("rl:rule=r19,ip=10.0.0.1", 1)
        ]
    );
}
