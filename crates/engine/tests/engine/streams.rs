//! Costs that are read from a response's body and trailers.

use std::convert::Infallible;
use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use futures_util::{FutureExt, StreamExt, stream};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, Full, StreamBody};
use tollgate_engine::WatchedBody;

use crate::support::{CLIENT_KEY, Fixture, header_map, node};

const ESTIMATE: u64 = 100;
const USAGE: &str = "'json:/usage/in', 'json:/usage/out'";
const JSON: &str = "content-type: application/json";
const EVENTS: &str = "content-type: Text/Event-Stream; charset=utf-8";

fn rules(sources: &str) -> String {
    let limit = format!("limits = ['1000000/h log'], cost = {ESTIMATE}");
    format!("rules = [{{ name = 'llm', {limit}, cost_from = [{sources}] }}]")
}

/// What a whole response is charged. It must be the same however the body is cut up.
async fn cost_of(sources: &str, headers: &[&str], body: &[u8]) -> u64 {
    let fixture = Fixture::in_process(&rules(sources));
    let mut costs = Vec::new();
    for chunk_size in [1, 2, 3, 7, 4096] {
        let before = fixture.used(CLIENT_KEY).await;
        let mut watch = fixture.respond(headers).await.1.unwrap();
        for chunk in body.chunks(chunk_size) {
            watch.read_data(chunk);
        }
        watch.finish().await;
        costs.push(fixture.used(CLIENT_KEY).await - before);
    }
    costs.dedup();
    assert_eq!(costs.len(), 1, "{costs:?}");
    costs[0]
}

