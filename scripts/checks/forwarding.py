"""The forwarding port, and commands that wait behind a held one."""

import base64
import os
import re
import select
import signal
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import programs, resp, servers, tools
from harness.clusters import SLOTS, Cluster
from harness.programs import redis_cli

INTEROP = tools.ROOT / "tests/interop"
KEYS = [f"key:{n}" for n in range(60)]


def start(cluster: Cluster, count: int) -> list[int]:
    """Starts nodes, and gives their forwarding ports."""
    ports = [servers.free_port() for _ in range(count)]
    for port in ports:
        cluster.start("--forward-port", str(port))
    cluster.settle()
    return ports


def pipeline(connection: resp.Connection, commands: Sequence[str]) -> list[resp.Reply]:
    """Writes all the commands at once. An error is given as its text."""
    lines = []
    for words in map(str.split, commands):
        lines.append(f"*{len(words)}\r\n")
        lines += [f"${len(word)}\r\n{word}\r\n" for word in words]
    connection.socket.sendall("".join(lines).encode())
    replies = []
    for _ in commands:
        try:
            replies.append(connection._read())
        except resp.ReplyError as error:
            replies.append(str(error))
    return replies


def scan(connection: resp.Connection, cursor: str = "0") -> list[str]:
    keys = []
    while True:
        cursor, page = connection.call("SCAN", cursor)
        keys += page
        if cursor == "0":
            return keys


def check_the_port_is_one_standalone_redis() -> None:
    with Cluster() as cluster, resp.Connection(port := start(cluster, 3)[0]) as store:
        assert "redis_mode:standalone" in store.call("INFO") and "cluster_enabled:0" in store.call("INFO")
        assert "standalone" in store.call("HELLO")
        assert pipeline(store, ["CLUSTER SLOTS"]) == ["ERR This instance has cluster support disabled"]

        # Local, forwarded and faulty commands keep their order, also past the bound on the queue.
        commands, expected = [], []
        for hits in range(1, 101):
            for key in KEYS:
                commands += [f"RL.HIT {key} log 1000 1h", f"ECHO {hits}", f"RL.HIT {key} log x 1h"]
                expected += [1000 - hits, str(hits), "ERR"]
        replies = pipeline(store, commands)
        assert [reply[2] if isinstance(reply, list) else reply.split()[0] for reply in replies] == expected

        assert sorted(scan(store)) == sorted(KEYS) and max(node.call("DBSIZE") for node in cluster.nodes) < len(KEYS)
        assert len(store.call("RL.TOP")) == 10 and {key for key, _ in store.call("RL.TOP", 99)} <= set(KEYS)
        assert len(store.call("RL.TOP", 99)) > max(len(node.call("RL.TOP", 99)) for node in cluster.nodes)
        some = " ".join(KEYS[:20])
        commands = [f"EXISTS {some} key:0 no", f"DEL {some}", "DBSIZE", "RL.BAN a 1h", "FLUSHALL", "RL.BAN b 1h"]
        assert pipeline(store, [*commands, "DBSIZE"]) == [21, 20, 40, 3_600_000, "OK", 3_600_000, 1]

        for key in KEYS[:12]:
            transaction = ["MULTI", f"RL.BAN {{{key}}}a 1h", f"CLIENT SETNAME {key}", f"EXISTS {{{key}}}a", "EXEC"]
            assert pipeline(store, [*transaction, "CLIENT GETNAME"])[-2:] == [[3_600_000, "OK", 1], key]
            # Only RESP3 has maps.
            assert '1# "ban_ms"' in redis_cli(port, "-3", "--no-raw", "RL.INSPECT", f"{{{key}}}a")
        assert pipeline(store, ["MULTI", "DEL a", "DEL b", "EXEC"])[-1].startswith("CROSSSLOT")
        assert pipeline(store, ["MULTI", "FLUSHALL", "EXEC"])[-1].startswith("EXECABORT")

        # A scan misses no key, although slots move in the middle of it.
        pipeline(store, ["FLUSHALL", *(f"RL.BAN {key} 1h" for key in KEYS)])
        cursor, seen = store.call("SCAN", 0, "COUNT", 10_000)
        cluster.grow(1)
        assert {*seen, *scan(store, cursor)} == set(KEYS)


def check_lost_slots_get_tryagain_and_no_hit_is_sent_twice() -> None:
    with Cluster() as cluster, resp.Connection(start(cluster, 3)[0]) as store:
        hits = [f"RL.HIT {key} log 1000 1h" for key in KEYS]
        pipeline(store, hits)
        cluster.wait_for_copies(len(KEYS))
        frozen = cluster.nodes[2]
        lost = set(frozen.call("SCAN", 0, "COUNT", 10_000)[1])
        frozen.process.send_signal(signal.SIGSTOP)
        for key, reply in zip(KEYS, pipeline(store, hits), strict=True):
            assert re.fullmatch("TRYAGAIN .* may have run.", reply) if key in lost else reply[2] == 998, reply
        frozen.kill()

        peeks = [f"RL.PEEK {key} log 1000 1h" for key in KEYS]

        def is_served() -> bool:
            errors = [reply for reply in pipeline(store, peeks) if isinstance(reply, str)]
            assert all(error.startswith("TRYAGAIN") for error in errors), errors
            return not errors

        servers.wait_for("the failover", is_served)
        used = [store.call("RL.INSPECT", key)[0][7] for key in KEYS]
        assert used == [1 if key in lost else 2 for key in KEYS]


