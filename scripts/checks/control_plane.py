"""The console in Chromium, the OpenAPI description under a validator, and Envoy's service from Python's gRPC."""

import math
import random
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import builds, control, programs, servers, tools

PLANS = "client,tier,account\nkey-c41d,pro,globex\nkey-08be,pro,initech\nkey-e77a,pro,\n"


@contextmanager
def traffic(gateway: servers.Server) -> Iterator[None]:
    """A few steady customers, and a stranger who comes in waves."""
    done = threading.Event()

    def send() -> None:
        keys, pick = ["key-7f3a", "key-91c0", "key-c41d", "key-08be", "key-e77a", "unknown"], random.Random(1)
        while not done.wait(0.01):
            wave = 3 * (1 + math.sin(time.monotonic() / 3)) ** 2
            control.check(gateway, pick.choices(keys, [8, 5, 3, 2, 1, wave])[0])

    senders = [threading.Thread(target=send) for _ in range(4)]
    for sender in senders:
        sender.start()
    try:
        yield
    finally:
        done.set()
        for sender in senders:
            sender.join()


def check_console() -> None:
    """Leaves its screenshots in target/console."""
    chromium, source = tools.debian("chromium", "chromium"), (tools.ROOT / "tests/interop/console.mjs").read_text()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        nodes = [stack.enter_context(servers.node("--max-memory", "1gb", build="dev")) for _ in range(3)]
        store = ["--store", ",".join(node.url() for node in nodes)]
        service = stack.enter_context(control.start(folder, *store, build="dev"))
        control.call(service, "PUT", "/v1/rules", (tools.ROOT / "docs/examples/rules.toml").read_text())
        control.call(service, "POST", "/v1/clients", PLANS)
        stack.enter_context(traffic(stack.enter_context(control.follower(service, *store, build="dev"))))
        ports = [service.port, *(node.port for node in nodes)]
        programs.javascript(source, chromium, tools.TARGET / "console", control.TOKEN, nodes[0].process.pid, *ports)


def check_openapi() -> None:
    validate = "import sys, json, openapi_spec_validator as v; v.validate(json.load(open(sys.argv[1])))"
    programs.python(validate, tools.ROOT / "crates/control/openapi.json")


def check_envoy() -> None:
    port, config = servers.free_port(), str(tools.ROOT / "docs/examples/envoy")
    with servers.Server([builds.tollgate("dev"), "envoy", "--config", config, "--listen", f"127.0.0.1:{port}"], port):
        programs.python((tools.ROOT / "tests/interop/envoy_grpc.py").read_text(), port)
