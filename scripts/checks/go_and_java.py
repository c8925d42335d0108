"""The Go and Java recipes, with the real go-redis, Jedis and Lettuce."""

import itertools
import re
import signal
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from harness import recipes, servers, tools, web
from harness.clusters import Cluster, keys_served_by

from . import forwarding

TIMEOUT_MS = 250
# Under the shortest of the libraries' own timeouts, which is Jedis's.
PATIENCE_SECONDS = 1.9
_serial = itertools.count()

Programs = dict[str, servers.Server]


@contextmanager
def programs(store_port: int, cluster: bool = False) -> Iterator[Programs]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        yield {
            client: stack.enter_context(recipes.start(client, store_port, TIMEOUT_MS, folder, cluster))
            for client in recipes.CLIENTS
        }


def get(program: servers.Server, path: str, key: str) -> web.Response:
    return web.request(program.port, path, {"X-Api-Key": key})


def new_key() -> str:
    return f"caller-{next(_serial)}"


def decide(program: servers.Server, key: str) -> web.Response:
    """Asks for /login until the node decides, and not the failure policy."""
    responses: list[web.Response] = []

    def is_decided() -> bool:
        responses.append(get(program, "/login", key))
        return responses[-1].status != 503

    servers.wait_for("a decision", is_decided)
    return responses[-1]


def used(cluster: Cluster, key: str) -> int:
    counters = cluster.call("RL.INSPECT", f"login:key={key}")
    return int(counters[0][7]) if counters else 0


def check_the_manual_shows_the_code_that_is_run() -> None:
    for language, folder in [("go", recipes.GO), ("java", recipes.JAVA)]:
        sources = [path.read_text() for path in folder.glob(f"**/*.{language}")]
        page = (tools.ROOT / f"docs/{language}.md").read_text()
        excerpts = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
        assert excerpts
        for excerpt in excerpts:
            forms = [textwrap.indent(excerpt, indent) for indent in ["", "\t", " " * 4, " " * 8]]
            assert any(form in source for form in forms for source in sources), excerpt


def check_headers_and_policies_with_a_node_that_is_down_and_then_frozen() -> None:
    port = servers.free_port()
    with programs(port) as running:
        for program in running.values():
            assert_policies_answer_in_time(program)
        with servers.node("--manual-clock", port=port, build="dev") as node:
            for program in running.values():
                decide(program, new_key())
                assert_headers(program, new_key())
                assert_headers(program, new_key().rjust(3000, "x"))
            node.process.send_signal(signal.SIGSTOP)
            for client, program in running.items():
                print(f"        {client} answers in {assert_policies_answer_in_time(program):.2f} s when frozen")
            node.process.send_signal(signal.SIGCONT)
            for program in running.values():
                assert decide(program, new_key()).status == 200


def assert_headers(program: servers.Server, key: str) -> None:
    """A hit that timed out on a busy machine may have counted, so the count only has to fall."""
    responses = [decide(program, key)]
    while responses[-1].status == 200:
        assert responses[-1].body == b"hello\n" and "retry-after" not in responses[-1].headers
        assert len(responses) <= 5
        responses.append(decide(program, key))
    left = [int(response.headers["x-ratelimit-remaining"]) for response in responses[:-1]]
    assert left == sorted(set(left), reverse=True) and 0 < left[0] <= 4, left
    denial = responses[-1]
    assert denial.status == 429 and b"hello" not in denial.body
    names = ["x-ratelimit-limit", "x-ratelimit-remaining", "retry-after"]
    assert [denial.headers[name] for name in names] == ["5", "0", "720"], denial
    assert 3590 < int(denial.headers["x-ratelimit-reset"]) - time.time() <= 3601, denial


def assert_policies_answer_in_time(program: servers.Server) -> float:
    """Gives the seconds of the quicker answer, since a busy machine may delay one."""
    passed = get(program, "/api", new_key())
    assert (passed.status, passed.body) == (200, b"hello\n") and "x-ratelimit-limit" not in passed.headers, passed
    refused = get(program, "/login", new_key())
    assert (refused.status, refused.headers["retry-after"]) == (503, "1"), refused
    seconds = min(passed.seconds, refused.seconds)
    assert seconds < PATIENCE_SECONDS, seconds
    return seconds


class ReplyDropper:
    """Watches a relay, and can cut the connection in place of passing a hit's reply on."""

    def __init__(self) -> None:
        self.is_armed = False
        self.hits: Counter[str] = Counter()

    def __call__(self, data: bytes) -> None:
        self.hits.update(re.findall(r"login:key=(\S+)", data.decode(errors="replace")))
        if self.is_armed and data.startswith(b"*6\r\n:"):
            self.is_armed = False
            raise ConnectionResetError


def check_resends_and_a_failover_on_the_forwarding_port() -> None:
    dropper = ReplyDropper()
    with Cluster("--manual-clock") as cluster:
        forward_port = forwarding.start(cluster, 3)[0]
        with forwarding.relay(forward_port, dropper) as relay, programs(relay) as running:
            for program in running.values():
                decide(program, new_key())
                assert_a_resend_counts_once(cluster, program, dropper)
            assert_counts_survive(cluster, running, signal.SIGKILL)


def assert_a_resend_counts_once(cluster: Cluster, program: servers.Server, dropper: ReplyDropper) -> None:
    def resends_in_time() -> bool:
        key = new_key()
        dropper.is_armed = True
        response = get(program, "/login", key)
        if response.status == 503 or dropper.hits[key] < 2:
            return False
        assert (response.status, response.headers["x-ratelimit-remaining"], used(cluster, key)) == (200, "4", 1)
        return True

    servers.wait_for("the client to resend a hit", resends_in_time)


def check_cluster_clients_find_the_new_owner_of_a_frozen_nodes_slots() -> None:
    """No connection breaks and no redirect comes, so only a client's own refresh can tell it."""
    with Cluster("--manual-clock") as cluster, programs(cluster.grow(3)[0].port, cluster=True) as running:
        assert_counts_survive(cluster, running, signal.SIGSTOP)


def assert_counts_survive(cluster: Cluster, running: Programs, fault: signal.Signals) -> None:
    """Each program has a caller whose spent bucket is on the node that fails."""
    victim = cluster.nodes[-1]
    candidates = keys_served_by(victim, [f"login:key={new_key()}" for _ in range(100)])
    keys = {client: candidates.pop().removeprefix("login:key=") for client in running}
    for client, program in running.items():
        victim.call("RL.CHARGE", f"login:key={keys[client]}", "token", 5, "1h", "COST", 5)
        assert decide(program, keys[client]).status == 429
    servers.wait_for("the copies", lambda: cluster.total("served_keys") == cluster.total("replica_keys"))

    started = time.monotonic()
    victim.process.send_signal(fault)

    def recover(client: str) -> float:
        response = decide(running[client], keys[client])
        assert (response.status, response.headers["retry-after"]) == (429, "720"), (client, response)
        return time.monotonic() - started

    with ThreadPoolExecutor() as pool:
        for client, seconds in zip(running, pool.map(recover, running), strict=True):
            print(f"        {client} is served {seconds:.1f} s after {fault.name}")
