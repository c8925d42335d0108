"""Installs the programs that Tollgate is run beside, under target/tools."""

import fcntl
import functools
import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
TOOLS = TARGET / "tools"

# Each gets a prefix of its own, because Valkey also installs programs named redis-*.
PACKAGES = {
    "redis-server": "redis-server=8.8",
    "redis-cli": "redis-server=8.8",
    "openssl": "redis-server=8.8",
    "redis-benchmark": "redis-server=8.8",
    "etcd": "etcd=3.4",
    "etcdctl": "etcd=3.4",
    "prometheus": "prometheus=2.34",
    "nginx": "nginx=1.31",
    "caddy": "caddy=2.11",
    "traefik": "traefik=3.7",
    "valkey-benchmark": "valkey-server=9.1",
}


@contextmanager
def exclusively(name: str) -> Iterator[None]:
    """Keeps other processes from installing the same thing meanwhile."""
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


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


def debian(program: str, package: str) -> str:
    """The path of a program on PATH, which is installed with apt if it is missing."""
    if not shutil.which(program):
        print(f"installing {package}", file=sys.stderr)
        _apt_get("update")
        _apt_get("install", "--yes", "--no-install-recommends", package)
    return shutil.which(program) or sys.exit(f"{program} is not on PATH")


def debian_packages(*packages: str) -> None:
    """Installs packages with apt, if any is missing."""
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ", *packages]
    if subprocess.run(query, capture_output=True, text=True).stdout.split() != ["installed"] * len(packages):
        print(f"installing {', '.join(packages)}", file=sys.stderr)
        _apt_get("update")
        _apt_get("install", "--yes", "--no-install-recommends", *packages)


def ruby(*packages: str) -> str:
    """The path of Debian's Ruby, with these of Debian's libraries. They are installed if they are missing."""
    debian_packages("ruby", *packages)
    # Another Ruby on PATH would not find them.
    return "/usr/bin/ruby"


def promtool() -> str:
    """conda-forge lacks it. Debian's package is only unpacked, since installing it would start a server."""
    folder = TOOLS / "promtool"
    unpacked = folder / "usr/bin/promtool"
    if not shutil.which("promtool") and not unpacked.exists():
        print("unpacking promtool", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        _apt_get("update")
        subprocess.run(["apt-get", "-qq", "download", "prometheus"], check=True, cwd=folder)
        [package] = folder.glob("*.deb")
        subprocess.run(["dpkg", "--extract", package, folder], check=True)
        package.unlink()
    return shutil.which("promtool") or str(unpacked)


def _apt_get(*args: str) -> None:
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    command = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", *args]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@functools.cache
def python_clients() -> str:
    """The path of a Python that has the libraries in tests/interop/requirements.txt."""
    prefix = TOOLS / "python"
    if not (prefix / "bin/pip").exists():
        venv.create(prefix, with_pip=True)
    pip = [str(prefix / "bin/pip"), "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
    subprocess.run([*pip, "--requirement", str(ROOT / "tests/interop/requirements.txt")], check=True)
    return str(prefix / "bin/python")


@functools.cache
def node_clients() -> Path:
    """A folder in which Node.js finds the libraries in tests/interop/package.json."""
    folder = TOOLS / "node"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "tests/interop/package.json", folder)
    subprocess.run(
        ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"], check=True, cwd=folder
    )
    return folder
