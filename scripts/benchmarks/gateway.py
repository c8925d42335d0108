"""What limiting adds to a proxied request, and whether that grows with the rules file."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from harness import builds, servers

from . import contenders, large_bodies

REQUESTS = 25_000


def rules_file(rules: int, clients: int) -> str:
    """One rule for everything, and the others for a route each."""
    rule = "[[rules]]\nname = '{}'\npaths = ['{}']\nlimits = ['1000/s token']\ntiers.pro = ['9000/s token']\n"
    routes = [rule.format(f"r{n}", f"/r{n}/{{id}}") for n in range(rules)]
    listed = [f"key-{n} = 'pro'\n" for n in range(clients)]
    return "".join(["client = ['header:x-api-key']\n[clients]\n", *listed, rule.format("api", "/**"), *routes])


def run(rounds: int) -> None:
    files = {
        "no rules": "rules = []",
        "10 rules": rules_file(10, 10),
        "1,000 rules, 200,000 clients": rules_file(1000, 200_000),
        "10,000 rules, 200,000 clients": rules_file(9999, 200_000),
    }
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), servers.free_port()
        stack.enter_context(
            servers.Server([builds.load_generator(), "backend", f"127.0.0.1:{port}"], port, contenders.LOAD_CORE)
        )
        node = stack.enter_context(contenders.node())
        flags = ["--upstream", f"http://127.0.0.1:{port}", "--store", node.url(), "--metrics", "127.0.0.1:0"]
        gateways = {}
        for index, (name, text) in enumerate(files.items()):
            (folder / str(index)).write_text(text)
            gateways[name] = stack.enter_context(
                servers.gateway(folder / str(index), *flags, core=contenders.SERVER_CORE)
            )
        results: dict[str, list[list[float]]] = {name: [] for name in files}
        for _ in range(rounds):
            for name, gateway in gateways.items():
                before = gateway.cpu_seconds()
                latencies = contenders.generate("http", f"127.0.0.1:{gateway.port}")
                results[name].append([*latencies, (gateway.cpu_seconds() - before) / REQUESTS * 1e6])
    contenders.print_table(
        "Microseconds for a proxied request, at a steady 5,000 a second",
        ["", "median", "p99", "gateway CPU"],
        ([name, *(f"{median(column):.0f}" for column in zip(*rows, strict=True))] for name, rows in results.items()),
    )
    large_bodies.run()
