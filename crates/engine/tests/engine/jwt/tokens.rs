//! Which tokens have claims.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tollgate_engine::source::{Live, parse_rules, replace_rules};
use tollgate_rules::{RuleSet, TokenError};

use super::issuer::{Key, NOW, payload, rules_text, verify, verify_at};

const KEY: Key = Key(1);

struct Fixture {
    rules: Live<RuleSet>,
    text: String,
    _file: NamedTempFile,
}

fn with_keys(keys: &[Value]) -> Fixture {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{}\r\n", json!({ "keys": keys }))).unwrap();
    let text = rules_text(file.path().to_str().unwrap());
    Fixture {
        rules: parse_rules(&text).unwrap(),
        text,
        _file: file,
    }
}

/// A `value` of null removes the claim.
fn token_with(claim: &str, value: &Value) -> String {
    let mut payload = payload();
    payload[claim] = value.clone();
    let claims = payload.as_object_mut().unwrap();
    claims.retain(|_, value| !value.is_null());
    KEY.sign(&KEY.header(), &payload)
}

#[test]
fn expiry_issuer_and_audience_are_checked() {
    let fixture = with_keys(&[KEY.jwk()]);
    for (claim, value, expected) in [
        ("exp", json!(NOW as f64 + 0.5), Ok(())),
        ("exp", json!(NOW), Err(TokenError::Expired)),
        ("exp", json!(-1), Err(TokenError::Expired)),
        ("exp", json!(null), Err(TokenError::Malformed)),
        ("exp", json!("9999999999"), Err(TokenError::Malformed)),
        ("nbf", json!(NOW), Ok(())),
        ("nbf", json!(NOW + 1), Err(TokenError::NotYetValid)),
        ("nbf", json!("0"), Err(TokenError::Malformed)),
        ("iss", json!("Login"), Err(TokenError::WrongIssuer)),
        ("iss", json!(null), Err(TokenError::WrongIssuer)),
        ("aud", json!(["other", 7, "web"]), Ok(())),
        ("aud", json!("other"), Err(TokenError::WrongAudience)),
        ("aud", json!([]), Err(TokenError::WrongAudience)),
        ("aud", json!(null), Err(TokenError::WrongAudience)),
        ("pad", json!("x".repeat(11_000)), Ok(())),
        ("pad", json!("x".repeat(13_000)), Err(TokenError::Malformed)),
    ] {
        let token = token_with(claim, &value);
        assert_eq!(verify(&fixture.rules, &token), expected, "{claim} {value}");
    }
}

#[test]
fn a_cached_token_has_the_same_lifetime() {
    let fixture = with_keys(&[KEY.jwk()]);
    let token = token_with("nbf", &json!(NOW));
    let at = |secs| verify_at(&fixture.rules, &token, secs);
    assert_eq!(at(NOW), Ok(()));
    assert_eq!(at(NOW + 59), Ok(()));
    assert_eq!(at(NOW + 60), Err(TokenError::Expired));
    assert_eq!(at(NOW - 1), Err(TokenError::NotYetValid));
}

#[test]
fn a_token_is_verified_once_however_many_forged_ones_come() {
    let fixture = with_keys(&[KEY.jwk()]);
    let rules = fixture.rules.current();
    let now = std::time::UNIX_EPOCH;
    let claims = || {
        rules
            .verify_token(KEY.token().as_bytes(), now)
            .unwrap()
            .unwrap()
    };
    let first = claims();
    for seed in 2..50 {
        let forged = Key(seed).sign(&KEY.header(), &payload());
        assert_eq!(
            verify(&fixture.rules, &forged),
            Err(TokenError::BadSignature)
        );
    }
    assert!(std::sync::Arc::ptr_eq(&first, &claims()));
}

#[test]
fn new_settings_apply_to_cached_tokens() {
    let fixture = with_keys(&[KEY.jwk()]);
    for (old, new, expected) in [
        ("'login'", "'other'", Err(TokenError::WrongIssuer)),
        ("'api'", "'other'", Err(TokenError::WrongAudience)),
        ("audience", "# audience", Ok(())),
    ] {
        replace_rules(&fixture.rules, &fixture.text).unwrap();
        assert_eq!(verify(&fixture.rules, &KEY.token()), Ok(()));
        replace_rules(&fixture.rules, &fixture.text.replace(old, new)).unwrap();
        assert_eq!(verify(&fixture.rules, &KEY.token()), expected);
    }
}

