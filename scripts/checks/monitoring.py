"""The dashboard and the alert rules, under a real Prometheus that scrapes a real node and gateway."""

import json
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import control, programs, servers, tools
from harness.clusters import Cluster
from harness.prometheus import Prometheus

EXAMPLES = tools.ROOT / "docs/examples"


def check_dashboard_and_alerts_use_real_metrics() -> None:
    with ExitStack() as stack:
        folder, cluster = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(Cluster())
        targets = [f"127.0.0.1:{servers.free_port()}" for _ in range(2)]
        node = cluster.start("--metrics", targets[0], "--data-dir", str(folder / "node"))
        cluster.settle()
        service = stack.enter_context(control.start(folder, build="dev"))
        # The service has no JWK set, but even a failed fetch has a metric.
        jwt = f"jwt.jwks = 'http://127.0.0.1:{service.port}/jwks.json'\n"
        control.call(service, "PUT", "/v1/rules", jwt + "rules = [{ name = 'api', limits = ['1/day log'] }]")
        flags = ["--metrics", targets[1], "--store", node.url(), "--store-timeout", "30s"]
        # Only a server with a file to reload has the metrics of reloads.
        (folder / "token").write_text(control.TOKEN)
        flags += ["--rules-token-file", str(folder / "token")]
        gateway = stack.enter_context(control.follower(service, *flags, build="dev"))
        assert [control.check(gateway, "k").status for _ in range(2)] == [200, 429]

        ask = stack.enter_context(Prometheus(folder, targets)).ask
        panels = json.loads((EXAMPLES / "grafana.json").read_text())["panels"]
        charts = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
        for chart in charts:
            servers.wait_for(f"data for {chart}", lambda: ask("query", query=chart)["result"], 60)  # noqa: B023
        alerts = [rule["query"] for rule in ask("rules")["groups"][0]["rules"]]
        assert charts and alerts
        for series in re.findall(r"tollgate_\w+(?:\{.*?\})?", " ".join(alerts)):
            assert ask("query", query=series)["result"], f"nothing reports {series}"


def check_alerts_fire_only_when_their_condition_lasts() -> None:
    programs.output(tools.promtool(), "test", "rules", tools.ROOT / "tests/interop/alerts_test.yaml")
