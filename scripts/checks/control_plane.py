"""The OpenAPI description under a validator and against the service, and Envoy's service from Python's gRPC."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import builds, control, programs, servers, tools


def check_openapi() -> None:
    validate = "import sys, json, openapi_spec_validator as v; v.validate(json.load(open(sys.argv[1])))"
    programs.python(validate, tools.ROOT / "crates/control/openapi.json")


def check_every_route_answers_as_openapi_says() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = ["--store", stack.enter_context(servers.node(build="dev")).url()]
        service = stack.enter_context(control.start(folder, *store, build="dev"))
        gateway = stack.enter_context(control.follower(service, *store, build="dev"))
        source = (tools.ROOT / "tests/interop/openapi_contract.py").read_text()
        programs.python(source, service.port, gateway.port, control.TOKEN, tools.ROOT / "crates/control/src/api.rs")


def check_envoy() -> None:
    port, config = servers.free_port(), str(tools.ROOT / "docs/examples/envoy")
    with servers.Server([builds.tollgate("dev"), "envoy", "--config", config, "--listen", f"127.0.0.1:{port}"], port):
        programs.python((tools.ROOT / "tests/interop/envoy_grpc.py").read_text(), port)
