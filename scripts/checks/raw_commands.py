"""The examples of docs/languages.md, with a node that answers and with ones that do not."""

import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import programs, servers, tools

from .forwarding import relay

FALLBACK = "allowed without a decision"


def examples() -> list[tuple[str, str]]:
    found = re.findall(r"```(python|js)\n(.*?)```", (tools.ROOT / "docs/languages.md").read_text(), re.DOTALL)
    assert len(found) == 3
    return found


def run(example: tuple[str, str], port: int) -> str:
    language, source = example
    source = source.replace("6390", str(port))
    if language == "python":
        return programs.output("timeout", 30, tools.python_clients(), "-", stdin=source)
    node = ["env", f"--chdir={tools.node_clients()}", "node", "--input-type=module"]
    return programs.output("timeout", 30, *node, stdin=source)


def check_the_examples_get_a_decision() -> None:
    with servers.node("--manual-clock", build="dev") as node:
        for example in examples():
            # On a busy machine, a run may meet its timeout.
            for _ in range(5):
                node.call("FLUSHALL")
                printed = run(example, node.port)
                if FALLBACK not in printed:
                    break
            assert printed == "1 99\n", printed


def check_the_examples_give_up_on_a_node_that_does_not_answer() -> None:
    ended = threading.Event()

    def freeze_at_the_hit(data: bytes) -> None:
        if b"RL.HIT" in data:
            ended.wait()

    with (
        servers.node(build="dev") as frozen,
        servers.node(build="dev") as node,
        relay(node.port, freeze_at_the_hit) as freezing_port,
        ThreadPoolExecutor() as pool,
    ):
        frozen.process.send_signal(signal.SIGSTOP)
        ports = [frozen.port, freezing_port, servers.free_port()]
        runs = [pool.submit(run, example, port) for example in examples() for port in ports]
        try:
            for finished in runs:
                assert FALLBACK in finished.result()
        finally:
            ended.set()
