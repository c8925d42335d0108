"""Builds Tollgate and installs the programs that it is run beside, under target/tools."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
TOOLS = TARGET / "tools"

# Each gets a prefix of its own, because Valkey also installs programs named redis-*.
PACKAGES = {
    "redis-server": "redis-server=8.8",
    "redis-cli": "redis-server=8.8",
    "redis-benchmark": "redis-server=8.8",
    "valkey-benchmark": "valkey-server=9.1",
}


def conda(program: str) -> str:
    """The path of a program from conda-forge, which is installed if it is missing."""
    package = PACKAGES[program]
    prefix = TOOLS / package.replace("=", "-")
    path = prefix / "bin" / program
    if not path.exists():
        manager = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if manager is None:
            sys.exit(f"installing {package} needs micromamba, mamba or conda on PATH")
        print(f"installing {package}", file=sys.stderr)
        command = [manager, "create", "-y", "-q", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
        subprocess.run([*command, package], check=True, stdout=subprocess.DEVNULL)
    return str(path)


@functools.cache
def tollgate(profile: str = "release") -> str:
    """The path of a current build."""
    subprocess.run(["cargo", "build", "--quiet", "--locked", "--profile", profile], check=True, cwd=ROOT)
    return str(TARGET / ("debug" if profile == "dev" else profile) / "tollgate")
