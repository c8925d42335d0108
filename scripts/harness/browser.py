"""Runs the modules of tests/interop/console, which drive the console in Chromium."""

import functools
import json
import shutil
from pathlib import Path

from . import control, programs, servers, tools


@functools.cache
def _modules() -> Path:
    """A copy of the modules, in the folder where Node.js finds Playwright."""
    return Path(
        shutil.copytree(tools.ROOT / "tests/interop/console", tools.node_clients() / "console", dirs_exist_ok=True)
    )


def _describe(server: servers.Server) -> dict[str, object]:
    return {"port": server.port, "pid": server.process.pid, "command": server.process.args}


def run(module: str, url: str, **settings: object) -> str:
    """Runs a module on the console at a URL. It finds the other arguments in `settings`, servers included."""
    shared = {"chromium": tools.debian("chromium", "chromium"), "url": url, "token": control.TOKEN}
    return programs.output("node", _modules() / module, json.dumps(shared | settings, default=_describe))


def url_of(service: servers.Server) -> str:
    return f"http://127.0.0.1:{service.port}/"
