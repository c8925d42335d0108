"""Each middleware with a node that is down or frozen."""

import itertools
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import applications, servers, web

RULES = 'client = ["header:x-api-key"]\ninstances = 2\n' + "".join(
    f'[[rules]]\nname = "{policy}"\npaths = ["/{policy}"]\nlimits = ["4/h log"]\non_failure = "{policy}"\n'
    for policy in ["open", "closed", "local"]
)
# The packages' default.
TIMEOUT_MS = 50
_serial = itertools.count()


def check_starting_while_the_node_is_down_and_then_losing_it() -> None:
    outages = Outages()

    def run(name: str) -> None:
        port = servers.free_port()
        with outages.application(name, port) as application:
            outages.expect_policies(name, application, "down at start")
            with servers.node(port=port, build="dev") as node:
                outages.expect_recovery(name, application, "started")
                freeze(node)
                outages.expect_policies(name, application, "frozen")
                node.process.send_signal(signal.SIGCONT)
                outages.expect_recovery(name, application, "thawed")

    applications.for_each(applications.MIDDLEWARES, run)
    outages.report()


def check_starting_while_the_node_is_frozen() -> None:
    outages = Outages()

    def run(name: str) -> None:
        with servers.node(build="dev") as node:
            freeze(node)
            with outages.application(name, node.port) as application:
                outages.expect_policies(name, application, "frozen at start")
                node.process.send_signal(signal.SIGCONT)
                outages.expect_recovery(name, application, "thawed")

    applications.for_each(applications.MIDDLEWARES, run)
    outages.report()


def freeze(node: servers.Server) -> None:
    node.process.send_signal(signal.SIGSTOP)
    os.waitpid(node.process.pid, os.WUNTRACED)


def new_caller() -> dict[str, str]:
    return {"X-Api-Key": f"caller-{next(_serial)}"}


def outcome(response: web.Response) -> tuple[int, str | None, str | None]:
    return response.status, response.headers.get("x-ratelimit-limit"), response.headers.get("x-ratelimit-remaining")


class Outages:
    """Checks the applications' answers, and keeps their times."""

    def __init__(self) -> None:
        self.times: dict[str, list[str]] = {name: [] for name in applications.MIDDLEWARES}
        self.all_started = threading.Barrier(len(self.times), timeout=60)

    @contextmanager
    def application(self, name: str, node_port: int) -> Iterator[servers.Server]:
        with tempfile.TemporaryDirectory() as folder:
            rules = Path(folder) / "rules.toml"
            rules.write_text(RULES)
            with applications.start(name, rules, f"redis://127.0.0.1:{node_port}", TIMEOUT_MS) as application:
                assert web.request(application.port, "/no-rule", {}).status == 200
                # The others' starts would be in this one's times.
                self.all_started.wait()
                yield application

    def expect_policies(self, name: str, application: servers.Server, state: str) -> None:
        caller = new_caller()
        paths = ["/open", "/closed", "/local", "/local", "/local"]
        responses = [web.request(application.port, path, caller) for path in paths]
        expected = [(200, None, None), (503, None, None), (200, "2", "1"), (200, "2", "0"), (429, "2", "0")]
        assert list(map(outcome, responses)) == expected, responses
        assert responses[1].headers["retry-after"] == "1"
        slowest = max(response.seconds for response in responses)
        self.times[name].append(f"{state}: answers within {slowest * 1000:.0f} ms")

    def expect_recovery(self, name: str, application: servers.Server, event: str) -> None:
        def does_the_node_decide() -> bool:
            paths = ["/open", "/closed", "/local"]
            return all(outcome(web.request(application.port, path, new_caller())) == (200, "4", "3") for path in paths)

        started = time.monotonic()
        servers.wait_for("the node to decide", does_the_node_decide)
        self.times[name].append(f"{event}: recovers in {(time.monotonic() - started) * 1000:.0f} ms")

    def report(self) -> None:
        for name, times in self.times.items():
            print(f"        {name:8} {'; '.join(times)}")
