//! `tollgate envoy`, over gRPC.

mod usage;

use std::net::SocketAddr;
use std::os::unix::fs::symlink;

use envoy_types::pb::envoy::extensions::common::ratelimit::v3::RateLimitDescriptor;
use envoy_types::pb::envoy::extensions::common::ratelimit::v3::rate_limit_descriptor::{
    Entry, RateLimitOverride,
};
use envoy_types::pb::envoy::service::ratelimit::v3::RateLimitRequest;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::{Code, DescriptorStatus};
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_service_client::RateLimitServiceClient;
use envoy_types::pb::google::protobuf::UInt64Value;
use tempfile::TempDir;

use crate::support::{Process, failure, metric, node, tollgate, wait_for};

const CONFIG: &str = "
domain: edge
descriptors:
  - {key: user, rate_limit: {unit: year, requests_per_unit: 2, name: usual}, detailed_metric: true}
  - {key: user, value: a*z, rate_limit: {unit: YEAR, requests_per_unit: 3}}
  - {key: user, value: a*, rate_limit: {unit: year, requests_per_unit: 4}, share_threshold: true}
  - {key: user, value: 007, rate_limit: {unlimited: true}, metadata: {any: [thing]}}
  - {key: user, value: abz, rate_limit: {unit: week, requests_per_unit: 0}}
  - {key: user, value: exempt}
  - {key: vip, rate_limit: {unit: year, requests_per_unit: 9, replaces: [{name: usual}]}}
  - {key: trial, shadow_mode: true, rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: model, quota_mode: true, rate_limit: {unit: year, requests_per_unit: 1}}
  - key: path
    descriptors:
      - {key: method, value: POST, rate_limit: {unit: year, requests_per_unit: 5}}
---
";

struct Envoy {
    process: Process,
    metrics: SocketAddr,
    folder: TempDir,
}

/// From `key=value,key=value`, and then perhaps `*hits`, `*-hits` or `@limit`.
fn descriptor(text: &str) -> RateLimitDescriptor {
    let (text, limit) = text.split_once('@').unwrap_or((text, ""));
    let (text, hits) = text.split_once('*').unwrap_or((text, ""));
    let entry = |(key, value): (&str, &str)| Entry {
        key: key.into(),
        value: value.into(),
    };
    RateLimitDescriptor {
        entries: text
            .split(',')
            .filter_map(|pair| pair.split_once('='))
            .map(entry)
            .collect(),
        limit: limit
            .parse()
            .ok()
            .map(|requests_per_unit| RateLimitOverride {
                requests_per_unit,
                unit: 6,
            }),
        hits_addend: hits
            .trim_start_matches('-')
            .parse()
            .ok()
            .map(|value| UInt64Value { value }),
        is_negative_hits: hits.starts_with('-'),
    }
}

/// Replaces the files as Kubernetes does a ConfigMap's.
fn publish(folder: &TempDir, name: &str, config: &str) {
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir(path(name)).unwrap();
    std::fs::write(path(name).join("edge.yaml"), config).unwrap();
    symlink(name, path("..next")).unwrap();
    std::fs::rename(path("..next"), path("..data")).unwrap();
}

impl Envoy {
    fn start(flags: &[&str]) -> Envoy {
        Envoy::with_config(CONFIG, flags)
    }

    fn with_config(config: &str, flags: &[&str]) -> Envoy {
        let folder = tempfile::tempdir().unwrap();
        publish(&folder, "..1", config);
        symlink("..data/edge.yaml", folder.path().join("edge.yaml")).unwrap();
        let mut command = tollgate();
        command.args([
            "envoy",
            "--listen",
            "127.0.0.1:0",
            "--metrics",
            "127.0.0.1:0",
            "--store-timeout",
            "60s",
        ]);
        let mut process = Process::start(command.args(flags).arg("--config").arg(folder.path()));
        Envoy {
            metrics: process.logged_address("metrics on "),
            process,
            folder,
        }
    }

