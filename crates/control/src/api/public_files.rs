//! The console's files and the health check. They hold no user's data, so they need no token.

const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

pub(super) struct PublicFile {
    pub(super) path: &'static str,
    pub(super) content_type: &'static str,
    pub(super) text: &'static str,
}

pub(super) const PUBLIC_FILES: &[PublicFile] = &[
    PublicFile {
        path: "/",
        content_type: "text/html; charset=utf-8",
        text: include_str!("../../console/index.html"),
    },
    PublicFile {
        path: "/console/style.css",
        content_type: "text/css; charset=utf-8",
        text: include_str!("../../console/style.css"),
    },
    PublicFile {
        path: "/console/main.js",
        content_type: JAVASCRIPT,
        text: include_str!("../../console/main.js"),
    },
    PublicFile {
        path: "/console/page.js",
        content_type: JAVASCRIPT,
        text: include_str!("../../console/page.js"),
    },
    PublicFile {
        path: "/console/traffic.js",
        content_type: JAVASCRIPT,
        text: include_str!("../../console/traffic.js"),
    },
    PublicFile {
        path: "/console/client.js",
        content_type: JAVASCRIPT,
        text: include_str!("../../console/client.js"),
    },
    PublicFile {
        path: "/console/rules.js",
        content_type: JAVASCRIPT,
        text: include_str!("../../console/rules.js"),
    },
    PublicFile {
        path: "/healthz",
        content_type: "text/plain",
        text: "ok\n",
    },
];

pub(super) fn is_public(path: &str) -> bool {
    PUBLIC_FILES.iter().any(|file| file.path == path)
}
