"""CORS, as Chromium applies it."""

import tempfile
from pathlib import Path

from harness import programs, servers, tools

RULES = """
[response]
cors = ["ORIGIN"]
body = '{"retry_after": {retry_after}}'

[[rules]]
name = "api"
limits = ["2/h log"]
header_suffix = "calls"
"""


def check_cross_origin_denial() -> None:
    chromium = tools.debian("chromium", "chromium")
    source = (tools.ROOT / "tests/interop/cross_origin.mjs").read_text()
    backend_port = servers.free_port()
    backend = f"http://127.0.0.1:{backend_port}"
    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder) / "rules.toml"
        rules.write_text(RULES.replace("ORIGIN", backend))
        with servers.gateway(rules, "--upstream", backend, build="dev") as gateway:
            programs.javascript(source, chromium, backend_port, gateway.port)
