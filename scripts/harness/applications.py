"""Starts the applications of tests/packages, each behind its rate limiter."""

import functools
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import builds, control, packages, servers, tools

SOURCE = tools.ROOT / "tests/packages"
MIDDLEWARES = ["fastapi", "flask", "django", "express", "fastify"]
FRONT_ENDS = ["proxy", "tower", *MIDDLEWARES]
# So long that a busy machine never leaves a decision to the failure policy.
PATIENT_TIMEOUT_MS = 10_000


@contextmanager
def start(
    name: str, rules: Path | str, store: str, timeout_ms: int = PATIENT_TIMEOUT_MS, workers: int = 1
) -> Iterator[servers.Server]:
    """`workers` is for gunicorn, which loads the application before it forks them."""
    port = servers.free_port()
    env = {"RULES": str(rules), "STORE": store, "STORE_TIMEOUT_MS": str(timeout_ms), "PORT": str(port), **control.ENV}
    with ExitStack() as stack:
        if name == "proxy":
            backend_port = servers.free_port()
            stack.enter_context(servers.Server([_tower_app()], backend_port, env={"PORT": str(backend_port)}))
            command = [builds.tollgate("dev"), "gateway", "--listen", f"127.0.0.1:{port}", "--rules", str(rules)]
            command += ["--store", store, "--store-timeout", f"{timeout_ms}ms"]
            command += ["--upstream", f"http://127.0.0.1:{backend_port}"]
        elif name == "tower":
            command = [_tower_app()]
        elif name in ["express", "fastify"]:
            command = ["node", str(_node_apps() / f"{name}_app.mjs")]
        else:
            command = [packages.python(), "-m", *_python_server(name, port, workers), f"{name}_app:app"]
            env |= packages.python_environment()
        yield stack.enter_context(servers.Server(command, port, env=env))


def for_each(names: Sequence[str], check: Callable[[str], object]) -> None:
    """Runs a check for several applications at once, and raises every failure."""
    # Threads would each run these installs.
    packages.python()
    packages.python_environment()
    _node_apps()
    with ThreadPoolExecutor(len(names)) as pool:
        runs = {name: pool.submit(check, name) for name in names}
    failures = []
    for name, run in runs.items():
        if failure := run.exception():
            failure.add_note(f"in {name}")
            failures.append(failure)
    if failures:
        raise BaseExceptionGroup("some applications failed", failures)


def _python_server(name: str, port: int, workers: int) -> list[str]:
    if name == "fastapi":
        # The rules file says which proxies to trust. uvicorn would trust loopback.
        return ["uvicorn", "--app-dir", str(SOURCE), "--port", str(port), "--no-proxy-headers", "--no-access-log"]
    gunicorn = ["gunicorn", "--chdir", str(SOURCE), "--bind", f"127.0.0.1:{port}", "--no-control-socket"]
    return [*gunicorn, "--preload", "--workers", str(workers), "--threads", "4"]


def _tower_app() -> str:
    builds.tollgate("dev")
    return str(tools.TARGET / "debug/examples/tower_app")


@functools.cache
def _node_apps() -> Path:
    for path in SOURCE.glob("*.mjs"):
        shutil.copy(path, packages.node_project())
    return packages.node_project()
