"""What one build has stored, the other opens whole. The rules database migrates, and only forward."""

import json
import subprocess
import tempfile
from pathlib import Path

from harness import builds, control, servers

from . import both_ways

LIMITS = ["fixed 9 month", "fixed 9 400d", "log 9 400d", "sliding 9 400d", "token 9 400d AS named", "leaky 9 400d"]
RULES = """
client = ["header:x-api-key"]
clients.listed = "pro"
rules = [{ name = "api", limits = ["5/400d log"], tiers.pro = ["50/400d log"] }]
"""


def check_snapshots(release: str) -> None:
    keys = [*LIMITS, "all", "banned", "struck"]
    for writer, reader in both_ways(release):
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--manual-clock", "--data-dir", folder]
            with servers.node(*flags, build=writer) as node:
                for ms in [1000, 2000, 3000]:
                    node.call("RL.CLOCK", "SET", ms)
                    for limit in LIMITS:
                        node.call("RL.HIT", limit, *limit.split())
                    node.call("RL.HIT", "all", *" AND ".join(LIMITS).split())
                    node.call("RL.HIT", "struck", "log", 1, "1h", "BAN", 9, "1h", "1h")
                node.call("RL.BAN", "banned", "1h")
                saved = [node.call("RL.INSPECT", key) for key in keys]
            assert all(saved), saved
            with servers.node(*flags, build=reader) as node:
                node.call("RL.CLOCK", "SET", 3000)
                assert [node.call("RL.INSPECT", key) for key in keys] == saved


def fill(service: servers.Server) -> None:
    control.call(service, "PUT", "/v1/rules", "rules = []")
    control.call(service, "PUT", "/v1/rules", RULES)
    control.call(service, "POST", "/v1/clients", "client,tier,account\nimported,pro,acme\n")


def limits_of(gateway: servers.Server, *clients: str) -> list[str]:
    return [control.check(gateway, client).headers["X-RateLimit-Limit"] for client in clients]


def check_the_rules_database(release: str) -> None:
    paths = ["/v1/rules", "/v1/rules/versions", "/v1/rules/versions/1", "/v1/clients/imported"]
    with tempfile.TemporaryDirectory() as folder:
        with control.start(Path(folder), build=release) as service:
            fill(service)
            saved = [control.call(service, "GET", path) for path in paths]
        with control.start(Path(folder), build="dev") as service:
            assert [control.call(service, "GET", path) for path in paths] == saved
            assert json.loads(control.call(service, "PUT", "/v1/rules", f"{RULES}# edited"))["version"] == 3
        # The release must refuse the migrated file, since it would drop the blocks and overrides in it.
        command = [builds.tollgate(release), "control", "--listen", "127.0.0.1:0", "--db", f"{folder}/rules.db"]
        refused = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        assert "a later release of Tollgate wrote it" in refused.stderr, refused.stderr


def check_a_gateways_copy_of_the_rules(release: str) -> None:
    for writer, reader in both_ways(release):
        with tempfile.TemporaryDirectory() as folder:
            copy = ["--rules-cache", f"{folder}/copy"]
            with control.start(Path(folder), build=writer) as service:
                fill(service)
                with control.follower(service, *copy, build=writer):
                    # This change is appended to the copy, as a second frame.
                    size = Path(copy[1]).stat().st_size
                    control.call(service, "PUT", "/v1/clients/late", '{"tier": "pro"}')
                    wait_until_larger(Path(copy[1]), size)
            with control.follower(service, *copy, build=reader) as gateway:
                assert limits_of(gateway, "listed", "imported", "late", "stranger") == ["50", "50", "50", "5"]


def wait_until_larger(path: Path, size: int) -> None:
    servers.wait_for(f"{path} to grow", lambda: path.stat().st_size > size)
