"""Runs the functions named check_* in some modules, and exits with their result."""

import argparse
import sys
import time
import traceback
from collections.abc import Sequence
from types import ModuleType


def run_checks(description: str, modules: Sequence[ModuleType], cases: Sequence[tuple[str, ...]] = ((),)) -> None:
    """Calls each check once with the arguments of each case."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("filter", nargs="?", default="", help="run only the checks whose names hold this")
    wanted = parser.parse_args().filter
    passed = failed = 0
    for module in modules:
        checks = {name: check for name, check in vars(module).items() if name.startswith("check_")}
        for name, check in checks.items():
            for case in cases:
                title = " ".join([f"{module.__name__.rpartition('.')[2]}:", name.removeprefix("check_"), *case])
                if wanted not in title:
                    continue
                started = time.monotonic()
                try:
                    check(*case)
                    passed += 1
                    print(f"ok      {title} ({time.monotonic() - started:.1f} s)", flush=True)
                except Exception:
                    failed += 1
                    print(f"FAILED  {title}\n{traceback.format_exc()}", flush=True)
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed or not passed else 0)