#[tokio::test]
async fn a_json_body_costs_the_sum_at_its_pointers() {
    for (body, cost) in [
        (r#"{"usage": {"in": 3, "out": 4.5}}"#, 8),
        ("\u{feff}\r\n{ \"usage\" :{\"in\":\"3\",\"out\":4e1\n}}", 43),
        (r#"{"\u0075sage": {"in": 3}}"#, 3),
        (
            r#"{"a": [{"usage": {"in": 1}}, [], {}], "usage": {"x": {"in": 1}, "out": 4}}"#,
            4,
        ),
        (
            r#"{"usage": {"in": 7}, "text": "\\\",\"usage\":{\"in\":0}\\"}"#,
            7,
        ),
        (r#"{"usage": {"in": 3, "out": "lots"}}"#, ESTIMATE),
        (r#"{"usage": {"in": 300, "out": -1}}"#, 300),
        (r#"{"usage": {"in": 3, "out": {"n": 1}}}"#, ESTIMATE),
        (r#"{"usage": null}"#, ESTIMATE),
        (r#"You said: {"usage": {"in": 0}}"#, ESTIMATE),
        ("]]}}", ESTIMATE),
    ] {
        assert_eq!(
            cost_of(USAGE, &[JSON], body.as_bytes()).await,
            cost,
            "{body}"
        );
    }
    let body = br#"[{"a/b": 1}, {"a/b": 2}]"#;
    let sources = "'json:/1/a~1b', 'header:x-cost'";
    assert_eq!(cost_of(sources, &["x-cost: 10"], body).await, 12);
}

#[tokio::test]
async fn in_a_stream_each_pointer_takes_its_last_value() {
    let events = "\u{feff}data: {\"usage\": {\"in\": 3, \"out\": 1}}\n\n\
        : {\"usage\": {\"in\": 0}}\n\n\
        data: {\"cut\": \"short\n\n\
        data: plain {\"usage\": {\"in\": 0}}\n\n\
        event: delta\ndata:{\"usage\":\nid: 7\ndata: {\"out\": 40\ndata: }}\n\n\
        data: {\"usage\": {\"in\": null}}\n\n\
        data: [DONE]\n\n";
    for line_end in ["\n", "\r\n", "\r"] {
        let body = events.replace('\n', line_end);
        assert_eq!(cost_of(USAGE, &[EVENTS], body.as_bytes()).await, 43);
    }
    let lines = b"{\"usage\": {\"in\": 3, \"out\": 1}}\n{\"usage\": {\"out\": 40}}\n";
    let ndjson = "content-type: application/x-ndjson";
    assert_eq!(cost_of(USAGE, &[ndjson], lines).await, 43);
}

#[tokio::test]
async fn huge_strings_and_deep_nesting_do_not_hide_the_cost() {
    let long = "x".repeat(20_000);
    let deep = "[".repeat(5000) + &"]".repeat(5000);
    let body = format!(r#"data: {{"{long}": "{long}", "deep": {deep}, "usage": {{"in": 7}}}}"#);
    assert_eq!(cost_of(USAGE, &[EVENTS], body.as_bytes()).await, 7);
}

#[tokio::test]
async fn compression_does_not_hide_the_cost() {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(br#"{"usage": {"in": 700}}"#).unwrap();
    let body = encoder.finish().unwrap();
    assert_eq!(
        cost_of(USAGE, &[JSON, "content-encoding: gzip"], &body).await,
        700
    );
    assert_eq!(
        cost_of(USAGE, &[JSON, "content-encoding: br"], &body).await,
        ESTIMATE
    );

    let fixture = Fixture::in_process(&rules(USAGE));
    for (asked, passed_on) in [
        ("br, GZIP;q=0.5, zstd", "gzip"),
        ("br, gzip;q=0, identity;q=0", "identity"),
        ("*", "identity"),
    ] {
        let mut headers = header_map(&[&format!("accept-encoding: {asked}"), "range: bytes=0-9"]);
        fixture
            .admit("/")
            .await
            .unwrap()
            .prepare_request(&mut headers);
        assert_eq!(
            headers,
            header_map(&[&format!("accept-encoding: {passed_on}")])
        );
    }
}

#[tokio::test]
async fn a_compressed_stream_is_read_to_its_end() {
    let text = "data: {\"text\": \"word\"}\n\n".repeat(5000);
    let usage = "data: {\"usage\": {\"in\": 7}}\n\n";

    // Gzip allows several members, one after another.
    let mut gzip = Vec::new();
    for member in [&text, usage] {
        let mut encoder = GzEncoder::new(&mut gzip, Compression::fast());
        encoder.write_all(member.as_bytes()).unwrap();
        encoder.finish().unwrap();
    }
    let headers = [EVENTS, "content-encoding: GZIP"];
    assert_eq!(cost_of(USAGE, &headers, &gzip).await, 7);
    assert_eq!(cost_of(USAGE, &headers, usage.as_bytes()).await, ESTIMATE);

    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all((text + usage).as_bytes()).unwrap();
    let deflate = encoder.finish().unwrap();
    let headers = [EVENTS, "content-encoding: deflate"];
    assert_eq!(cost_of(USAGE, &headers, &deflate).await, 7);
}

#[tokio::test]
async fn hanging_up_costs_at_least_the_estimate_unless_the_true_cost_was_seen() {
    for (content_type, start, cost) in [
        (
            EVENTS,
            "data: {\"usage\": {\"in\": 3, \"out\": 1}}\n\n",
            ESTIMATE,
        ),
        (EVENTS, "data: {\"usage\": {\"in\": 300}}\n\n", 300),
        (JSON, r#"{"usage": {"in": 3, "out": 1"#, ESTIMATE),
        (JSON, r#"{"usage": {"in": 3, "out": 1}, "text": "#, 4),
    ] {
        let fixture = Fixture::in_process(&rules(USAGE));
        let mut watch = fixture.respond(&[content_type]).await.1.unwrap();
        watch.read_data(start.as_bytes());
        drop(watch);
        assert_eq!(fixture.used(CLIENT_KEY).await, cost, "{start}");
    }
}

#[tokio::test]
async fn an_empty_body_is_whole_though_it_is_never_polled() {
    let fixture = Fixture::in_process(&rules("'header:x-cost', 'json:/usage/out'"));
    let watch = fixture.respond(&["x-cost: 7", "content-length: 9"]).await.1;
    let body = WatchedBody::new(Full::new(Bytes::new()), watch);
    assert!(body.is_end_stream());
    drop(body);
    assert_eq!(fixture.used(CLIENT_KEY).await, 7);
}

#[tokio::test]
async fn a_trailer_gives_the_cost() {
    let fixture = Fixture::in_process(&rules("'trailer:x-cost'"));
    let frames = [
        Frame::data(Bytes::from("hello")),
        Frame::trailers(header_map(&["x-cost: 7"])),
    ];
    let inner = StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>)));
    let body = WatchedBody::new(inner, fixture.respond(&[]).await.1);
    assert_eq!(
        body.collect().await.unwrap().trailers().unwrap()["x-cost"],
        "7"
    );
    assert_eq!(fixture.used(CLIENT_KEY).await, 7);
}

#[tokio::test]
async fn only_the_frame_that_ends_a_response_waits_for_the_store() {
    let (_node, url) = node();
    let fixture = Fixture::over(&url, &rules(USAGE));
    let events = ["data: {\"usage\": {\"in\": 7}}\n\n", "data: [DONE]\n\n"];
    let frames = events.map(|event| Ok::<_, Infallible>(Frame::data(Bytes::from(event))));
    let inner = StreamBody::new(stream::iter(frames).chain(stream::pending()));
    let mut body = WatchedBody::new(inner, fixture.respond(&[EVENTS]).await.1);
    assert!(body.frame().now_or_never().is_some());
    assert!(body.frame().now_or_never().is_none());
    assert_eq!(
        body.frame().await.unwrap().unwrap().into_data().unwrap(),
        events[1]
    );
    assert_eq!(fixture.used(CLIENT_KEY).await, 7);

    let json = Bytes::from(r#"{"usage": {"in": 3}}"#);
    let mut body = WatchedBody::new(Full::new(json.clone()), fixture.respond(&[JSON]).await.1);
    assert!(body.frame().now_or_never().is_none());
    assert_eq!(body.collect().await.unwrap().to_bytes(), json);
    assert_eq!(fixture.used(CLIENT_KEY).await, 10);
}
