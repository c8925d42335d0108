"""Plain counters in a cluster, and under the libraries that limit with INCR and EXPIRE."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import programs, resp, servers, tools
from harness.clusters import Cluster, first_answers

INTEROP = tools.ROOT / "tests/interop"
KEYS = [f"key:{number}" for number in range(60)]
USERS = '[[users]]\nname = "app"\npasswords = ["pw"]\nrole = "decide"\n'


@contextmanager
def access_flags() -> Iterator[list[str]]:
    """Flags for a node whose user `app` has the least role that can count."""
    with tempfile.TemporaryDirectory() as folder:
        users = Path(folder) / "users.toml"
        users.write_text(USERS)
        yield ["--users", str(users), "--password", "admin"]


@contextmanager
def store_for_a_library() -> Iterator[str]:
    """Gives a node's URL. Afterwards, the library must have left counters there, and all must expire."""
    with access_flags() as flags, servers.node(*flags, build="dev") as node, resp.Connection(node.port) as store:
        yield f"redis://app:pw@127.0.0.1:{node.port}/0"
        store.call("AUTH", "admin")
        _, keys = store.call("SCAN", 0, "COUNT", 10_000, "TYPE", "string")
        assert keys and all(store.call("TTL", key) > 0 for key in keys), keys


def check_rack_attack() -> None:
    ruby = tools.ruby("ruby-rack-attack", "ruby-redis", "ruby-activesupport")
    for kind in ["redis", "rails"]:
        with store_for_a_library() as url:
            programs.output(ruby, INTEROP / "rack_attack.rb", url, kind)


def check_django_ratelimit() -> None:
    with store_for_a_library() as url:
        programs.python((INTEROP / "django_limited.py").read_text(), url)


def check_counters_outlive_a_failover_and_a_hand_over() -> None:
    with Cluster() as cluster:
        cluster.grow(3)
        cluster.pipeline([["SET", key, 7, "EX", 3600] for key in KEYS])
        cluster.wait_for_copies(len(KEYS))
        counted, persistent, deleted = KEYS[:20], KEYS[20:40], KEYS[40:]
        cluster.pipeline([["DECRBY", key, 10] for key in counted])
        cluster.pipeline([["EXPIRE", key, 7200] for key in counted] + [["PERSIST", key] for key in persistent])
        # Only deletions show in the replicas' counts. The second lot cannot overtake what came before the first.
        cluster.pipeline([["EXPIRE", key, 0] for key in deleted[:10]])
        cluster.wait_for_copies(50)
        cluster.pipeline([["DEL", key] for key in deleted[10:]])
        cluster.wait_for_copies(40)

        def assert_kept() -> None:
            values = first_answers(cluster.nodes, [["GET", key] for key in KEYS])
            assert values == ["-3"] * 20 + ["7"] * 20 + [None] * 20, values
            ttls = first_answers(cluster.nodes, [["TTL", key] for key in KEYS])
            assert all(3600 < ttl <= 7200 for ttl in ttls[:20]) and ttls[20:] == [-1] * 20 + [-2] * 20, ttls

        cluster.nodes[0].kill()
        assert_kept()
        cluster.grow(1)
        assert_kept()


def check_the_forwarding_port_counts_across_slots() -> None:
    port = servers.free_port()
    with Cluster() as cluster:
        cluster.start("--forward-port", str(port))
        cluster.grow(2)
        with resp.Connection(port) as store:
            # What go-chi/httprate-redis sends for a request. Its two windows are in different slots.
            for count in [1, 2]:
                for key in KEYS:
                    assert store.call("MGET", key, f"{key}:previous") == [None if count == 1 else "1", None]
                    replies = store.pipeline([["MULTI"], ["INCRBY", key, 1], ["EXPIRE", key, 180], ["EXEC"]])
                    assert replies[-1] == [count, 1], replies

            # What `rate_limit` in Rails sends: the version once, and then a pipeline for each request.
            assert "redis_version:7." in store.call("INFO", "server")
            for number, key in enumerate(KEYS):
                assert store.pipeline([["INCRBY", key, number], ["EXPIRE", key, 9, "NX"]]) == [2 + number, 0]

            store.call("RL.BAN", "banned", "1h")
            values = [str(2 + number) for number in range(len(KEYS))]
            assert store.call("MGET", "banned", *KEYS, "missing", KEYS[0]) == [None, *values, None, "2"]
            assert programs.redis_cli(port, "-3", "--csv", "MGET", "missing", *KEYS[:2]) == 'NULL,"2","3"\n'
            assert str(cluster.nodes[0].pipeline([["MGET", *KEYS]])[0]).startswith("CROSSSLOT")
            assert store.call("DEL", *KEYS) == len(KEYS)


def check_the_role_decide_deletes_only_plain_counters_through_a_forwarding_port() -> None:
    """An owner allows a peer everything, so the forwarded command itself must spare limits."""
    port = servers.free_port()
    with access_flags() as flags, Cluster(*flags) as cluster:
        nodes = [cluster.start("--forward-port", str(port)), cluster.start()]
        with resp.Connection(port) as app, resp.Connection(port) as admin:
            admin.call("AUTH", "admin")
            app.call("AUTH", "app", "pw")
            for node in nodes:
                servers.wait_for("the node to be ready", node.is_ready)
            admin.pipeline([["RL.BAN", key, "1h"] for key in KEYS])
            for key in KEYS:
                plain = f"{{{key}}}:plain"
                transaction = [["MULTI"], ["INCR", plain], ["DEL", plain], ["INCR", plain], ["EXEC"]]
                assert app.pipeline(transaction)[-1] == [1, 1, 1]
                for refused in [["DEL", key], ["UNLINK", plain, key], ["DEL", "missing", key]]:
                    assert str(app.pipeline([refused])[0]).startswith("NOPERM"), refused
                assert str(app.pipeline([["MULTI"], ["DEL", key], ["EXEC"]])[-1]).startswith("NOPERM")
            assert app.call("DEL", *[f"{{{key}}}:plain" for key in KEYS]) == len(KEYS)
            assert admin.call("DEL", *KEYS) == len(KEYS)
