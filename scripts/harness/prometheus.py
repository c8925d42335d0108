"""A real Prometheus, with the example alert rules."""

import json
import re
import urllib.parse
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import servers, tools

ALERTS = tools.ROOT / "docs/examples/alerts.yaml"


class Prometheus(servers.Server):
    """Its alerts fire at once. tests/interop/alerts_test.yaml checks how long each really waits."""

    def __init__(self, folder: Path, targets: Sequence[str]):
        rules, config = folder / "alerts.yaml", folder / "prometheus.json"
        rules.write_text(re.sub(r"for: \w+", "for: 0s", ALERTS.read_text()))
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "tollgate", "static_configs": [{"targets": targets}]}],
        }
        config.write_text(json.dumps(settings))
        port = servers.free_port()
        places = [f"--config.file={config}", f"--storage.tsdb.path={folder}/prometheus"]
        super().__init__([tools.conda("prometheus"), *places, f"--web.listen-address=127.0.0.1:{port}"], port)

    def ask(self, route: str, **query: str) -> Any:
        url = f"http://127.0.0.1:{self.port}/api/v1/{route}?{urllib.parse.urlencode(query)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
            return json.load(response)["data"]

    def hosts_alerting(self, alert: str) -> set[str]:
        firing = self.ask("query", query=f'ALERTS{{alertname="{alert}", alertstate="firing"}}')["result"]
        return {series["metric"]["instance"].rpartition(":")[0] for series in firing}
