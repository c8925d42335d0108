use tollgate_bindings::{
    Admission, BodyError, FailurePolicy, Gate, HttpRequest, LimitRule, Limiter, RulesSource,
    ServiceSettings, Settings,
};

use crate::support::{admit, admitted, gate, get, in_process, respond, run, status_of};

#[test]
fn a_whole_url_as_the_target_meets_the_rules_for_its_host_and_path() {
    let gate = gate(
        "[[rules]]\nname = 'login'\nhosts = ['example.com']\npaths = ['/login']\nlimits = ['0/d']",
    );
    for target in [
        "http://example.com/login?a",
        "HTTPS://ann@example.com:8443/login",
    ] {
        assert_eq!(status_of(&gate, get(target)), 429, "{target}");
    }
    assert_eq!(
        status_of(&gate, get("/go?to=http://example.com/login")),
        200
    );
}

#[test]
fn identities_with_bytes_that_http_forbids_are_counted_apart() {
    let gate = gate("client = ['header:x-key']\n[[rules]]\nname = 'api'\nlimits = ['1/d log']");
    for status in [200, 429] {
        for id in [&b"a\0"[..], b"a\x01", b"\xff", b"\xfe"] {
            let by_header = HttpRequest {
                headers: vec![(b"X-Key".into(), id.into())],
                ..get("/")
            };
            let by_caller = HttpRequest {
                caller: Some([b"user", id].concat()),
                ..get("/")
            };
            assert_eq!(status_of(&gate, by_header), status, "{id:?}");
            assert_eq!(status_of(&gate, by_caller), status, "{id:?}");
        }
    }
}

#[test]
fn a_body_is_asked_for_and_is_refused_if_it_is_large_or_slow() {
    let gate =
        gate("max_body = 16\n[[rules]]\nname = 'login'\nby = ['json:/user']\nlimits = ['1/d log']");
    let status_with = |pieces: &[&str], error: Option<BodyError>| {
        let exchange = gate.begin(get("/")).unwrap();
        assert!(matches!(admit(&exchange), Admission::NeedsBody));
        for piece in pieces {
            exchange.push_body(piece.as_bytes());
        }
        if let Some(error) = error {
            exchange.fail_body(error);
        }
        match admit(&exchange) {
            Admission::Refused(response) => response.status,
            _ => 200,
        }
    };
    assert_eq!(status_with(&[r#"{"user""#, r#":"ann"}"#], None), 200);
    assert_eq!(status_with(&[r#"{"user":"ann"}"#], None), 429);
    assert_eq!(status_with(&[r#"{"user":"bob"}"#], None), 200);
    assert_eq!(status_with(&[r#"{"user":"a long name"}"#], None), 413);
    assert_eq!(status_with(&["{"], Some(BodyError::Slow)), 408);
}

#[test]
fn every_end_of_an_exchange_frees_its_place() {
    let gate = gate("[[rules]]\nname = 'busy'\nlimits = ['1 concurrent']");
    for has_responded in [false, true] {
        for end in ["caller_left", "fail", "finish", "close"] {
            let exchange = admitted(&gate, get("/"));
            if has_responded {
                assert!(respond(&exchange, &[]).is_watched);
            }
            assert_eq!(status_of(&gate, get("/")), 429);
            match end {
                "caller_left" => exchange.caller_left(),
                "fail" => drop(run(exchange.fail())),
                "finish" => drop(run(exchange.finish())),
                _ => exchange.close(),
            }
            assert_eq!(status_of(&gate, get("/")), 200, "{end}");
        }
    }
}

#[test]
fn limits_in_code_share_a_count_only_on_one_route_or_under_one_name() {
    let limiter = in_process();
    let status = |route: &str, name: Option<&str>| {
        let rule = LimitRule {
            limits: vec!["1/d log".to_owned()],
            route: Some(route.to_owned()),
            name: name.map(str::to_owned),
            ..LimitRule::default()
        };
        status_of(
            &Gate::new(&limiter, RulesSource::Limit(rule)).unwrap(),
            get("/"),
        )
    };
    let long = "é\"\n".repeat(100);
    assert_eq!(status(&format!("{long}a"), None), 200);
    assert_eq!(status(&format!("{long}b"), None), 200);
    assert_eq!(status(&format!("{long}a"), None), 429);
    assert_eq!(status("a", Some("shared")), 200);
    assert_eq!(status("b", Some("shared")), 429);
}

#[test]
fn the_limiters_policy_decides_until_the_rules_service_has_been_reached() {
    for (policy, status) in [(FailurePolicy::Open, 200), (FailurePolicy::Closed, 503)] {
        let settings = Settings {
            policy: Some(policy),
            ..Settings::default()
        };
        let service = ServiceSettings {
            url: "http://127.0.0.1:0".to_owned(),
            token: Some("the rules token".to_owned()),
            ..ServiceSettings::default()
        };
        let limiter = Limiter::new(settings).unwrap();
        let gate = Gate::new(&limiter, RulesSource::Service(service)).unwrap();
        run(gate.ready());
        assert_eq!(status_of(&gate, get("/")), status);
    }
}
