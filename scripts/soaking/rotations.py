"""Rotates the fleet's secrets as docs/security.md says, while faults go on."""

import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import resp, servers

from . import secret_files
from .fleet import Fleet


def step(fleet: Fleet, readers: Sequence[servers.Server], file: Path, *secrets: str) -> None:
    """Replaces a file, and waits until each of its readers has reloaded it or has exited."""
    reloaded = f"reloaded {file}"
    # A node that starts later reads the new file, and logs no reload.
    with fleet.starting:
        before = {reader: reader.output().count(reloaded) for reader in readers}
        secret_files.write(file, *secrets)

    def is_done(reader: servers.Server) -> bool:
        return reader.process.poll() is not None or reader.output().count(reloaded) > before[reader]

    servers.wait_for(f"{file.name} to load", lambda: all(map(is_done, before)), 60)


def rotate_password(fleet: Fleet) -> str:
    file = fleet.secrets.node_passwords
    old, new = file.read_text().strip(), secret_files.new_secret()
    step(fleet, fleet.started, file, old, new)
    step(fleet, fleet.gateways, fleet.secrets.client_password, new)
    step(fleet, fleet.started, file, new, old)
    step(fleet, fleet.started, file, new)
    return old


def rotate_cluster_secret(fleet: Fleet) -> str:
    file = fleet.secrets.cluster_secrets
    old, new = file.read_text().strip(), secret_files.new_secret()
    step(fleet, fleet.started, file, old, new)
    step(fleet, fleet.started, file, new, old)
    step(fleet, fleet.started, file, new)
    return old


def rotate_rules_token(fleet: Fleet) -> str:
    file = fleet.secrets.service_tokens
    old, new = file.read_text().strip(), secret_files.new_secret()
    step(fleet, [fleet.service], file, old, new)
    step(fleet, fleet.gateways, fleet.secrets.gateway_token, new)
    step(fleet, [fleet.service], file, new)
    return old


# It gives the secret that it has retired.
Rotation = Callable[[Fleet], str]
ROTATIONS: list[Rotation] = [rotate_password, rotate_cluster_secret, rotate_rules_token]


def is_accepted(fleet: Fleet, secret: str) -> bool:
    """Whether any node, or the rules service, lets the secret in."""
    return any(node_accepts(node, secret) for node in fleet.nodes.values()) or service_accepts(fleet.service, secret)


def node_accepts(node: servers.Server, secret: str) -> bool:
    with resp.Connection(node.port, node.host) as connection:
        [reply] = connection.pipeline([["AUTH", secret]])
    return not isinstance(reply, resp.ReplyError)


def service_accepts(service: servers.Server, token: str) -> bool:
    url, headers = f"http://127.0.0.1:{service.port}/v1/rules", {"Authorization": f"Bearer {token}"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        opener.open(urllib.request.Request(url, headers=headers), timeout=30).close()
    except urllib.error.HTTPError as error:
        return error.code != 401
    return True
