//! The counts and rankings of real gateways' traffic.

use std::iter::repeat_n;
use std::thread;

use serde_json::{Value, json};

use super::{check, columns, flood, follower, traffic_after};
use crate::control::RULES;
use crate::support::{Control, wait_for};

fn service_with(rules: &str) -> Control {
    let control = Control::start(&[]);
    control.write("PUT /v1/rules", rules);
    control
}

fn encoded(id: &str) -> String {
    id.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

#[test]
fn clients_that_are_denied_4_7_and_787_times_read_so() {
    let control = service_with(RULES);
    let gateway = follower(&control, &[]);
    for (key, denials) in [("small", 4), ("worst", 787), ("ключ-1", 7)] {
        let keys = repeat_n(key.to_owned(), 2 + denials as usize);
        assert_eq!(flood(&gateway, keys), denials);
    }
    let traffic = traffic_after(&control, 804);
    let expected = json!([["worst", 787, 789], ["ключ-1", 7, 9], ["small", 4, 6]]);
    for ranking in ["most_denied", "busiest"] {
        let rows = columns(&traffic[ranking], &["client", "denied", "requests"]);
        assert_eq!(rows, expected);
    }
    let rules = columns(&traffic["rules"], &["rule", "allowed", "denied"]);
    assert_eq!(rules, json!([["api", 6, 798]]));
    let low = columns(&traffic["nearly_exhausted"], &["limit", "remaining"]);
    assert_eq!(low, json!([[2, 0], [2, 0], [2, 0]]));

    for range in ["1m", "6h", "2d", "30d"] {
        let denials = control.get(&format!("/v1/denials?last={range}")).json();
        assert_eq!(
            columns(&denials["clients"], &["client", "denied"]),
            json!([["worst", 787], ["ключ-1", 7], ["small", 4]])
        );
        assert_eq!(denials["unattributed_denials"], 0);
    }
    let one = control.get("/v1/traffic?client=small&rule=api").json();
    assert_eq!(
        [&one["totals"]["allowed"], &one["totals"]["denied"]],
        [2, 4]
    );
}

#[test]
fn the_ranking_is_true_under_floods_through_three_gateways_among_one_off_clients() {
    // The second rule denies everybody, once the first few have passed.
    let shared = "[[rules]]\nname = 'all'\nby = []\nlimits = ['10/day log']";
    let control = service_with(&format!("{RULES}{shared}"));
    control.write("PUT /v1/clients/customer", r#"{"tier": "pro"}"#);
    let fleet = [(); 3].map(|()| follower(&control, &[]));
    // At each gateway `local` is worse than `spread`, but it uses only one.
    let keys_for = |gateway: usize| {
        (0..2000).map(move |number| match number % 50 {
            _ if number == 1333 => "customer".to_owned(),
            0..3 => "spread".to_owned(),
            3..9 if gateway == 0 => "local".to_owned(),
            9 if number > 1000 => "late".to_owned(),
            _ => format!("once-{gateway}-{number}"),
        })
    };
    let denied: u64 = thread::scope(|scope| {
        let floods = [0, 1, 2].map(|index| {
            let gateway = &fleet[index];
            scope.spawn(move || flood(gateway, keys_for(index)))
        });
        floods.map(|flood| flood.join().unwrap()).iter().sum()
    });
    let traffic = traffic_after(&control, 6000);
    assert_eq!(traffic["totals"]["denied"], denied);
    let top = columns(&traffic["most_denied"], &["client", "requests"]);
    let top = top.as_array().unwrap();
    // A report may catch a client with a single request, which ties with the one-offs.
    for (row, (client, sent)) in top
        .iter()
        .zip([("spread", 360), ("local", 240), ("late", 60)])
    {
        assert_eq!(row[0], client, "{top:?}");
        let counted = row[1].as_u64().unwrap();
        assert!((sent * 8 / 10..=sent).contains(&counted), "{top:?}");
    }
    let customer = control.get("/v1/denials?client=customer").json();
    let clients = columns(&customer["clients"], &["client", "denied"]);
    assert_eq!(clients, json!([["customer", 3]]));
}

#[test]
fn each_denial_has_its_cause() {
    let control = service_with(
        r#"client = ["header:x-api-key"]
        deny = [{ paths = ["/admin"] }]
        [[rules]]
        name = "login"
        paths = ["/login"]
        limits = ["1/day log"]
        ban = { after = 1, within = "1h", for = "1h" }
        [[rules]]
        name = "trial"
        paths = ["/search"]
        limits = ["1/hour log"]
        shadow = true
        [[rules]]
        name = "strict"
        paths = ["/pay"]
        limits = ["9/day"]
        on_failure = "closed"
        [[rules]]
        name = "lenient"
        paths = ["/browse"]
        limits = ["9/day"]"#,
    );
    let gateway = follower(&control, &[]);
    let storeless = follower(
        &control,
        &["--store", "redis://127.0.0.1:1", "--store-timeout", "50ms"],
    );
    let key = "X-Api-Key: ann";
    let paths = [
        "/admin", "/search", "/search", "/login", "/login", "/login", "/",
    ];
    let statuses = paths.map(|path| check(&gateway, path, key));
    assert_eq!(statuses, [403, 200, 200, 200, 429, 429, 200]);
    assert_eq!(check(&storeless, "/pay", key), 503);
    assert_eq!(check(&storeless, "/browse", key), 200);

    let traffic = traffic_after(&control, 9);
    let totals = json!({"allowed": 4, "denied": 2, "shadow_denied": 1, "blocked": 1, "failed": 2});
    assert_eq!(traffic["totals"], totals);
    assert_eq!(
        control.get("/v1/traffic?client=ann").json()["totals"],
        totals
    );
    let shadow = columns(&traffic["most_shadow_denied"], &["client", "shadow_denied"]);
    assert_eq!(shadow, json!([["ann", 1]]));
    let denials = control.get("/v1/denials?client=ann").json();
    let causes = columns(&denials["denials"], &["outcome", "rule", "policy"]);
    for cause in [
        json!(["forbidden", null, null]),
        json!(["shadow_denied", "trial", "1/1h log"]),
        json!(["banned", "login", "1/1d log"]),
        json!([
            "refused",
            "strict",
            "the rate limiter cannot reach its store"
        ]),
    ] {
        assert!(causes.as_array().unwrap().contains(&cause), "{causes}");
    }
}

#[test]
fn a_secret_or_misleading_name_is_hashed_and_each_reported_id_blocks_its_client() {
    let control = service_with(
        r#"client = ["header:x-secret", "header:x-api-key", "ip"]
        hashed = ["header:x-secret"]
        trusted_proxies = ["127.0.0.1"]
        rules = [{ name = "api", limits = ["100/day"] }]"#,
    );
    let gateway = follower(&control, &[]);
    let long = format!("X-Api-Key: {}", "long".repeat(500));
    let callers = [
        ("X-Secret: sk_live_very_private", "sk_li+"),
        ("X-Api-Key: 192.0.2.7", "19+"),
        ("X-Api-Key: account:acme", "acc+"),
        (&long, "longlong+"),
        ("X-Forwarded-For: 192.0.2.7", "192.0.2.7"),
        ("X-Forwarded-For: 2001:db8::1", "2001:db8::/64"),
        ("X-Api-Key: a b/%41", "a b/%41"),
    ];
    for (header, _) in callers {
        assert_eq!(check(&gateway, "/", header), 200);
    }
    let traffic = traffic_after(&control, callers.len() as u64);
    let ids: Vec<&Value> = traffic["busiest"].as_array().unwrap().iter().collect();
    for (header, start) in callers {
        let mut ids = ids.iter().map(|row| row["client"].as_str().unwrap());
        let id = ids.find(|id| id.starts_with(start)).expect(start);
        assert_eq!(check(&gateway, "/", header), 200, "{id} is blocked early");
        control.write(&format!("PUT /v1/clients/{}/block", encoded(id)), "{}");
        wait_for(id, || check(&gateway, "/", header) == 403);
    }
    for id in ["sk_live_very_private", "2001:db8::1"] {
        wait_for("the blocked request", || {
            let denials = control.get(&format!("/v1/denials?client={}", encoded(id)));
            denials.json()["denials"][0]["outcome"] == "blocked"
        });
    }
    for name in ["tollgate.db.history", "tollgate.db.history-wal"] {
        let bytes = std::fs::read(control.folder.path().join(name)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("very_private"));
    }
}
