//! Signs tokens, and serves their keys.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use tollgate_engine::source::Live;
use tollgate_rules::{RuleSet, TokenError};

/// In seconds since the epoch.
pub(super) const NOW: u64 = 1000;
const PATIENCE: Duration = Duration::from_secs(30);
/// What comes before the seed in an Ed25519 private key.
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// An Ed25519 key, made from its `kid`.
#[derive(Clone, Copy)]
pub(super) struct Key(pub(super) u8);

impl Key {
    pub(super) fn jwk(self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.private(), Algorithm::EdDSA).unwrap();
        jwk.common.key_id = Some(self.0.to_string());
        json!(jwk)
    }

    pub(super) fn header(self) -> Header {
        let mut header = Header::new(Algorithm::EdDSA);
        header.kid = Some(self.0.to_string());
        header
    }

    pub(super) fn sign(self, header: &Header, payload: &Value) -> String {
        jsonwebtoken::encode(header, payload, &self.private()).unwrap()
    }

    pub(super) fn token(self) -> String {
        self.sign(&self.header(), &payload())
    }

    fn private(self) -> EncodingKey {
        EncodingKey::from_ed_der(&[PKCS8_PREFIX, &[self.0; 32]].concat())
    }
}

pub(super) fn payload() -> Value {
    json!({ "sub": "ada", "iss": "login", "aud": "api", "exp": NOW + 60 })
}

pub(super) fn key_set(keys: &[Key]) -> String {
    let keys: Vec<Value> = keys.iter().map(|key| key.jwk()).collect();
    json!({ "keys": keys }).to_string()
}

/// `jwks` is on line 3.
pub(super) fn rules_text(jwks: &str) -> String {
    format!("rules = []\n[jwt]\njwks = '{jwks}'\nissuer = 'login'\naudience = ['web', 'api']")
}

pub(super) fn verify(rules: &Live<RuleSet>, token: &str) -> Result<(), TokenError> {
    verify_at(rules, token, NOW)
}

pub(super) fn verify_at(rules: &Live<RuleSet>, token: &str, secs: u64) -> Result<(), TokenError> {
    let now = UNIX_EPOCH + Duration::from_secs(secs);
    let claims = rules
        .current()
        .verify_token(token.as_bytes(), now)
        .unwrap()?;
    assert_eq!(claims.get("sub"), Some("ada"));
    Ok(())
}

#[track_caller]
pub(super) fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        thread::sleep(Duration::from_millis(10));
    }
}

pub(super) struct KeyServer {
    pub(super) url: String,
    state: Arc<Mutex<ServerState>>,
}

#[derive(Default)]
struct ServerState {
    response: String,
    fetches: usize,
}

impl KeyServer {
    pub(super) fn start(status: u16, body: &str) -> KeyServer {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = KeyServer {
            url: format!("http://{}/keys?app=1", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        server.answer(status, body);
        let state = Arc::clone(&server.state);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
                assert_eq!(lines.next().unwrap(), "GET /keys?app=1 HTTP/1.1");
                lines.find(String::is_empty);
                let mut state = state.lock().unwrap();
                state.fetches += 1;
                let _ = stream.write_all(state.response.as_bytes());
            }
        });
        server
    }

    /// It also sets the count of fetches to 0.
    pub(super) fn answer(&self, status: u16, body: &str) {
        let len = body.len();
        *self.state.lock().unwrap() = ServerState {
            response: format!("HTTP/1.1 {status} \r\nContent-Length: {len}\r\n\r\n{body}"),
            fetches: 0,
        };
    }

    pub(super) fn fetches(&self) -> usize {
        self.state.lock().unwrap().fetches
    }
}
