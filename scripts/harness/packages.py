"""Sets the Python and Node.js packages up in the checkout, with the workspace's debug libraries."""

import functools
import os
import shutil
import subprocess
import venv
from pathlib import Path

from . import builds
from .tools import ROOT, TARGET, TOOLS, exclusively

PYTHON_PACKAGE = ROOT / "crates/python"
NODE_PACKAGE = ROOT / "crates/nodejs"


@functools.cache
def python() -> str:
    """The path of a Python that has what the package's tests need."""
    prefix = TOOLS / "python-package"
    pip = [str(prefix / "bin/pip"), "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
    with exclusively("python-package"):
        if not (prefix / "bin/pip").exists():
            venv.create(prefix, with_pip=True)
        subprocess.run([*pip, "--requirement", str(PYTHON_PACKAGE / "tests/requirements.txt")], check=True)
    return str(prefix / "bin/python")


@functools.cache
def node_modules() -> Path:
    """The folder with the package's development dependencies."""
    # The package's own script would make a release build.
    install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
    with exclusively("node-package"):
        subprocess.run(install, check=True, cwd=NODE_PACKAGE)
    return NODE_PACKAGE / "node_modules"


@functools.cache
def python_environment() -> dict[str, str]:
    """Puts the native module in the package, and gives the variables with which `python()` finds it."""
    binary = builds.tollgate("dev")
    source = PYTHON_PACKAGE / "python"
    # Writing over a library would crash the processes that have it loaded.
    copy = source / f"tollgate_limiter/copy-{os.getpid()}.so"
    shutil.copy(TARGET / "debug/libtollgate_python.so", copy)
    copy.replace(copy.with_name("_native.abi3.so"))
    return {"PYTHONPATH": str(source), "TOLLGATE_BIN": binary}


@functools.cache
def node_environment() -> dict[str, str]:
    """Puts the native library in the package, and gives the variables that its tests need."""
    binary = builds.tollgate("dev")
    node_modules()
    library = {"TOLLGATE_NODE_LIBRARY": str(TARGET / "debug/libtollgate_nodejs.so")}
    subprocess.run(["node", "scripts/build.js"], check=True, cwd=NODE_PACKAGE, env=os.environ | library)
    return {"TOLLGATE_BIN": binary}


@functools.cache
def node_project() -> Path:
    """A folder in which a program can import the package, Express and Fastify by name."""
    node_environment()
    folder = TOOLS / "node-project"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "node_modules").mkdir(parents=True)
    (folder / "node_modules/tollgate-limiter").symlink_to(NODE_PACKAGE)
    for framework in ["express", "fastify"]:
        (folder / "node_modules" / framework).symlink_to(node_modules() / framework)
    return folder
