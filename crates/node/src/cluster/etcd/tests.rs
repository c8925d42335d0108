//! Pins the keys and values in etcd, against a mock of its JSON gateway. Adjacent releases share a
//! cluster, so they may never change.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::{Etcd, EtcdConfig, LeaseId};

const TOPOLOGY_KEY: &str = "/tollgate/c/v1/topology";
const TOPOLOGY: &str = r#"{"epoch":7,"members":[{"address":"h:1","boot":300,"name":"a","phase":"active","replicas":1}]}"#;

struct Request {
    path: String,
    body: Value,
}

fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

/// A client of the cluster `c`, and a mock that gives these replies in turn and returns the requests.
async fn mock_etcd(replies: Vec<Value>) -> (Etcd, JoinHandle<Vec<Request>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = EtcdConfig {
        urls: vec![listener.local_addr().unwrap().to_string()],
        tls: tollgate_net::Live::new(tollgate_net::tls::unused_client_config()),
        login: None,
    };
    let mock = tokio::spawn(async move {
        let mut requests = Vec::new();
        for reply in replies {
            let (stream, _) = listener.accept().await.unwrap();
            requests.push(answer(stream, &reply).await);
        }
        requests
    });
    (Etcd::new(config, "c").unwrap(), mock)
}

async fn answer(stream: TcpStream, reply: &Value) -> Request {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert!(stream.read_line(&mut head).await.unwrap() > 0);
    }
    let head = head.to_ascii_lowercase();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))
        .unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body).await.unwrap();

    let response = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{reply}\n");
    stream.write_all(response.as_bytes()).await.unwrap();
    Request {
        path: head.split(' ').nth(1).unwrap().to_owned(),
        body: serde_json::from_slice(&body).unwrap(),
    }
}

/// The reply to a range request, for a cluster whose one member is `a`.
fn listing() -> Value {
    json!({
        "header": { "revision": "20" },
        "kvs": [
            { "key": base64("/tollgate/c/v1/nodes/a"), "value": base64("300"), "mod_revision": "11" },
            { "key": base64(TOPOLOGY_KEY), "value": base64(TOPOLOGY), "mod_revision": "12" },
        ],
    })
}

fn unchanged_since(key: &str, revision: &str) -> Value {
    json!({ "key": base64(key), "target": "MOD", "result": "EQUAL", "mod_revision": revision })
}

#[tokio::test]
async fn a_watch_lists_the_keys_and_follows_them_from_the_next_revision() {
    let deletion = json!({ "type": "DELETE", "kv": { "key": base64("/tollgate/c/v1/nodes/a") } });
    let events = json!({ "result": { "events": [deletion] } });
    let (etcd, mock) = mock_etcd(vec![listing(), events]).await;

    let mut watch = etcd.watch().await.unwrap();
    assert_eq!(watch.state.topology.members[0].incarnation, 300);
    assert_eq!(watch.state.leases["a"], 300);
    watch.next_change().await.unwrap();
    assert!(watch.state.leases.is_empty());

    let requests = mock.await.unwrap();
    let mut range =
        json!({ "key": base64("/tollgate/c/v1/"), "range_end": base64("/tollgate/c/v10") });
    assert_eq!(requests[0].path, "/v3/kv/range");
    assert_eq!(requests[0].body, range);
    range["start_revision"] = "21".into();
    assert_eq!(requests[1].path, "/v3/watch");
    assert_eq!(requests[1].body, json!({ "create_request": range }));
}

#[tokio::test]
async fn a_name_and_a_topology_are_written_by_compare_and_swap() {
    let succeeded = json!({ "succeeded": true });
    let failed = json!({});
    let (etcd, mock) = mock_etcd(vec![listing(), json!({}), succeeded, failed]).await;

    let seen = etcd.watch().await.unwrap().state;
    let claimed = etcd.claim_name("b", 400, LeaseId(5), &seen).await;
    assert!(claimed.unwrap());
    let written = etcd.write_topology(&seen.topology, "a", &seen).await;
    assert!(!written.unwrap());

    let requests = mock.await.unwrap();
    let name_key = "/tollgate/c/v1/nodes/b";
    let claim = json!({
        "compare": [unchanged_since(name_key, "0")],
        "success": [{ "request_put": { "key": base64(name_key), "value": base64("400"), "lease": "5" } }],
    });
    assert_eq!(requests[2].path, "/v3/kv/txn");
    assert_eq!(requests[2].body, claim);
    let proposal = json!({
        "compare": [
            unchanged_since("/tollgate/c/v1/nodes/a", "11"),
            unchanged_since(TOPOLOGY_KEY, "12"),
        ],
        "success": [{ "request_put": { "key": base64(TOPOLOGY_KEY), "value": base64(TOPOLOGY) } }],
    });
    assert_eq!(requests[3].body, proposal);
}

#[tokio::test]
async fn a_name_is_freed_only_if_its_key_is_unchanged() {
    let succeeded = json!({ "succeeded": true });
    let failed = json!({});
    let (etcd, mock) = mock_etcd(vec![listing(), json!({}), succeeded, failed]).await;

    let seen = etcd.watch().await.unwrap().state;
    assert!(etcd.free_name("a", &seen).await.unwrap());
    assert!(!etcd.free_name("a", &seen).await.unwrap());

    let name_key = "/tollgate/c/v1/nodes/a";
    let deletion = json!({
        "compare": [unchanged_since(name_key, "11")],
        "success": [{ "request_delete_range": { "key": base64(name_key) } }],
    });
    assert_eq!(mock.await.unwrap()[2].body, deletion);
}

#[tokio::test]
async fn some_other_servers_json_is_not_an_empty_cluster() {
    let (etcd, _mock) = mock_etcd(vec![json!({ "status": "ok" })]).await;
    let error = etcd.watch().await.err().unwrap().to_string();
    assert!(error.ends_with("does not answer as etcd does"), "{error}");
}
