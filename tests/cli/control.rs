//! The rules service's routes.

use serde_json::json;

use crate::support::{
    ADMIN, Control, Gateway, Process, READER, failure, http, http_with_body, node, tollgate,
};

const RULES: &str = r#"# Plans
client = ["header:x-api-key", "ip"]
default_tier = "free"
[[rules]]
name = "api"
limits = ["2/day log"]
tiers.pro = ["5/day log"]
"#;

#[test]
fn every_described_route_exists_and_takes_the_tokens_that_it_says() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    assert_eq!(
        http(control.process.address, "GET /openapi.json", &[]).status,
        401
    );
    let (description, mut count) = (control.ask("GET /openapi.json", "").json(), 0);
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            // The stream would never end.
            let method = if path.ends_with("stream") {
                "HEAD".into()
            } else {
                method.to_uppercase()
            };
            let request = format!("{method} {}", path.replace("{n}", "1").replace("{id}", "k"));
            let ask = |headers| http(control.process.address, &request, headers);
            for wrong in [
                &[][..],
                &["Authorization: Bearer "],
                &["Authorization: Bearer admin-secre"],
                &["Authorization: admin-secret"],
            ] {
                assert_eq!(ask(wrong).status, 401, "{request}");
            }
            assert_eq!(
                ask(&[READER]).status == 403,
                operation.get("security").is_some(),
                "{request}"
            );
            let response = ask(&[ADMIN]);
            assert!(
                operation["responses"]
                    .get(response.status.to_string())
                    .is_some(),
                "{request}: {response:?}"
            );
            assert!(!response.body.contains("no such route"), "{request}");
            count += 1;
        }
    }
    assert_eq!(count, 16);
    assert!(!control.process.log().contains("secret"));
}

#[test]
fn rules_have_a_history_and_can_be_rolled_back() {
    let control = Control::start(&[]);
    assert_eq!(
        control.ask("GET /v1/rules", "").header("etag"),
        Some("\"0\"")
    );
    assert_eq!(
        control.write("PUT /v1/rules", RULES).header("etag"),
        Some("\"1\"")
    );
    control.write("PUT /v1/rules", "rules = []");
    assert_eq!(control.ask("GET /v1/rules/versions/1", "").body, RULES);
    assert_eq!(
        control
            .write("POST /v1/rules/versions/1/restore", "")
            .json()["version"],
        3
    );
    assert_eq!(control.ask("GET /v1/rules", "").body, RULES);
    let versions = control.ask("GET /v1/rules/versions", "").json();
    let listed: Vec<_> = versions
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["version"], it["restored_from"]]))
        .collect();
    assert_eq!(json!(listed), json!([[3, 1], [2, null], [1, null]]));
    assert_eq!(
        control
            .ask("GET /v1/rules/versions?before=2", "")
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        control.ask("POST /v1/rules/versions/9/restore", "").status,
        404
    );
    assert_eq!(
        http(
            control.process.address,
            "GET /v1/rules",
            &[READER, "If-None-Match: W/\"3\""]
        )
        .status,
        304
    );
}

#[test]
fn of_many_writes_against_one_etag_only_one_is_taken() {
    let control = Control::start(&[]);
    for version in 0..10 {
        let expected = format!("If-Match: \"{version}\"");
        let write = || {
            http_with_body(
                control.process.address,
                "PUT /v1/rules",
                &[ADMIN, &expected],
                RULES,
            )
            .status
        };
        let mut statuses = std::thread::scope(|scope| {
            [(); 4]
                .map(|()| scope.spawn(write))
                .map(|it| it.join().unwrap())
        });
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 412, 412, 412]);
    }
}

