//! The console's files and the health check. They hold no user's data, so they need no token.

const CSS: &str = "text/css; charset=utf-8";
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

pub(super) struct PublicFile {
    pub(super) path: &'static str,
    pub(super) content_type: &'static str,
    pub(super) text: &'static str,
}

macro_rules! console_file {
    ($content_type:expr, $name:literal) => {
        PublicFile {
            path: concat!("/console/", $name),
            content_type: $content_type,
            text: include_str!(concat!("../../console/", $name)),
        }
    };
}

pub(super) const PUBLIC_FILES: &[PublicFile] = &[
    PublicFile {
        path: "/healthz",
        content_type: "text/plain",
        text: "ok\n",
    },
    PublicFile {
        path: "/",
        content_type: "text/html; charset=utf-8",
        text: include_str!("../../console/index.html"),
    },
    console_file!(CSS, "styles/base.css"),
    console_file!(CSS, "styles/controls.css"),
    console_file!(CSS, "styles/data.css"),
    console_file!(CSS, "styles/layout.css"),
    console_file!(CSS, "styles/rules.css"),
    console_file!(CSS, "styles/traffic.css"),
    console_file!(JAVASCRIPT, "address.js"),
    console_file!(JAVASCRIPT, "api/poller.js"),
    console_file!(JAVASCRIPT, "api/request.js"),
    console_file!(JAVASCRIPT, "api/service.js"),
    console_file!(JAVASCRIPT, "clients/block.js"),
    console_file!(JAVASCRIPT, "clients/csv.js"),
    console_file!(JAVASCRIPT, "clients/denials.js"),
    console_file!(JAVASCRIPT, "clients/describe.js"),
    console_file!(JAVASCRIPT, "clients/edit.js"),
    console_file!(JAVASCRIPT, "clients/enforcement.js"),
    console_file!(JAVASCRIPT, "clients/list.js"),
    console_file!(JAVASCRIPT, "clients/overrides.js"),
    console_file!(JAVASCRIPT, "clients/page.js"),
    console_file!(JAVASCRIPT, "clients/plan.js"),
    console_file!(JAVASCRIPT, "clients/usage.js"),
    console_file!(JAVASCRIPT, "main.js"),
    console_file!(JAVASCRIPT, "rules/diff-view.js"),
    console_file!(JAVASCRIPT, "rules/diff.js"),
    console_file!(JAVASCRIPT, "rules/draft.js"),
    console_file!(JAVASCRIPT, "rules/editor-card.js"),
    console_file!(JAVASCRIPT, "rules/editor.js"),
    console_file!(JAVASCRIPT, "rules/history.js"),
    console_file!(JAVASCRIPT, "rules/merge.js"),
    console_file!(JAVASCRIPT, "rules/starter.js"),
    console_file!(JAVASCRIPT, "rules/try-request.js"),
    console_file!(JAVASCRIPT, "rules/view.js"),
    console_file!(JAVASCRIPT, "session.js"),
    console_file!(JAVASCRIPT, "shell.js"),
    console_file!(JAVASCRIPT, "sign-in.js"),
    console_file!(JAVASCRIPT, "system/audit.js"),
    console_file!(JAVASCRIPT, "system/gateways.js"),
    console_file!(JAVASCRIPT, "system/keys.js"),
    console_file!(JAVASCRIPT, "system/nodes.js"),
    console_file!(JAVASCRIPT, "system/view.js"),
    console_file!(JAVASCRIPT, "traffic/chart.js"),
    console_file!(JAVASCRIPT, "traffic/columns.js"),
    console_file!(JAVASCRIPT, "traffic/gaps.js"),
    console_file!(JAVASCRIPT, "traffic/outcomes.js"),
    console_file!(JAVASCRIPT, "traffic/ranges.js"),
    console_file!(JAVASCRIPT, "traffic/rankings.js"),
    console_file!(JAVASCRIPT, "traffic/view.js"),
    console_file!(JAVASCRIPT, "ui/dialog.js"),
    console_file!(JAVASCRIPT, "ui/dom.js"),
    console_file!(JAVASCRIPT, "ui/fields.js"),
    console_file!(JAVASCRIPT, "ui/format.js"),
    console_file!(JAVASCRIPT, "ui/icons.js"),
    console_file!(JAVASCRIPT, "ui/pager.js"),
    console_file!(JAVASCRIPT, "ui/panel.js"),
    console_file!(JAVASCRIPT, "ui/patch.js"),
    console_file!(JAVASCRIPT, "ui/table.js"),
    console_file!(JAVASCRIPT, "ui/toast.js"),
    console_file!(JAVASCRIPT, "ui/widgets.js"),
];

pub(super) fn is_public(path: &str) -> bool {
    PUBLIC_FILES.iter().any(|file| file.path == path)
}
