//! HTTP/2, from callers and to the backend.

use std::net::SocketAddr;

use axum::body::Bytes;
use axum::http::{HeaderMap, Request, Response};
use h2::client::SendRequest;
use h2::server::SendResponse;
use h2::{Reason, RecvStream};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::spawn_blocking;

use super::peers::{GET, OK, Peer, Proxy, post};
use super::shedding::small_proxy;
use crate::support::{Backend, Gateway, assert_contains, assert_starts_with};

type Calls = UnboundedReceiver<(Request<RecvStream>, SendResponse<Bytes>)>;

async fn connect(address: SocketAddr) -> SendRequest<Bytes> {
    let stream = TcpStream::connect(address).await.unwrap();
    let (sender, connection) = h2::client::handshake(stream).await.unwrap();
    tokio::spawn(connection);
    sender
}

/// A gateway in front of an HTTP/2 backend whose part the test plays.
async fn proxy() -> (Gateway, Calls) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, calls) = unbounded_channel();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let mut connection = h2::server::handshake(stream).await.unwrap();
            let sender = sender.clone();
            tokio::spawn(async move {
                while let Some(Ok(call)) = connection.accept().await {
                    sender.send(call).unwrap();
                }
            });
        }
    });
    let flags = ["--upstream", &url, "--upstream-http2"];
    (Gateway::start("rules = []", &flags), calls)
}

fn get(path: &str) -> Request<()> {
    let request = Request::get(format!("http://api.test{path}"));
    request.body(()).unwrap()
}

fn trailers() -> HeaderMap {
    HeaderMap::from_iter([("sum".parse().unwrap(), 7.into())])
}

async fn text(body: &mut RecvStream) -> String {
    let mut text = String::new();
    while let Some(data) = body.data().await {
        text += str::from_utf8(&data.unwrap()).unwrap();
    }
    text
}

#[tokio::test(flavor = "multi_thread")]
async fn each_stream_is_counted_and_reaches_the_backend_as_http1() {
    let backend = Backend::start();
    let rules = "rules = [{ name = 'a', hosts = ['api.test'], limits = ['1/h log'] }]";
    let gateway = Gateway::start(rules, &["--upstream", &backend.url]);
    let mut sender = connect(gateway.process.address).await;
    let mut request = get("/a?b");
    for cookie in ["a=1", "b=2"] {
        let cookie = cookie.parse().unwrap();
        request.headers_mut().append("cookie", cookie);
    }
    let (response, _) = sender.send_request(request, true).unwrap();
    let seen = text(response.await.unwrap().body_mut()).await;
    assert_starts_with(&seen, "GET /a?b HTTP/1.1\r\n");
    for line in ["Host: api.test", "Cookie: a=1; b=2", "Via: 2 tollgate"] {
        assert_contains(&seen, &format!("\r\n{line}\r\n"));
    }
    let (response, _) = sender.send_request(get("/"), true).unwrap();
    assert_eq!(response.await.unwrap().status(), 429);
}

#[tokio::test(flavor = "multi_thread")]
async fn streams_and_trailers_pass_both_ways_and_so_does_a_reset() {
    let (gateway, mut calls) = proxy().await;
    let mut sender = connect(gateway.process.address).await;
    let mut request = get("/");
    let te = "trailers".parse().unwrap();
    request.headers_mut().insert("te", te);
    let (response, mut upload) = sender.send_request(request, false).unwrap();
    let (mut request, mut respond) = calls.recv().await.unwrap();
    assert_eq!(request.uri(), "http://api.test/");
    assert_eq!(request.headers()["te"], "trailers");
    let mut download = respond.send_response(Response::new(()), false).unwrap();
    let mut response = response.await.unwrap();
    for (from, to) in [
        (&mut upload, request.body_mut()),
        (&mut download, response.body_mut()),
    ] {
        from.send_data("data".into(), false).unwrap();
        assert_eq!(to.data().await.unwrap().unwrap(), "data");
        from.send_trailers(trailers()).unwrap();
        assert_eq!(to.trailers().await.unwrap(), Some(trailers()));
    }

    let (_response, mut upload) = sender.send_request(get("/"), false).unwrap();
    let (mut request, _respond) = calls.recv().await.unwrap();
    upload.send_reset(Reason::CANCEL);
    assert!(request.body_mut().data().await.unwrap().is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_http1_caller_reaches_the_backend_and_a_refused_stream_is_repeated() {
    let (gateway, mut calls) = proxy().await;
    let request = post("/", 4, "TE: trailers\r\n") + "body";
    let mut caller = Peer::calling(gateway.process.address, request);
    let (mut refused, mut respond) = calls.recv().await.unwrap();
    assert_eq!(text(refused.body_mut()).await, "body");
    respond.send_reset(Reason::REFUSED_STREAM);

    let (mut request, mut respond) = calls.recv().await.unwrap();
    assert_eq!(request.uri(), "http://test/");
    assert!(!request.headers().contains_key("host"));
    assert_eq!(text(request.body_mut()).await, "body");
    let response = Response::builder()
        .header("content-length", 2)
        .header("trailer", "sum");
    let response = response.body(()).unwrap();
    let mut body = respond.send_response(response, false).unwrap();
    body.send_data("ok".into(), false).unwrap();
    body.send_trailers(trailers()).unwrap();
    assert_starts_with(&caller.head(), "HTTP/1.1 200");
    assert_eq!(caller.head(), "2\r\nok\r\n0\r\nSum: 7\r\n\r\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn more_requests_than_one_connection_has_streams_reach_the_backend() {
    let (gateway, mut calls) = proxy().await;
    let mut open = Vec::new();
    for _ in 0..110 {
        let caller = Peer::calling(gateway.process.address, GET);
        open.push((caller, calls.recv().await.unwrap()));
    }
    let (mut caller, (_, mut respond)) = open.pop().unwrap();
    respond.send_response(Response::new(()), true).unwrap();
    assert_eq!(caller.status(), 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn streams_count_as_connections_and_stalled_ones_are_shed() {
    let proxy = small_proxy();
    let mut sender = connect(proxy.address).await;
    let mut unread = Vec::new();
    // The last of these can begin only once one of the first has been shed.
    for _ in 0..50 {
        sender = sender.ready().await.unwrap();
        let (response, _) = sender.send_request(get("/endless"), true).unwrap();
        unread.push(response.await.unwrap());
    }
    let address = proxy.address;
    let other = spawn_blocking(move || Peer::calling(address, GET).status());
    assert_eq!(other.await.unwrap(), 200);
    let oldest = unread[0].body_mut();
    while oldest.data().await.unwrap().is_ok() {}
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_that_outlasts_its_response_keeps_no_connection_to_the_backend() {
    let proxy = Proxy::start("rules = []", &[]);
    let mut sender = connect(proxy.gateway.process.address).await;
    let (response, _upload) = sender.send_request(get("/"), false).unwrap();
    let mut backend = proxy.accept();
    assert_contains(&backend.head(), "Transfer-Encoding: chunked");
    backend.send(OK);
    assert_eq!(text(response.await.unwrap().body_mut()).await, "ok");
    assert_eq!(backend.rest(), "");
}
