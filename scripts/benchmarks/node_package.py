"""The Node package, as npm packs it, beside rate-limiter-flexible in memory and on ioredis."""

import json
import shutil
import subprocess
from pathlib import Path
from statistics import median

from harness import programs, servers, tools

from . import contenders

PEERS = ["rate-limiter-flexible@11.7.1", "ioredis@6.2.0"]
MEASURE = tools.ROOT / "benches/node/beside-flexible.mjs"


def install() -> Path:
    """The path of the measuring program, in a folder that has the checkout's package, and its peers."""
    folder = tools.TOOLS / "node-bench"
    # npm would keep an installed tarball of the same version.
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "package.json").write_text("{}")
    subprocess.run(["npm", "pack", "--silent", tools.ROOT / "crates/nodejs"], check=True, cwd=folder)
    [tarball] = folder.glob("*.tgz")
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-fund", tarball, *PEERS], check=True, cwd=folder)
    return Path(shutil.copy(MEASURE, folder))


def run(rounds: int) -> None:
    program = install()
    with contenders.node() as node, servers.redis(core=contenders.SERVER_CORE) as redis:
        pinned = ["taskset", "-c", contenders.LOAD_CORE]
        cases = json.loads(programs.output(*pinned, "node", program, node.url(), redis.url(), rounds * 3))
    rows = []
    for case in cases:
        row = [case["setting"]]
        for measure in ["elapsed", "cpu"]:
            theirs, ours = ([run[measure] for run in case[name]] for name in ["flexible", "limiter"])
            ratio = median(their_time / our_time for their_time, our_time in zip(theirs, ours, strict=True))
            row += [f"{median(theirs):.2f}", f"{median(ours):.2f}", f"{ratio:.1f}"]
        rows.append(row)
    contenders.print_table(
        "Microseconds for an allowed hit in Node.js on one core, over 1,000 keys",
        ["counted", "rate-limiter-flexible", "`Limiter`", "ratio", "its CPU", "`Limiter`'s CPU", "ratio"],
        rows,
    )
