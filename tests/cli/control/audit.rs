//! The audit log.

use serde_json::{Value, json};

use super::RULES;
use super::users::{bearer, start_with_users};
use crate::support::{Control, assert_contains, http_with_body, node};

/// Oldest first, and without what differs from run to run.
fn entries(control: &Control, query: &str) -> Vec<Value> {
    let page = control.write(&format!("GET /v1/audit?{query}"), "").json();
    let mut entries = page["entries"].as_array().unwrap().clone();
    for entry in &mut entries {
        let fields = entry.as_object_mut().unwrap();
        let time = fields.remove("time").unwrap();
        time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        fields.remove("id").unwrap();
    }
    entries.reverse();
    entries
}

fn actions(control: &Control, query: &str) -> String {
    let mut names = Vec::new();
    for entry in entries(control, query) {
        names.push(entry["action"].as_str().unwrap().to_owned());
    }
    names.join(" ")
}

fn ask_as(control: &Control, name: &str, request: &str, body: &str) -> u16 {
    http_with_body(control.process.address, request, &[&bearer(name)], body).status
}

#[test]
fn every_change_is_recorded_with_its_user_and_no_refusal_is() {
    let node = node(&[]);
    let control = start_with_users(&["--store", &node.url()]);
    let changed_rules = RULES.replace("2/day", "3/day");
    for (name, request, body, status) in [
        ("ada", "PUT /v1/rules", RULES, 200),
        ("ada", "PUT /v1/rules", "faulty", 400),
        ("ada", "PUT /v1/rules", &changed_rules, 200),
        ("ada", "PUT /v1/rules", &changed_rules, 200),
        ("ada", "POST /v1/rules/versions/1/restore", "", 200),
        ("ada", "PUT /v1/clients/a", r#"{"tier": "pro"}"#, 200),
        ("ada", "POST /v1/clients", "a,gold\n", 400),
        ("sam", "PUT /v1/clients/a", r#"{"tier": "free"}"#, 200),
        ("sam", "PUT /v1/clients/a", r#"{"tier": "gold"}"#, 400),
        ("rita", "PUT /v1/clients/a", r#"{"tier": "pro"}"#, 403),
        (
            "sam",
            "PUT /v1/clients/a/overrides/api",
            r#"{"limits": ["9/day"]}"#,
            200,
        ),
        ("sam", "DELETE /v1/clients/a/overrides/api", "", 204),
        (
            "sam",
            "PUT /v1/clients/b/block",
            r#"{"reason": "<b>spam</b>"}"#,
            200,
        ),
        ("ada", "DELETE /v1/clients/b/block", "", 204),
        ("sam", "POST /v1/clients/a/reset", "{}", 200),
        (
            "sam",
            "POST /v1/store/ban",
            r#"{"key": "k", "for": "1h"}"#,
            204,
        ),
        ("sam", "POST /v1/store/unban", r#"{"key": "k"}"#, 204),
        ("sam", "DELETE /v1/clients/a", "", 204),
        ("sam", "DELETE /v1/clients/a", "", 404),
    ] {
        assert_eq!(
            ask_as(&control, name, request, body),
            status,
            "{request} {body}"
        );
    }

    let control = control.kill_and_restart();
    assert_eq!(
        actions(&control, "user=ada"),
        "rules rules restore plan unblock"
    );
    assert_eq!(
        actions(&control, "user=sam"),
        "plan override override block reset ban unban remove"
    );
    assert_eq!(actions(&control, "user=rita"), "");
    assert_eq!(actions(&control, "client=b"), "block unblock");
    assert_eq!(actions(&control, "client=B"), "");
    assert_eq!(
        actions(&control, "client=b&user=sam&action=&before="),
        "block"
    );
    let plan = json!({
        "user": "sam", "action": "plan", "client": "a",
        "from": {"tier": "pro"}, "to": {"tier": "free"},
    });
    assert_eq!(entries(&control, "action=plan&user=sam"), [plan]);
    assert_eq!(
        entries(&control, "action=block")[0]["to"]["reason"],
        "<b>spam</b>"
    );
    let restore = json!({
        "user": "ada", "action": "restore",
        "from": {"version": 2}, "to": {"version": 3, "restored_from": 1, "changed": ["api"]},
    });
    assert_eq!(entries(&control, "action=restore"), [restore]);
}

#[test]
fn a_version_names_the_rules_that_it_adds_changes_and_removes() {
    let control = Control::start(&[]);
    let first = "rules = [
        { name = 'kept', limits = ['1/day'] },
        { name = 'raised', limits = ['1/day'] },
        { name = 'dropped', limits = ['1/day'] },
    ]";
    let second = "default_tier = 'free'
        [[rules]]
        limits = ['1/day'] # Only the spelling differs.
        name = \"kept\"
        [[rules]]
        name = 'raised'
        limits = ['2/day']
        [[rules]]
        name = 'new'
        limits = ['1/day']";
    control.write("PUT /v1/rules", first);
    control.write("PUT /v1/rules", second);
    let first = json!({"version": 1, "added": ["kept", "raised", "dropped"]});
    let second = json!({
        "version": 2, "added": ["new"], "changed": ["raised"], "removed": ["dropped"],
        "settings": ["default_tier"],
    });
    assert_eq!(
        entries(&control, ""),
        [
            json!({"user": "admin token", "action": "rules", "to": first}),
            json!({"user": "admin token", "action": "rules", "from": {"version": 1}, "to": second}),
        ]
    );
}

#[test]
fn a_hashed_id_is_found_but_never_shown() {
    let node = node(&[]);
    let control = Control::start(&["--store", &node.url()]);
    control.write(
        "PUT /v1/rules",
        &format!("hashed = ['header:x-api-key']\n{RULES}"),
    );
    control.write("PUT /v1/clients/key-very-secret", r#"{"tier": "pro"}"#);
    control.write("PUT /v1/clients/key-very-secret/block", "{}");
    control.write("POST /v1/clients/key-very-secret/reset", "{}");
    control.write(
        "POST /v1/store/ban",
        r#"{"client": "key-very-secret", "for": "1h"}"#,
    );
    assert_eq!(
        actions(&control, "client=key-very-secret"),
        "plan block reset ban"
    );
    assert!(!control.get("/v1/audit").body.contains("very-secret"));

    let entry = entries(&control, "action=plan").remove(0);
    let shown = entry["client"].as_str().unwrap().replace('+', "%2B");
    assert_eq!(
        actions(&control, &format!("client={shown}")),
        "plan block reset ban"
    );
}

#[test]
fn an_id_is_found_in_any_case_if_the_rules_ignore_case() {
    let control = Control::start(&[]);
    control.write(
        "PUT /v1/rules",
        &RULES.replace("header:x-api-key", "lowercase:header:x-user"),
    );
    control.write("PUT /v1/clients/Ann@Example.com", r#"{"tier": "pro"}"#);
    control.write("DELETE /v1/clients/ann@example.com", "");
    assert_eq!(actions(&control, "client=ANN@example.com"), "plan remove");
}

#[test]
fn pages_follow_each_other_and_a_faulty_query_says_why() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    for id in ["a", "b", "c"] {
        control.write(&format!("PUT /v1/clients/{id}"), r#"{"tier": "pro"}"#);
    }
    let first = control.get("/v1/audit?limit=2").json();
    assert_eq!(first["entries"][0]["client"], "c");
    assert_eq!(first["entries"][1]["client"], "b");
    let second = control
        .get(&format!("/v1/audit?limit=2&before={}", first["next"]))
        .json();
    assert_eq!(second["entries"][0]["client"], "a");
    assert_eq!(second["entries"][1]["action"], "rules");
    assert_eq!(second.get("next"), None);

    for (query, cause) in [
        ("limit=0", "from 1 to 1000"),
        ("limit=1001", "from 1 to 1000"),
        ("before=yesterday", "the id of an entry"),
        ("action=plans", "one of rules, restore, plan"),
    ] {
        let response = control.get(&format!("/v1/audit?{query}"));
        assert_eq!(response.status, 400);
        assert_contains(&response.body, cause);
    }
}
