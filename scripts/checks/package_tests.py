"""The Python and Node.js packages' own tests."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import packages, programs


def check_python_and_node() -> None:
    """They run together, since each spends much of its time waiting."""
    pytest = [packages.python(), "-m", "pytest", "--quiet", "-p", "no:cacheprovider"]
    python_variables = packages.python_environment()
    node_variables = packages.node_environment()
    with ThreadPoolExecutor() as pool:
        runs = {
            "Python": pool.submit(count_passes, pytest, packages.PYTHON_PACKAGE, python_variables, r"(\d+) passed"),
            "Node.js": pool.submit(count_passes, ["npm", "test"], packages.NODE_PACKAGE, node_variables, r"pass (\d+)"),
        }
    for language, run in runs.items():
        print(f"        {language}: {run.exception() or f'{run.result()} passed'}")
    assert not any(run.exception() for run in runs.values())


def count_passes(command: list[str], folder: Path, variables: dict[str, str], summary: str) -> int:
    settings = [f"{name}={value}" for name, value in variables.items()]
    report = programs.output("env", f"--chdir={folder}", *settings, *command)
    passes = int(re.findall(summary, report)[-1])
    assert passes > 0, report
    return passes
