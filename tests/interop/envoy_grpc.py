import sys

import grpc
from envoy.service.ratelimit.v3 import rls_pb2, rls_pb2_grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

channel = grpc.insecure_channel(f"127.0.0.1:{sys.argv[1]}", [("grpc.enable_http_proxy", 0)])
for service in ["", "ratelimit"]:
    health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), timeout=30)
    assert health.status == health.SERVING

ask = rls_pb2_grpc.RateLimitServiceStub(channel).ShouldRateLimit
free = {"entries": [{"key": "plan", "value": "free"}, {"key": "api_key", "value": "k"}]}
other = {"entries": [{"key": "unknown", "value": "x"}]}
request = rls_pb2.RateLimitRequest(domain="edge", descriptors=[other, free], hits_addend=600)

reply = ask(request, timeout=30)
limit = reply.statuses[1].current_limit
assert reply.overall_code == reply.OK and not reply.statuses[0].HasField("current_limit")
assert (limit.name, limit.requests_per_unit, limit.unit) == ("free-plan", 1000, limit.YEAR)
assert reply.statuses[1].limit_remaining == 400
assert 0 < reply.statuses[1].duration_until_reset.seconds <= 365 * 86400

reply = ask(request, timeout=30)
assert [reply.overall_code, *(status.code for status in reply.statuses)] == [
    reply.OVER_LIMIT,
    reply.OK,
    reply.OVER_LIMIT,
]

try:
    ask(rls_pb2.RateLimitRequest(domain="edge"), timeout=30)
    raise AssertionError("a request with no descriptors was answered")
except grpc.RpcError as error:
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT

# Envoy copies a header's bytes into a value, which no generated client will do.
ask_in_bytes = channel.unary_unary(
    "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit",
    response_deserializer=rls_pb2.RateLimitResponse.FromString,
)
free["entries"][1]["value"] = "KEY"
message = rls_pb2.RateLimitRequest(domain="edge", descriptors=[free], hits_addend=600).SerializeToString()
codes = [
    ask_in_bytes(message.replace(b"KEY", key), timeout=30).overall_code for key in [b"k\xffy", b"k\xffy", b"k\xfey"]
]
assert codes == [reply.OK, reply.OVER_LIMIT, reply.OK], codes