#[test]
fn a_forged_token_has_no_claims() {
    let published_secret = json!({ "kty": "oct", "k": URL_SAFE_NO_PAD.encode("secret") });
    let fixture = with_keys(&[KEY.jwk(), published_secret]);
    let token = KEY.token();
    assert_eq!(verify(&fixture.rules, &token), Ok(()));
    assert_eq!(verify(&fixture.rules, &format!("{token}==")), Ok(()));

    let parts: Vec<&str> = token.split('.').collect();
    let [header, body, signature] = parts[..] else {
        panic!("{token}")
    };
    let longer_lived = token_with("exp", &json!(NOW + 9000));
    let other_body = longer_lived.split('.').nth(1).unwrap();
    let none = URL_SAFE_NO_PAD.encode(r#"{"alg":"none","kid":"1"}"#);
    let with_hmac = |secret: &[u8]| {
        let mut header = KEY.header();
        header.alg = Algorithm::HS256;
        let key = EncodingKey::from_secret(secret).unwrap();
        jsonwebtoken::encode(&header, &payload(), &key).unwrap()
    };
    let public_key = URL_SAFE_NO_PAD.decode(KEY.jwk()["x"].as_str().unwrap());
    let mut with_own_key = KEY.header();
    with_own_key.jwk = serde_json::from_value(Key(2).jwk()).unwrap();
    let mut with_extension = KEY.header();
    with_extension.crit = Some(vec!["x".into()]);

    for (forged, expected) in [
        (
            format!("{header}.{other_body}.{signature}"),
            TokenError::BadSignature,
        ),
        (format!("{header}.{body}."), TokenError::BadSignature),
        (
            Key(2).sign(&with_own_key, &payload()),
            TokenError::BadSignature,
        ),
        (Key(2).token(), TokenError::UnknownKey),
        (with_hmac(&public_key.unwrap()), TokenError::UnknownKey),
        (with_hmac(b"secret"), TokenError::UnknownKey),
        (KEY.sign(&with_extension, &payload()), TokenError::Malformed),
        (format!("{none}.{body}."), TokenError::Malformed),
        (format!("{header}.{body}"), TokenError::Malformed),
        (format!("{token}.{signature}"), TokenError::Malformed),
        ("..".to_owned(), TokenError::Malformed),
        (String::new(), TokenError::Malformed),
    ] {
        assert_eq!(verify(&fixture.rules, &forged), Err(expected), "{forged}");
    }
}

#[test]
fn an_unusable_key_does_not_spoil_the_others() {
    let changed = |key: Key, field: &str, value: Value| {
        let mut jwk = key.jwk();
        jwk[field] = value;
        jwk
    };
    let fixture = with_keys(&[
        json!(7),
        json!({ "kty": "RSA", "n": "AQAB", "e": "AQAB" }),
        changed(Key(2), "use", json!("enc")),
        changed(Key(3), "alg", json!("RS256")),
        changed(Key(4), "crv", json!("X25519")),
        changed(Key(5), "x", json!("!")),
        changed(Key(6), "key_ops", json!(["deriveKey"])),
        changed(Key(7), "x", json!("AA")),
        KEY.jwk(),
    ]);
    assert_eq!(verify(&fixture.rules, &KEY.token()), Ok(()));
    for seed in 2..=7 {
        assert!(
            verify(&fixture.rules, &Key(seed).token()).is_err(),
            "{seed}"
        );
    }
}

#[test]
fn a_token_without_a_kid_is_tried_with_four_keys() {
    let fixture = with_keys(&[1, 2, 3, 4, 5].map(|seed| Key(seed).jwk()));
    let header = jsonwebtoken::Header::new(Algorithm::EdDSA);
    let signed_by = |seed| verify(&fixture.rules, &Key(seed).sign(&header, &payload()));
    assert_eq!(signed_by(4), Ok(()));
    assert_eq!(signed_by(5), Err(TokenError::BadSignature));
}
