"""Places and true costs, with the openai client in front of the proxy and a streaming backend behind it."""

import gzip
import http.client
import http.server
import json
import socket
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from harness import programs, servers, tools

RULES = """
client = ["header:authorization"]

[[rules]]
name = "chat"
paths = ["/v1/chat/**"]
limits = ["5 concurrent"]

[[rules]]
name = "tokens"
paths = ["/v1/chat/**"]
limits = ["60000/h log"]
cost = 1000
cost_from = ["json:/usage/prompt_tokens", "json:/usage/completion_tokens"]
"""
USAGE = {"prompt_tokens": 12, "completion_tokens": 30, "total_tokens": 42}


class Model(http.server.BaseHTTPRequestHandler):
    """A stream stops after its first event, until a GET of /release/TEXT names its message.

    A GET of /cost/TEXT has that text in X-Cost, and one of /socket opens a tunnel.
    """

    protocol_version = "HTTP/1.1"
    releases: defaultdict[str, threading.Event]

    def do_GET(self) -> None:
        route, _, text = self.path[1:].partition("/")
        if route == "socket":
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.rfile.read()
            self.close_connection = True
            return
        if route == "release":
            self.releases[text].set()
        self.send_head({"Content-Length": "0", "X-Cost": text})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not request.get("stream"):
            assert self.headers["Accept-Encoding"] == "gzip"
            body = gzip.compress(json.dumps({"choices": [], "usage": USAGE}).encode())
            self.send_head(
                {"Content-Type": "application/json", "Content-Encoding": "gzip", "Content-Length": str(len(body))}
            )
            self.wfile.write(body)
            return
        release = self.releases[request["messages"][0]["content"]]
        self.send_head({"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self.send_event(json.dumps({"choices": [{"index": 0, "delta": {"content": "first"}}], "usage": None}))
        release.wait(60)
        self.close_connection = True
        with suppress(ConnectionError):
            self.send_event(json.dumps({"choices": [], "usage": USAGE}))
            self.send_event("[DONE]")
            self.wfile.write(b"0\r\n\r\n")

    def send_head(self, headers: dict[str, str]) -> None:
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()

    def send_event(self, data: str) -> None:
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def proxy(node: servers.Server, rules: str = RULES) -> Iterator[servers.Server]:
    """A gateway over `node`, with a model of its own behind it."""
    Model.releases = defaultdict(threading.Event)
    with tempfile.TemporaryDirectory() as folder, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Model) as backend:
        threading.Thread(target=backend.serve_forever, args=[0.01], daemon=True).start()
        file = Path(folder, "rules.toml")
        file.write_text(rules)
        flags = ["--upstream", f"http://127.0.0.1:{backend.server_port}", "--store", node.url()]
        metrics_port = servers.free_port()
        flags += ["--store-timeout", "30s", "--metrics", f"127.0.0.1:{metrics_port}"]
        try:
            with servers.gateway(file, *flags, build="dev") as gateway:
                gateway.metrics_port = metrics_port
                yield gateway
        finally:
            for release in list(Model.releases.values()):
                release.set()
            backend.shutdown()


def start_chat(stack: ExitStack, gateway: servers.Server, stream: bool = True) -> http.client.HTTPResponse:
    """The response's connection stays open until the stack closes."""
    connection = stack.enter_context(closing(http.client.HTTPConnection(gateway.host, gateway.port, timeout=60)))
    body = json.dumps({"stream": stream, "messages": [{"content": "held"}]})
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": "ann", "Accept-Encoding": "gzip"})
    return stack.enter_context(connection.getresponse())


def get(gateway: servers.Server, path: str) -> http.client.HTTPResponse:
    with closing(http.client.HTTPConnection(gateway.host, gateway.port, timeout=60)) as connection:
        connection.request("GET", path)
        with connection.getresponse() as response:
            response.read()
            return response


def check_the_openai_client_streams_and_pays_its_true_tokens() -> None:
    with servers.node("--manual-clock", build="dev") as node, proxy(node) as gateway:
        source = (tools.ROOT / "tests/interop/openai_client.py").read_text()
        assert "passed" in programs.python(source, gateway.port, node.port)


def check_a_killed_gateways_places_come_free_within_30_s() -> None:
    with ExitStack() as stack:
        node = stack.enter_context(servers.node("--manual-clock", build="dev"))
        victim, survivor = stack.enter_context(proxy(node)), stack.enter_context(proxy(node))
        assert [start_chat(stack, victim).status for _ in range(5)] == [200] * 5
        victim.kill()
        assert start_chat(stack, survivor).status == 429
        node.call("RL.CLOCK", "SET", 30_000)
        assert [start_chat(stack, survivor).status for _ in range(6)] == [200] * 5 + [429]


def check_a_cost_header_is_rounded_up_and_an_unreadable_one_is_reported() -> None:
    rules = 'rules = [{ name = "llm", limits = ["200/h log"], cost_header = "x-cost" }]'
    with servers.node(build="dev") as node, proxy(node, rules) as gateway:
        for cost, remaining in [("40.0", "160"), ("39.5", "120"), ("4e1", "80")]:
            assert get(gateway, f"/cost/{cost}").headers["X-RateLimit-Remaining"] == remaining
        assert "unreadable" not in gateway.output()
        assert get(gateway, "/cost/lots").headers["X-RateLimit-Remaining"] == "79"
        assert gateway.metric('tollgate_gateway_unread_costs_total{rule="llm",cause="unreadable"}') == 1
        assert any("WARN" in line and "unreadable" in line for line in gateway.output().splitlines())


def check_a_websocket_holds_its_place_until_it_closes() -> None:
    rules = 'rules = [{ name = "sockets", limits = ["1 concurrent"] }]'
    with servers.node(build="dev") as node, proxy(node, rules) as gateway:
        with socket.create_connection((gateway.host, gateway.port), timeout=60) as tunnel:
            tunnel.sendall(b"GET /socket HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
            with tunnel.makefile("rb") as reader:
                assert reader.readline().startswith(b"HTTP/1.1 101")
            assert get(gateway, "/").status == 429
        servers.wait_for("the place", lambda: get(gateway, "/").status == 200)