#[test]
fn what_is_faulty_is_refused_whole() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    control.write("PUT /v1/clients/k1", r#"{"tier": "pro"}"#);
    for (request, body, status, cause) in [
        (
            "PUT /v1/rules",
            &*RULES.replace("2/day", "2/dya"),
            400,
            "line 6, column 11",
        ),
        (
            "PUT /v1/rules",
            "rules = []\n[clients]\n'$__toml_private_datetime' = 'default'",
            400,
            "line ",
        ),
        ("POST /v1/rules", "", 405, "openapi"),
        ("GET /v1/rules/versions?before=x", "", 400, "before"),
        ("PUT /v1/rules", "", 400, "no [[rules]]"),
        (
            "PUT /v1/rules",
            &RULES.replace("pro", "gold"),
            409,
            "no tier \"pro\"",
        ),
        (
            "PUT /v1/clients/k1",
            r#"{"tier": "gold"}"#,
            400,
            "\"gold\" is neither",
        ),
        (
            "PUT /v1/clients/k1",
            r#"{"tier": "free", "acount": "a"}"#,
            400,
            "unknown field",
        ),
        (
            "POST /v1/clients",
            "client,tier\nk1,free\nk2,free\nk3,gold\n",
            400,
            "line 4",
        ),
    ] {
        let response = control.ask(request, body);
        assert!(
            response.status == status
                && response.json()["detail"].as_str().unwrap().contains(cause),
            "{response:?}"
        );
    }
    for request in ["PUT /v1/rules", "PUT /v1/clients/k1", "POST /v1/clients"] {
        assert_eq!(
            http(
                control.process.address,
                request,
                &[ADMIN, "Content-Length: 300000000"]
            )
            .status,
            413
        );
    }
    assert_eq!(
        control.ask("GET /v1/rules", "").header("etag"),
        Some("\"1\"")
    );
    assert_eq!(
        control.ask("GET /v1/clients/k1", "").json(),
        json!({ "tier": "pro" })
    );
    assert_eq!(control.ask("GET /v1/clients/k2", "").status, 404);
}

#[test]
fn an_acknowledged_write_outlives_a_crash() {
    let mut control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    let imported = control
        .write("POST /v1/clients", "a/b=,pro,acme\ngone,pro\n")
        .json();
    assert_eq!(imported, json!({ "imported": 2, "changed": 2 }));
    control.write("DELETE /v1/clients/gone", "");
    for round in 0..3 {
        control.write(
            "PUT /v1/clients/k%201",
            &format!(r#"{{"tier": "pro", "account": "{round}"}}"#),
        );
        control = control.crash();
        assert_eq!(
            control.ask("GET /v1/clients/k%201", "").json()["account"],
            round.to_string()
        );
    }
    assert_eq!(control.ask("GET /v1/rules", "").body, RULES);
    assert_eq!(
        control.ask("GET /v1/clients/a%2Fb=", "").json(),
        json!({ "tier": "pro", "account": "acme" })
    );
    assert_eq!(control.ask("DELETE /v1/clients/gone", "").status, 404);
}

#[test]
fn clients_are_still_found_when_the_rules_begin_to_read_their_scheme() {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", RULES);
    control.write("POST /v1/clients", "Bearer abc,pro");
    control.write(
        "PUT /v1/rules",
        &RULES.replace("x-api-key", "authorization"),
    );
    control.write("DELETE /v1/clients/abc", "");
    control.write("PUT /v1/rules", "rules = []");
}

#[test]
fn a_database_of_the_first_format_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("tollgate.db"),
        include_bytes!("../data/v1.db"),
    )
    .unwrap();
    let control = Control {
        process: Process::start(&mut Control::command(&folder, "127.0.0.1:0")),
        folder,
    };
    assert_eq!(
        control.ask("GET /v1/rules/versions/1", "").body,
        "rules = []\n"
    );
    assert!(control.ask("GET /v1/rules", "").body.contains("listed-key"));
    assert_eq!(
        control.ask("GET /v1/clients/sample-key", "").json(),
        json!({ "tier": "pro", "account": "acme" })
    );
    assert_eq!(
        control.ask("GET /v1/clients/192.0.2.1", "").json(),
        json!({ "tier": "pro" })
    );
    assert_eq!(control.ask("GET /v1/clients/removed-key", "").status, 404);
}