def balancer(folder: Path, forward_ports: Sequence[int]) -> servers.Server:
    port = servers.free_port()
    config = (tools.ROOT / "docs/examples/balancer.conf").read_text()
    ports = dict(zip(["6379", "6490", "6491", "6492"], [port, *forward_ports], strict=True))
    config = re.sub(r"(?<=127.0.0.1:)\d+", lambda found: str(ports[found[0]]), config)
    nginx = tools.conda("nginx")
    module = Path(nginx).parents[1] / "lib/nginx/modules/ngx_stream_module.so"
    user = "user root;" if os.geteuid() == 0 else ""
    main = f"load_module {module}; daemon off; {user} pid {folder}/pid; events {{}} stream {{ {config} }}"
    (folder / "main.conf").write_text(main)
    return servers.Server([nginx, "-e", "stderr", "-c", str(folder / "main.conf")], port)


def check_plain_clients_count_exactly_through_a_rolling_restart() -> None:
    with Cluster() as cluster, ThreadPoolExecutor() as pool:
        forward_ports = start(cluster, 3)
        with balancer(cluster.folder, forward_ports) as nginx:
            clients = [
                pool.submit(programs.python, (INTEROP / "redis_py_plain.py").read_text(), nginx.port),
                pool.submit(programs.javascript, (INTEROP / "ioredis_plain.mjs").read_text(), nginx.port),
            ]

            def wait_for_both_clients() -> None:
                marks = ["started:py", "started:node"]
                nginx.call("DEL", *marks)
                servers.wait_for(
                    "the clients to make progress",
                    lambda: any(client.done() for client in clients) or nginx.call("EXISTS", *marks) == 2,
                    300,
                )

            try:
                for node, forward_port in zip(cluster.nodes, forward_ports, strict=True):
                    wait_for_both_clients()
                    node.process.terminate()
                    assert node.process.wait(60) == 0
                    cluster.start("--forward-port", str(forward_port), port=node.port)
                    cluster.settle()
                wait_for_both_clients()
            finally:
                cluster.call("RL.BAN", "stop", "1h")
            for client in clients:
                client.result()


@contextmanager
def relay(target: int, on_data: Callable[[bytes], object]) -> Iterator[int]:
    """A TCP proxy on a free port. It shows each read to `on_data`, which may block, before it passes it on."""

    def serve(client: socket.socket) -> None:
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", target)) as server:
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                on_data(data)
                (server if source is client else client).sendall(data)

    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", servers.free_port())) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def check_other_slots_are_answered_while_one_is_held() -> None:
    """The joiner becomes unreachable just as it makes itself active, so that the hand-over cannot end."""
    reachable, was_cut = threading.Event(), threading.Event()
    reachable.set()

    def cut_at_the_switch(data: bytes) -> None:
        values = [base64.b64decode(value) for value in re.findall(rb'"value":"([^"]*)"', data)]
        if not was_cut.is_set() and any(value.count(b'"active"') == 2 for value in values):
            reachable.clear()
            was_cut.set()

    joiner_port = servers.free_port()
    with (
        Cluster() as cluster,
        relay(cluster.etcd_port, cut_at_the_switch) as etcd,
        relay(joiner_port, lambda _: reachable.wait()) as advertised,
    ):
        forward_port = start(cluster, 1)[0]
        owner = cluster.nodes[0]
        flags = ["--etcd", f"http://127.0.0.1:{etcd}", "--advertise", f"127.0.0.1:{advertised}"]
        with servers.node(*flags, port=joiner_port, build="dev") as joiner:
            servers.wait_for("the hand-over to start", lambda: int(owner.info("served_slots")) < SLOTS)
            hits = [*(f"RL.HIT {key} log 1000 1h" for key in KEYS), "PING"]
            with resp.Connection(owner.port) as main, resp.Connection(forward_port) as forwarding:
                first, second = pipeline(main, hits)[:-1], pipeline(forwarding, hits)[:-1]
                assert joiner.info("served_slots") == "0", "the replies came only after the hold"
                held = [key for key, reply in zip(KEYS, first, strict=True) if isinstance(reply, str)]
                assert 0 < len(held) < len(KEYS)
                for key, redirect, refusal in zip(KEYS, first, second, strict=True):
                    if key in held:
                        assert re.fullmatch(rf"MOVED \d+ 127.0.0.1:{advertised}", redirect), redirect
                        assert re.fullmatch("TRYAGAIN .* did not run.", refusal), refusal
                    else:
                        assert (redirect[2], refusal[2]) == (999, 998)
                reachable.set()
                assert forwarding.call("RL.HIT", held[0], "log", 1000, "1h")[2] == 999
            joiner.kill()
