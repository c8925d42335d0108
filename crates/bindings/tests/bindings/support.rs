use std::time::Duration;

use tollgate_bindings::{
    Admission, Call, Decision, Exchange, Gate, Header, HttpRequest, LimitSpec, Limiter, Outcome,
    Request, RequestSpec, ResponsePlan, RulesSource, Settings,
};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn run(mut call: Call) -> Outcome {
    let result = call.start().or_else(|| call.wait(PATIENCE));
    result.unwrap().unwrap()
}

pub(crate) fn decision(call: Call) -> Decision {
    match run(call) {
        Outcome::Decision(decision) => decision,
        other => panic!("{other:?}"),
    }
}

pub(crate) fn request(limit: &str) -> Request {
    let limit = LimitSpec {
        text: limit.to_owned(),
        ..LimitSpec::default()
    };
    let spec = RequestSpec {
        limits: vec![limit],
        ..RequestSpec::default()
    };
    spec.build().unwrap()
}

pub(crate) fn in_process() -> Limiter {
    Limiter::new(Settings::default()).unwrap()
}

pub(crate) fn gate(rules: &str) -> Gate {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rules).unwrap();
    Gate::new(&in_process(), RulesSource::File(file.path().into())).unwrap()
}

pub(crate) fn get(target: &str) -> HttpRequest {
    HttpRequest {
        method: b"GET".into(),
        target: target.into(),
        peer: Some("192.0.2.1".to_owned()),
        ..HttpRequest::default()
    }
}

pub(crate) fn admit(exchange: &Exchange) -> Admission {
    match run(exchange.admit()) {
        Outcome::Admission(admission) => admission,
        other => panic!("{other:?}"),
    }
}

pub(crate) fn admitted(gate: &Gate, request: HttpRequest) -> Exchange {
    let exchange = gate.begin(request).unwrap();
    let admission = admit(&exchange);
    assert!(
        matches!(admission, Admission::Admitted { .. }),
        "{admission:?}"
    );
    exchange
}

/// The status that a request gets, if its application answers 200.
pub(crate) fn status_of(gate: &Gate, request: HttpRequest) -> u16 {
    match admit(&gate.begin(request).unwrap()) {
        Admission::Admitted { .. } => 200,
        Admission::Refused(response) => response.status,
        Admission::NeedsBody => panic!("a rule reads the body"),
    }
}

pub(crate) fn respond(exchange: &Exchange, headers: &[(&str, &str)]) -> ResponsePlan {
    let headers: Vec<Header> = headers
        .iter()
        .map(|&(name, value)| (name.into(), value.into()))
        .collect();
    match run(exchange.respond(200, &headers)) {
        Outcome::ResponsePlan(plan) => plan,
        other => panic!("{other:?}"),
    }
}

pub(crate) fn added_number(plan: &ResponsePlan, name: &str) -> u64 {
    let mut added = plan.changes.add.iter();
    let (_, value) = added.find(|(added, _)| added == name.as_bytes()).unwrap();
    str::from_utf8(value).unwrap().parse().unwrap()
}