#[test]
fn a_file_that_is_not_free_to_use_stops_the_start_and_is_left_alone() {
    let control = Control::start(&[]);
    let start = |name| {
        failure(&[
            "control",
            "--listen",
            "127.0.0.1:0",
            "--db",
            control.folder.path().join(name).to_str().unwrap(),
        ])
    };
    assert!(start("tollgate.db").contains("another rules service has it open"));
    let mut later = include_bytes!("../data/v1.db").to_vec();
    later[63] = 2;
    for (name, bytes, cause) in [
        ("later.db", &later[..], "a later release"),
        ("rules.toml", RULES.as_bytes(), "not a database"),
    ] {
        std::fs::write(control.folder.path().join(name), bytes).unwrap();
        assert!(start(name).contains(cause));
        assert_eq!(
            std::fs::read(control.folder.path().join(name)).unwrap(),
            bytes
        );
    }
}

#[test]
fn apply_puts_a_file_in_force_or_says_why_not() {
    let control = Control::start(&[]);
    let apply = |text: &str, token, flags: &[&str]| {
        std::fs::write(control.folder.path().join("rules.toml"), text).unwrap();
        let mut command = tollgate();
        command
            .args(["rules", "apply", "rules.toml", "--to", &control.url()])
            .args(flags);
        let output = command
            .env("TOLLGATE_ADMIN_TOKEN", token)
            .current_dir(&control.folder)
            .output()
            .unwrap();
        assert_eq!(output.status.success(), output.stderr.is_empty());
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_eq!(apply(RULES, "admin-secret", &[]), "applied as version 1\n");
    assert!(apply("\nrules = 1", "admin-secret", &[]).contains("line 2, column 9"));
    assert!(apply(RULES, "reader-secret", &[]).contains("needs the admin token"));
    assert!(apply(RULES, "", &[]).contains("set TOLLGATE_ADMIN_TOKEN"));
    assert!(apply(RULES, "admin-secret", &["--if-version", "7"]).contains("version 1 is in force"));
    assert_eq!(
        control.ask("GET /v1/rules", "").header("etag"),
        Some("\"1\"")
    );
}

#[test]
fn support_finds_the_counters_that_a_gateway_made() {
    let node = node(&[]);
    let (control, gateway) = (
        Control::start(&["--store", &node.url()]),
        Gateway::start(RULES, &["--store", &node.url()]),
    );
    control.write("PUT /v1/rules", RULES);
    let allowed = |key| {
        gateway
            .ask(
                "GET /",
                &["X-Forwarded-Uri: /", &format!("X-Api-Key: {key}")],
            )
            .status
            == 200
    };
    for (key, client) in [("k {1}", "k {1}"), ("", "127.0.0.1")] {
        let subject = json!({ "client": client }).to_string();
        let counter = || {
            control.write("POST /v1/store/lookup", &subject).json()["keys"][0]["counters"][0]
                .clone()
        };
        assert!(allowed(key) && allowed(key));
        assert_eq!(
            json!([counter()["name"], counter()["used"], counter()["limit"]]),
            json!(["api", 2, 2])
        );
        control.write("POST /v1/store/reset", &subject);
        assert!(counter().is_null() && allowed(key));
        control.write(
            "POST /v1/store/ban",
            &json!({ "client": client, "for": "1h" }).to_string(),
        );
        assert!(!allowed(key));
        control.write("POST /v1/store/unban", &subject);
        crate::support::wait_for("the ban to end", || allowed(key));
    }
    assert_eq!(
        control.ask("GET /v1/store", "").json()["nodes"][0]["allowed_hits"],
        8
    );
    for rules in [
        RULES.replace("# Plans", "unknown_clients = 'ip'"),
        RULES.replace("\"2/day log\"", ""),
    ] {
        control.write("PUT /v1/rules", &rules);
        assert_eq!(
            control
                .ask("POST /v1/store/ban", r#"{"client": "k", "for": "1h"}"#)
                .status,
            409
        );
    }
}