    /// The overall code, and each descriptor's with `remaining/limit`.
    #[tokio::main(flavor = "current_thread")]
    async fn ask(&self, domain: &str, descriptors: &str, timeout: &str) -> String {
        let mut client =
            RateLimitServiceClient::connect(format!("http://{}", self.process.address))
                .await
                .unwrap();
        let descriptors = descriptors.split_whitespace().map(descriptor).collect();
        let mut request = tonic::Request::new(RateLimitRequest {
            domain: domain.into(),
            descriptors,
            hits_addend: 0,
        });
        request
            .metadata_mut()
            .insert("grpc-timeout", timeout.parse().unwrap());
        let word = |code| {
            if code == Code::Ok as i32 {
                "ok"
            } else {
                "over"
            }
        };
        let show = |status: &DescriptorStatus| {
            let limit = status
                .current_limit
                .as_ref()
                .map_or("-".into(), |limit| limit.requests_per_unit.to_string());
            assert_eq!(
                status
                    .duration_until_reset
                    .is_some_and(|time| time.seconds > 0),
                status.current_limit.is_some()
            );
            format!(" {} {}/{limit}", word(status.code), status.limit_remaining)
        };
        match client
            .should_rate_limit(request)
            .await
            .map(tonic::Response::into_inner)
        {
            Ok(reply) => format!(
                "{}:{}",
                word(reply.overall_code),
                reply.statuses.iter().map(show).collect::<String>()
            ),
            Err(status) => format!("{:?}", status.code()),
        }
    }

    #[track_caller]
    fn check(&self, transcript: &str) {
        for (question, expected) in transcript
            .lines()
            .map(|line| line.split_once("->").unwrap())
        {
            assert_eq!(
                self.ask("edge", question, "60S"),
                expected.trim(),
                "{question}"
            );
        }
    }
}

#[test]
fn descriptors_match_by_value_then_wildcard_then_key_at_their_full_depth() {
    let envoy = Envoy::start(&[]);
    envoy.check(
        "user=x user=y                      -> ok: ok 1/2 ok 1/2
         user=aXz user=aYz                  -> ok: ok 2/3 ok 2/3
         user=aX user=aY                    -> ok: ok 3/4 ok 2/4
         user=abz                           -> over: over 0/0
         user=007 user=7 user=exempt        -> ok: ok 4294967295/- ok 1/2 ok 0/-
         path=/ path=/,method=POST          -> ok: ok 0/- ok 4/5
         path=/,method=GET user=x,extra=1   -> ok: ok 0/- ok 0/-
         user=z vip=z                       -> ok: ok 0/- ok 8/9
         other=1@7 user=abz@4294967295      -> ok: ok 6/7 ok 4294967294/4294967295
                                            -> InvalidArgument",
    );
    assert_eq!(envoy.ask("elsewhere", "user=x", "60S"), "ok: ok 0/-");
    assert_eq!(envoy.ask("", "user=x", "60S"), "InvalidArgument");
}

#[test]
fn a_denied_request_costs_nothing_and_hits_may_be_many_none_or_negative() {
    let node = node(&[]);
    let envoy = Envoy::start(&["--store", &node.url()]);
    envoy.check(
        "user=x*0                           -> ok: ok 2/2
         user=big*3                         -> over: over 0/2
         user=big*18446744073709551615      -> over: over 0/2
         user=x*2                           -> ok: ok 0/2
         user=x*0                           -> over: over 0/2
         user=y user=x                      -> over: ok 2/2 over 0/2
         user=x*-1                          -> ok: ok 1/2
         user=y user=x                      -> ok: ok 1/2 ok 0/2
         trial=1 trial=1                    -> ok: ok 0/1 ok 0/1
         model=a                            -> ok: ok 0/1
         model=a model=b                    -> ok: over 0/1 ok 0/1
         model=a model=b user=z             -> over: over 0/1 over 0/1 ok 2/2",
    );
    node.connect().check("EXISTS envoy:edge,user=x -> 1");
    let series = r#"tollgate_gateway_decisions_total{rule="edge.trial",outcome="shadow_denied"}"#;
    assert_eq!(metric(envoy.metrics, series), 1.0);
    Envoy::start(&["--count-denied"]).check(
        "user=y user=x*3                    -> over: ok 1/2 over 0/2
         user=y*0 user=x*0                  -> over: ok 1/2 over 0/2",
    );
}

