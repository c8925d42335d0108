"""Reports between gateways and services of which one is released."""

import json
import tempfile
from pathlib import Path
from typing import Any

from harness import builds, control, servers

from .formats import RULES, limits_of


def check_a_released_gateway_is_listed_as_one_that_applies_no_blocks(release: str) -> None:
    with tempfile.TemporaryDirectory() as folder, control.start(Path(folder), build="dev") as service:
        control.call(service, "PUT", "/v1/rules", RULES)

        def gateways() -> list[tuple[Any, ...]]:
            rows = json.loads(control.call(service, "GET", "/v1/gateways"))["gateways"]
            return [(row["name"], row["version"], row["applies_blocks"]) for row in rows]

        with control.follower(service, build=release), control.follower(service, "--name", "new", build="dev"):
            control.call(service, "PUT", "/v1/rules", RULES + "# Changed.\n")
            servers.wait_for("both gateways", lambda: gateways() == [("127.0.0.1", 2, False), ("new", 2, True)])


def check_a_gateway_is_quiet_about_a_released_service_that_takes_no_reports(release: str) -> None:
    """That service answers the admin token with 404, and the rules token with 403."""
    env = {**control.ENV, "TOLLGATE_RULES_TOKEN": "rules-token"}
    with tempfile.TemporaryDirectory() as folder:
        port = servers.free_port()
        flags = ["--listen", f"127.0.0.1:{port}", "--db", f"{folder}/rules.db"]
        with servers.Server([builds.tollgate(release), "control", *flags], port, env=env) as service:
            control.call(service, "PUT", "/v1/rules", RULES)
            for gateway_env in [control.ENV, env]:
                own_port = servers.free_port()
                flags = ["--listen", f"127.0.0.1:{own_port}", "--rules", f"http://127.0.0.1:{port}"]
                with servers.Server([builds.tollgate("dev"), "gateway", *flags], own_port, env=gateway_env) as gateway:
                    assert limits_of(gateway, "anybody") == ["5"]
                    # A gateway that stops waits for the answer to its report.
                    gateway.process.terminate()
                    assert gateway.process.wait(30) == 0
                    assert "report" not in gateway.output(), gateway.output()
