"""Runs the programs of docs/python-middleware.md as they are typed there."""

import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, Node, run_python


def blocks(language: str) -> list[str]:
    page = (ROOT / "docs/python-middleware.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def test_the_first_program_prints_what_the_page_says() -> None:
    assert run_python(blocks("python")[0]) == blocks("text")[0]


def test_every_example_runs(lasting_node: Node, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    shutil.copy(ROOT / "docs/examples/rules.toml", tmp_path)
    monkeypatch.chdir(tmp_path)
    program = "\n".join(blocks("python")).replace("localhost:6390", f"127.0.0.1:{lasting_node.port}")
    requests = """
# The rules do not limit this network.
chat = TestClient(app, client=("192.0.2.1", 1))
assert chat.post("/chat").text == "one two three "
assert chat.post("/chat").headers["x-ratelimit-remaining"] == str(60000 - 3 - 1000)
"""
    assert run_python(program + requests) == blocks("text")[0]