#[test]
fn the_failure_policy_answers_within_the_callers_deadline() {
    let dead = [
        "--store",
        "redis://127.0.0.1:0",
        "--instances",
        "2",
        "--on-failure",
    ];
    Envoy::start(&[&dead[..], &["closed"]].concat())
        .check("user=x -> over: over 0/-\ntrial=x -> ok: ok 0/-");
    Envoy::start(&[&dead[..], &["local"]].concat())
        .check("user=x -> ok: ok 0/2\nuser=x -> over: over 0/2");
    let node = node(&[]);
    let envoy = Envoy::start(&["--store", &node.url()]);
    envoy.check("user=x -> ok: ok 1/2");
    node.signal("STOP");
    assert_eq!(envoy.ask("edge", "user=x", "12S"), "ok: ok 0/-");
}

#[test]
fn a_config_map_is_reloaded_and_a_faulty_one_leaves_the_old_limits() {
    let mut envoy = Envoy::start(&[]);
    envoy.check("user=x -> ok: ok 1/2");
    publish(
        &envoy.folder,
        "..2",
        &CONFIG.replace("unit: 2,", "unit: 6,"),
    );
    wait_for("the reload", || {
        envoy.ask("edge", "user=x*0", "60S") == "ok: ok 5/6"
    });
    publish(&envoy.folder, "..3", &CONFIG.replace("week", "fortnight"));
    wait_for("the complaint", || {
        envoy.process.log().contains("edge.yaml: line 8")
    });
    envoy.check("user=x -> ok: ok 4/6");
    assert!(envoy.process.stop().success());
}

#[test]
fn a_dangling_link_is_a_fault_until_it_is_removed() {
    let envoy = Envoy::start(&[]);
    let is_faulty = || metric(envoy.metrics, "tollgate_gateway_rules_faulty") == 1.0;
    let link = envoy.folder.path().join("gone.yaml");
    symlink("nowhere", &link).unwrap();
    wait_for("the fault", is_faulty);
    std::fs::remove_file(link).unwrap();
    wait_for("the recovery", || !is_faulty());
}

#[test]
fn a_faulty_file_stops_the_start_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let start = || {
        failure(&[
            "envoy",
            "--listen",
            "127.0.0.1:0",
            "--config",
            folder.path().to_str().unwrap(),
        ])
    };
    assert!(start().contains("has no .yaml"));
    std::fs::write(folder.path().join("a.yml"), "domain: taken").unwrap();
    for (right, wrong, line, cause) in [
        ("value: exempt", "valeu: exempt", 9, "valeu"),
        ("value: exempt", "value: abz", 9, "duplicate"),
        (
            "value: exempt",
            "value: e, share_threshold: true",
            9,
            "needs a value with a *",
        ),
        ("key: vip", "value: vip", 10, "no `key`"),
        (
            "unlimited: true",
            "unlimited: true, unit: day",
            7,
            "no `unit`",
        ),
        ("unit: 9", "unit: -9", 10, "u32"),
        ("replaces:", "name: usual, replaces:", 10, "another limit"),
        ("---", "---\ndomain: more", 17, "one document"),
        ("edge", "taken", 2, "another file"),
    ] {
        std::fs::write(folder.path().join("b.yaml"), CONFIG.replace(right, wrong)).unwrap();
        let complaint = start();
        assert!(
            ["b.yaml", &format!("line {line}"), cause]
                .iter()
                .all(|part| complaint.contains(part)),
            "{complaint}"
        );
    }
}
