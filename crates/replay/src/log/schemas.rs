//! What each program calls the fields of its log.

use std::time::Duration;

use super::schema::{HeaderField, Schema};

const FORWARDED_FOR: &[&str] = &[
    "http_x_forwarded_for",
    "x_forwarded_for",
    "x-forwarded-for",
    "forwarded_for",
    "xff",
    "proxy_add_x_forwarded_for",
];

/// The names that people give to headers, in the formats that they define themselves.
const USUAL_HEADERS: &[HeaderField] = &[
    HeaderField {
        header: "x-forwarded-for",
        names: FORWARDED_FOR,
    },
    HeaderField {
        header: "user-agent",
        names: &["user_agent", "user-agent", "useragent", "agent"],
    },
    HeaderField {
        header: "referer",
        names: &["referer", "referrer", "http_referrer"],
    },
    HeaderField {
        header: "authorization",
        names: &["authorization"],
    },
];

/// nginx's variables, and then what else people call them in JSON.
pub(super) const NGINX: Schema = Schema {
    end: &[
        "msec",
        "time_iso8601",
        "time_local",
        "time",
        "timestamp",
        "@timestamp",
        "ts",
    ],
    duration: &["request_time"],
    client: &[
        "remote_addr",
        "proxy_protocol_addr",
        "realip_remote_addr",
        "client_ip",
        "clientip",
        "remote_ip",
        "client",
        "ip",
        "http_cf_connecting_ip",
        "http_x_real_ip",
    ],
    forwarded_for: FORWARDED_FOR,
    request_line: &["request"],
    method: &["request_method", "method"],
    target: &["request_uri", "url"],
    path: &["uri", "document_uri", "path", "request_path"],
    query: &["args", "query_string", "request_query", "query"],
    host: &["host", "http_host", "vhost", "server_name"],
    status: &["status", "status_code", "response_status"],
    headers: USUAL_HEADERS,
    header_prefixes: &["http_", "x_", "x-"],
    cookie_prefixes: &["cookie_"],
    response_header_prefixes: &["upstream_http_", "sent_http_"],
    ..Schema::EMPTY
};

/// Envoy has no default JSON. These are the names in Istio, Envoy Gateway and Contour.
pub(super) const ENVOY: Schema = Schema {
    start: &["start_time", "@timestamp", "timestamp", "time"],
    duration: &["duration", "duration_ms"],
    duration_unit: Duration::from_millis(1),
    client: &[
        "downstream_remote_address",
        "downstream_remote_address_without_port",
        "downstream_direct_remote_address",
        "remote_address",
        "remote_addr",
        "client_ip",
    ],
    forwarded_for: FORWARDED_FOR,
    request_line: &["request"],
    method: &["method", ":method", "request_method"],
    target: &["path", "x-envoy-origin-path", ":path", "request_path"],
    host: &["authority", ":authority", "host"],
    status: &["response_code", "status"],
    headers: USUAL_HEADERS,
    header_prefixes: &["x_", "x-"],
    ..Schema::EMPTY
};

pub(super) const CADDY: Schema = Schema {
    end: &["ts"],
    duration: &["duration"],
    client: &[
        "request.client_ip",
        "request.remote_ip",
        "request.remote_addr",
    ],
    method: &["request.method"],
    target: &["request.uri"],
    host: &["request.host"],
    status: &["status"],
    header_prefixes: &["request.headers."],
    response_header_prefixes: &["resp_headers."],
    ..Schema::EMPTY
};

pub(super) const TRAEFIK: Schema = Schema {
    start: &["StartUTC", "StartLocal", "time"],
    duration: &["Duration"],
    duration_unit: Duration::from_nanos(1),
    // `ClientHost` is all of `X-Forwarded-For`, if Traefik trusts the peer.
    client: &["ClientHost", "ClientAddr"],
    method: &["RequestMethod"],
    target: &["RequestPath"],
    host: &["RequestHost", "RequestAddr"],
    status: &["DownstreamStatus", "OriginStatus"],
    header_prefixes: &["request_"],
    response_header_prefixes: &["origin_", "downstream_"],
    ..Schema::EMPTY
};

pub(super) const CLOUDFLARE: Schema = Schema {
    start: &["EdgeStartTimestamp"],
    end: &["EdgeEndTimestamp"],
    client: &["ClientIP"],
    method: &["ClientRequestMethod"],
    target: &["ClientRequestURI"],
    path: &["ClientRequestPath"],
    host: &["ClientRequestHost"],
    status: &["EdgeResponseStatus", "OriginResponseStatus"],
    headers: &[
        HeaderField {
            header: "user-agent",
            names: &["ClientRequestUserAgent"],
        },
        HeaderField {
            header: "referer",
            names: &["ClientRequestReferer"],
        },
    ],
    header_prefixes: &["RequestHeaders."],
    cookie_prefixes: &["Cookies."],
    response_header_prefixes: &["ResponseHeaders."],
    ..Schema::EMPTY
};

pub(super) const CLOUDFRONT: Schema = Schema {
    end: &["time", "timestamp(ms)", "timestamp"],
    date: &["date"],
    duration: &["time-taken"],
    client: &["c-ip"],
    method: &["cs-method"],
    path: &["cs-uri-stem"],
    query: &["cs-uri-query"],
    // `cs(Host)` is the distribution's own name.
    host: &["x-host-header", "cs(Host)"],
    status: &["sc-status"],
    headers: &[
        HeaderField {
            header: "x-forwarded-for",
            names: &["x-forwarded-for"],
        },
        HeaderField {
            header: "user-agent",
            names: &["cs(User-Agent)"],
        },
        HeaderField {
            header: "referer",
            names: &["cs(Referer)"],
        },
        HeaderField {
            header: "cookie",
            names: &["cs(Cookie)"],
        },
    ],
    ..Schema::EMPTY
};

/// The names that `positional.rs` gives to the fields of ALB and HAProxy.
pub(super) const LOAD_BALANCER: Schema = Schema {
    start: &["start"],
    end: &["end"],
    duration: &["duration"],
    duration_unit: Duration::from_millis(1),
    client: &["client"],
    request_line: &["request"],
    status: &["status"],
    headers: USUAL_HEADERS,
    ..Schema::EMPTY
};
