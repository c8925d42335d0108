//! Answers another proxy's question: may this request go ahead?

use std::net::IpAddr;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::Full;
use tollgate_engine::{Engine, Refusal, Responder, problem};
use tollgate_net::LogThrottle;
use tollgate_rules::RuleSet;

use crate::CheckHeaders;

/// nginx drops a check's body. A check with this header gets a refusal's body in it too.
const BODY_HEADER: HeaderName = HeaderName::from_static("x-tollgate-body");
/// nginx has 4 KiB for the whole head by default.
const MAX_BODY_HEADER_BYTES: usize = 2048;
const UNTRUSTED: &str =
    "a check must come from loopback, or from one of the rules file's trusted_proxies";

pub(crate) async fn answer(
    engine: &Engine,
    rules: &RuleSet,
    responder: &Responder,
    family: CheckHeaders,
    check: &mut Parts,
    peer: IpAddr,
) -> Result<Response<Full<Bytes>>, Refusal> {
    let request = match family.described_request(check, peer) {
        Ok(request) => request,
        Err(cause) => return Ok(bad_check(peer, cause)),
    };
    if !rules.trusts_peer(&request) {
        return Ok(bad_check(peer, UNTRUSTED));
    }
    let wants_body_header = request.headers.contains_key(BODY_HEADER);
    let verdict = match engine.admit_request(rules, request).await {
        Ok(verdict) => verdict,
        Err(refusal) if wants_body_header => {
            return Ok(refuse_with_body_header(responder, &refusal));
        }
        Err(refusal) => return Err(refusal),
    };
    let mut response = Response::default();
    if let Some(status) = verdict.limit_status() {
        status.write_headers(response.headers_mut());
    }
    verdict.commit();
    Ok(response)
}

fn refuse_with_body_header(responder: &Responder, refusal: &Refusal) -> Response<Full<Bytes>> {
    // nginx turns a denial's status back into 429, and the body must agree with that.
    let for_caller = responder
        .clone()
        .with_deny_status(StatusCode::TOO_MANY_REQUESTS);
    let body: String = for_caller.refuse(refusal).into_body();
    let line = body.trim().replace(['\r', '\n'], " ");
    let mut response = responder.refuse(refusal);
    if line.len() <= MAX_BODY_HEADER_BYTES
        && let Ok(value) = HeaderValue::try_from(line)
    {
        response.headers_mut().insert(BODY_HEADER, value);
    }
    response
}

fn bad_check(peer: IpAddr, cause: &str) -> Response<Full<Bytes>> {
    static LOG: LogThrottle = LogThrottle::new();
    LOG.error(format_args!("refused a check from {peer}: {cause}"));
    problem(StatusCode::BAD_REQUEST, cause)
}
