//! `/v1/rules/explain`, which the console's box for trying a request calls.

use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use super::RULES;
use crate::support::{Control, assert_contains, success, tollgate};

fn explain(control: &Control, question: Value) -> Value {
    control
        .write("POST /v1/rules/explain", &question.to_string())
        .json()
}

#[test]
fn it_agrees_with_the_command_that_follows_the_feed() {
    let control = Control::start(&[]);
    let rules =
        RULES.replace(r#""ip"]"#, r#""param:shop", "ip"]"#) + "paths = ['/shops/{shop}', '/']";
    control.write("PUT /v1/rules", &rules);
    let clients = "listed,pro,\nmember,pro,acme\nbarred,pro,globex\n192.0.2.7,pro,\nshop-1,pro,\n";
    control.write("POST /v1/clients", clients);
    control.write(
        "PUT /v1/clients/raised/overrides/api",
        r#"{"limits": ["9/day"]}"#,
    );
    control.write("PUT /v1/clients/account:globex/block", "{}");
    control.write("PUT /v1/clients/198.51.100.0%2F24/block", "{}");

    for (key, url, address, expected) in [
        ("stranger", "/", "192.0.2.1", "2/1d"),
        ("listed", "/", "192.0.2.1", "5/1d"),
        ("member", "/", "192.0.2.1", "account=acme"),
        ("raised", "/", "192.0.2.1", "9/1d"),
        ("", "/", "192.0.2.7", "5/1d"),
        ("", "/shops/shop-1", "192.0.2.1", "5/1d"),
        ("barred", "/", "192.0.2.1", "403"),
        ("listed", "/", "198.51.100.9", "403"),
    ] {
        let question =
            json!({"method": "get", "url": url, "address": address, "headers": {"X-Api-Key": key}});
        let mut answer = explain(&control, question);
        assert_contains(&answer.to_string(), expected);
        let warnings = answer.as_object_mut().unwrap().remove("warnings");
        assert_eq!(warnings, Some(json!([])));

        let printed = success(
            tollgate()
                .args(["rules", "explain", &control.url(), "GET", url, "--json"])
                .args(["--peer", address, "-H", &format!("X-Api-Key: {key}")])
                .env("TOLLGATE_RULES_TOKEN", "reader-secret"),
        );
        assert_eq!(answer, serde_json::from_str::<Value>(&printed).unwrap());
    }
}

#[test]
fn a_draft_is_tried_with_the_service_s_clients_and_without_its_keys() {
    let control = Control::start(&[]);
    let rules = RULES.replace("header:x-api-key", "jwt:sub");
    let rules = format!("jwt.jwks = 'no-such-file.json'\n{rules}");
    control.write("PUT /v1/rules", &rules);
    control.write("PUT /v1/clients/jwt:ann", r#"{"tier": "pro"}"#);

    let key = EncodingKey::from_secret(b"any").unwrap();
    let token = jsonwebtoken::encode(&Header::default(), &json!({"sub": "ann"}), &key).unwrap();
    let question = json!({
        "rules": rules.replace("5/day", "7/day"),
        "url": "https://api.example.com/",
        "headers": {"Authorization": format!("Bearer {token}")},
    });
    let answer = explain(&control, question);
    assert_eq!(answer["keys"][0]["rules"][0]["limits"], json!(["7/1d log"]));
    assert_contains(answer["warnings"][0].as_str().unwrap(), "without checking");
    assert_eq!(control.get("/v1/rules").body, rules);
}

#[test]
fn a_faulty_question_says_why() {
    let control = Control::start(&[]);
    for (question, cause) in [
        (json!({}), "url must be like"),
        (json!({"url": "search"}), "url must be like"),
        (json!({"url": "/", "method": "G T"}), "method must be like"),
        (
            json!({"url": "/", "address": "localhost"}),
            "address must be like",
        ),
        (
            json!({"url": "/", "headers": {"a b": "c"}}),
            "a header's name",
        ),
        (
            json!({"url": "/", "headers": {"a": "b\nc"}}),
            "control character",
        ),
        (json!({"url": "/", "rules": "\nrules = 1"}), r#""line":2"#),
        (json!({"path": "/"}), "unknown field"),
    ] {
        let response = control.ask("POST /v1/rules/explain", &question.to_string());
        assert_eq!(response.status, 400, "{question}");
        assert_contains(&response.body, cause);
    }
}
