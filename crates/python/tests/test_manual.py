"""Runs the programs of docs/python.md as they are typed there."""

import re
from pathlib import Path

from support import ROOT, Node, run_python

import tollgate_limiter


def blocks(language: str) -> list[str]:
    page = (ROOT / "docs/python.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def test_the_first_program_prints_what_the_page_says() -> None:
    assert run_python(blocks("python")[0]) == blocks("text")[0]


def test_every_example_runs(empty_node: Node) -> None:
    # An installed package has its .pth file read at start, and a checkout does not.
    read_pth = f"import site; site.addsitedir({str(Path(tollgate_limiter.__file__).parents[1])!r})\n"
    program = "\n".join(blocks("python")).replace("localhost:6390", f"127.0.0.1:{empty_node.port}")
    assert run_python(read_pth + program) == blocks("text")[0] + "allowed\n"
