"""The Python and Node.js packages' own tests."""

import re

from harness import packages, programs


def with_variables(variables: dict[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in variables.items()]


def check_python() -> None:
    env = ["env", f"--chdir={packages.PYTHON_PACKAGE}", *with_variables(packages.python_environment())]
    report = programs.output(*env, packages.python(), "-m", "pytest", "--quiet", "-p", "no:cacheprovider")
    print(f"        {report.splitlines()[-1]}")


def check_node() -> None:
    env = ["env", f"--chdir={packages.NODE_PACKAGE}", *with_variables(packages.node_environment())]
    report = programs.output(*env, "npm", "test")
    passed = re.search(r"^\S+ pass ([1-9]\d*)$", report, re.MULTILINE)
    assert passed, report
    print(f"        {passed[1]} passed")
