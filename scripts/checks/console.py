"""The console in Chromium, over a real service, node and gateways."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import browser, control, servers, tools

USERS = """
users = [
  { name = "sam", passwords = ["sam-token"], role = "support" },
  { name = "rita", passwords = ["rita-token"], role = "read" },
  { name = "edge", passwords = ["edge-token"], role = "gateway" },
]
"""


def run_on_fleet(module: str, has_rules: bool = True) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "users.toml").write_text(USERS)
        node = stack.enter_context(servers.node(build="dev"))
        store = ["--store", node.url()]
        service = stack.enter_context(control.start(folder, *store, "--users", str(folder / "users.toml"), build="dev"))
        if has_rules:
            control.call(service, "PUT", "/v1/rules", (tools.ROOT / "tests/interop/console/rules.toml").read_text())
        # On a busy machine, the usual deadline would let a request through that a test expects to be denied.
        gateway = stack.enter_context(control.follower(service, *store, "--store-timeout", "5s", build="dev"))
        browser.run(module, browser.url_of(service), service=service, node=node, gateway=gateway)


def check_blocks() -> None:
    run_on_fleet("blocks.mjs")


def check_clients() -> None:
    run_on_fleet("clients.mjs")


def check_rules() -> None:
    run_on_fleet("rules.mjs", has_rules=False)


def check_outages() -> None:
    run_on_fleet("outages.mjs")


def check_access() -> None:
    run_on_fleet("access.mjs")
