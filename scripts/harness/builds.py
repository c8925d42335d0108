"""Builds Tollgate. A build is "dev" or "release" for the checkout, or the commit of an earlier release."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .tools import ROOT, TARGET

RELEASES = ["93063ec"]


@functools.cache
def tollgate(build: str = "release") -> str:
    """The path of the binary, which is brought up to date."""
    if build in RELEASES:
        return str(_build_release(build) / "tollgate")
    if build == "dev":
        # The examples bring the tests' features, so this is the build that `cargo test --workspace` has made.
        # It adds only the packages' native libraries.
        _cargo_build(ROOT, "--workspace", "--lib", "--bins", "--examples")
        return str(TARGET / "debug/tollgate")
    _cargo_build(ROOT, "--release")
    return str(TARGET / "release/tollgate")


def released_program(build: str) -> str:
    """The path of tests/compat/released_program.rs, linked with a build's crates."""
    folder = Path(tollgate(build)).parent
    return str(folder / ("released_program" if build in RELEASES else "examples/released_program"))


@functools.cache
def load_generator() -> str:
    """The path of a current build of benches/load."""
    _cargo_build(ROOT, "--release", "--example", "load")
    return str(TARGET / "release/examples/load")


@functools.cache
def release_source(commit: str) -> Path:
    """The folder with a release's files, from the repository's history."""
    source = TARGET / "releases" / commit / "source"
    if not source.exists():
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE)
        if archive.returncode != 0:
            sys.exit(f"the history lacks the release {commit}; in a shallow clone, run git fetch --unshallow")
        unpacked = source.with_name("unpacking")
        unpacked.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "--extract"], input=archive.stdout, cwd=unpacked, check=True)
        unpacked.rename(source)
    return source


def _build_release(commit: str) -> Path:
    source = release_source(commit)
    target = source.with_name("target")
    if not target.exists():
        print(f"building the release {commit}", file=sys.stderr)
    # As a second binary, the program needs none of the dependencies of the release's tests.
    (source / "src/bin").mkdir(parents=True, exist_ok=True)
    shutil.copy2(ROOT / "tests/compat/released_program.rs", source / "src/bin")
    _cargo_build(source, "--bins", "--target-dir", str(target), env={"CARGO_INCREMENTAL": "0"})
    return target / "debug"


def _cargo_build(folder: Path, *flags: str, env: dict[str, str] | None = None) -> None:
    command = ["cargo", "build", "--quiet", "--locked", *flags]
    subprocess.run(command, check=True, cwd=folder, env=os.environ | (env or {}))
