//! Loading keys and keeping them current, with no tokio runtime.

use std::fs;
use std::net::TcpListener;
use std::time::Instant;

use serde_json::json;
use tollgate_engine::source::{load_rules, parse_rules, replace_rules, watch_rules};
use tollgate_rules::{TokenError, Visibility};

use super::issuer::{Key, KeyServer, key_set, rules_text, verify, wait_until};

const OLD: Key = Key(1);
const NEW: Key = Key(2);

#[test]
fn a_new_kid_brings_a_fetch_that_also_withdraws_the_old_key() {
    let server = KeyServer::start(200, &key_set(&[OLD]));
    let rules = parse_rules(&rules_text(&server.url)).unwrap();
    wait_until(|| server.fetches() == 1);
    wait_until(|| verify(&rules, &OLD.token()).is_ok());

    server.answer(200, &key_set(&[NEW]));
    wait_until(|| verify(&rules, &NEW.token()).is_ok());
    assert_eq!(verify(&rules, &OLD.token()), Err(TokenError::UnknownKey));
}

#[test]
fn forged_tokens_bring_one_fetch_in_five_seconds() {
    let server = KeyServer::start(200, &key_set(&[OLD]));
    let started = Instant::now();
    let rules = parse_rules(&rules_text(&server.url)).unwrap();
    let forged = NEW.token();
    let mut sent = 0;
    wait_until(|| {
        assert_eq!(verify(&rules, &forged), Err(TokenError::UnknownKey));
        sent += 1;
        sent > 30 && server.fetches() >= 2
    });
    assert!(server.fetches() as u64 <= 2 + started.elapsed().as_secs() / 5);
}

#[test]
fn the_last_keys_outlive_bad_answers_and_reloads() {
    let too_large = key_set(&[NEW]) + &" ".repeat(1 << 20);
    let too_many = json!({ "keys": vec![NEW.jwk(); 257] }).to_string();
    let bad_answers = [
        (500, key_set(&[NEW])),
        (200, "<html>".to_owned()),
        (200, "{}".to_owned()),
        (200, too_large),
        (200, too_many),
    ];
    std::thread::scope(|scope| {
        for (status, body) in &bad_answers {
            scope.spawn(move || {
                let server = KeyServer::start(200, &key_set(&[OLD]));
                let text = rules_text(&server.url);
                let rules = parse_rules(&text).unwrap();
                wait_until(|| server.fetches() == 1);

                server.answer(*status, body);
                assert!(verify(&rules, &NEW.token()).is_err());
                // The retry shows that the first bad answer has been dealt with.
                wait_until(|| server.fetches() >= 2);
                replace_rules(&rules, &text).unwrap();
                assert_eq!(verify(&rules, &OLD.token()), Ok(()));
                assert_eq!(verify(&rules, &NEW.token()), Err(TokenError::UnknownKey));
            });
        }
    });
}

#[test]
fn rules_load_while_the_issuer_is_down_and_get_their_keys_later() {
    let server = KeyServer::start(503, "");
    let rules = parse_rules(&rules_text(&server.url)).unwrap();
    assert_eq!(verify(&rules, &OLD.token()), Err(TokenError::UnknownKey));
    server.answer(200, &key_set(&[OLD]));
    wait_until(|| verify(&rules, &OLD.token()).is_ok());
}

#[test]
fn rules_load_while_the_issuer_hangs() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", silent.local_addr().unwrap());
    let rules = parse_rules(&rules_text(&url)).unwrap();
    assert_eq!(verify(&rules, &OLD.token()), Err(TokenError::UnknownKey));
}

#[test]
fn a_key_file_is_found_beside_the_rules_and_is_watched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rules.toml");
    let keys = folder.path().join("keys.json");
    fs::write(&path, rules_text("keys.json")).unwrap();
    fs::write(&keys, key_set(&[OLD])).unwrap();
    let rules = watch_rules(&path, Visibility::RequestsOnly).unwrap();
    assert_eq!(verify(&rules, &OLD.token()), Ok(()));

    fs::write(&keys, key_set(&[NEW])).unwrap();
    wait_until(|| verify(&rules, &OLD.token()) == Err(TokenError::UnknownKey));
    wait_until(|| verify(&rules, &NEW.token()).is_ok());
}

#[test]
fn a_missing_file_or_secret_stops_only_rules_that_are_put_in_force() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rules.toml");
    fs::write(folder.path().join("secret.json"), r#""hunter2""#).unwrap();
    for (setting, cause) in [
        ("jwks = 'missing.json'", "column 8: cannot read the keys in"),
        ("jwks = 'secret.json'", "it is not a JWK set"),
        ("secret_env = 'NEVER_SET'", "NEVER_SET, which is not set"),
    ] {
        fs::write(&path, format!("rules = []\n[jwt]\n{setting}")).unwrap();
        assert!(load_rules(&path, Visibility::RequestsOnly).is_ok());
        let error = watch_rules(&path, Visibility::RequestsOnly).err().unwrap();
        let error = error.to_string();
        assert!(error.contains("line 3") && error.contains(cause), "{error}");
        assert!(!error.contains("hunter2"));
    }
}
