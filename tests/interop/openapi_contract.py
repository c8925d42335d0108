"""Calls every route of a rules service, and checks each request and reply against its openapi.json."""

import json
import re
import sys
import time
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote

from jsonschema import Draft202012Validator

SERVICE = int(sys.argv[1])
GATEWAY = int(sys.argv[2])
TOKEN = sys.argv[3]
ROUTER = Path(sys.argv[4])
METHODS = ["get", "put", "post", "delete", "patch"]
CLIENT = "/v1/clients/{id}"
RULES = """client = ["header:x-api-key", "ip"]
default_tier = "free"
[[rules]]
name = "api"
limits = ["2/day log"]
tiers.pro = ["5/day log", "1000/month"]
[[rules]]
name = "trial"
limits = ["1/day"]
shadow = true
"""


@dataclass
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes


def send(port: int, method: str, target: str, body: str | None, headers: dict[str, str]) -> Reply:
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method.upper(), target, body, {"Authorization": f"Bearer {TOKEN}"} | headers)
    with connection.getresponse() as response:
        is_endless = response.getheader("Content-Type") == "text/event-stream"
        content = response.readline() if is_endless else response.read()
        return Reply(response.status, {name.lower(): value for name, value in response.getheaders()}, content)


def closed(schema: Any) -> Any:
    """The description allows fields that it does not name, for later releases. This release may send none."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {name: closed(value) for name, value in schema.items()}
    if copy.get("type") == "object" and "properties" in copy:
        copy.setdefault("additionalProperties", False)
    return copy


@dataclass
class Contract:
    document: dict[str, Any]
    succeeded: set[tuple[str, str]] = field(default_factory=set)

    def resolve(self, item: dict[str, Any]) -> dict[str, Any]:
        if "$ref" not in item:
            return item
        kind, name = item["$ref"].split("/")[-2:]
        return self.resolve(self.document["components"][kind][name])

    def validate(self, value: object, schema: dict[str, Any]) -> None:
        Draft202012Validator(schema | {"components": self.document["components"]}).validate(value)

    def call(
        self, status: int, route: str, body: object = None, headers: dict[str, str] | None = None, **values: str
    ) -> Any:
        """Sends a request such as `get /v1/clients/{id}?limit=1`, which must have this status."""
        method, target = route.split(" ")
        path, _, query = target.partition("?")
        operation = self.document["paths"][path][method]
        if status < 400:
            self.check_request(path, operation, [*dict(parse_qsl(query)), *(headers or {}), *values], body)
            self.succeeded.add((method, path))
        target = target.format(**{name: quote(value, safe="") for name, value in values.items()})
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        reply = send(SERVICE, method, target, text, headers or {})
        assert reply.status == status, (route, reply)
        assert str(status) in operation["responses"], f"{route} does not describe {status}"
        return self.check_reply(route, self.resolve(operation["responses"][str(status)]), reply)

    def check_request(self, path: str, operation: dict[str, Any], parameters: list[str], body: object) -> None:
        described = operation.get("parameters", []) + self.document["paths"][path].get("parameters", [])
        # OpenAPI describes Accept by the response's media types.
        unknown = set(parameters) - {self.resolve(parameter)["name"] for parameter in described} - {"Accept"}
        assert not unknown, f"{path} does not describe {unknown}"
        if isinstance(body, dict):
            self.validate(body, self.resolve(operation["requestBody"])["content"]["application/json"]["schema"])

    def check_reply(self, route: str, described: dict[str, Any], reply: Reply) -> Any:
        if "ETag" in described.get("headers", {}):
            assert "etag" in reply.headers, f"{route} has no ETag"
        if "content" not in described:
            assert not reply.body, (route, reply)
            return None
        media_type = reply.headers["content-type"].partition(";")[0]
        assert media_type in described["content"], f"{route} does not describe {media_type}"
        if not media_type.endswith("json"):
            return reply.body
        value = json.loads(reply.body)
        self.validate(value, described["content"][media_type]["schema"])
        return value


def call_rules(contract: Contract) -> None:
    call = contract.call
    call(200, "put /v1/rules", RULES + "# The first.")
    call(200, "post /v1/rules/dry-run", RULES.replace("2/day", "3/day"))
    call(200, "put /v1/rules", RULES.replace("2/day", "3/day"))
    call(200, "post /v1/rules/versions/{n}/restore", n="1")
    call(400, "put /v1/rules", "rules = 1")
    call(412, "put /v1/rules", RULES, {"If-Match": '"1"'})
    call(200, "get /v1/rules")
    call(304, "get /v1/rules", None, {"If-None-Match": "*"})
    call(200, "get /v1/rules/versions?before=9")
    call(400, "get /v1/rules/versions?before=x")
    call(200, "get /v1/rules/versions/{n}", n="1")
    call(404, "get /v1/rules/versions/{n}", n="99")
    call(200, "get /v1/me")
    call(401, "get /v1/me", None, {"Authorization": "Bearer wrong"})
    call(200, "get /v1/feed?format=2")
    call(200, "get /v1/feed/stream")


def set_up_clients(contract: Contract) -> None:
    call = contract.call
    call(200, "post /v1/clients?client=key&tier=level&blank=skip", "key,level\nb,pro\nc,\nd,free\n")
    call(400, "post /v1/clients", "a,gold\n")
    call(200, "put /v1/clients/{id}", {"tier": "pro", "account": "acme", "billing_start": "2026-01-15"}, id="a")
    call(412, "put /v1/clients/{id}", {"tier": "free"}, {"If-Match": '"stale"'}, id="a")
    call(409, "put /v1/rules", "rules = []")
    raised = {"limits": ["4/day log"], "until": "2099-01-01T00:00:00Z"}
    call(200, "put /v1/clients/{id}/overrides/{rule}", raised, id="a", rule="api")
    call(400, "put /v1/clients/{id}/overrides/{rule}", {"limits": ["many"]}, id="a", rule="api")
    call(200, "put /v1/clients/{id}/block", {"for": "1h", "reason": "scraping"}, id="b")
    call(200, "put /v1/clients/{id}/block", {}, id="198.51.100.0/24")
    call(400, "put /v1/clients/{id}/block", {"for": "a while"}, id="b")


def send_traffic(contract: Contract) -> None:
    """Until the gateway has reported a denial, and a blocked request."""
    idle_gateway = {"name": "idle", "instance": 1, "release": "0.2.0"}
    contract.call(204, "post /v1/reports", {"gateway": idle_gateway, "sequence": 1})
    contract.call(400, "post /v1/reports", {"sequence": 1})
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        for key in ["a", "b", "stranger"]:
            send(GATEWAY, "get", "/", None, {"X-Forwarded-Uri": "/", "X-Api-Key": key})
        totals = contract.call(200, "get /v1/traffic?last=15m")["totals"]
        if totals["denied"] and totals["blocked"]:
            return
        time.sleep(0.05)
    raise TimeoutError("the gateway has reported nothing")


def call_reads(contract: Contract) -> None:
    call = contract.call
    assert call(200, "get /v1/denials?last=1h&rule=api&client=stranger&limit=5")["denials"]
    assert call(200, "get /v1/denials")["denials"]
    call(400, "get /v1/traffic?last=soon")
    call(400, "get /v1/denials?last=soon")
    assert call(200, "get /v1/gateways")["gateways"]
    assert call(200, "get /v1/clients?limit=2")["next"]
    assert call(200, "get /v1/clients?q=b&tier=pro&has=block")["clients"]
    call(200, "get /v1/clients", None, {"Accept": "text/csv"})
    call(400, "get /v1/clients?has=nothing")
    call(404, "get /v1/clients/{id}", id="stranger")
    for client in ["a", "b"]:
        call(200, "get /v1/clients/{id}", id=client)
    for client in ["a", "b", "stranger", "198.51.100.7"]:
        call(200, "get /v1/clients/{id}/details", id=client)
        call(200, "get /v1/clients/{id}/usage", id=client)
        call(200, "post /v1/store/lookup", {"client": client})
        question = {"method": "GET", "url": "/", "address": "192.0.2.1", "headers": {"X-Api-Key": client}}
        call(200, "post /v1/rules/explain", question)
    call(200, "get /v1/clients/{id}/details", id="account:acme")
    call(400, "post /v1/rules/explain", {"url": "/", "rules": "rules = 1"})
    call(200, "get /v1/store")


def call_removals(contract: Contract) -> None:
    call = contract.call
    call(204, "post /v1/store/ban", {"client": "stranger", "for": "1h"})
    call(200, "get /v1/clients/{id}/usage", id="stranger")
    call(204, "post /v1/store/unban", {"client": "stranger"})
    call(204, "post /v1/store/reset", {"client": "stranger"})
    call(200, "post /v1/clients/{id}/reset", {"rule": "api"}, id="a")
    for status in [204, 404]:
        call(status, "delete /v1/clients/{id}/overrides/{rule}", id="a", rule="api")
        call(status, "delete /v1/clients/{id}/block", id="b")
        call(status, "delete /v1/clients/{id}", id="a")
    assert len(call(200, "get /v1/audit")["entries"]) > 10
    assert call(200, "get /v1/audit?client=a&user=admin+token&action=override&limit=1&before=99")["next"]
    call(400, "get /v1/audit?limit=0")


def check_nothing_is_left_out(contract: Contract) -> None:
    paths = contract.document["paths"]
    for route in re.findall(r'\.route\(\s*"(/v1/[^"]*)"', ROUTER.read_text()):
        assert route.replace("{*", "{") in paths, f"{route} is not described"
    for path, operations in paths.items():
        for method in METHODS:
            if method in operations:
                assert (method, path) in contract.succeeded, f"{method} {path} was never called"
            elif path.startswith(f"{CLIENT}/") and method in paths[CLIENT]:
                continue  # It is the client's own route, with a slash in the id.
            else:
                reply = send(SERVICE, method, path.format(id="nobody", rule="api", n=1), None, {})
                assert reply.status in (404, 405), f"{method} {path} is not described: {reply}"


contract = Contract(closed(json.loads(send(SERVICE, "get", "/openapi.json", None, {}).body)))
call_rules(contract)
set_up_clients(contract)
send_traffic(contract)
call_reads(contract)
call_removals(contract)
check_nothing_is_left_out(contract)
