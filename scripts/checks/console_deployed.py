"""The console as it is deployed: over a cluster, and behind a proxy."""

import http.client
import ssl
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from harness import browser, builds, control, programs, servers, tools
from harness.clusters import Cluster, keys_served_by

from .proxies import nginx

RULES = tools.ROOT / "tests/interop/console/rules.toml"
# On a busy machine, the usual deadline would let a request through that a test expects to be denied.
PATIENT = ["--store-timeout", "5s"]


def check_through_a_failover() -> None:
    with Cluster() as cluster, ExitStack() as stack:
        victim, *_ = cluster.grow(3)
        store = ["--store", victim.url()]
        service = stack.enter_context(control.start(cluster.folder, *store, build="dev"))
        control.call(service, "PUT", "/v1/rules", RULES.read_text())
        gateway = stack.enter_context(control.follower(service, *store, *PATIENT, build="dev"))

        clients = {f"rl:header.x-api-key=key-{number}": f"key-{number}" for number in range(100)}
        client = clients[keys_served_by(victim, list(clients))[0]]
        assert [control.check(gateway, client).status for _ in range(4)] == [200, 200, 200, 429]
        assert victim.info("served_keys") == "1"
        cluster.wait_for_copies(1)
        url = browser.url_of(service)
        browser.run("failover.mjs", url, service=service, gateway=gateway, victim=victim, client=client)


def start_proxy(folder: Path, service: servers.Server, cert: str, key: str) -> servers.Server:
    """nginx, with the manual's example."""
    port = servers.free_port()
    config = (tools.ROOT / "docs/examples/control-nginx.conf").read_text()
    for example, own in [
        ("listen 443", f"listen 127.0.0.1:{port}"),
        (":7390", f":{service.port}"),
        ("/etc/nginx/tls/cert.pem", cert),
        ("/etc/nginx/tls/key.pem", key),
    ]:
        assert example in config
        config = config.replace(example, own)
    (folder / "control.conf").write_text(config)
    return nginx(folder, folder / "control.conf", port)


def location_of(port: int, path: str, cert: str) -> str | None:
    context = ssl.create_default_context(cafile=cert)
    with closing(http.client.HTTPSConnection("127.0.0.1", port, timeout=30, context=context)) as connection:
        connection.request("GET", path)
        return connection.getresponse().getheader("Location")


def check_behind_a_tls_proxy_with_a_path() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cert, key = programs.certificate(str(folder))
        store = ["--store", stack.enter_context(servers.node(build="dev")).url()]
        service = stack.enter_context(control.start(folder, *store, build="dev"))
        proxy = stack.enter_context(start_proxy(folder, service, cert, key))
        url = f"https://127.0.0.1:{proxy.port}/tollgate"
        assert location_of(proxy.port, "/tollgate", cert) == f"{url}/"

        tollgate, token = builds.tollgate("dev"), f"TOLLGATE_ADMIN_TOKEN={control.TOKEN}"
        programs.output("env", token, tollgate, "rules", "apply", RULES, "--to", url, "--rules-ca", cert)
        port = servers.free_port()
        flags = ["--listen", f"127.0.0.1:{port}", "--rules", url, "--rules-ca", cert, *store, *PATIENT]
        gateway = stack.enter_context(servers.Server([tollgate, "gateway", *flags], port, env=control.ENV))
        browser.run("behind_proxy.mjs", f"{url}/", service=service, gateway=gateway)
