"""The Python package, as pip builds it, beside the `limits` library on its memory and Redis storages."""

import json
import subprocess
import venv
from statistics import median

from harness import programs, servers, tools

from . import contenders

PEERS = ["limits[async-redis]==5.8.0", "redis==8.2.1"]
MEASURE = tools.ROOT / "benches/python/beside_limits.py"


def install() -> str:
    """The path of a Python that has the checkout's package, and its peers."""
    prefix = tools.TOOLS / "python-bench"
    if not (prefix / "bin/pip").exists():
        venv.create(prefix, with_pip=True)
    pip = [str(prefix / "bin/pip"), "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, str(tools.ROOT / "crates/python"), *PEERS], check=True)
    return str(prefix / "bin/python")


def run(rounds: int) -> None:
    python = install()
    with contenders.node() as node, servers.redis(core=contenders.SERVER_CORE) as redis:
        pinned = ["taskset", "-c", contenders.LOAD_CORE]
        cases = json.loads(programs.output(*pinned, python, MEASURE, node.url(), redis.url(), rounds * 3))
    rows = []
    for case in cases:
        times = [f"{median(case[name]):.2f}" for name in ["limits", "limiter", "storage"]]
        ratio = median(theirs / ours for theirs, ours in zip(case["limits"], case["limiter"], strict=True))
        rows.append([case["setting"], case["strategy"], *times, f"{ratio:.1f}"])
    contenders.print_table(
        "Microseconds for an allowed hit in Python, over 1,000 keys",
        ["counted", "strategy", "`limits`", "`Limiter`", "`limits` on `tollgate://`", "`limits` / `Limiter`"],
        rows,
    )
