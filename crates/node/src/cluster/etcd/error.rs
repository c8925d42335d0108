//! Why a call to etcd failed, in etcd's own words and with what to change.

use hyper::StatusCode;

use super::messages::{ErrorReply, GrpcStatus};

// gRPC's status codes.
const INVALID_ARGUMENT: u32 = 3;
const PERMISSION_DENIED: u32 = 7;
const FAILED_PRECONDITION: u32 = 9;
const UNAUTHENTICATED: u32 = 16;

/// How much of a reply that is not JSON is shown. It may be a proxy's whole error page.
const MAX_REASON_CHARS: usize = 200;

/// A part of etcd's reason, and what to change. Several reasons share each gRPC code.
type Remedy = (&'static str, &'static str);

const ALARM_REMEDIES: [Remedy; 2] = [
    (
        "database space exceeded",
        "etcd has its NOSPACE alarm, so compact and defragment it, and run `etcdctl alarm disarm`",
    ),
    (
        "corrupt cluster",
        "etcd has its CORRUPT alarm, so replace the member that `etcdctl alarm list` names",
    ),
];

const REFUSAL_REMEDIES: [Remedy; 6] = [
    (
        "CommonName",
        "give --etcd-cert a certificate with no CN, and log in with --etcd-user and --etcd-password",
    ),
    (
        "404 Not Found",
        "if this is etcd 3.4 or later, turn its JSON gateway on with --enable-grpc-gateway=true, \
         or with `enable-grpc-gateway: true` in its config file",
    ),
    ("user name is empty", "give --etcd-user and --etcd-password"),
    (
        "authentication failed",
        "check --etcd-user and --etcd-password",
    ),
    ("authentication is not enabled", "leave --etcd-user out"),
    (
        "permission denied",
        "let the user of --etcd-user read and write the prefix /tollgate/",
    ),
];

/// Why a call to etcd failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EtcdError {
    /// A retry may succeed.
    #[error("cannot reach etcd: {0}")]
    Unreachable(String),
    /// The settings, or what etcd holds, must be mended first.
    #[error("cannot use etcd: {0}")]
    Refused(String),
    /// etcd takes no writes until an operator clears its alarm.
    #[error("cannot use etcd: {0}")]
    Alarm(String),
}

impl EtcdError {
    /// For an error that came through the JSON gateway.
    pub(super) fn from_reply(origin: &str, reply: ErrorReply) -> EtcdError {
        let (ErrorReply::Unary(status) | ErrorReply::Streamed { error: status }) = reply;
        let GrpcStatus { code, message } = status;
        let is_refusal = matches!(
            code,
            INVALID_ARGUMENT | PERMISSION_DENIED | FAILED_PRECONDITION | UNAUTHENTICATED
        );
        classify(origin, &message, is_refusal)
    }

    /// For an error in plain text, from etcd's HTTP server or from a proxy in front of it.
    pub(super) fn from_http(origin: &str, status: StatusCode, body: &[u8]) -> EtcdError {
        let text: String = String::from_utf8_lossy(body)
            .chars()
            .filter(|character| !character.is_control())
            .take(MAX_REASON_CHARS)
            .collect();
        let reason = format!("{status}: {text}");
        let is_refusal = status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS;
        classify(origin, reason.trim_end_matches([':', ' ']), is_refusal)
    }
}

fn classify(origin: &str, reason: &str, is_refusal: bool) -> EtcdError {
    if let Some(remedy) = find_remedy(&ALARM_REMEDIES, reason) {
        return EtcdError::Alarm(format!("{origin}: {reason}; {remedy}"));
    }
    if !is_refusal {
        return EtcdError::Unreachable(format!("{origin}: {reason}"));
    }
    match find_remedy(&REFUSAL_REMEDIES, reason) {
        Some(remedy) => EtcdError::Refused(format!("{origin}: {reason}; {remedy}")),
        None => EtcdError::Refused(format!("{origin}: {reason}")),
    }
}

fn find_remedy(remedies: &[Remedy], reason: &str) -> Option<&'static str> {
    let (_, remedy) = remedies.iter().find(|(part, _)| reason.contains(part))?;
    Some(remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(reply: &str) -> EtcdError {
        EtcdError::from_reply("etcd", serde_json::from_str(reply).unwrap())
    }

    #[test]
    fn an_expired_token_is_a_refusal_in_the_form_of_each_version() {
        for reply in [
            r#"{"error":"invalid auth token","message":"invalid auth token","code":16}"#,
            r#"{"code":16,"message":"invalid auth token"}"#,
            r#"{"error":{"grpc_code":16,"http_code":401,"message":"invalid auth token"}}"#,
            r#"{"error":{"code":16,"message":"invalid auth token"}}"#,
        ] {
            let error = parse(reply).to_string();
            assert_eq!(error, "cannot use etcd: etcd: invalid auth token");
        }
    }

    #[test]
    fn a_busy_etcd_is_told_from_a_full_one_though_they_share_a_code() {
        let busy = parse(r#"{"code":8,"message":"etcdserver: too many requests"}"#);
        assert!(matches!(busy, EtcdError::Unreachable(_)));
        let full = parse(r#"{"code":8,"message":"etcdserver: mvcc: database space exceeded"}"#);
        assert!(matches!(full, EtcdError::Alarm(_)));
    }

    #[test]
    fn an_error_page_is_cut_to_one_short_line() {
        let page = "<p>\r\n".repeat(10_000);
        let error = EtcdError::from_http("etcd", StatusCode::BAD_GATEWAY, page.as_bytes());
        let expected = "cannot reach etcd: etcd: 502 Bad Gateway: ".len() + MAX_REASON_CHARS;
        assert_eq!(error.to_string().len(), expected);
        assert!(!error.to_string().contains('\n'));
    }
}
