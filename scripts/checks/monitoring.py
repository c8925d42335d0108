"""The dashboard and the alert rules, under a real Prometheus that scrapes a real node and gateway."""

import json
import re
import tempfile
import urllib.parse
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness import control, servers, tools
from harness.clusters import Cluster

EXAMPLES = tools.ROOT / "docs/examples"


def check_dashboard_and_alerts_use_real_metrics() -> None:
    with ExitStack() as stack:
        folder, cluster = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(Cluster())
        targets, port = [f"127.0.0.1:{servers.free_port()}" for _ in range(2)], servers.free_port()
        node = cluster.start("--metrics", targets[0], "--data-dir", str(folder / "node"))
        cluster.settle()
        service = stack.enter_context(control.start(folder, build="dev"))
        control.call(service, "PUT", "/v1/rules", "rules = [{ name = 'api', limits = ['1/day log'] }]")
        flags = ["--metrics", targets[1], "--store", node.url(), "--store-timeout", "30s"]
        gateway = stack.enter_context(control.follower(service, *flags, build="dev"))
        assert [control.check(gateway, "k").status for _ in range(2)] == [200, 429]

        job = {"job_name": "tollgate", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
        config = {"rule_files": [str(EXAMPLES / "alerts.yaml")], "scrape_configs": [job]}
        (folder / "config").write_text(json.dumps(config))
        places = [f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data"]
        command = [tools.conda("prometheus"), *places, f"--web.listen-address=127.0.0.1:{port}"]
        stack.enter_context(servers.Server(command, port))

        def ask(route: str, **query: str) -> Any:
            url = f"http://127.0.0.1:{port}/api/v1/{route}?{urllib.parse.urlencode(query)}"
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
                return json.load(response)["data"]

        panels = json.loads((EXAMPLES / "grafana.json").read_text())["panels"]
        charts = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
        for chart in charts:
            servers.wait_for(f"data for {chart}", lambda: ask("query", query=chart)["result"], 60)  # noqa: B023
        alerts = [rule["query"] for rule in ask("rules")["groups"][0]["rules"]]
        assert charts and alerts
        for series in re.findall(r"tollgate_\w+(?:\{.*?\})?", " ".join(alerts)):
            assert ask("query", query=series)["result"], f"nothing reports {series}"
