"""grpcio on both sides of the proxy. Its arguments are the proxy's port, the backend's, and perhaps a certificate and its key."""

import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

cancelled = threading.Event()


def unary(request, context):
    context.set_trailing_metadata([("caller", dict(context.invocation_metadata())["user"])])
    if request == b"fail":
        context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")
    return request


def chat(requests, context):
    context.add_callback(cancelled.set)
    yield from requests


methods = {
    "Unary": grpc.unary_unary_rpc_method_handler(unary),
    "Limited": grpc.unary_unary_rpc_method_handler(unary),
    "Chat": grpc.stream_stream_rpc_method_handler(chat),
}
server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("Echo", methods)])
if len(sys.argv) > 3:
    identity = (Path(sys.argv[4]).read_bytes(), Path(sys.argv[3]).read_bytes())
    server.add_secure_port(f"127.0.0.1:{sys.argv[2]}", grpc.ssl_server_credentials([identity]))
else:
    server.add_insecure_port(f"127.0.0.1:{sys.argv[2]}")
server.start()

channel = grpc.insecure_channel(f"127.0.0.1:{sys.argv[1]}", [("grpc.enable_http_proxy", 0)])


def call(method, request):
    return channel.unary_unary(f"/Echo/{method}").with_call(request, metadata=[("user", "ann")], timeout=60)


def failure(method, request):
    try:
        call(method, request)
    except grpc.RpcError as error:
        return error
    raise AssertionError(f"{method} succeeded")


large = bytes(range(256)) * 12_000
reply, result = call("Unary", large)
assert reply == large and dict(result.trailing_metadata())["caller"] == "ann"
error = failure("Unary", b"fail")
assert (error.code(), error.details()) == (grpc.StatusCode.NOT_FOUND, "no such thing")

remaining = [dict(call("Limited", b"")[1].initial_metadata())["x-ratelimit-remaining"] for _ in range(2)]
assert remaining == ["1", "0"], remaining
assert failure("Limited", b"").code() == grpc.StatusCode.RESOURCE_EXHAUSTED

messages = queue.Queue()
replies = channel.stream_stream("/Echo/Chat")(iter(messages.get, None), timeout=60)
for message in [b"one", b"two"]:
    messages.put(message)
    assert next(replies) == message
replies.cancel()
messages.put(None)
assert cancelled.wait(60), "the backend did not learn of the cancellation"
server.stop(0).wait()
