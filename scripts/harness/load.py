"""Load on a cluster that notices any hit that is lost or counted twice."""

import http.client
import threading
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from . import servers
from .clusters import Cluster

LIMIT = 1_000_000


@contextmanager
def exact_load(cluster: Cluster, builds: tuple[str, str] = ("dev", "dev")) -> Iterator[None]:
    """Two gateways that know one node each. Every response must count exactly the hits so far, on every key."""
    rules = cluster.folder / "rules.toml"
    rules.write_text(f"client = ['header:key']\nrules = [{{ name = 'r', limits = ['{LIMIT}/400d log'] }}]")
    stop, metrics = threading.Event(), f"127.0.0.1:{servers.free_port()}"

    def drive(worker: int, ports: list[int]) -> None:
        connections = [http.client.HTTPConnection("127.0.0.1", port, timeout=60) for port in ports]
        for hits in range(1, LIMIT):
            last = stop.is_set()
            for key in range(30):
                connection = connections[hits % 2]
                connection.request("GET", "/", headers={"X-Forwarded-Uri": "/", "Key": f"{worker}:{key}"})
                with connection.getresponse() as response:
                    assert response.headers["X-RateLimit-Remaining"] == str(LIMIT - hits), (
                        hits,
                        dict(response.headers),
                    )
            if last:
                return

    # The deadline is long because this checks counts. scripts/bench measures the holds.
    patient = ["--store-timeout", "5s", "--store"]
    with (
        servers.gateway(rules, *patient, cluster.nodes[0].url(), "--metrics", metrics, build=builds[0]) as first,
        servers.gateway(rules, *patient, cluster.nodes[1].url(), build=builds[1]) as second,
        ThreadPoolExecutor() as pool,
    ):
        workers = [pool.submit(drive, worker, [first.port, second.port]) for worker in range(4)]
        try:
            yield
        finally:
            stop.set()
        for worker in workers:
            worker.result()
        page = urllib.request.urlopen(f"http://{metrics}/metrics").read().decode()
        assert 'fallbacks_total{policy="open"} 0\n' in page
