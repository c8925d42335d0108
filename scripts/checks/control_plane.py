"""The OpenAPI description under a validator, and Envoy's service from Python's gRPC."""

from harness import builds, programs, servers, tools


def check_openapi() -> None:
    validate = "import sys, json, openapi_spec_validator as v; v.validate(json.load(open(sys.argv[1])))"
    programs.python(validate, tools.ROOT / "crates/control/openapi.json")


def check_envoy() -> None:
    port, config = servers.free_port(), str(tools.ROOT / "docs/examples/envoy")
    with servers.Server([builds.tollgate("dev"), "envoy", "--config", config, "--listen", f"127.0.0.1:{port}"], port):
        programs.python((tools.ROOT / "tests/interop/envoy_grpc.py").read_text(), port)
